package orchestrator_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/cluster/clustertest"
	"github.com/belay/belay/orchestrator/result"
)

// step is one thing that can happen next in a history.
type step struct {
	weight int
	take   func(*history)
}

func steps() []step {
	return []step{
		{16, deployStep}, {10, brokenDeployStep}, {4, failingDeployStep}, {6, savedPlanStep}, {12, undoStep}, {5, destroyStep},
		{4, refusalStep}, {5, refreshStep}, {4, forgetStep}, {3, rollbackStep}, {2, rebindStep}, {2, adoptStep},
		{5, (*history).editByHand}, {3, (*history).deleteByHand}, {5, (*history).createByHand},
		{5, planStep}, {6, driftStep}, {2, offlineStep}, {3, recordsStep},
	}
}

// choice holds the flags of a plan, deploy, undo or destroy.
type choice struct {
	allowance
	only  []string
	image string
}

func (c choice) String() string {
	var flags []string
	for flag, isGiven := range map[string]bool{
		"--adopt":         c.adopt,
		"--max-deletes 0": c.noDeletes,
		"--allow-delete PersistentVolumeClaim/shop/data": c.deleteClaim,
		"--only " + strings.Join(c.only, ","):            len(c.only) > 0,
		"--image shop=" + c.image:                        c.image != "",
	} {
		if isGiven {
			flags = append(flags, flag)
		}
	}
	slices.Sort(flags)
	return strings.Join(flags, " ")
}

// choose draws the flags for a run towards some objects.
func (h *history) choose(target declaration) choice {
	c := choice{allowance: allowance{adopt: h.oneIn(2), deleteClaim: !h.oneIn(3), noDeletes: h.oneIn(8)}}
	if !h.files.isProgram && len(target) > 0 && h.oneIn(4) {
		c.only = []string{pick(h.random, target.workloads()...)}
	}
	return c
}

func (h *history) chooseForDeploy() choice {
	c := h.choose(h.files.objects)
	server, isDeclared := h.files.objects[theServer]
	isSelected := isDeclared && (len(c.only) == 0 || c.only[0] == server.workload)
	if isSelected && !h.files.isProgram && h.oneIn(4) {
		c.image = valueFor(theServer, "flag-"+h.newTag())
	}
	return c
}

// changing returns the trial of a deploy, undo or destroy.
func (h *history) changing(command string, i *intent, allowed allowance) *trial {
	refusals := h.gate(i, allowed)
	return &trial{command: command, intent: i, mustBeRefused: len(refusals.must) > 0,
		prediction: refusals.and(i.failures(h.files.isProgram, h.project.look()))}
}

func (h *history) deploying(c choice) *trial {
	return h.changing("deploy "+c.String(), h.model.deploying(h.files, c.only, c.image), c.allowance)
}

// deployPlainly has only the flags without which the gate may refuse.
func (h *history) deployPlainly() *trial {
	refusals := h.deploying(choice{}).prediction
	reasons := slices.Concat(refusals.must, refusals.may)
	needed := allowance{adopt: slices.Contains(reasons, result.ReasonNotOwned),
		deleteClaim: slices.Contains(reasons, result.ReasonProtected)}
	return h.try(h.deploying(choice{allowance: needed}))
}

// converge requires that one deploy, half of the time of further edits, gives a stack with nothing left to do.
func (h *history) converge() {
	h.isCalm = true
	h.editFiles(h.random.IntN(2) * 2)
	h.mendFiles()
	last := h.deployPlainly()
	if last.isExcused && !last.isOK() {
		last = h.getPastKnownFault(last)
	}
	require.True(h.t, last.isOK(), "the last deploy succeeds")
	require.Equal(h.t, result.OK, h.run("plan", prediction{}).outcome.Outcome, "there is nothing left to do")
	require.Equal(h.t, result.OK, h.run("drift", prediction{}).outcome.Outcome, "there is no drift")
}

func deployStep(h *history) {
	if !h.oneIn(3) {
		h.mendFiles()
	}
	h.editFiles(h.random.IntN(4))
	h.try(h.deploying(h.chooseForDeploy()))
}

func brokenDeployStep(h *history) { h.breakADeploy(h.drawFault()) }

