package orchestrator_test

import (
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/orchestrator/result"
)

// isReadOnly reports whether a verb must leave the stack's records as they are.
func isReadOnly(verb string) bool {
	return slices.Contains([]string{"drift", "export", "history", "lock", "outputs", "plan", "preflight", "render", "snapshots",
		"status", "validate"}, verb)
}

// isReliable reports whether a run has given a report of a cluster that has stood still. One that has met an outage must be
// right too, if it has not failed.
func (t *trial) isReliable() bool { return t.isOK() && t.edit.name == "" }

// opsOn returns those that the report has for an object.
func (t *trial) opsOn(name string) (ops []result.Op) {
	for _, c := range t.outcome.Changes {
		if c.Kind+"/"+c.Name == name {
			ops = append(ops, c.Op)
		}
	}
	return ops
}

func planStep(h *history) {
	h.author.editFiles(h.random.IntN(3))
	c := h.chooseForDeploy()
	h.plan("plan "+c.String(), h.model.deploying(*h.files, c), c.allowance)
}

func (h *history) plan(command string, i *intent, allowed allowance) *trial {
	t := h.run(command, h.gate(i, allowed))
	h.checkPlan(t, i)
	return t
}

// checkPlan requires that a plan shows each change that an intent takes, and none that it rules out.
func (h *history) checkPlan(t *trial, i *intent) {
	if !t.isReliable() {
		return
	}
	require.Empty(h.t, t.outcome.sent(request.writes), "a plan writes nothing")
	if _, isOpen := i.open[anchor]; h.files.isProgram && h.model.output != "" && !isOpen {
		require.Equal(h.t, h.model.output != i.want[anchor].value, len(t.outcome.OutputChanges) == 2, "whether both outputs change")
	}

	for _, name := range append(movableObjects(), anchor) {
		live := t.before.objects[name]
		wanted, isWanted := i.want[name]
		ops := t.opsOn(name)
		switch {
		case i.remove[name]:
			require.Contains(h.t, ops, result.Delete, name)
		case i.replaces(name, live):
			require.Contains(h.t, ops, result.Replace, name)
		case isWanted && wanted.content != live.content:
			require.NotEmpty(h.t, ops, "the plan changes %s", name)
		case isWanted && wanted == h.model.deployed[name] && h.model.isSettled:
			require.Equal(h.t, i.suffix != h.model.suffix, len(ops) > 0, "whether %s, which is as declared, has a new name", name)
		case live.uid != "" && !i.mayLose(name, live):
			require.NotContains(h.t, ops, result.Delete, name)
		}
	}
}

// driftStep requires that drift names just those deployed objects that have been edited or deleted since.
func driftStep(h *history) {
	m := h.model
	if h.oneIn(2) {
		pick(h.random, h.hands.editByHand, h.hands.deleteByHand)()
	}
	t := h.run(pick(h.random, "drift", "drift --health"), m.needsState())
	if !t.isReliable() {
		return
	}

	h.checkCloudDrift(t)
	for name, o := range m.deployed {
		hasDrifted := t.before.objects[name].content != o.content
		ops := slices.DeleteFunc(t.opsOn(name), func(op result.Op) bool { return op == result.Unready })
		require.Equal(h.t, hasDrifted, len(ops) > 0, "whether %s has drifted", name)
	}
	for name := range m.unfinished {
		if m.owners[name] == ours && strings.Contains(t.before.objects[name].value, "by-hand") {
			h.reached.add("drift after a failure")
			require.Contains(h.t, t.opsOn(name), result.Changed, "%s has a value that no deploy has given it", name)
		}
	}
	if server := t.before.objects[theServer]; server.uid != "" && !server.isBroken() {
		require.NotContains(h.t, t.opsOn(theServer), result.Unready)
	}
}

// addedByHandStep requires that a field which a person adds is drift if it changes what the object does, and that a deploy
// leaves it either way.
func addedByHandStep(h *history) {
	h.calmly(func() {
		h.author.repairFiles()
		h.deployPlainly()

		h.say("by hand: give %s a note", anchor)
		h.project.patch(anchor, "metadata: {annotations: {note: seen}}")
		require.Equal(h.t, result.OK, h.run("drift", prediction{}).outcome.Outcome)

		h.say("by hand: give %s a key", anchor)
		h.project.patch(anchor, "data: {debug: 'on'}")
		h.deployPlainly()
		require.Equal(h.t, []result.Op{result.Changed}, h.run("drift", prediction{}).opsOn(anchor))
		h.project.patch(anchor, "{data: {debug: null}, metadata: {annotations: {note: null}}}")
	})
}

// offlineStep runs the verbs that need only the files.
func offlineStep(h *history) {
	offline := []*trial{h.run("validate", prediction{}), h.run("lock", prediction{})}
	if !h.files.isProgram {
		offline = append(offline, h.render())
	}
	for _, t := range offline {
		require.Empty(h.t, t.outcome.requests, "%s needs neither the cluster nor the backend", t.verb)
	}
	h.run("preflight", prediction{})
}

func (h *history) render() *trial {
	c := h.chooseForDeploy()
	c.allowance = allowance{}
	c.reset = false
	t := h.run("render --show-secrets "+c.String(), prediction{})

	wanted, shown := map[string]content{}, map[string]content{}
	c.reset = true // It reads no backend.
	for name, o := range h.model.deploying(*h.files, c).want {
		wanted[name] = o.content
	}
	for _, o := range parse(h.t, t.outcome.Manifest) {
		shown[o.GetKind()+"/"+o.GetName()] = contentOf(o)
	}
	delete(shown, "Job/hook")
	require.Equal(h.t, wanted, shown)

	h.run("render", prediction{})
	return t
}

// recordsStep runs the verbs that need only the backend. Each deploy has been followed by history already.
func recordsStep(h *history) {
	m := h.model
	status := h.run("status", prediction{})
	exported := h.run("export", m.needsState())
	history := h.run("history", prediction{})
	outputs := h.run("outputs", m.needsState())
	secrets := h.run("outputs --show-secrets", m.needsState())
	for _, t := range []*trial{status, exported, history, outputs, secrets} {
		require.Empty(h.t, t.outcome.sent(request.toCluster), "%s needs no cluster", t.verb)
	}

	if history.isOK() {
		require.Len(h.t, history.outcome.Revisions, len(m.revisions))
	}
	if exported.isOK() && m.isSettled {
		h.checkState(exported)
	}
	if h.files.isProgram && m.output != "" && outputs.isOK() && secrets.isOK() {
		require.JSONEq(h.t, `"`+m.output+`"`, string(outputs.outcome.Outputs["plain"]))
		require.JSONEq(h.t, `"[secret]"`, string(outputs.outcome.Outputs["hidden"]))
		require.JSONEq(h.t, `"CANARY-`+m.output+`"`, string(secrets.outcome.Outputs["hidden"]))
	}
}

// checkState requires an entry for each object that is surely the stack's, and none for one that surely is not.
func (h *history) checkState(exported *trial) {
	for name, owner := range h.model.owners {
		_, short, _ := strings.Cut(name, "/")
		hasEntry := strings.Contains(string(exported.outcome.State), `"id": "shop/`+short+`"`)
		if owner == ours || owner == foreign || owner == forgotten {
			require.Equal(h.t, owner == ours, hasEntry, "whether the state has %s, which is %s", name, owner)
		}
	}
}
