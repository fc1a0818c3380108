package orchestrator

import (
	"context"
	"slices"

	"github.com/belay/belay/internal/snapshot"
	"github.com/belay/belay/internal/text"
	"github.com/belay/belay/orchestrator/result"
)

// Snapshots lists the stack's snapshots. It needs neither the cluster nor the passphrase.
func (o *Orchestrator) Snapshots(ctx context.Context) (*result.Report, error) {
	return o.do(ctx, "snapshots", func(ctx context.Context, r *run) error {
		if err := r.open(ctx, false); err != nil {
			return err
		}
		infos, err := r.shelf.List(ctx)
		if err != nil {
			return err
		}
		for i, info := range infos {
			listed := result.Snapshot{ID: info.ID, Time: info.Time, Reason: info.Reason, Entries: info.Entries, Rejected: info.Rejected}
			// A rejected state never stood, so the next one is compared with the one before it.
			if j := slices.IndexFunc(infos[i+1:], func(older snapshot.Info) bool { return !older.Rejected }); j >= 0 {
				listed.Change = info.Entries - infos[i+1+j].Entries
			}
			r.report.Snapshots = append(r.report.Snapshots, listed)
		}
		r.summarize("%s", text.Count(len(infos), "snapshot"))
		return nil
	})
}
