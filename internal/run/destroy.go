package run

import (
	"context"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/stored"
)

// Teardown holds the two ways to delete what a stack has. Each declares only what is to stay.
type Teardown struct {
	// Workloads keeps the order of the baseline, and uninstalls releases. Program leaves both to the engine.
	Workloads, Program Source
}

// Destroy deletes the stack's objects, or with request.Revision.Only those of some workloads. It returns nil only if it has
// seen them gone.
func (r *Run) Destroy(ctx context.Context, teardown Teardown, request Request) error {
	held, stack, err := r.acquire(ctx)
	if err != nil {
		return err
	}
	if stack, err = held.proveAndRecover(ctx, stack); err != nil {
		return err
	}
	if stack.State == nil {
		r.Result.Summary = "nothing to destroy"
		return nil
	}
	if err := r.check(ctx, stack); err != nil {
		return err
	}

	isWhole := len(request.Revision.Only) == 0
	request.Revision.Empty = isWhole
	request.Limits.Deletes = unlimited
	d := newDeployment(held, teardown.of(stack, r.Traits, isWhole), request)
	p, err := d.planFirstRound(ctx, stack)
	if err != nil {
		return err
	}
	stack, err = d.round(ctx, p, stack, request.Limits)
	if err := d.history.end(ctx, err); err != nil {
		return err
	}

	r.Result.Summary = r.Result.Changes.Tally(true)
	if left := len(stack.State.Resources()); left > 0 && isWhole {
		r.User.Warn("the state still has %s of other providers; to destroy them, run %s again with no workloads in the config",
			text.Count(left, "resource"), fault.Run("destroy"))
	}
	return nil
}

// of goes by what has deployed the stack, whatever its config says now: the state of workloads holds no order.
func (t Teardown) of(stack stored.Stack, traits plan.Traits, isWhole bool) Source {
	switch {
	case traits.Rendered, !isWhole:
		return t.Workloads
	case stack.HasWorkloads():
		return t.Workloads
	default:
		return t.Program
	}
}
