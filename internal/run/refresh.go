package run

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/grace"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/cluster/observe"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/cloud"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/policy"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/store"
)

// Refresh brings the state up to date with the clusters. It is the whole order with no permit, and a bad judgement puts the
// state back.
func (r *Run) Refresh(ctx context.Context, limits Limits) error {
	held, stack, err := r.acquire(ctx)
	if err != nil {
		return err
	}
	if stack, err = held.proveAndRecover(ctx, stack); err != nil {
		return err
	}
	if stack.State == nil {
		r.User.Warn("%v", stack.RequireState())
		r.Result.Summary = "nothing to refresh"
		return nil
	}
	if err := r.check(ctx, stack, nil); err != nil {
		return err
	}

	question := "refresh the state of " + text.Count(len(stack.State.Resources()), "object")
	if err := r.confirmAndProve(ctx, stack, question); err != nil {
		return err
	}
	if stack, err = held.refresh(ctx, stack, limits, nil); err != nil {
		return err
	}
	r.Result.Summarize("refreshed %s; dropped %d", text.Count(len(stack.State.Resources()), "entry"), len(r.Result.Changes))
	return nil
}

// isFresh reports whether a scan shows that a refresh would find nothing, which spares starting an engine. In doubt it is false.
func (l leased) isFresh(ctx context.Context, stack stored.Stack) bool {
	switch {
	case stack.State == nil, len(stack.State.Pending) > 0:
		return false
	case l.Traits.SharesState && !isBaselineCurrent(l.Run, stack):
		return false
	case slices.ContainsFunc(stack.State.Entries, func(e checkpoint.Entry) bool { return e.IsKubernetes() && !e.IsPlain() }):
		return false
	}

	l.User.Phase("scan")
	scanned := 0
	for _, on := range l.Target.Clusters() {
		if on.Client == nil {
			return false
		}
		view := on.View(stack)
		inv := view.Inventory(l.Guards)
		maps.DeleteFunc(inv.Entries, func(ref object.Ref, _ checkpoint.Entry) bool { return ref.IsCloud() })
		inv, err := observe.Objects(ctx, on.Client, inv, observe.Entries(inv))
		if err != nil || !inv.Unmoved(view.Rules(l.Guards)) {
			return false
		}
		scanned += len(inv.Entries)
	}
	return scanned == len(checkpoint.Select(stack.State, checkpoint.Entry.IsKubernetes)) && areCloudsFresh(ctx, l.Run, stack)
}

// refresh is journal, execute, observe, judge and commit. It starts no engine for a stack that has nothing to read.
// It leaves out the objects in forbidden, which the account may not read.
func (l leased) refresh(
	ctx context.Context, stack stored.Stack, limits Limits, forbidden map[object.Ref]bool,
) (_ stored.Stack, err error) {
	if len(stack.State.Resources()) == 0 {
		return stack, nil
	}

	configured, programErr := withSettings(ctx, l.Run, stack)

	l.User.Phase("snapshot")
	baseline := stack.Baseline
	if l.Traits.SharesState {
		// A refresh overwrites the inputs, which are all that says what was deployed.
		if baseline, err = baselineOfState(ctx, l.Run, stack); err != nil {
			return stack, err
		}
	}
	start := stack
	start.State = l.Target.AtServedVersions(configured)
	start.Journal = &stored.Journal{Refresh: new(limits.forRefresh(stack))}
	if start, err = l.writer.Journal(ctx, start, "before refresh"); err != nil {
		return stack, err
	}

	l.User.Phase("refresh")
	loan, engineErr := l.writer.Lend(ctx)
	if engineErr == nil {
		excluded := append(unread(l.Run, stack.State), urnsOf(stack.State, forbidden)...)
		engineErr = l.Engine.Refresh(ctx, stack, excluded, loan, l.writer.Hold)
	}
	if engineErr != nil && programErr != nil {
		l.User.Warn("the providers had the settings in the state, since the program did not tell its own: %v", programErr)
	}

	l.User.Phase("judge")
	ctx, cancel := grace.Through(ctx, grace.Judgement)
	defer cancel()
	after, err := l.reclaimRefreshed(ctx, stack.State)
	if err != nil {
		return stack, errors.Join(err, engineErr)
	}
	stack.Journal = start.Journal
	if stack, err = l.judgeRefresh(ctx, stack, after, baseline, engineErr == nil); err != nil {
		return stack, err
	}
	return stack, engineErr
}

func urnsOf(state *checkpoint.State, refs map[object.Ref]bool) (urns []string) {
	for _, e := range checkpoint.Select(state, func(e checkpoint.Entry) bool { return e.IsResource() && refs[e.Ref] }) {
		urns = append(urns, e.URN)
	}
	return urns
}

// reclaimRefreshed returns the state that a refresh has left, or nil. If that may have to be rolled back, it notes which it is,
// so that a later run can tell whether someone else has written since.
func (l leased) reclaimRefreshed(ctx context.Context, before *checkpoint.State) (*checkpoint.State, error) {
	after, err := l.writer.Reclaim(ctx)
	if err != nil || after == nil {
		return nil, err
	}
	if len(before.Lost(after)) > 0 {
		err = l.writer.NoteRefreshed(ctx)
	}
	return after, err
}

