package run

import (
	"context"
	"maps"
	"slices"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/stored"
)

// Adopt moves a stack that plain Pulumi made onto belay's pinned provider. It edits the state alone.
func (r *Run) Adopt(ctx context.Context) error {
	held, stack, err := r.acquire(ctx)
	if err != nil {
		return err
	}
	if stack, err = held.finishRefresh(ctx, stack); err != nil {
		return err
	}
	moving, err := proveUnpinned(ctx, r, stack)
	if err != nil || moving == "" {
		return err
	}

	if err := r.confirmAndProve(ctx, stack, "move "+moving+" onto belay's provider, without touching the cluster"); err != nil {
		return err
	}
	next, err := pinned(ctx, r, stack)
	if err != nil {
		return err
	}
	if err := held.commitEdit(ctx, next); err != nil {
		return err
	}

	if r.Traits.External {
		r.User.Warn("remove external from the stack's config, and deploy it with belay from now on. "+
			"To go back to plain Pulumi, run %s", fault.Run("adopt", "--undo"))
	}
	r.Result.Summarize("moved %s onto belay's provider; the cluster was not changed", moving)
	return nil
}

// PlanAdopt shows what Adopt would move.
func (r *Run) PlanAdopt(ctx context.Context) error {
	_, stack, err := r.read(ctx)
	if err != nil {
		return err
	}
	moving, err := proveUnpinned(ctx, r, stack)
	if moving != "" {
		r.Result.HasChanges = true
		r.Result.Summarize("%s to move onto belay's provider", moving)
	}
	return err
}

// proveUnpinned shows the entries on other providers, once each of those has proved to be on the configured cluster. It says how
// many they are, or returns "" if there are none.
func proveUnpinned(ctx context.Context, r *Run, stack stored.Stack) (string, error) {
	if err := stack.RequireState(); err != nil {
		return "", err
	}
	if err := r.prove(ctx, stack); err != nil {
		return "", err
	}

	unpinned := stack.State.Unpinned()
	providers := map[string]bool{}
	for _, e := range unpinned {
		providers[e.ProviderURN()] = true
	}
	if err := r.Target.ProveProviders(ctx, stack, slices.Sorted(maps.Keys(providers))); err != nil {
		return "", err
	}

	if len(unpinned) == 0 {
		r.Result.Summary = "every object is on belay's provider already"
		return "", nil
	}
	for _, e := range unpinned {
		r.Result.addEntry(plan.Adopt, e.Ref, "from the provider "+checkpoint.NameOf(e.ProviderURN()))
	}
	return text.Count(len(unpinned), "object"), nil
}

// pinned returns a stack with every object on belay's provider.
func pinned(ctx context.Context, r *Run, stack stored.Stack) (stored.Stack, error) {
	next := stack
	next.Baseline = inventory.Baseline{} // An external stack's is by provider.
	baseline, err := baselineOfState(ctx, r, next)
	if err != nil {
		return next, err
	}
	next.Baseline = inventory.Baseline{Items: baseline.Items}
	next.Identity = r.Target.Bind(stack.Identity)

	// An object that was imported, or has no fields, does not show that Pulumi has it.
	for ref, entry := range stack.State.Resources() {
		if item, known := next.Baseline.Items[ref]; known {
			item.UID = entry.UID
			next.Baseline.Items[ref] = item
		}
	}

	// On a change of field manager the provider has the old one give up its fields. It updates a CRD without an
	// apply, so the new one would own none of them, and they would be removed.
	next.State = stack.State.Pin(r.Name).Map(func(e checkpoint.Entry) checkpoint.Entry {
		if e.Ref.IsCRD() {
			return e.WithManager(stack.Mark().Manager)
		}
		return e
	})
	return next, nil
}

// HandBack is the reverse of Adopt. The entries keep belay's field manager, so plain Pulumi goes on applying under that, and
// meets no conflict.
func (r *Run) HandBack(ctx context.Context) error {
	held, stack, err := r.acquire(ctx)
	if err != nil {
		return err
	}
	if stack.Journal != nil {
		if stack, err = held.proveAndRecover(ctx, stack); err != nil {
			return err
		}
	}
	objects, err := checkHandBack(r, stack)
	if objects == "" {
		return err
	}

	if err := r.confirm(ctx, "hand %s back to plain Pulumi, without touching the cluster", objects); err != nil {
		return err
	}
	stack.State = stack.State.Unpin()
	stack.Baseline = inventory.Baseline{}
	if err := held.commitEdit(ctx, stack); err != nil {
		return err
	}

	r.User.Warn("run `pulumi up` with the program as it was last deployed, and without --refresh: until then Pulumi cannot reach " +
		"the cluster. For belay to go on guarding the stack, set external: true")
	r.Result.Summarize("handed %s back to plain Pulumi; the cluster was not changed", objects)
	return nil
}

// PlanHandBack shows what HandBack would hand back.
func (r *Run) PlanHandBack(ctx context.Context) error {
	_, stack, err := r.read(ctx)
	if err != nil {
		return err
	}
	objects, err := checkHandBack(r, stack)
	if objects != "" {
		r.Result.HasChanges = true
		r.Result.Summarize("%s to hand back to plain Pulumi", objects)
	}
	return err
}

// checkHandBack says how many objects there are to hand back, or returns "" if there are none.
func checkHandBack(r *Run, stack stored.Stack) (string, error) {
	if err := stack.RequireState(); err != nil {
		return "", err
	}
	if !stack.State.HasPinned(r.Name) {
		r.Result.Summary = "the stack is not on belay's provider"
		return "", nil
	}

	ofWorkloads := func(e checkpoint.Entry) bool {
		isNamedByObject := e.IsKubernetes() && e.URN == r.Name.URN(e.Type, e.Ref.ID())
		isWorkloadsObject := r.Traits.Rendered && isNamedByObject
		return e.IsRecord() || isWorkloadsObject
	}
	if slices.ContainsFunc(stack.State.Entries, ofWorkloads) {
		return "", fault.New(fault.Input, "workloads have deployed the stack, and no program has their names for its objects").
			WithHint("Find the snapshot from before the adopt with %s, and roll back to that.", fault.Run("snapshots"))
	}
	return text.Count(len(stack.State.Resources()), "object"), nil
}
