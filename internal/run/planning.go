package run

import (
	"cmp"
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/base/runlog"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/observe"
	"github.com/belay/belay/internal/cluster/target"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/stored"
)

// kindTime is how long an operator gets by default to install a kind that a later workload uses.
const kindTime = time.Minute

// plan has a source observe the clusters and work out its plan, and holds that to the rules that every source shares.
func (r *Run) plan(ctx context.Context, source Source, in target.Inputs, request Request) (*plan.Plan, error) {
	undo := request.undo
	in.Guards = r.Guards
	p, err := source.Plan(ctx, in)
	if err != nil {
		return nil, err
	}

	leaveOutUnseen(p, r.Unseen)
	again := false
	for _, part := range p.Parts {
		if err := r.complete(ctx, part, in.Stack); err != nil {
			return nil, err
		}
		if undo != nil {
			undo.Exempt(part)
			again = undo.RetainData(part) || again
		}
	}
	if again {
		return r.plan(ctx, source, in, request)
	}

	if err := planVolumes(ctx, r, p, request); err != nil {
		return nil, err
	}
	if undo != nil {
		warnOfLimits(r.User, undo, p)
	}
	return p, checkProtections(r, p)
}

// complete adds what a part's changes would do beyond what they name.
func (r *Run) complete(ctx context.Context, part *plan.Part, stack stored.Stack) error {
	if err := observe.Certain(part.Inventory); err != nil {
		return err
	}
	if err := part.RefuseBusy(time.Now(), r.DeleteTimeout); err != nil {
		return err
	}

	on := r.Target.Part(part.Cluster)
	var unjudged []plan.Pending
	if journal := on.View(stack).Journal; journal != nil {
		unjudged = journal.Pending
	}
	for _, c := range part.Changes {
		c.NoteLostValues(part.Rules)
		c.NoteSecrets(r.Redactor, part.Inventory, part.Rules, unjudged)
	}
	return observeEffects(ctx, on.Client, part.Set, part.Inventory, r.User)
}

// observeEffects notes on some changes what the cluster itself would erase or delete because of them.
func observeEffects(ctx context.Context, client *cluster.Client, set plan.Set, inv inventory.Inventory, log runlog.Log) error {
	if err := observe.Pruning(ctx, client, set); err != nil {
		return err
	}
	return observe.Cascade(ctx, client, set, inv, log)
}

// planWithRefresh returns the first plan of a deploy, with the guarded refresh before or after it.
func (d *deployment) planWithRefresh(ctx context.Context, stack stored.Stack) (p *plan.Plan, _ stored.Stack, err error) {
	if d.Traits.Previewed {
		if stack, err = d.refreshForPreview(ctx, stack); err != nil {
			return nil, stack, err
		}
	}

	if p, err = d.planFirstRound(ctx, stack); err != nil {
		return nil, stack, err
	}
	if err := d.Saved.checkChanges(p, d.Traits); err != nil {
		return nil, stack, err
	}
	if err := d.checkUndo(p); err != nil {
		return nil, stack, err
	}

	// Coming second, the refresh is not started for input that the server rejects.
	if p.Stale {
		stack, err = d.refresh(ctx, stack, d.Limits, p.Parts[0].Inventory.Unread)
	}
	return p, stack, err
}

// readRecords reads the history, the holds and the list of kept volumes.
// A program's stack that has no revision gets one of what it has.
func (d *deployment) readRecords(ctx context.Context, stack stored.Stack) error {
	var reads errgroup.Group
	reads.Go(func() (err error) {
		d.history.past, err = readChronicle(ctx, d.writer.Reader)
		return err
	})
	reads.Go(func() (err error) {
		d.volumes, err = d.writer.Records.Volumes(ctx)
		return err
	})
	reads.Go(func() (err error) {
		d.holds, err = readHolds(ctx, d.Run, d.writer.Reader, d.Request)
		return err
	})
	if err := reads.Wait(); err != nil || d.history.program == nil {
		return err
	}
	return startProgramHistory(ctx, d.leased, d.history.past, stack)
}

func (d *deployment) refreshForPreview(ctx context.Context, stack stored.Stack) (stored.Stack, error) {
	warnOfUnread(d.Run, stack.State)
	stack, err := d.writer.WithKey(ctx, stack)
	if err != nil || d.isFresh(ctx, stack) {
		return stack, err
	}
	return d.refresh(ctx, stack, d.Limits, nil)
}

func (d *deployment) planFirstRound(ctx context.Context, stack stored.Stack) (*plan.Plan, error) {
	hasDeployed := len(stack.Baseline.Items) > 0
	return d.plan(ctx, d.source, target.Inputs{Stack: stack, StartsHistory: hasDeployed && d.history.isEmpty()}, d.Request)
}

// planNextRound gives an operator that the last round has installed some time to bring the kinds that this one needs.
func (d *deployment) planNextRound(ctx context.Context, stack stored.Stack, finished []string) (*plan.Plan, error) {
	d.User.Phase("plan")
	deadline := time.Now().Add(cmp.Or(d.KindTimeout, kindTime))
	for {
		if err := d.Target.Prove(ctx, stack); err != nil {
			return nil, err
		}

		p, err := d.plan(ctx, d.source, target.Inputs{Stack: stack, Finished: finished}, d.Request)
		if _, blocked := errors.AsType[*plan.Blocked](err); !blocked || time.Now().After(deadline) {
			return p, err
		}
		d.User.Progress("waiting: " + err.Error())
		time.Sleep(time.Second)
	}
}

// warnOfOrphans looks for objects that the stack has made and lost track of.
func (r *Run) warnOfOrphans(ctx context.Context, p *plan.Plan) {
	if r.Traits.SharesState {
		return // Plain Pulumi marks nothing, so neither does belay.
	}

	for _, part := range p.Parts {
		client := r.Target.Part(part.Cluster).Client
		if client == nil {
			continue
		}
		orphans, err := observe.Orphans(ctx, client, r.Helm, part, r.User)
		if err != nil {
			r.User.Warn("could not look for objects that the state has lost: %v", err)
		}
		if len(orphans) > 0 {
			r.User.Warn("these carry the stack's mark, but neither its state nor its files know them, so no deploy or destroy will "+
				"touch them. They were forgotten, or the backend is an older copy or another one. "+
				"Declare them again, leave a release to Helm, or delete what nothing needs:%s",
				text.Bullets(orphans))
		}
	}
}
