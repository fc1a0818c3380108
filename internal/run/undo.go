package run

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/runlog"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/hold"
	"github.com/belay/belay/internal/model/plan"
)

// Undo deploys an earlier revision: the one with an ID, or with 0 the last good one in which the selection differed.
func (r *Run) Undo(ctx context.Context, id int, request Request) error {
	held, loaded, err := r.acquire(ctx)
	if err != nil {
		return err
	}
	if r.Traits.TakesTurns() {
		// What plain Pulumi has deployed last is what the undo takes back.
		if loaded, err = held.proveAndRecover(ctx, loaded); err != nil {
			return err
		}
	}
	past, err := readChronicle(ctx, held.writer.Reader)
	if err != nil {
		return err
	}
	to, err := r.chooseRevision(ctx, past, id, request.Revision.Only)
	if err != nil {
		return err
	}
	source, request, err := to.deployedBy(ctx, request)
	if err != nil {
		return err
	}

	d := newDeployment(held, source, request)
	d.heading = to.heading(request, "back to")
	d.looksForOrphans = true
	err = d.deploy(ctx, loaded)
	r.Result.Summary = to.heading(request, "back at") + r.Result.tally(true)
	return d.undoIfFailed(ctx, err)
}

// PlanUndo shows what Undo would do, as Plan does.
func (r *Run) PlanUndo(ctx context.Context, id int, request Request) error {
	reader, loaded, err := r.read(ctx)
	if err != nil {
		return err
	}
	past, err := readChronicle(ctx, reader)
	if err != nil {
		return err
	}
	if err := foreseePlainDeploy(ctx, r, past, loaded); err != nil {
		return err
	}
	to, err := r.chooseRevision(ctx, past, id, request.Revision.Only)
	if err != nil {
		return err
	}
	source, request, err := to.deployedBy(ctx, request)
	if err != nil {
		return err
	}
	if request.Save != nil {
		request.Save.Restores = to.ID
	}

	err = r.showOnly(ctx, reader, loaded, source, request)
	r.Result.Summary = to.heading(request, "back to") + r.Result.tally(false)
	return err
}

// deployedBy returns the source of the revision, and a request made into one to go back to it.
func (e earlier) deployedBy(ctx context.Context, request Request) (Source, Request, error) {
	request.cluster = e.Cluster
	request.undo = e.undo
	request.Overrides = &e.Overrides
	request.Revision.Command = "undo"
	request.Revision.Restores = e.ID
	request.Revision.Vars = e.Vars
	request.Revision.Images = e.Images
	request.Revision.Automatic = e.undo.Automatic
	request.Revision.Message = e.Message
	request.Revision.Commit = e.Commit
	request.idleUndo = nil
	if e.mustChange {
		request.idleUndo = e.refuseIdle()
	}

	source, err := request.Revisions.Source(ctx, e.ID, e.content, e.undo)
	return source, request, err
}

// heading goes before the tally of an undo.
func (e earlier) heading(request Request, words string) string {
	return strings.TrimLeft(fmt.Sprintf("%s %s revision %d: ", strings.Join(request.Revision.Only, ", "), words, e.ID), " ")
}

// undoIfFailed takes back a run that has failed, if that was asked for. It returns the run's own error whatever comes of that.
func (d *deployment) undoIfFailed(ctx context.Context, failure error) error {
	if failure == nil || d.history.plan == nil {
		return failure
	}
	if d.history.entry.ID != 0 {
		d.Result.WayBack = wayBack(ctx, d.history.past)
	}
	// Someone who interrupts a run wants it to stop, and one that has lost its lease must.
	if !d.UndoOnFailure || ctx.Err() != nil {
		return failure
	}

	to, err := lastGoodRevision(ctx, d.writer.Reader)
	if err != nil {
		d.User.Warn("nothing is undone: %s. %s", err, d.User.Hint(err))
		return failure
	}
	d.User.Phase("undo")
	d.User.Progress(fmt.Sprint("the ", d.Verb, " has failed; going back to revision ", to.ID))

	failed := d.Result.Attempt
	d.Result.Attempt = Attempt{}
	undone := &Undone{To: to.ID}
	undone.Partly, undone.Err = d.undoAtOnce(ctx, to)
	undone.Changes = d.Result.Changes
	d.Result.Attempt = failed
	d.Result.Undone = undone
	return failure
}

// undoAtOnce starts from what is stored, like any undo, since the failed run may not have got as far as its commit.
func (d *deployment) undoAtOnce(ctx context.Context, to earlier) (partly bool, _ error) {
	to.undo.Automatic = true
	to.undo.Named = d.Limits.Allow.Delete
	request := d.Request
	request.Saved = nil
	request.Revision.Time = time.Now().UTC().Truncate(time.Second)
	source, request, err := to.deployedBy(ctx, request)
	if err != nil {
		return false, err
	}
	loaded, err := d.writer.Load(ctx)
	if err != nil {
		return false, err
	}

	undo := newDeployment(d.leased, source, request)
	undo.agreed = true // With the deploy.
	err = undo.deploy(ctx, loaded)
	return to.undo.Partial, err
}

// warnOfLimits says what an undo does not take back, and what does not come back with the objects that it makes again.
func warnOfLimits(log runlog.Log, undo *plan.Undo, p *plan.Plan) {
	left, lost := undo.Limits(p)
	if len(left) > 0 {
		undo.Partial = true
		log.Warn("the undo leaves these as they are:%s", text.Bullets(left))
	}
	if len(lost) > 0 {
		log.Warn("the undo makes these anew:%s", text.Bullets(lost))
	}
}

// checkUndo refuses a person's undo that would not give what they have asked for.
func (q Request) checkUndo(p *plan.Plan) error {
	switch {
	case !q.isUndoByPerson():
		return nil
	case len(q.undo.Missed) > 0:
		return fault.New(fault.NoRevision, "the undo cannot take these back:%s", text.Bullets(q.undo.Misses())).
			WithHint("Deploy the files of that time, or name another revision with --to. %s lists them.", fault.Run("history"))
	case q.idleUndo == nil:
		return nil
	case p.ChangesNothing() && len(q.undoneByHand(p)) == 0:
		return q.idleUndo
	default:
		return nil
	}
}

// checkUndone is the error of an automatic undo that has done what it could, and has left some of the failed version live.
func (q Request) checkUndone() error {
	if q.undo == nil || len(q.undo.Missed) == 0 {
		return nil
	}
	return fault.New(fault.NotAsDeclared, "the rest is back, but these are not:%s", text.Bullets(q.undo.Misses())).
		WithHint("See what it would cost to take them back with %s.", fault.Retry("--dry-run"))
}

// undoneByHand returns what a person's undo takes back with no change, as after `kubectl rollout undo`.
func (q Request) undoneByHand(p *plan.Plan) []hold.Write {
	if !q.isUndoByPerson() {
		return nil
	}
	return hold.MadeByHand(p, q.undo)
}
