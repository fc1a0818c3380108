package run

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/runlog"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/model/summary"
	"github.com/belay/belay/internal/model/verify"
	"github.com/belay/belay/internal/store"
)

// Rollback restores the state from a snapshot, or with no ID from the last that differs from it. It may lose track of as many
// objects as the budget allows. It needs no cluster.
func (r *Run) Rollback(ctx context.Context, id string, budget Budget) error {
	writer, err := r.Store.Lease(ctx)
	if err != nil {
		return err
	}
	r.User.Phase("load")
	current, err := writer.Salvage(ctx)
	if err != nil {
		return err
	}
	if err := pointToUndo(ctx, r.User, writer.Reader, current); err != nil {
		return err
	}

	if id == "" {
		if id, err = writer.Snapshots.LastBeforeChange(ctx, current); err != nil {
			return err
		}
	}
	saved, snapshot, err := writer.Snapshots.Open(ctx, id)
	if err != nil {
		return err
	}
	updates, err := writer.EngineHistory.UpdatesSince(ctx, snapshot)
	if err != nil {
		return err
	}
	if len(updates) > 0 {
		r.User.Warn("snapshot %s knows nothing of %s since:%s", id, text.Count(len(updates), "run"), text.Bullets(updates))
	}

	if err := checkRollback(r.Result, current.State, saved, id, budget); err != nil {
		return err
	}
	if err := r.confirm(ctx, "restore the state, and no workload, from snapshot %s (%s)", id, snapshot.Reason); err != nil {
		return err
	}
	r.User.Phase("restore")
	if err := restore(ctx, writer, current, saved, snapshot); err != nil {
		return err
	}

	r.Result.Changes = r.Result.Changes.Resolved(verify.Applied)
	r.Result.Summarize("restored the state from snapshot %s (%s); the cluster was not changed",
		id, text.Count(len(saved.Resources()), "entry"))
	return nil
}

// isJudged is false of a state that is damaged, or that a refresh may have shrunk.
func isJudged(stack stored.Stack) bool {
	if stack.Journal.IsRefresh() || stack.Journal.IsDamaged() {
		return false
	}
	return stack.State != nil
}

// pointToUndo is for someone who may have taken a rollback for the way back from a bad deploy.
func pointToUndo(ctx context.Context, log runlog.Log, reader *store.Reader, current stored.Stack) error {
	if !isJudged(current) {
		return nil
	}

	past, err := readChronicle(ctx, reader)
	if err != nil || len(past.History) == 0 {
		return err
	}

	const question = "this state is healthy, and a rollback changes only the state. Did you mean to take the cluster back"
	to, _, err := previous(ctx, past, nil) // A history that does not open is no reason against a rollback.
	canGoBack := to.Live && !to.Empty
	if err == nil && canGoBack {
		log.Warn(question+" to revision %d? Then run %s", to.ID, fault.Run("undo"))
		return nil
	}
	log.Warn(question+"? Then choose a revision from %s, and run %s", fault.Run("history"), fault.Run("undo", "--to", "N"))
	return nil
}

// checkRollback refuses to lose track of more than the budget allows, in the cluster or in another cloud.
func checkRollback(result *Result, current, saved *checkpoint.State, id string, budget Budget) error {
	var lost []string
	for _, e := range current.Untracked(saved) {
		result.addEntry(plan.Drop, e.Ref, cloudID(e))
		lost = append(lost, strings.TrimSpace(e.Ref.String()+" "+cloudID(e)))
	}
	for _, e := range saved.Untracked(current) {
		result.addEntry(summary.Restore, e.Ref, cloudID(e))
	}

	allowed := budget.of(current.Units())
	if len(lost) <= allowed {
		return nil
	}
	return fault.New(fault.WouldShrink,
		"a rollback restores state, never workloads; with snapshot %s the stack would lose track of %s:%s",
		id, text.Count(len(lost), "resource"), text.Bullets(lost)).
		WithHint("To take a deploy back, run %s. To roll the state back all the same, run %s.", fault.Run("undo"),
			fault.Retry("--to", id, "--max-shrink", strconv.Itoa(len(lost))))
}

// cloudID says which resource of another cloud an entry stands for, since its name does not.
func cloudID(e checkpoint.Entry) string {
	if e.IsKubernetes() {
		return ""
	}
	return e.Type + " " + e.ID
}

func restore(
	ctx context.Context, writer *store.Writer, current stored.Stack, saved *checkpoint.State, snapshot store.Snapshot,
) error {
	next := current
	next.State = saved.WithManagersOf(current.State)
	next.Identity.UID = cmp.Or(snapshot.Cluster, current.Identity.UID)
	next.Identity.Backend = cmp.Or(current.Identity.Backend, snapshot.Backend)
	if next.Identity.UID != current.Identity.UID {
		next.Identity.Anchors = nil
	}
	next, err := writer.WithKey(ctx, next)
	if err != nil {
		return err
	}

	commit := store.Commit{Stack: next, Before: "before rollback", After: "after rollback"}
	// The journal of an apply stays: its objects are in the cluster, whatever the state says.
	if current.Journal.IsRefresh() {
		commit.Journal = nil
	}

	// A state that is damaged, or that nobody has judged, must never pass for a good snapshot.
	if !isJudged(current) {
		commit.Before = "unjudged refresh"
		commit.Reject = true
	}
	_, err = writer.Commit(ctx, commit)
	return err
}