// finishRefresh judges a refresh whose run died first, and carries on with whichever state that leaves. It does not
// wait for the cluster: without evidence, the state is restored.
func (l leased) finishRefresh(ctx context.Context, stack stored.Stack) (stored.Stack, error) {
	if !stack.Journal.IsRefresh() {
		return stack, nil
	}

	l.User.Phase("judge")
	after, err := l.writer.Reread(ctx)
	if err != nil {
		return stack, err
	}
	stack, err = l.judgeRefresh(ctx, stack, after, stack.Baseline, false)
	if fault.Is(err, fault.Unconfirmed, fault.MaxShrink) {
		l.User.Warn("an earlier run died before it had judged its refresh: %v", err)
		return stack, nil
	}
	return stack, err
}

// judgeRefresh commits the state that a refresh has left, with the given baseline, or puts back the one in before. Unless the
// refresh is known to have read all, an entry that is still there proves nothing.
func (l leased) judgeRefresh(
	ctx context.Context, before stored.Stack, after *checkpoint.State, baseline inventory.Baseline, hasReadAll bool,
) (_ stored.Stack, err error) {
	if after == nil {
		violation := &policy.Violation{Reason: fault.Unconfirmed, Message: "the refresh left no state that holds together"}
		return l.rollBack(ctx, before, nil, violation)
	}

	refreshed := withoutUninstalled(ctx, l.Target, after).WithFailuresOf(before.State)
	lost := before.State.Lost(refreshed)
	var accounts cloud.Accounts
	if hasReadAll {
		accounts = cloud.AccountsOf(before.State, lost)
	}
	evidence := gather(ctx, l.Target, before, lost, before.State.Rebound(after), accounts)
	if violation := judgeDrops(evidence, *before.Journal.Refresh); violation != nil {
		return l.rollBack(ctx, before, after, violation)
	}

	next := before
	next.State = refreshed
	next.Baseline = baseline
	next.Journal = nil
	if l.Traits.SharesState && baseline.State == before.State.Digest() {
		next.Baseline.State = refreshed.Digest()
	}
	if next.Key, err = l.writer.KeyOf(ctx, refreshed, before.Key); err != nil {
		return before, err
	}
	if next.Baseline.Clouds, err = baseline.Clouds.Refreshed(ctx, before.State, refreshed, before.Key, next.Key); err != nil {
		return before, err
	}
	l.Result.addDropped(lost)
	return l.writer.Commit(ctx, store.Commit{Stack: next, After: "after refresh"})
}

// rollBack returns the violation as its error, once the state from before is back.
func (l leased) rollBack(
	ctx context.Context, before stored.Stack, after *checkpoint.State, violation *policy.Violation,
) (stored.Stack, error) {
	if err := l.refuseForeignWrite(ctx, before, after, violation); err != nil {
		return before, err
	}

	// Restoring matters more than keeping the evidence, so a full disk here is only a warning.
	rejected, err := l.writer.Reject(ctx, before.Key, "rejected refresh")
	if err != nil {
		l.User.Warn("could not keep the rejected state: %v", err)
	}
	if rejected != "" {
		rejected = " The rejected state is snapshot " + rejected + "."
	}

	snapshot := before.Journal.Snapshot
	before.Journal = nil
	restored, err := l.writer.Commit(ctx, store.Commit{Stack: before})
	if err != nil {
		return restored, fault.New(fault.Backend, "%s\nRolling the state back failed: %w", violation.Message, err).
			WithHint("The next run restores snapshot %s by itself. To do so now, run %s.",
				snapshot, fault.Run("rollback", "--to", snapshot))
	}

	rolledBack := fault.New(violation.Reason,
		"%s\nThe state was rolled back to snapshot %s, read back and checked.%s The cluster was not changed.",
		violation.Message, snapshot, rejected)
	if violation.Needed > 0 {
		return restored, rolledBack.WithHint("If they are meant to be gone, run %s.", retryWithShrink(violation.Needed))
	}
	return restored, rolledBack.WithHint("Check the cluster and any proxy in front of it, then run %s.", fault.Retry())
}

// refuseForeignWrite gives up on a rollback that would overwrite what someone else has written since the refresh.
func (l leased) refuseForeignWrite(
	ctx context.Context, before stored.Stack, after *checkpoint.State, violation *policy.Violation,
) error {
	if after == nil {
		return nil
	}
	foreign, err := l.writer.WrittenByOthers(ctx, before.State)
	if err != nil || !foreign {
		return err
	}

	theirs := before
	theirs.State = after
	theirs.Journal = nil
	if _, err := l.writer.Commit(ctx, store.Commit{Stack: theirs, IsTheirs: true}); err != nil {
		return err
	}
	return fault.New(fault.ForeignWrite,
		"%s\nSomeone else has written the state since, so it was not rolled back. The cluster was not changed.", violation.Message).
		WithHint("To keep their state, run %s. To overwrite it with the one from before, run %s.",
			fault.Retry(), fault.Run("rollback", "--to", before.Journal.Snapshot))
}

func retryWithShrink(n int) fault.Command { return fault.Retry("--max-shrink", strconv.Itoa(n)) }
