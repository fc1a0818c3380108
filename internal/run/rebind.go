package run

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/cluster/observe"
	"github.com/belay/belay/internal/cluster/target"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/stored"
)

// Rebind accepts the cluster that the config now leads to as the stack's own. Entries stay only for the objects there that the
// stack has made.
func (r *Run) Rebind(ctx context.Context) error {
	held, stack, err := r.acquire(ctx)
	if err != nil {
		return err
	}
	if err := stack.RequireState(); err != nil {
		return err
	}
	if stack.Journal.IsRefresh() {
		// The cluster that could judge that refresh is gone.
		return fault.New(fault.DamagedState, "an earlier run died before it had judged its refresh").
			WithHint("First run %s.", fault.Run("rollback", "--to", stack.Journal.Snapshot))
	}

	r.User.Phase("preflight")
	if project := r.Target.Project(); project != nil {
		return held.rebindProviders(ctx, project, stack)
	}
	return held.rebindCluster(ctx, stack)
}

func (l leased) rebindCluster(ctx context.Context, stack stored.Stack) error {
	// The proof goes by nothing that is stored: any cluster will do that answers.
	if err := l.Target.Prove(ctx, stored.Stack{}); err != nil {
		return err
	}
	proved := l.Target.Proved()
	if stored.MatchCluster(stack.Identity.UID, proved.UID) == stored.Same {
		l.Result.Summary = "the stack is bound to this cluster already"
		return nil
	}

	next, err := l.onProvedCluster(ctx, stack)
	if err != nil {
		return err
	}
	untracked := stack.State.Untracked(next.State)
	for _, e := range untracked {
		l.Result.addEntry(plan.Drop, e.Ref, "")
	}

	dropped := text.Count(len(untracked), "entry")
	question := fmt.Sprintf("bind the stack to %s (UID %s), and drop %s", proved.Server, proved.UID, dropped)
	if err := l.confirmAndProve(ctx, stored.Stack{}, question); err != nil {
		return err
	}
	if err := l.commitEdit(ctx, next); err != nil {
		return err
	}
	l.Result.Summarize("bound the stack to %s, and dropped %s; "+
		"the next deploy creates what is missing", proved.Server, dropped)
	return nil
}

// onProvedCluster returns a stack that keeps what its mark is on there, under its new UID.
func (l leased) onProvedCluster(ctx context.Context, stack stored.Stack) (_ stored.Stack, err error) {
	stack.Identity = l.Target.Bind(stack.Identity.Unbound())
	client := l.Target.Client()
	if client == nil {
		return stack, nil
	}

	l.User.Phase("scan")
	inv := stack.Inventory(l.Guards)
	releases := slices.DeleteFunc(object.Sorted(inv.Entries), func(ref object.Ref) bool { return !ref.IsRelease() })
	if inv.Releases, err = l.Helm.Read(ctx, client, releases); err != nil {
		return stack, err
	}
	if inv, err = observe.Objects(ctx, client, inv, observe.Entries(inv)); err != nil {
		return stack, err
	}

	next := stack.Without(unmarked(inv))
	for ref, item := range next.Baseline.Items {
		item.UID = object.UID(inv.Live[ref])
		next.Baseline.Items[ref] = item
	}
	next.State = next.State.Map(func(e checkpoint.Entry) checkpoint.Entry {
		if !e.IsKubernetes() {
			return e
		}
		return e.Rebound(object.UID(inv.Live[e.Ref]), nil)
	})
	return next, nil
}

// unmarked returns what the stack has and the cluster does not show to be the stack's. On another cluster only a
// mark can: the UIDs on record mean nothing there.
func unmarked(inv inventory.Inventory) map[object.Ref]bool {
	refs := map[object.Ref]bool{}
	for ref, entry := range inv.Entries {
		mark := inv.Releases[ref].Mark
		if live := inv.Live[ref]; live != nil {
			mark = cmp.Or(object.MarkOf(live), inv.Releases[object.ReleaseOf(live)].Mark)
		}
		refs[ref] = entry.IsKubernetes() && !inv.IsOwnMark(mark)
	}

	// Jobs that ran and deleted themselves have not run on this cluster.
	for ref, item := range inv.Baseline.Items {
		if !inv.Tracks(ref) && item.Release.IsZero() {
			refs[ref] = true
		}
	}
	return refs
}

// rebindProviders drops the entries of each provider that now leads to another cluster than its objects were on, which frees it
// to go there.
func (l leased) rebindProviders(ctx context.Context, project *target.Project, stack stored.Stack) error {
	strays, err := project.Strays(ctx, stack)
	if err != nil {
		return err
	}

	astray := func(e checkpoint.Entry) bool { return e.IsKubernetes() && slices.Contains(strays, e.ProviderURN()) }
	isAstray := func(op checkpoint.Operation) bool { return astray(op.Resource) }
	pending := slices.DeleteFunc(slices.Clone(stack.State.Pending), isAstray)
	next := stack
	next.State = stack.State.Without(astray).WithPending(pending)
	next.Identity = stack.Identity.Unbound()

	lost := stack.State.Lost(next.State)
	for _, e := range lost {
		l.Result.addEntry(plan.Drop, e.Ref, "the provider "+checkpoint.NameOf(e.ProviderURN())+" no longer leads to it")
	}
	dropped := text.Count(len(lost), "entry")
	if err := l.confirm(ctx, "accept the clusters that the providers now lead to, and drop %s", dropped); err != nil {
		return err
	}
	if err := l.commitEdit(ctx, next); err != nil {
		return err
	}
	l.Result.Summarize("accepted the clusters that the providers now lead to, and dropped %s; "+
		"the next deploy creates what is missing", dropped)
	return nil
}
