package run

import (
	"context"
	"math"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fault"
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
)

// Removal is what a destroy needs to leave nothing behind.
type Removal struct {
	// MayShare is set if the stack is one of a pattern, whose others are on their way to any namespace that is not named after it.
	MayShare bool
}

// remove follows a whole destroy. It deletes what belay has made beside the stack's objects, and then all that the backend
// has of it.
func remove(ctx context.Context, l leased, stack stored.Stack, q Request) error {
	if count := len(stack.State.Resources()); count > 0 {
		return fault.New(fault.NotAsDeclared, "the stack was not removed, since its state still has %s",
			text.Count(count, "resource"))
	}
	part := target.Inputs{Stack: stack, Guards: l.Guards}.PartOn(l.Target.Home())
	left, err := findLeftovers(ctx, l, part.Inventory, q)
	if err != nil {
		return err
	}
	if len(left.Going) > 0 {
		// A namespace is not empty before they have gone.
		if err := readiness.AwaitGone(ctx, l.Target.Client(), left.Going, l.DeleteTimeout, l.User); err != nil {
			return err
		}
	}
	if err := planLeftovers(ctx, l, part, left, q.Limits.Allow); err != nil {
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
		l.Result.Changes = earlier.Then(summary.Describe(part, part.Changes, l.Redactor, resultsOfDeletes(ctx, l.Run, part)))
		return err
	}
	l.Result.Changes = l.Result.Changes.Resolved(verify.Applied)

	l.User.Phase("remove")
	for _, volume := range volumes {
		l.User.Warn("PersistentVolume/%s, of %s, was kept, and nothing records that any more", volume.Name, volume.Claim)
	}
	if len(left.Unmarked) > 0 {
		l.User.Warn("Helm has made these hooks, so nothing tells whose they are, and they stay. If they are this stack's, "+
			"delete them by hand:%s", text.Bullets(left.Unmarked))
	}
	return l.writer.Remove(ctx)
}

// findLeftovers passes over a namespace that the other stacks of a pattern may be on their way to.
func findLeftovers(ctx context.Context, l leased, inv inventory.Inventory, q Request) (observe.Leftovers, error) {
	client := l.Target.Client()
	if client == nil {
		return observe.Leftovers{}, nil
	}
	traces, err := tracesInHistory(ctx, l.writer.Reader)
	if err != nil {
		return observe.Leftovers{}, err
	}

	switch {
	case !l.Traits.SharesState:
		traces.Namespaces = append(traces.Namespaces, q.Namespaces...)
	case len(traces.Releases) == 0:
		return observe.Leftovers{}, nil
	default:
		traces.Hooks.IsAll = true // A project marks nothing, so no broken kind can hide what is to be deleted.
	}

	left, err := observe.LeftoversOf(ctx, client, l.Helm, inv, traces)
	isShared := func(namespace *object.Object) bool {
		return q.Removal.MayShare && !strings.Contains(namespace.GetName(), l.Name.Stack)
	}
	left.Namespaces = slices.DeleteFunc(left.Namespaces, isShared)
	return left, err
}

// planLeftovers adds the deletes that the gate allows. A namespace needs no flag if nothing is in it.
func planLeftovers(ctx context.Context, l leased, part *plan.Part, left observe.Leftovers, allow policy.Allow) error {
	for _, o := range slices.Concat(left.Hooks, left.Namespaces) {
		c := &plan.Change{Action: plan.Delete, Ref: object.RefOf(o), Version: o.GroupVersionKind().Version, Live: o,
			Owner: inventory.Owner{Ownership: inventory.Ours}, Exempt: plan.Uncounted}
		if err := observeEffects(ctx, l.Target.Client(), plan.Set{Changes: []*plan.Change{c}}, part.Inventory, l.User); err != nil {
			return err
		}

		c.Cascade.Contents = slices.DeleteFunc(c.Cascade.Contents, func(ref object.Ref) bool { return hasChange(part, ref) })
		if _, refusal := gateLeftovers(part.Inventory, allow, c); refusal != nil && c.Ref.IsNamespace() {
			l.User.Warn("%s stays, since %v\nTo delete it with all that is in it, run `kubectl delete namespace %s`.",
				c.Ref, refusal.Err(), c.Ref.Name)
			continue
		}
		part.Changes = append(part.Changes, c)
	}
	return refuseLeftovers(part, allow)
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

// resultsOfDeletes tells from what is live how far each delete of a part has got. It returns nil if that cannot be read.
func resultsOfDeletes(ctx context.Context, r *Run, part *plan.Part) func(*plan.Change) verify.Result {
	targets := cluster.Targets{}
	for _, c := range part.Changes {
		targets[c.Ref] = c.Version
	}
	live, err := r.Target.Client().Scan(ctx, targets)
	if err != nil {
		return nil
	}

	return func(c *plan.Change) verify.Result {
		switch {
		case inventory.PresenceOf(live[c.Ref], object.UID(c.Live)).IsGone():
			return verify.Applied
		case object.Terminating(live[c.Ref]):
			return verify.Failed
		default:
			return verify.Skipped
		}
	}
}
