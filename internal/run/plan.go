package run

import (
	"context"
	"slices"

	"github.com/belay/belay/internal/base/runlog"
	"github.com/belay/belay/internal/cluster/target"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/store"
)

// Plan shows what Deploy would do, and refuses where that would. It takes no lease and writes no state.
func (r *Run) Plan(ctx context.Context, source Source, request Request) error {
	reader, loaded, err := r.read(ctx)
	if err != nil {
		return err
	}
	return r.showOnly(ctx, reader, loaded, source, request)
}

// showOnly is prove, observe, plan and gate.
func (r *Run) showOnly(ctx context.Context, reader *store.Reader, loaded stored.Stack, source Source, request Request) error {
	r.Target.Expect(source.Declares())
	if err := r.prove(ctx, loaded); err != nil {
		return err
	}
	if err := request.checkInputs(ctx, r, source, loaded); err != nil {
		return err
	}
	if err := r.check(ctx, loaded, request.Revision.Only, "get"); err != nil {
		return err
	}
	stack, err := r.recoverInMemory(ctx, reader, loaded)
	if err != nil {
		return err
	}

	if request.volumes, err = reader.Records.Volumes(ctx); err != nil {
		return err
	}
	p, err := r.plan(ctx, source, target.Inputs{Stack: stack, OnlyShown: true}, request)
	if err != nil {
		return err
	}
	if err := request.checkUndo(p); err != nil {
		return err
	}
	r.showPlan(p)
	r.showOverrides(request, p)
	warnOfNoPods(r.User, p)
	r.warnOfOrphans(ctx, p)
	if err := foreseeRefresh(ctx, r.Target, stack, p.Missing, request.Limits.forRefresh(stack)); err != nil {
		return err
	}
	if err := foreseeGuards(ctx, r, reader, request, p); err != nil {
		return err
	}

	r.Result.Summary = r.Result.tally(false)
	r.Result.HasChanges = len(r.Result.Changes)+len(r.Result.OutputChanges) > 0
	if request.isDeploy() {
		r.Result.Checks = request.Checks.planned()
		warnIfFrozen(r.User, stack)
	}
	if err := refuseIfUnseen(r); err != nil {
		return err
	}
	if request.Save == nil {
		return nil
	}
	if stack, err = reader.WithKey(ctx, stack); err != nil {
		return err
	}
	return request.Save.from(ctx, r, source, loaded).save(ctx, stack.Key, p)
}

// foreseeGuards returns the refusal that a deploy of a plan would meet.
func foreseeGuards(ctx context.Context, r *Run, reader *store.Reader, request Request, p *plan.Plan) error {
	if request.isDeploy() && !p.ChangesNothing() {
		held, err := readHolds(ctx, r, reader, request)
		if err != nil {
			return err
		}
		if err := held.check(ctx, r, request, p, func() (store.History, error) { return reader.Revisions.History(ctx) }); err != nil {
			return err
		}
	}
	if err := checkReaders(ctx, r, request, p); err != nil {
		return err
	}
	_, err := gate(p, request.Limits)
	return err
}

// warnOfNoPods names the workloads that a deploy would leave alone, and then find not ready.
func warnOfNoPods(log runlog.Log, p *plan.Plan) {
	for _, part := range p.Parts {
		for _, ref := range object.Sorted(part.Inventory.Baseline.Items) {
			deployed, live := part.Inventory.Baseline.Items[ref].Object(), part.Inventory.Live[ref]
			isChanged := func(c *plan.Change) bool { return c.Ref == ref }
			switch {
			case deployed == nil, live == nil, object.StandstillOf(live) != object.NoPods:
			case object.StandstillOf(deployed) == object.NoPods, part.Rules.Autoscaled[ref]:
			case !slices.ContainsFunc(part.Changes, isChanged):
				log.Warn("someone has scaled %s to no pods. A deploy leaves that as it is, and fails since it is not ready", ref)
			}
		}
	}
}
