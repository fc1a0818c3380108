package orchestrator

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/orchestrator/result"
)

// ForgetOptions tunes Forget.
type ForgetOptions struct {
	// Objects names the entries to drop, each as Kind/[namespace/]name. The default is all of them.
	Objects []string
	// Only names workloads, whose entries are dropped with those.
	Only []string
}

// Forget drops entries from the state, behind a snapshot, and leaves their objects alone. It needs no cluster.
func (o *Orchestrator) Forget(ctx context.Context, options ForgetOptions) (*result.Report, error) {
	typed := commandLine{verb: "forget", args: options.Objects}.withEach("--only", options.Only)
	return o.do(ctx, typed, func(ctx context.Context, r *session) error { return o.forget(ctx, r, options) })
}

func (o *Orchestrator) forget(ctx context.Context, r *session, options ForgetOptions) error {
	names, err := parseRefs(options.Objects)
	if err := cmp.Or(err, o.requireOwn()); err != nil {
		return err
	}
	steps, err := o.pipeline(r)
	if err != nil {
		return err
	}

	stack, records, err := o.acquire(ctx, r, steps)
	if err := cmp.Or(err, records.RequireState()); err != nil {
		return err
	}
	if records, err = stack.finishRefresh(ctx, records); err != nil {
		return err
	}

	ofWorkloads, err := entriesOf(records, options.Only)
	if err != nil {
		return err
	}
	names = append(names, ofWorkloads...)
	chosen, err := choose(records, names)
	if err != nil {
		return err
	}
	for _, ref := range object.Sorted(chosen) {
		r.addEntryChange(result.Drop, ref, "")
	}
	if err := r.confirm(ctx, "drop %s from the state, and leave the objects", text.Count(len(chosen), "entry")); err != nil {
		return err
	}

	next := records.Without(chosen)
	if len(names) == 0 {
		next.State, next.Journal, next.Identity = next.State.WithPending(nil), nil, next.Identity.Unbound()
	}
	if err := stack.commitEdit(ctx, next); err != nil {
		return err
	}

	r.summarize("dropped %s; the cluster was not changed", text.Count(len(chosen), "entry"))
	return nil
}

// entriesOf returns the objects and releases that some workloads have deployed. It has at least one for each.
func entriesOf(records stored.Stack, workloads []string) ([]object.Ref, error) {
	var refs []object.Ref
	for _, name := range workloads {
		before := len(refs)
		for _, item := range records.Baseline.Items {
			if item.Workload == name && name != "" && item.Release.IsZero() {
				refs = append(refs, item.Ref)
			}
		}

		if known := records.Baseline.Workloads(); len(refs) == before {
			return nil, fault.New(fault.Input, "the stack has deployed no workload %q%s", name, text.DidYouMean(name, known)).
				WithHint("Its workloads are: %s.", cmp.Or(strings.Join(known, ", "), "none that a deploy has recorded"))
		}
	}
	return refs, nil
}

// choose returns the entries that are named, or with no names, all.
func choose(records stored.Stack, names []object.Ref) (map[object.Ref]bool, error) {
	known := map[object.Ref]bool{}
	for ref := range records.State.Resources() {
		known[ref] = true
	}
	// What a refresh has dropped is still in the baseline, and still shows as drift.
	for _, item := range records.Baseline.Items {
		if item.Release.IsZero() {
			known[item.Ref] = true
		}
	}
	// Recovery would give these an entry again.
	if records.Journal != nil {
		for _, pending := range records.Journal.Pending {
			known[cmp.Or(pending.Release, pending.Ref)] = true
		}
	}

	refs := object.Sorted(known)
	for _, name := range names {
		if slices.ContainsFunc(refs, func(ref object.Ref) bool { return ref.Named(name) }) {
			continue
		}

		var spelled []string
		for _, ref := range refs {
			spelled = append(spelled, ref.String())
		}
		return nil, fault.New(fault.Input, "the state has no entry %s%s", name, text.DidYouMean(name.String(), spelled))
	}

	maps.DeleteFunc(known, func(ref object.Ref, _ bool) bool { return len(names) > 0 && !ref.Named(names...) })
	return known, nil
}
