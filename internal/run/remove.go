package run

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/observe"
	"github.com/belay/belay/internal/cluster/readiness"
	"github.com/belay/belay/internal/cluster/target"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/policy"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/model/summary"
	"github.com/belay/belay/internal/model/verify"
	"github.com/belay/belay/internal/store"
)

// Removal is what a destroy needs to leave nothing behind.
type Removal struct {
	// MayShare is set if the stack is one of a pattern, whose others are on their way to any namespace that is not named after it.
	MayShare bool
}

// remove follows a whole destroy. It deletes what belay has made beside the stack's objects, and then all that the backend
// has of it.
func remove(ctx context.Context, l leased, stack stored.Stack, q Request) error {
	if left := len(stack.State.Resources()); left > 0 {
		return fault.New(fault.NotAsDeclared, "the stack was not removed, since its state still has %s", text.Count(left, "resource"))
	}
	part, err := planLeftovers(ctx, l, stack, q)
	if err != nil {
		return err
	}
	volumes, err := l.writer.Records.Volumes(ctx)
	if err != nil {
		return err
	}

	earlier := l.Result.Changes
	l.Result.Changes = earlier.Then(summary.Describe(part, part.Changes, l.Redactor, nil))
	if err := l.confirmAndProve(ctx, stack, "remove the stack, with its snapshots and its history"); err != nil {
		return err
	}
	if err := deleteLeftovers(ctx, l, part, q.Limits.Allow); err != nil {
		return err
	}
	l.Result.Changes = l.Result.Changes.Resolved(verify.Applied)

	l.User.Phase("remove")
	for _, volume := range volumes {
		l.User.Warn("PersistentVolume/%s, of %s, was kept, and nothing records that any more", volume.Name, volume.Claim)
	}
	return l.writer.Remove(ctx)
}

// planLeftovers returns the deletes that the gate allows. A namespace needs no flag if nothing is in it.
func planLeftovers(ctx context.Context, l leased, stack stored.Stack, q Request) (*plan.Part, error) {
	home := l.Target.Home()
	part := target.Inputs{Stack: stack, Guards: l.Guards}.PartOn(home)
	if home.Client == nil || l.Traits.SharesState {
		return part, nil // A project makes its own namespaces, and marks nothing.
	}
	hooks, err := hooksInHistory(ctx, l.writer.Reader)
	if err != nil {
		return nil, err
	}
	left, err := observe.LeftoversIn(ctx, home.Client, part.Inventory, q.Namespaces, hooks)
	if err != nil {
		return nil, err
	}

	for _, o := range slices.Concat(left.Hooks, left.Namespaces) {
		c := &plan.Change{Action: plan.Delete, Ref: object.RefOf(o), Version: o.GroupVersionKind().Version, Live: o,
			Owner: inventory.Owner{Ownership: inventory.Ours}, Exempt: plan.Uncounted}
		isShared := c.Ref.IsNamespace() && q.Removal.MayShare && !strings.Contains(c.Ref.Name, l.Name.Stack)
		if isShared {
			continue
		}
		if err := observeEffects(ctx, home.Client, plan.Set{Changes: []*plan.Change{c}}, part.Inventory, l.User); err != nil {
			return nil, err
		}

		c.Cascade.Contents = slices.DeleteFunc(c.Cascade.Contents, func(ref object.Ref) bool { return hasChange(part, ref) })
		if _, refusal := gateLeftovers(part.Inventory, q.Limits.Allow, c); refusal != nil && c.Ref.IsNamespace() {
			l.User.Warn("%s stays, since %v\n%s", c.Ref, refusal.Err(), l.User.Hint(refusal.Err()))
			continue
		}
		part.Changes = append(part.Changes, c)
	}
	return part, refuseLeftovers(part, q.Limits.Allow)
}

// hooksInHistory returns those that the stack has run. They are all of them only if the history is whole.
func hooksInHistory(ctx context.Context, reader *store.Reader) (observe.Known, error) {
	past, err := readChronicle(ctx, reader)
	if err != nil {
		return observe.Known{}, err
	}

	hooks := observe.Known{IsAll: len(past.History) == past.Newest().ID}
	for _, revision := range past.History {
		entry, err := past.entry(ctx, revision)
		if err != nil && !errors.Is(err, seal.ErrDamaged) {
			return hooks, err
		}
		isFromBeforeHistory := revision.ID == 1 && len(entry.Steps) == 0
		if err != nil || isFromBeforeHistory {
			hooks.IsAll = false
		}
		for _, step := range entry.Steps {
			if step.IsHook {
				hooks.Refs = append(hooks.Refs, step.Ref)
			}
		}
	}
	return hooks, nil
}

// refuseLeftovers keeps the stack while a hook needs a flag to go, since afterwards nothing would know that hook for the stack's.
func refuseLeftovers(part *plan.Part, allow policy.Allow) error {
	_, refusal := gateLeftovers(part.Inventory, allow, part.Changes...)
	if refusal == nil {
		return nil
	}
	return fault.New(refusal.Err().Reason, "the stack is destroyed, and not removed: %v", refusal.Err()).
		WithHint("To keep that, give it the annotation helm.sh/resource-policy=keep. To delete it, run %s.",
			fault.Retry(refusal.Needs.Flags()...))
}

func hasChange(part *plan.Part, ref object.Ref) bool {
	return slices.ContainsFunc(part.Changes, func(c *plan.Change) bool { return c.Ref == ref })
}

func gateLeftovers(inv inventory.Inventory, allow policy.Allow, changes ...*plan.Change) (*policy.Permit, *policy.Refusal) {
	allow.MaxDeletes = math.MaxInt
	for _, c := range changes {
		isEmpty := len(c.Cascade.Contents) == 0 && c.Cascade.ContentsUnknown == ""
		isEmptyNamespace := c.Ref.IsNamespace() && isEmpty
		if isEmptyNamespace && !inv.Protects(c.Ref) {
			allow.Delete = append(slices.Clip(allow.Delete), c.Ref)
		}
	}
	return policy.Gate(plan.Set{Changes: changes}, inv, allow)
}

// deleteLeftovers needs no journal: the stack stays until they have gone, and the next try finds them as this one has.
func deleteLeftovers(ctx context.Context, l leased, part *plan.Part, allow policy.Allow) error {
	if len(part.Changes) == 0 {
		return nil
	}
	permit, refusal := gateLeftovers(part.Inventory, allow, part.Changes...)
	if refusal != nil {
		return refusal.Err()
	}
	client, err := l.Target.Client().With(cluster.Access{Permit: permit, Lease: l.writer.Hold})
	if err != nil {
		return err
	}

	l.User.Phase("apply")
	l.Result.Wrote = true
	var deleted []*object.Object
	for _, c := range part.Changes {
		if err := client.Delete(ctx, c.Live); err != nil {
			return err
		}
		deleted = append(deleted, c.Live)
	}
	return readiness.AwaitGone(ctx, client, deleted, l.DeleteTimeout, l.User)
}
