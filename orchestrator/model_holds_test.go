package orchestrator_test

import (
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/orchestrator/result"
)

// holds is what stops a deploy that the gate would pass.
type holds struct {
	isFrozen bool
	// mayHoldUndone is set from a person's undo until a whole destroy. undoneStep is where a refusal is sure.
	mayHoldUndone bool
	// isOlder is set while the commit that is checked out is older than one that was deployed.
	isOlder bool
}

func (h holds) refusals(i *intent, allowed allowance) prediction {
	isHeld := i.isDeploy && !allowed.redeploy
	return mayFail(result.ReasonUndone, isHeld && h.mayHoldUndone).and(mayFail(result.ReasonOlderCommit, isHeld && h.isOlder))
}

func (h *holds) learn(t *trial) {
	switch {
	case t.intent == nil, t.wasTurnedDown():
	case t.verb == "undo":
		h.mayHoldUndone = true
	case t.intent.destroysAll && t.isOK():
		h.mayHoldUndone = false
	}
}

// allowAll has the flags with which nothing in the model is refused.
func allowAll() choice {
	return choice{allowance: allowance{adopt: true, deleteClaim: true, redeploy: true}}
}

// deployAnchor gives the anchor a new value, and deploys all with no fault.
func (h *history) deployAnchor() {
	h.editAnchor()
	h.calmly(func() { require.True(h.t, h.try(h.despiteLostRules(h.deploying(allowAll()))).isOK()) })
}

func (h *history) editAnchor() {
	h.author.declare(anchor, declared{workload: baseWorkload, content: content{value: h.newTag()}})
	h.author.repairFiles()
}

// refused runs a deploy that must not begin.
func (h *history) refused(c choice, reason result.Reason) {
	t := h.deploying(c)
	t.mustBeRefused = true
	t.prediction = t.prediction.and(mustFail(reason))
	h.try(t)
}

// freezeStep requires that a frozen stack takes no deploy and no destroy, and still an undo.
func freezeStep(h *history) {
	if !h.model.hasState {
		return
	}
	h.calmly(func() { require.True(h.t, h.run("freeze --reason audit", prediction{}).isOK()) })
	h.model.holds.isFrozen = true

	h.editAnchor()
	h.try(h.deploying(allowAll()))
	pick(h.random, destroyStep, undoStep, refreshStep, rollbackStep, planStep)(h)

	h.calmly(func() {
		require.Equal(h.t, "audit", h.run("status", prediction{}).outcome.Freeze.Reason)
		require.True(h.t, h.run("unfreeze", prediction{}).isOK())
	})
	h.model.holds.isFrozen = false
}

// undoneStep requires that what a person has undone stays so, even if that undo was broken off after its change.
func undoneStep(h *history) {
	h.deployAnchor()
	good := len(h.model.revisions)
	h.deployAnchor()
	bad := h.files.clone()

	goodValue := h.model.revisions[good-1].objects[anchor].value
	h.undo(good, choice{allowance: allowance{adopt: true, deleteClaim: true}})
	isTakenBack := h.project.look().objects[anchor].value == goodValue
	if !isTakenBack || h.files.objects[anchor] != bad.objects[anchor] {
		return
	}

	h.calmly(func() { h.refused(choice{allowance: allowance{adopt: true, deleteClaim: true}}, result.ReasonUndone) })
	h.try(h.deploying(allowAll()))
}

// olderCommitStep has the jobs of two commits run in the wrong order.
func olderCommitStep(h *history) {
	usual := h.project.options.Env
	checkOut := func(name string, at time.Time) {
		h.say("check out the %s commit", name)
		h.project.options.Env = []string{"USER=tester", "CI_COMMIT_SHA=" + name + h.newTag(),
			"CI_COMMIT_TIMESTAMP=" + at.Format(time.RFC3339)}
	}
	began := time.Now()

	checkOut("newer", began.Add(time.Second))
	h.deployAnchor()

	checkOut("older", began)
	h.model.holds.isOlder = true
	h.editAnchor()
	h.calmly(func() {
		h.refused(choice{allowance: allowance{adopt: true, deleteClaim: true}}, result.ReasonOlderCommit)
	})
	h.try(h.deploying(allowAll()))
	h.project.options.Env = usual
	h.model.holds.isOlder = false
}

// failedCheckStep requires that a deploy whose check fails is a failed deploy, and that its retry needs no flag.
func failedCheckStep(h *history) {
	h.deployAnchor()
	good := len(h.model.revisions)

	h.editAnchor()
	h.project.set("verify: {command: [/bin/sh, -c, 'exit 1']}")
	t := h.deploying(allowAll())
	t.command += " --undo-on-failure"
	t.fallback = h.model.undoing(good, nil)
	t.prediction = t.prediction.and(mustFail(result.ReasonVerifyFailed))
	h.try(t)
	require.NotEqual(h.t, result.OK, t.ownRevision().Outcome)

	h.files.writeTo(h.project)
	h.deployPlainly()
}