// breakADeploy has a fault strike in the middle of a deploy that makes, changes and deletes objects. Half of the time the files
// then go back, so that what the broken run has made must go.
func (h *history) breakADeploy(kind *faultKind) {
	h.mendFiles()
	earlier := h.files.clone()
	for range 5 {
		h.move()
	}
	h.editFiles(2)
	h.mendFiles()

	t := h.deploying(choice{allowance: allowance{adopt: true, deleteClaim: true}})
	t.trap = h.newTrap(kind, request.writesCluster, 1+h.random.IntN(3))
	if h.try(t); h.oneIn(2) {
		h.say("take the files back")
		h.files = earlier
		h.files.writeTo(h.project)
	}
	h.deployPlainly()
}

// refusalStep asks for all that the gate refuses, allows one thing after another, and then takes the adoption back.
func refusalStep(h *history) {
	h.mendFiles()
	h.declare(theClaim, declared{workload: baseWorkload, content: content{value: h.newTag()}})
	h.files.writeTo(h.project)
	h.deployPlainly()

	h.say("take %s out of the files", theClaim)
	delete(h.files.objects, theClaim)
	name := h.makeByHand()
	h.declare(name, declared{workload: baseWorkload, content: content{value: valueFor(name, h.newTag())}})
	h.files.writeTo(h.project)
	for _, allowed := range []allowance{{deleteClaim: true}, {adopt: true}, {adopt: true, deleteClaim: true, noDeletes: true}} {
		h.try(h.deploying(choice{allowance: allowed}))
	}
	h.deployPlainly()

	if !h.files.isProgram {
		h.undo(0, choice{allowance: allowance{deleteClaim: true}})
	}
}

// failingDeployStep has a deploy fail, and for workloads be undone at once.
func failingDeployStep(h *history) {
	h.editFiles(h.random.IntN(3))
	server, isDeclared := h.files.objects[theServer]
	if !isDeclared {
		server.workload = baseWorkload
	}
	server.value = valueFor(theServer, clustertest.ImageNeverPulled)
	h.declare(theServer, server)
	h.files.writeTo(h.project)

	t := h.deploying(choice{allowance: allowance{adopt: true, deleteClaim: true}})
	if good := h.model.lastGood(len(h.model.revisions)); !h.files.isProgram && good > 0 {
		t.command += " --undo-on-failure"
		t.fallback = h.model.undoing(good, nil)
	}
	h.try(t)
	h.mendFiles()
}

// savedPlanStep requires that a saved plan deploys what it was made of, or nothing.
func savedPlanStep(h *history) {
	h.mendFiles()
	h.editFiles(1 + h.random.IntN(3))
	c := h.chooseForDeploy()
	t := h.deploying(c)
	if !h.plan("plan --out saved "+c.String(), t.intent, c.allowance).isOK() {
		return
	}

	isStale := h.oneIn(3)
	if isStale {
		pick(h.random, h.editByHand, func() { h.editValue(); h.files.writeTo(h.project) })()
	}
	t.command = "deploy --plan saved"
	t.prediction = t.prediction.and(mayFail(result.ReasonStalePlan, isStale || !h.model.isSettled))
	h.try(t)
}

func undoStep(h *history) {
	m := h.model
	if h.files.isProgram || len(m.revisions) == 0 {
		h.run("undo", mustFail(result.ReasonNoRevision))
		return
	}

	named := 1 + h.random.IntN(len(m.revisions))
	c := h.choose(m.revisions[named-1].objects)
	h.undo(pick(h.random, 0, named), c)
}

// undo goes back to a revision, or with 0 to the one that belay chooses.
func (h *history) undo(id int, c choice) {
	m := h.model
	command := fmt.Sprintf("undo --to %d %s", id, c)
	if id == 0 {
		command = "undo " + c.String()
		id = m.previous(c.only)
	}
	if id == 0 || m.revisions[id-1].isWholeDestroy() {
		h.run(command, mustFail(result.ReasonNoRevision))
		return
	}

	t := h.changing(command, m.undoing(id, c.only), c.allowance)
	lacksWorkload := len(c.only) > 0 && !slices.Contains(m.revisions[id-1].objects.workloads(), c.only[0])
	others := mayFail(result.ReasonInput, lacksWorkload).and(mayFail(result.ReasonNoRevision, m.revisions[id-1].isElsewhere))
	t.prediction = t.prediction.and(others)
	if h.oneIn(3) {
		gate := h.gate(t.intent, c.allowance)
		h.checkPlan(h.run(command+" --dry-run", gate.and(others)), t.intent)
	}
	h.try(t)
}

func (r revision) isWholeDestroy() bool { return r.command == "destroy" && len(r.only) == 0 }

