package orchestrator_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/pulumi/engine/enginetest"
	"github.com/belay/belay/orchestrator/result"
)

// keystone is the rule that a program with a cloud always has, and that its others depend on. While it is live, the provider can
// prove its account.
const keystone = "keystone"

func movableRules() []string { return []string{"x", "y"} }

// registerRules declares the rules under names that end with the suffix, so that a rename makes each over itself.
func (f files) registerRules(ctx *pulumi.Context, p *project) error {
	if f.rules == nil {
		return nil
	}
	provider, err := p.registerCloud(ctx, "nimbus", mainAccount)
	if err != nil {
		return err
	}
	first, err := registerRule(ctx, keystone, cloudRule{keystone, "small"}, provider)
	if err != nil {
		return err
	}

	renamed := cloudRules{}
	for name, r := range f.rules {
		renamed[name+f.suffix] = r
	}
	return renamed.register(ctx, provider, pulumi.DependsOn([]pulumi.Resource{first}))
}

// sizes returns what must be in the cloud after a deploy.
func (f files) sizes() map[string]string {
	if f.rules == nil {
		return nil
	}
	sizes := map[string]string{keystone: "small"}
	for _, r := range f.rules {
		sizes[r.name] = r.size
	}
	return sizes
}

// editRule adds one, takes it out, resizes it or has it replaced.
func (a *author) editRule() {
	if a.files.rules == nil {
		return
	}
	name := pick(a.random, movableRules()...)
	r, isDeclared := a.files.rules[name]
	switch {
	case isDeclared && a.oneIn(3):
		delete(a.files.rules, name)
		a.say("take the rule %s out of the files", name)
		return
	case !isDeclared || a.oneIn(2):
		r.name = name + "-" + a.newTag()
	}
	r.size = a.newTag()
	a.files.rules[name] = r
	a.say("declare the rule %s: %+v", name, r)
}

// cloudStep changes the cloud behind belay's back, and has drift look.
func cloudStep(h *history) {
	if h.files.rules == nil {
		return
	}
	if h.isCalm {
		h.deployAnchor()
	}
	h.say("rotate the cloud's token")
	h.project.store(enginetest.TokenKey, "CANARY-"+h.newTag())

	if live := h.project.inCloud(); len(live) > 0 {
		name := pickKey(h.random, live)
		if name == keystone || h.oneIn(2) {
			h.say("by hand: resize the rule %s", name)
			h.project.store(ruleKey(name), "by-hand-"+h.newTag())
		} else {
			h.say("by hand: delete the rule %s", name)
			require.NoError(h.t, h.project.backend.Delete(h.t.Context(), ruleKey(name)))
		}
	}
	if h.oneIn(2) {
		h.run("refresh", prediction{})
	}
	driftStep(h)
}

// checkCloudDrift requires drift in just as many rules as are no longer as they were deployed.
func (h *history) checkCloudDrift(t *trial) {
	if h.model.cloud.deployed == nil {
		return
	}
	drifted := 0
	for name, size := range h.model.cloud.deployed {
		if t.cloudBefore[name] != size {
			drifted++
			h.reached.add("drift in a cloud")
		}
	}
	isOfObject := func(c result.Change) bool { return c.Kind != "Rule" }
	require.Len(h.t, slices.DeleteFunc(slices.Clone(t.outcome.Changes), isOfObject), drifted, "the rules that have drifted")
}

// cloudModel is what belay should know of the cloud.
type cloudModel struct {
	// tracked holds the names of the rules that surely have an entry while they are live.
	tracked map[string]bool
	// deployed gives the size of each, as long as the last run that may have changed any has succeeded.
	deployed map[string]string
}

func (m *cloudModel) learn(t *trial) {
	switch {
	case slices.Contains([]string{"forget", "rollback"}, t.verb), t.hasSucceeded() && t.intent.isRestOpen:
		*m = cloudModel{}
	case t.hasSucceeded():
		*m = cloudModel{tracked: map[string]bool{}, deployed: t.intent.rules}
		for name := range t.intent.rules {
			m.tracked[name] = true
		}
	case t.intent != nil && !t.wasTurnedDown(), t.verb == "rebind", t.verb == "adopt":
		m.deployed = nil
	}
	maps.DeleteFunc(m.tracked, func(name string, _ bool) bool { return t.cloudAfter[name] == "" })
}

// cloudRefusals predicts those that a cloud adds. Without the keystone, the state may have only rules that are gone.
func (h *history) cloudRefusals(t *trial) (p prediction) {
	if h.files.rules == nil {
		return p
	}
	if strings.Contains(t.command, "--max-deletes 0") || t.command == "deploy --plan saved" {
		p.add(result.ReasonMaxDeletes, false)
	}
	if t.cloudBefore[keystone] == "" || !t.booksBefore.tracksRule(keystone) {
		p.may = append(p.may, result.ReasonUnconfirmed, result.ReasonWouldShrink, result.ReasonCloud)
	}
	return p
}

func (b books) tracksRule(name string) bool { return strings.Contains(b.state, `"id":"`+name+`"`) }

func cloudFollowsTheFiles(m *model, t *trial) error {
	if t.intent == nil || t.wasTurnedDown() {
		if !maps.Equal(t.cloudBefore, t.cloudAfter) {
			return fmt.Errorf("the cloud went from %v to %v", t.cloudBefore, t.cloudAfter)
		}
		return nil
	}

	i, hasSucceeded := t.last()
	for name, size := range i.rules {
		switch live := t.cloudAfter[name]; {
		case live == "" && t.cloudBefore[name] != "" && t.intent.rules[name] != "":
			return fmt.Errorf("%s is declared, and was deleted", name)
		case live != size && hasSucceeded && !i.isRestOpen:
			return fmt.Errorf("%s has the size %q, and not %q", name, live, size)
		}
	}
	for name := range m.cloud.tracked {
		if hasSucceeded && i.rules[name] == "" && t.cloudAfter[name] != "" {
			return fmt.Errorf("%s is still there", name)
		}
	}
	return nil
}

func cloudEntriesStay(m *model, t *trial) error {
	mayDrop := slices.Contains([]string{"forget", "rollback"}, t.verb)
	for name := range m.cloud.tracked {
		if !mayDrop && t.booksAfter.isJudged && t.cloudAfter[name] != "" && !t.booksAfter.tracksRule(name) {
			return fmt.Errorf("%s is live, and has no entry", name)
		}
	}
	return nil
}
