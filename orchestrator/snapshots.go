package orchestrator

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/orchestrator/result"
)

// Snapshot saves the state as it is now, and names the snapshot in the report. It needs no cluster.
func (o *Orchestrator) Snapshot(ctx context.Context) (*result.Report, error) {
	return o.do(ctx, commandLine{verb: "snapshot", readOnly: true}, func(ctx context.Context, r *session) error {
		store, err := o.openToWrite(ctx, r)
		if err != nil {
			return err
		}

		r.Phase("load")
		records, err := store.Load(ctx)
		if err := cmp.Or(err, records.RequireState()); err != nil {
			return err
		}
		if records.Journal != nil {
			r.Warn("the last run did not finish, so the snapshot may lack what it did")
		}

		r.Phase("snapshot")
		if r.report.Snapshot, err = store.Keep(ctx, "on demand"); err != nil {
			return err
		}
		r.summarize("saved snapshot %s (%s)", r.report.Snapshot, text.Count(len(records.State.Resources()), "entry"))
		return nil
	})
}

// Snapshots lists the stack's snapshots, and the engine's backups of a stack that plain Pulumi deploys. It needs neither
// the cluster nor the passphrase.
func (o *Orchestrator) Snapshots(ctx context.Context) (*result.Report, error) {
	return o.do(ctx, commandLine{verb: "snapshots", readOnly: true}, o.snapshots)
}

func (o *Orchestrator) snapshots(ctx context.Context, r *session) error {
	store, err := o.openToRead(ctx, r)
	if err != nil {
		return err
	}
	snapshots, err := store.Snapshots(ctx)
	if err != nil {
		return err
	}

	r.report.Snapshots = listed(snapshots)
	r.summarize("%s", text.Count(len(snapshots), "snapshot"))
	if !o.isShared() {
		return nil
	}

	backups, total, err := store.Backups(ctx)
	if err != nil {
		return err
	}
	r.report.Backups = listed(backups)
	r.summarize("%s and %s", text.Count(len(snapshots), "snapshot"), text.Count(total, "backup"))
	if total > len(backups) {
		r.Warn("only the newest %d backups are listed; raise snapshots.keep to see more", len(backups))
	}
	return nil
}

func listed(snapshots []store.Snapshot) []result.Snapshot {
	var list []result.Snapshot
	for i, s := range snapshots {
		row := result.Snapshot{ID: s.ID, Time: s.Time.Truncate(time.Second), Reason: s.Reason, Entries: s.Entries, Rejected: s.Rejected}
		// A rejected state never stood, so the next one is compared with the one before it.
		older := snapshots[i+1:]
		if j := slices.IndexFunc(older, func(s store.Snapshot) bool { return !s.Rejected }); j >= 0 {
			row.Change = s.Entries - older[j].Entries
		}
		list = append(list, row)
	}
	return list
}
