package run

import (
	"context"
	"slices"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/stored"
)

// prove returns nil if each cluster answers, and is the stack's own.
func (r *Run) prove(ctx context.Context, stack stored.Stack) error {
	r.User.Phase("preflight")
	return r.Target.Prove(ctx, stack)
}

// check is all that must hold of a stack before the engine works on it. It asks for the permission to read what is tracked,
// and for the given verbs on what is declared. only, if set, names the workloads whose objects count.
func (r *Run) check(ctx context.Context, stack stored.Stack, only []string, verbs ...string) error {
	if err := r.checkState(stack.State); err != nil {
		return err
	}
	if err := r.Engine.Install(ctx, stack); err != nil {
		return err
	}
	return r.Target.CheckPermissions(ctx, ofWorkloads(stack, only), verbs...)
}

// ofWorkloads returns the part of the state that some workloads have deployed, or with none all of it.
func ofWorkloads(stack stored.Stack, only []string) *checkpoint.State {
	if len(only) == 0 || stack.State == nil {
		return stack.State
	}
	return stack.State.Only(func(e checkpoint.Entry) bool { return slices.Contains(only, stack.Baseline.Items[e.Ref].Workload) })
}

// checkState refuses one that the engine could damage, or would act on with a provider that belay has not proved.
func (r *Run) checkState(state *checkpoint.State) error {
	if err := r.Engine.Check(state); err != nil {
		return err
	}
	if state == nil || r.Traits.SharesState {
		return nil
	}

	if unpinned := state.Unpinned(); len(unpinned) > 0 {
		return fault.New(fault.NotAdopted, "belay did not make this stack: it has %s on other providers",
			text.Count(len(unpinned), "object")).
			WithHint("To move it onto belay's provider, run %s. To only guard it, set external: true.", fault.Run("adopt"))
	}
	return nil
}

// Preflight runs the checks that come before a deploy of some objects and releases, and nothing else.
func (r *Run) Preflight(ctx context.Context, declared []object.Ref) error {
	_, stack, err := r.read(ctx)
	if err != nil {
		return err
	}

	r.Target.Expect(declared)
	if err := r.prove(ctx, stack); err != nil {
		return err
	}
	if err := r.check(ctx, stack, nil, "get", "create", "patch"); err != nil {
		return err
	}
	if err := r.Target.WarnOfLostChecks(ctx, stack); err != nil {
		return err
	}
	warnIfFrozen(r.User, stack)
	r.Result.Summary = "every check passed"
	return nil
}
