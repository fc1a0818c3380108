package orchestrator_test

import (
	"slices"
	"strings"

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
		{5, planStep}, {6, driftStep}, {2, offlineStep}, {3, recordsStep},
		{4, imageStep}, {3, addedByHandStep}, {4, cloudStep},
		{5, func(h *history) { h.hands.editByHand() }},
		{3, func(h *history) { h.hands.deleteByHand() }},
		{5, func(h *history) { h.hands.createByHand() }},
		{4, partialUndoStep},
		{3, freezeStep}, {3, undoneStep}, {2, olderCommitStep}, {3, failedCheckStep}, {2, promotionStep},
	}
}

// choice holds the flags of a plan, deploy, undo or destroy.
type choice struct {
	allowance
	only  []string
	image string
	reset bool
	// imagesFrom is the stack that image is taken from. Without it, --image gives that.
	imagesFrom string
}

func (c choice) String() string {
	var flags []string
	for flag, isGiven := range map[string]bool{
		"--adopt":         c.adopt,
		"--reset":         c.reset,
		"--max-deletes 0": c.noDeletes,
		"--allow-delete PersistentVolumeClaim/shop/data": c.deleteClaim,
		"--only " + strings.Join(c.only, ","):            len(c.only) > 0,
		"--image shop=" + c.image:                        c.image != "" && c.imagesFrom == "",
		"--images-from " + c.imagesFrom:                  c.imagesFrom != "",
		"--redeploy":                                     c.redeploy,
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
	c.reset = h.oneIn(8)
	c.redeploy = h.model.holds.mayHoldUndone && h.oneIn(2)
	return c
}

func (h *history) gate(i *intent, allowed allowance) prediction {
	return h.model.gate(i, h.project.look(), allowed).and(h.model.holds.refusals(i, allowed))
}

// changing returns the trial of a deploy, undo or destroy.
func (h *history) changing(command string, i *intent, allowed allowance) *trial {
	refusals := h.gate(i, allowed)
	if h.model.holds.isFrozen && i.restores == 0 {
		refusals = refusals.and(mustFail(result.ReasonFrozen))
	}
	return &trial{command: command, intent: i, mustBeRefused: len(refusals.must) > 0,
		prediction: refusals.and(i.failures(h.project.look()))}
}

func (h *history) deploying(c choice) *trial {
	return h.changing("deploy "+c.String(), h.model.deploying(*h.files, c), c.allowance)
}

// deployPlainly has only the flags without which the gate may refuse.
func (h *history) deployPlainly() *trial {
	refusals := h.deploying(choice{}).prediction
	reasons := slices.Concat(refusals.must, refusals.may)
	needed := allowance{adopt: slices.Contains(reasons, result.ReasonNotOwned),
		deleteClaim: slices.Contains(reasons, result.ReasonProtected), redeploy: slices.Contains(reasons, result.ReasonUndone)}
	return h.try(h.despiteLostRules(h.deploying(choice{allowance: needed})))
}

// despiteLostRules has a deploy go on although its provider may find none of its resources.
func (h *history) despiteLostRules(t *trial) *trial {
	if len(h.cloudRefusals(&trial{cloudBefore: h.project.inCloud(), booksBefore: h.project.books()}).may) > 0 {
		t.command += " --max-shrink 99"
	}
	return t
}

// converge requires that one deploy, half of the time of further edits, gives a stack with nothing left to do.
func (h *history) converge() {
	h.isCalm = true
	h.author.editFiles(h.random.IntN(2) * 2)
	h.author.repairFiles()
	require.True(h.t, h.deployPlainly().isOK(), "the last deploy succeeds")
	require.Equal(h.t, result.OK, h.run("plan", prediction{}).outcome.Outcome, "there is nothing left to do")
	require.Equal(h.t, result.OK, h.run("drift", prediction{}).outcome.Outcome, "there is no drift")
}

func deployStep(h *history) {
	if !h.oneIn(3) {
		h.author.repairFiles()
	}
	h.author.editFiles(h.random.IntN(4))
	h.try(h.deploying(h.chooseForDeploy()))
}

func brokenDeployStep(h *history) { h.breakADeploy(drawFault(h)) }

// breakADeploy has a fault strike in the middle of a deploy that makes, changes and deletes objects. Half of the time the files
// then go back, so that what the broken run has made must go.
func (h *history) breakADeploy(kind *faultKind) {
	h.author.repairFiles()
	earlier := h.files.clone()
	for range 5 {
		h.author.move()
	}
	h.author.editRule()
	h.author.editFiles(2)
	h.author.repairFiles()

	t := h.deploying(choice{allowance: allowance{adopt: true, deleteClaim: true}})
	t.trap = newTrap(h, kind, request.writesCluster, 1+h.random.IntN(3))
	if h.try(t); h.oneIn(3) {
		driftStep(h)
	}
	if h.oneIn(2) {
		h.say("take the files back")
		*h.files = earlier
		h.files.writeTo(h.project)
	}
	h.deployPlainly()
}

// refusalStep asks for all that the gate refuses, allows one thing after another, and then takes the adoption back.
func refusalStep(h *history) {
	h.author.repairFiles()
	h.author.declare(theClaim, declared{workload: baseWorkload, content: content{value: h.newTag()}})
	h.files.writeTo(h.project)
	h.deployPlainly()

	h.say("take %s out of the files", theClaim)
	delete(h.files.objects, theClaim)
	name := h.hands.makeByHand()
	h.author.declare(name, declared{workload: baseWorkload, content: content{value: valueFor(name, h.newTag())}})
	h.files.writeTo(h.project)
	for _, allowed := range []allowance{{deleteClaim: true}, {adopt: true}, {adopt: true, deleteClaim: true, noDeletes: true}} {
		h.try(h.deploying(choice{allowance: allowed}))
	}
	h.deployPlainly()

	h.undo(0, choice{allowance: allowance{deleteClaim: true}})
}

// failingDeployStep has a deploy fail, and be undone at once.
func failingDeployStep(h *history) {
	h.author.editFiles(h.random.IntN(3))
	server, isDeclared := h.files.objects[theServer]
	if !isDeclared {
		server.workload = baseWorkload
	}
	server.value = valueFor(theServer, clustertest.ImageNeverPulled)
	h.author.declare(theServer, server)
	h.files.writeTo(h.project)

	t := h.deploying(choice{allowance: allowance{adopt: true, deleteClaim: true}})
	if good := h.model.lastGood(len(h.model.revisions)); good > 0 {
		t.command += pick(h.random, " --undo-on-failure", " --undo-on-failure --fail-fast --timeout 1m")
		t.fallback = h.model.undoing(good, nil)
	}
	h.try(t)
	h.author.repairFiles()
}

// savedPlanStep requires that a saved plan deploys what it was made of, or nothing.
func savedPlanStep(h *history) {
	h.author.repairFiles()
	h.author.editFiles(1 + h.random.IntN(3))
	c := h.chooseForDeploy()
	t := h.deploying(c)
	if !h.plan("plan --out saved "+c.String(), t.intent, c.allowance).isReliable() {
		return
	}

	isStale := h.oneIn(2)
	if isStale {
		pick(h.random, h.hands.editByHand, func() { h.author.editValue(); h.files.writeTo(h.project) })()
	}
	if c.image != "" {
		h.model.flaggedOver[c.image] = h.files.objects[theServer].value // What counts is the files' value at the deploy.
	}
	t.command = "deploy --plan saved"
	t.prediction = t.prediction.and(mayFail(result.ReasonStalePlan, isStale || !h.model.isSettled))
	h.try(t)
}

func destroyStep(h *history) {
	c := h.choose(h.files.objects)
	c.adopt = false
	c.noDeletes = false
	t := h.changing("destroy "+c.String(), h.model.destroying(*h.files, c.only), c.allowance)
	t.prediction = t.prediction.and(mayFail(result.ReasonInput, len(c.only) > 0))
	h.try(t)
}
