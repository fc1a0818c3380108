package orchestrator

import (
	"context"
	"fmt"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/orchestrator/result"
)

// afterwards takes back a run that has failed, if that was asked for. It returns the run's own error whatever comes of that.
func (o *Orchestrator) afterwards(ctx context.Context, stack held, asked request, failure error) error {
	if failure == nil || !stack.recorder.Begun() {
		return failure
	}

	r := stack.run
	if good := stack.recorder.LastGood(); stack.recorder.ID() != 0 && !good.Empty && !o.isProgram(store.History{good}) {
		r.wayBack = good.ID
	}
	// Someone who interrupts a run wants it to stop, and one that has lost its lease must.
	if !asked.undoOnFailure || ctx.Err() != nil {
		return failure
	}

	earlier, err := o.recallLastGood(ctx, r, stack.store.Reader)
	if err != nil {
		r.Warn("nothing is undone: %s. %s", err, fault.Of(err).Hint(r.typed.word))
		return failure
	}

	r.Phase("undo")
	r.Progress(fmt.Sprint("the ", r.typed.verb, " has failed; going back to revision ", earlier.ID))
	failed := r.setAside()
	err = o.undoAtOnce(ctx, stack, earlier, asked)
	r.showUndo(failed, earlier.ID)
	if err != nil {
		byHand := r.typed
		byHand.verb, byHand.args = "undo", request{only: asked.only}.typed("undo").withNumber("--to", earlier.ID).args
		r.report.Undo.Error = o.word(ctx, r, byHand, err)
	}
	r.report.Undone, r.partlyUndone = err == nil, !earlier.undo.Whole()
	return failure
}

func (o *Orchestrator) recallLastGood(ctx context.Context, r *session, store *store.Reader) (recalled, error) {
	history, err := store.History(ctx)
	switch {
	case err != nil:
		return recalled{}, err
	case o.isProgram(history):
		return recalled{}, refuseProgram(ctx, store, history, history.LastGood())
	case history.Newest().IsGood():
		return recalled{}, fault.New(fault.NoRevision, "nothing has been changed since revision %d, which was good",
			history.Newest().ID).
			WithHint("To go back further, run %s.", fault.Run("undo"))
	default:
		return o.recall(ctx, r, store, history, history.LastGood())
	}
}

// undoAtOnce starts from what is stored, like any undo, since the failed run may not have got as far as its commit.
func (o *Orchestrator) undoAtOnce(ctx context.Context, stack held, earlier recalled, failed request) error {
	asked := request{only: failed.only, failFast: failed.failFast, limits: failed.limits, timeout: failed.timeout,
		cluster: earlier.cluster}
	asked.limits.unasked = true

	loaded, err := stack.store.Load(ctx)
	if err != nil {
		return err
	}
	inv := stack.steps.Inventory(loaded)

	// A name that the deploy was given is good for putting the old object back, but not for deleting the new one.
	earlier.undo.Automatic = true
	earlier.undo.Precious = func(c *plan.Change) bool {
		if c.Op != plan.Delete && c.Ref.Matches(asked.limits.allow.Delete...) {
			return false
		}
		return inv.IsPrecious(c.Ref) || c.DependentsUnknown != ""
	}

	stack = stack.recording(earlier.restoredBy(o.revisionOf(ctx, stack.run, asked)))
	return stack.deploy(ctx, o.undoSource(stack.run, stack.steps, earlier, asked), loaded, asked)
}

// attempt is the part of a report that each of two deploys in one run has to itself.
type attempt struct {
	changes  []result.Change
	removed  []string
	revision int
}

// setAside takes the failed deploy out of the report, to make room for the undo.
func (r *reporter) setAside() attempt {
	r.skipRest()
	failed := attempt{changes: r.report.Changes, removed: r.report.RemovedWorkloads, revision: r.report.Revision}
	r.clearChanges()
	return failed
}

// showUndo gives the undo its place in the report, and puts the failed deploy back.
func (r *reporter) showUndo(failed attempt, to int) {
	r.skipRest()
	r.report.Undo = &result.Undo{To: to, Changes: r.report.Changes}
	r.report.Changes, r.report.RemovedWorkloads, r.report.Revision = failed.changes, failed.removed, failed.revision
}
