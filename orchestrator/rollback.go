package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"strconv"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/drift"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/snapshot"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/text"
	"github.com/belay/belay/orchestrator/result"
)

// backupID stands for the engine's own latest backup, where a snapshot's ID is expected.
const backupID = "backup"

// RollbackOptions tunes Rollback.
type RollbackOptions struct {
	// To is a snapshot's ID, or "backup" for the engine's latest backup. The default is the last snapshot that
	// differs from the state.
	To string
	// MaxShrink is the number of objects that the state may lose track of. The default is none.
	MaxShrink config.Budget
}

// Rollback restores the state from a snapshot. It never changes workloads, and needs no cluster.
func (o *Orchestrator) Rollback(ctx context.Context, options RollbackOptions) (*result.Report, error) {
	return o.do(ctx, "rollback", func(ctx context.Context, r *run) (err error) {
		if err := r.take(Allow{MaxShrink: options.MaxShrink}); err != nil {
			return err
		}
		if err := r.acquire(ctx); err != nil {
			return err
		}
		r.phase("load")
		if r.identity, err = r.journal.Identity(ctx); err != nil {
			return err
		}
		current, err := r.store.Read(ctx)
		damaged, isDamaged := errors.AsType[*state.DamagedError](err)
		if err != nil && !isDamaged {
			return err
		}
		r.stored = current.Digest()
		id := options.To
		if id == "" {
			if id, err = r.lastBeforeChange(ctx, current); err != nil {
				return err
			}
		}
		r.again = append(r.again, "--to", id)
		target, info, err := r.loadSnapshot(ctx, id)
		if err != nil {
			return err
		}
		if err := r.checkRollback(current, target, id); err != nil {
			return err
		}
		if err := r.confirm(ctx, "restore the state, and no workload, from snapshot %s (%s)", id, info.Reason); err != nil {
			return err
		}
		if err := r.restore(ctx, current, damaged, target, info); err != nil {
			return err
		}
		r.summarize("restored the state from snapshot %s (%s); the cluster was not changed", id, text.Count(len(target.Resources()), "entry"))
		return nil
	})
}

func (r *run) lastBeforeChange(ctx context.Context, current *state.State) (string, error) {
	if r.intent != nil && r.intent.Refresh != nil {
		return r.intent.Snapshot, nil
	}
	infos, err := r.shelf.List(ctx)
	for _, info := range infos {
		if !info.Rejected && info.Digest != r.stored {
			return info.ID, err
		}
	}
	if err != nil || current == nil {
		return backupID, err
	}
	return "", result.Errorf(result.ReasonInput, "no snapshot differs from the state").WithHint("List them with %s.", r.command("snapshots"))
}

func (r *run) loadSnapshot(ctx context.Context, id string) (saved *state.State, info snapshot.Info, err error) {
	if id != backupID {
		saved, info, err = r.shelf.Load(ctx, id)
	} else if saved, info.Time, err = r.store.Backup(ctx); saved == nil && err == nil {
		err = result.Errorf(result.ReasonInput, "the backend has no snapshot or backup of this stack to restore")
	}
	if known, ok := errors.AsType[*result.Error](err); ok && known.Reason == result.ReasonInput {
		err = known.WithHint("List them with %s.", r.command("snapshots"))
	}
	info.Reason = cmp.Or(info.Reason, "the engine's backup")
	return saved, info, err
}

// checkRollback goes by identity: an object that has only changed its URN is not lost.
func (r *run) checkRollback(current, target *state.State, id string) error {
	now, then := current.Resources(), target.Resources()
	var lost []object.Ref
	for _, ref := range object.Sorted(now) {
		if _, kept := then[ref]; !kept {
			lost, r.report.Changes = append(lost, ref), append(r.report.Changes, drift.ChangeOf(result.Drop, ref, object.Ref{}))
		}
	}
	for _, ref := range object.Sorted(then) {
		if _, tracked := now[ref]; !tracked {
			r.report.Changes = append(r.report.Changes, drift.ChangeOf(result.Restore, ref, object.Ref{}))
		}
	}
	if allowed, _ := cmp.Or(r.allow.MaxShrink, "0").Of(len(now)); len(lost) <= allowed {
		return nil
	}
	return result.Errorf(result.ReasonWouldShrink, "a rollback restores state, never workloads; with snapshot %s the stack would lose track of %s in the cluster:%s",
		id, text.Count(len(lost), "object"), text.Bullets(lost)).
		WithHint("To undo a deploy, deploy the earlier workloads. To roll back all the same, run %s.", r.retry("--max-shrink", strconv.Itoa(len(lost))))
}

func (r *run) restore(ctx context.Context, current *state.State, damaged *state.DamagedError, target *state.State, info snapshot.Info) (err error) {
	r.phase("restore")
	r.state = target
	if err := r.openKey(ctx); err != nil {
		return err
	}
	unjudged := r.intent != nil && r.intent.Refresh != nil
	if r.state = current; damaged != nil || unjudged {
		r.report.Snapshot, err = r.keepRejected(ctx, current, damaged, "unjudged refresh")
	} else {
		err = r.snapshot(ctx, "before rollback")
	}
	if err != nil {
		return err
	}
	if err := r.setState(ctx, target); err != nil {
		return err
	}
	// The marker of an apply stays: its objects are in the cluster, whatever the state says.
	if unjudged {
		if err := r.setIntent(ctx, nil); err != nil {
			return err
		}
	}
	if err := r.setIdentity(ctx, cmp.Or(info.Cluster, r.identity.UID)); err != nil {
		return err
	}
	return r.snapshot(ctx, "after rollback")
}
