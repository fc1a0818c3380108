package orchestrator

import (
	"context"
	"maps"
	"slices"

	"github.com/belay/belay/internal/helm"
	"github.com/belay/belay/internal/journal"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/text"
	"github.com/belay/belay/orchestrator/result"
)

func (r *run) manager() string { return object.Manager(r.name.Project, r.name.Stack) }

// finishApply records what an apply did whose run died, or could not reach the cluster afterwards.
func (r *run) finishApply(ctx context.Context) error {
	unfinished := r.intent != nil && r.intent.Refresh == nil
	if r.stack.External || r.state == nil || !unfinished && len(r.state.Pending) == 0 {
		return nil
	}
	r.phase("recover")
	if err := r.snapshot(ctx, "before recovery"); err != nil {
		return err
	}
	var touches []journal.Touch
	if unfinished {
		touches = r.intent.Touches
	}
	r.warn("an earlier run did not finish; checked its %s against the cluster", text.Count(max(len(touches), len(r.state.Pending)), "operation"))
	return r.settle(ctx, touches, r.state, r.baseline.Clone())
}

// settle finds out from the cluster what became of the operations whose end nobody saw, records that in the given
// state and baseline, stores both, and clears the marker. Dying before that last step only means doing it again.
func (r *run) settle(ctx context.Context, touches []journal.Touch, next *state.State, baseline journal.Baseline) error {
	next, err := r.settlePending(ctx, next)
	if err != nil {
		return err
	}
	targets := kube.Targets{}
	for _, touch := range touches {
		if !touch.Ref.IsRelease() {
			targets[touch.Ref] = touch.Version
		}
	}
	var live kube.Live
	if len(targets) > 0 {
		if live, err = r.client().Scan(ctx, targets); err != nil {
			return err
		}
	}
	tracked, leave, deleted := next.Resources(), map[object.Ref]bool{}, map[object.Ref]bool{}
	var found []state.Entry
	for _, touch := range touches {
		exists, ours, uid, err := r.lookAt(ctx, touch, live[touch.Ref])
		if err != nil {
			return err
		}
		entry, isTracked := tracked[touch.Ref]
		switch {
		case !exists && (touch.Op == result.Delete || touch.Op == result.Replace):
			leave[touch.Ref], deleted[touch.Ref] = true, touch.Op == result.Delete
		case exists && ours && r.hasWorkloads() && touch.Op != result.Delete && (!isTracked || entry.UID != uid):
			handle, err := r.name.Handle(ctx, r.key, touch.Ref, touch.Version, uid)
			if err != nil {
				return err
			}
			leave[touch.Ref], found = true, append(found, handle.Hiding(touch.Hidden))
		}
		if item, known := baseline.Items[touch.Ref]; known || exists && ours {
			if item.Ref, item.Unsure = touch.Ref, true; exists && ours {
				item.UID = uid
			}
			baseline.Items[touch.Ref] = item
		}
	}
	baseline.Remove(deleted)
	if len(touches) > 0 {
		// The answers count only if they came from the stack's cluster.
		if err := r.prove(ctx, 0); err != nil {
			return err
		}
	}
	if err := r.setState(ctx, next.WithoutResources(leave).With(found...)); err != nil {
		return err
	}
	if err := r.setBaseline(ctx, baseline); err != nil {
		return err
	}
	return r.setIntent(ctx, nil)
}

func (r *run) lookAt(ctx context.Context, touch journal.Touch, live *object.Object) (exists, ours bool, uid string, err error) {
	if touch.Ref.IsRelease() {
		records, err := helm.ReadRecords(ctx, r.client(), touch.Ref)
		if err != nil {
			return false, false, "", err
		}
		return records.Exists(), records.Revision() > touch.Revision, "", nil
	}
	if live == nil || live.GetDeletionTimestamp() != nil {
		return false, false, "", nil
	}
	return true, object.AppliedBy(live, r.manager()), string(live.GetUID()), nil
}

// settlePending deals with the engine's own record of unfinished operations. Only a create can orphan anything;
// the next refresh shows how the others ended.
func (r *run) settlePending(ctx context.Context, s *state.State) (*state.State, error) {
	var undecided []state.Operation
	var created []state.Entry
	urns := map[string]bool{}
	for _, e := range s.Entries {
		urns[e.URN] = true
	}
	for _, op := range s.Pending {
		if op.Type != "creating" || !op.Resource.IsResource() {
			continue
		}
		if !op.Resource.IsKubernetes() && !r.ownsInGKE(op.Resource) {
			r.warn("belay cannot tell whether %s was created; look for it, then clear it with `pulumi refresh`", op.Resource.URN)
			undecided = append(undecided, op)
			continue
		}
		id, err := r.pendingID(ctx, op.Resource)
		if err != nil {
			return nil, err
		}
		entry := op.Created(id)
		exists, err := r.exists(ctx, entry)
		if err != nil {
			return nil, err
		}
		if exists && urns[entry.URN] {
			// It is a replacement, so the entry that it replaces is now one to delete, unless they are one object.
			s = s.Superseded(entry)
		}
		if exists {
			created = append(created, entry)
		}
	}
	return s.WithPending(undecided).With(created...), nil
}

func (r *run) pendingID(ctx context.Context, e state.Entry) (string, error) {
	if r.ownsInGKE(e) {
		return r.gkeID(ctx, e)
	}
	inputs, _, err := e.Inputs(ctx, r.key)
	if err != nil {
		return "", err
	}
	if e.Ref.IsRelease() {
		return object.ReleaseRef(object.String(inputs, "namespace"), object.String(inputs, "name")).ID(), nil
	}
	return object.RefOf(inputs).ID(), nil
}

// untouched returns the touches that are not among the given refs.
func untouched(touches []journal.Touch, refs map[object.Ref]bool) []journal.Touch {
	return slices.DeleteFunc(slices.Clone(touches), func(t journal.Touch) bool { return refs[t.Ref] })
}

func union(a, b map[object.Ref]bool) map[object.Ref]bool {
	out := maps.Clone(a)
	for ref, in := range b {
		out[ref] = out[ref] || in
	}
	return out
}
