package orchestrator

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/setting"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/orchestrator/result"
)

// RollbackOptions tunes Rollback.
type RollbackOptions struct {
	// To is the ID of a snapshot or of one of the engine's backups, or "backup" for the latest of those. The default is
	// the last snapshot that differs from the state.
	To string
	// MaxShrink is the number of objects that the state may lose track of. The default is none.
	MaxShrink config.Budget
}

// Rollback restores the state from a snapshot. It never changes workloads, and needs no cluster.
func (o *Orchestrator) Rollback(ctx context.Context, options RollbackOptions) (*result.Report, error) {
	typed := commandLine{verb: "rollback"}.withFlag("--max-shrink", string(options.MaxShrink)).withFlag("--to", options.To)
	return o.do(ctx, typed, func(ctx context.Context, r *session) error { return o.rollback(ctx, r, options) })
}

func (o *Orchestrator) rollback(ctx context.Context, r *session, options RollbackOptions) error {
	if _, err := o.limits(Allow{MaxShrink: options.MaxShrink}); err != nil {
		return err
	}
	store, err := o.openToWrite(ctx, r)
	if err != nil {
		return err
	}

	r.Phase("load")
	current, err := store.Salvage(ctx)
	if err != nil {
		return err
	}
	if err := pointToUndo(ctx, r, store.Reader, current); err != nil {
		return err
	}
	id := options.To
	if id == "" {
		if id, err = store.LastBeforeChange(ctx, current); err != nil {
			return err
		}
	}
	saved, snapshot, err := store.Snapshot(ctx, id)
	if err != nil {
		return err
	}

	updates, err := store.UpdatesSince(ctx, snapshot)
	if err != nil {
		return err
	}
	if len(updates) > 0 {
		r.Warn("snapshot %s knows nothing of %s since:%s", id, text.Count(len(updates), "run"), text.Bullets(updates))
	}
	if err := checkRollback(r, current.State, saved, id, options.MaxShrink); err != nil {
		return err
	}
	if err := r.confirm(ctx, "restore the state, and no workload, from snapshot %s (%s)", id, snapshot.Reason); err != nil {
		return err
	}

	r.Phase("restore")
	if err := restore(ctx, store, current, saved, snapshot); err != nil {
		return err
	}
	r.resolve(result.ResultApplied)
	r.summarize("restored the state from snapshot %s (%s); the cluster was not changed",
		id, text.Count(len(saved.Resources()), "entry"))
	return nil
}

// pointToUndo is for someone who may have taken a rollback for the way back from a bad deploy.
func pointToUndo(ctx context.Context, r *session, store *store.Reader, current stored.Stack) error {
	if current.State == nil || current.Journal.IsRefresh() || current.Journal.IsDamaged() {
		return nil
	}

	history, err := store.History(ctx)
	if to := history.Previous(); to.ID != 0 && !to.Empty && !to.Program && !history.Newest().Program {
		r.Warn("a rollback changes only the state. To take the cluster back to revision %d, run %s", to.ID, fault.Run("undo"))
	}
	return err
}

// checkRollback refuses to lose track of more than the budget allows, in the cluster or in another cloud.
func checkRollback(r *session, current, saved *checkpoint.State, id string, budget config.Budget) error {
	var lost []string
	for _, e := range current.Untracked(saved) {
		r.addEntryChange(result.Drop, e.Ref, cloudID(e))
		lost = append(lost, strings.TrimSpace(e.Ref.String()+" "+cloudID(e)))
	}
	for _, e := range saved.Untracked(current) {
		r.addEntryChange(result.Restore, e.Ref, cloudID(e))
	}

	allowed, _ := setting.Budget(cmp.Or(budget, "0"), current.Units()) // It has been checked.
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
	ctx context.Context, storage *store.Writer, current stored.Stack, saved *checkpoint.State, snapshot store.Snapshot,
) error {
	next := current
	next.State, next.Identity.UID = saved.WithManagersOf(current.State), cmp.Or(snapshot.Cluster, current.Identity.UID)
	next.Identity.Backend = cmp.Or(current.Identity.Backend, snapshot.Backend)
	if next.Identity.UID != current.Identity.UID {
		next.Identity.Anchors = nil
	}
	next, err := storage.WithKey(ctx, next)
	if err != nil {
		return err
	}

	commit := store.Commit{Stack: next, Before: "before rollback", After: "after rollback"}
	// The journal of an apply stays: its objects are in the cluster, whatever the state says.
	if current.Journal.IsRefresh() {
		commit.Journal = nil
	}

	// A state that is damaged, or that nobody has judged, must never pass for a good snapshot.
	if current.State == nil || current.Journal.IsRefresh() || current.Journal.IsDamaged() {
		commit.Before, commit.Reject = "unjudged refresh", true
	}
	_, err = storage.Commit(ctx, commit)
	return err
}
