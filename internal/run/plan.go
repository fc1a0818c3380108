package run

import (
	"context"

	"github.com/belay/belay/internal/cluster/target"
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
	if err := request.checkInputs(source, loaded, r.Target.Proved()); err != nil {
		return err
	}
	if err := r.check(ctx, loaded, "get"); err != nil {
		return err
	}
	stack, err := r.recoverInMemory(ctx, reader, loaded)
	if err != nil {
		return err
	}

	p, err := r.plan(ctx, source, target.Inputs{Stack: stack, OnlyShown: true}, request.undo)
	if err != nil {
		return err
	}
	r.showPlan(p)
	r.Result.Overrides = request.overridesAfter(p, r.Redactor).Lines()
	r.warnOfOrphans(ctx, p)
	if err := foreseeRefresh(ctx, r.Target, stack, p.Missing, request.Limits.forRefresh(stack)); err != nil {
		return err
	}
	if _, err := gate(p, request.Limits); err != nil {
		return err
	}

	r.Result.Summary = r.Result.tally(false)
	r.Result.HasChanges = len(r.Result.Changes)+len(r.Result.OutputChanges) > 0
	if request.Save == nil {
		return nil
	}
	if stack, err = reader.WithKey(ctx, stack); err != nil {
		return err
	}
	return request.Save.from(source, loaded, r.Target.Proved()).save(ctx, stack.Key, p)
}
