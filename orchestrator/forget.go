package orchestrator

import (
	"context"
	"slices"

	"github.com/belay/belay/internal/drift"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/text"
	"github.com/belay/belay/orchestrator/result"
)

// ForgetOptions tunes Forget.
type ForgetOptions struct {
	// Objects names the entries to drop, each as Kind/[namespace/]name. The default is all of them.
	Objects []string
}

// Forget drops entries from the state, behind a snapshot, and leaves their objects alone. It needs no cluster.
func (o *Orchestrator) Forget(ctx context.Context, options ForgetOptions) (*result.Report, error) {
	return o.do(ctx, "forget", func(ctx context.Context, r *run) error {
		names, err := parseRefs(options.Objects)
		if err != nil {
			return err
		}
		r.again = options.Objects
		if err := r.beginEdit(ctx); err != nil {
			return err
		}
		if err := r.finishRefresh(ctx); err != nil {
			return err
		}
		chosen, err := r.choose(names)
		if err != nil {
			return err
		}
		if err := r.confirm(ctx, "drop %s from the state, and leave the objects", text.Count(len(chosen), "entry")); err != nil {
			return err
		}
		if err := r.drop(ctx, chosen, len(names) == 0); err != nil {
			return err
		}
		r.summarize("dropped %s; the cluster was not changed", text.Count(len(chosen), "entry"))
		return r.snapshot(ctx, "after forget")
	})
}

func (r *run) choose(names []object.Ref) (map[object.Ref]bool, error) {
	known := map[object.Ref]bool{}
	for ref := range r.state.Resources() {
		known[ref] = true
	}
	// What a refresh has dropped is still in the baseline, and still shows as drift.
	for ref, item := range r.baseline.Items {
		if item.Release.IsZero() {
			known[ref] = true
		}
	}
	refs, chosen := object.Sorted(known), map[object.Ref]bool{}
	for _, name := range names {
		if !slices.ContainsFunc(refs, func(ref object.Ref) bool { return ref.Named(name) }) {
			var spelled []string
			for _, ref := range refs {
				spelled = append(spelled, ref.String())
			}
			return nil, result.Errorf(result.ReasonInput, "the state has no entry %s; the nearest is %q", name, text.Nearest(name.String(), spelled))
		}
	}
	for _, ref := range refs {
		if len(names) == 0 || ref.Named(names...) {
			chosen[ref], r.report.Changes = true, append(r.report.Changes, drift.ChangeOf(result.Drop, ref, object.Ref{}))
		}
	}
	return chosen, nil
}

func (r *run) drop(ctx context.Context, refs map[object.Ref]bool, everything bool) error {
	r.phase("snapshot")
	if err := r.snapshot(ctx, "before "+r.report.Command); err != nil {
		return err
	}
	next, baseline := r.state.WithoutResources(refs), r.baseline.Clone()
	if baseline.Remove(refs); everything {
		next = next.WithPending(nil)
	}
	if err := r.setState(ctx, next); err != nil {
		return err
	}
	if err := r.setBaseline(ctx, baseline); err != nil {
		return err
	}
	switch {
	case everything:
		if err := r.setIntent(ctx, nil); err != nil {
			return err
		}
		return r.setIdentity(ctx, "")
	case r.intent != nil:
		intent := *r.intent
		intent.Touches = untouched(intent.Touches, refs)
		return r.setIntent(ctx, &intent)
	default:
		return nil
	}
}
