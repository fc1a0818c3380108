package run

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/model/summary"
)

// Forget drops the entries that are named or are of some workloads, or with neither all, and leaves their objects alone.
func (r *Run) Forget(ctx context.Context, names []object.Ref, workloads []string) error {
	held, stack, err := r.acquire(ctx)
	if err != nil {
		return err
	}
	if err := stack.RequireState(); err != nil {
		return err
	}
	if stack, err = held.finishRefresh(ctx, stack); err != nil {
		return err
	}

	ofWorkloads, err := entriesOf(stack, workloads)
	if err != nil {
		return err
	}
	names = slices.Concat(names, ofWorkloads)
	chosen, err := choose(stack, names)
	if err != nil {
		return err
	}
	r.Result.Changes = dropsOf(stack.State, chosen)
	dropped := text.Count(len(r.Result.Changes), "entry")
	if err := r.confirm(ctx, "drop %s from the state, and leave the objects", dropped); err != nil {
		return err
	}

	next := stack.Without(chosen)
	if len(names) == 0 {
		next.State = next.State.WithPending(nil)
		next.Journal = nil
		next.Identity = next.Identity.Unbound()
	}
	if err := recordForgotten(ctx, held, stack, chosen); err != nil {
		return err
	}
	if err := held.commitEdit(ctx, next); err != nil {
		return err
	}
	r.Result.Summarize("dropped %s; the cluster was not changed", dropped)
	return nil
}

// dropsOf has a line for each entry of the chosen names. A program may have several: on two clusters, or a patch beside its
// object.
func dropsOf(state *checkpoint.State, chosen map[object.Ref]bool) summary.Lines {
	entries := map[object.Ref][]checkpoint.Entry{}
	for _, e := range checkpoint.Select(state, checkpoint.Entry.IsResource) {
		entries[e.Ref] = append(entries[e.Ref], e)
	}

	var lines summary.Lines
	for _, ref := range object.Sorted(chosen) {
		if len(entries[ref]) <= 1 {
			lines = append(lines, summary.Line{Action: plan.Drop, Ref: ref})
			continue
		}
		for _, e := range entries[ref] {
			note := fmt.Sprintf("the resource %s, of the provider %s", checkpoint.NameOf(e.URN), checkpoint.NameOf(e.ProviderURN()))
			lines = append(lines, summary.Line{Action: plan.Drop, Ref: ref, Note: note})
		}
	}
	return lines
}

// entriesOf returns the objects and releases that some workloads have deployed. It has at least one for each.
func entriesOf(stack stored.Stack, workloads []string) ([]object.Ref, error) {
	var refs []object.Ref
	for _, name := range workloads {
		before := len(refs)
		for _, item := range stack.Baseline.Items {
			isOfWorkload := name != "" && item.Workload == name
			if isOfWorkload && item.Release.IsZero() {
				refs = append(refs, item.Ref)
			}
		}

		if known := stack.Baseline.Workloads(); len(refs) == before {
			return nil, fault.New(fault.Input, "the stack has deployed no workload %q%s", name, text.DidYouMean(name, known)).
				WithHint("Its workloads are: %s.", cmp.Or(strings.Join(known, ", "), "none that a deploy has recorded"))
		}
	}
	return refs, nil
}

// choose returns the entries that are named, or with no names, all.
func choose(stack stored.Stack, names []object.Ref) (map[object.Ref]bool, error) {
	known := map[object.Ref]bool{}
	for ref := range stack.State.Resources() {
		known[ref] = true
	}
	// What a refresh has dropped is still in the baseline, and still shows as drift.
	for _, item := range stack.Baseline.Items {
		known[cmp.Or(item.Release, item.Ref)] = true
	}
	// Recovery would give these an entry again.
	if stack.Journal != nil {
		for _, pending := range stack.Journal.Pending {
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