func destroyStep(h *history) {
	c := h.choose(h.files.objects)
	c.adopt = false
	c.noDeletes = false
	t := h.changing("destroy "+c.String(), h.model.destroying(h.files, c.only), c.allowance)
	t.prediction = t.prediction.and(mayFail(result.ReasonInput, len(c.only) > 0))
	h.try(t)
}

func refreshStep(h *history) {
	if h.oneIn(2) {
		h.deleteByHand()
	}
	if h.oneIn(2) || h.isCalm {
		h.try(&trial{command: "refresh", trap: h.newTrap(misleadingTheEngine(), request.fromProvider, 1)})
	}
	h.run("refresh", prediction{})
}

// needsState is the prediction for a verb that refuses a stack which has never been deployed.
func (m *model) needsState() prediction { return mayFail(result.ReasonInput, !m.hasState) }

// forgetStep forgets one object, one workload or everything.
func forgetStep(h *history) {
	m := h.model
	command, names := "forget", append(movableObjects(), anchor)
	if len(m.deployed) > 0 && m.isSettled && !h.oneIn(5) {
		name := pickKey(h.random, m.deployed)
		command, names = "forget "+strings.Replace(name, "/", "/shop/", 1), []string{name}
		if workload := m.deployed[name].workload; workload == chartWorkload || !h.files.isProgram && h.oneIn(3) {
			command, names = "forget --only "+workload, m.objectsOf(workload)
		}
	}

	t := h.run(command, m.needsState())
	for _, name := range names {
		_, isSure := m.deployed[name]
		m.noteForgotten([]string{name}, t.isOK() && (isSure || command == "forget"))
	}
	if command == "forget" {
		m.noteUntracked(t.after)
		m.isBound = false
	}
}

// objectsOf returns those that a workload may have deployed last.
func (m *model) objectsOf(workload string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.homes)), func(name string) bool {
		return !slices.Contains(m.homes[name], workload)
	})
}

// rollbackStep takes a forget back, which must leave all as it was, or else goes to any snapshot.
func rollbackStep(h *history) {
	m := h.model
	saved := h.run("snapshot", m.needsState())
	listed := h.run("snapshots", prediction{})
	if !saved.isOK() || !listed.isOK() {
		return
	}
	require.Equal(h.t, saved.outcome.Snapshot, listed.outcome.Snapshots[0].ID, "the newest snapshot comes first")

	anchorIsPlain := m.owners[anchor] == ours && m.isSettled
	if anchorIsPlain && h.oneIn(2) {
		h.calmly(func() { h.run("forget ConfigMap/shop/anchor", prediction{}) })
		delete(m.deployed, anchor)
		m.doubt()
		if t := h.run("rollback --to "+saved.outcome.Snapshot, prediction{}); !t.isOK() {
			m.noteForgotten([]string{anchor}, false)
		}
		return
	}

	isTooOld := func(s result.Snapshot) bool { return s.Time.Before(h.rebound) }
	to := pick(h.random, slices.DeleteFunc(listed.outcome.Snapshots, isTooOld)...)
	m.noteRolledBack(h.run("rollback --max-shrink 99 --to "+to.ID, prediction{}).after)
}

// rebindStep gives the stack's address to an empty cluster, which belay must not take for the stack's until it is told.
func rebindStep(h *history) {
	if !h.model.isBound || !h.model.isSettled {
		return
	}
	h.say("put an empty cluster in the place of the stack's")
	h.project.admin = newAdmin(h.t)
	h.project.create(configMap("anchor-by-hand", "theirs"))
	h.model.noteNewCluster()

	h.run(pick(h.random, "deploy", "destroy", "refresh", "drift"), mustFail(result.ReasonWrongCluster))
	h.insist("rebind")
	h.rebound = time.Now()
}

// insist runs a verb until it has succeeded.
func (h *history) insist(command string) {
	if !h.run(command, prediction{}).isOK() {
		h.calmly(func() { h.run(command, prediction{}) })
	}
}

// adoptStep hands a program's stack to plain Pulumi, and takes it back. Workloads have nothing to adopt.
func adoptStep(h *history) {
	m := h.model
	if m.owners[anchor] != ours || !m.isSettled {
		return
	}
	if h.files.isProgram {
		h.insist("adopt --undo")
		h.run("deploy", mustFail(result.ReasonNotAdopted))
		clear(m.deployed)
	}
	h.run("adopt --dry-run", prediction{})
	h.insist("adopt")
	h.rebound = time.Now()
}
