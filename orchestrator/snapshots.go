package orchestrator

import (
	"context"
	"slices"

	"github.com/belay/belay/internal/ledger"
	"github.com/belay/belay/internal/text"
	"github.com/belay/belay/orchestrator/result"
)

// Snapshots lists the stack's snapshots. It needs neither the cluster nor the passphrase.
func (o *Orchestrator) Snapshots(ctx context.Context) (*result.Report, error) {
	return o.do(ctx, commandLine{verb: "snapshots", readOnly: true}, func(ctx context.Context, r *run) error {
		store, err := o.openToRead(ctx, r)
		if err != nil {
			return err
		}
		snapshots, err := store.Snapshots(ctx)
		if err != nil {
			return err
		}

		for i, s := range snapshots {
			listed := result.Snapshot{ID: s.ID, Time: s.Time, Reason: s.Reason, Entries: s.Entries, Rejected: s.Rejected}
			// A rejected state never stood, so the next one is compared with the one before it.
			older := snapshots[i+1:]
			if j := slices.IndexFunc(older, func(s ledger.Snapshot) bool { return !s.Rejected }); j >= 0 {
				listed.Change = s.Entries - older[j].Entries
			}
			r.report.Snapshots = append(r.report.Snapshots, listed)
		}

		r.summarize("%s", text.Count(len(snapshots), "snapshot"))
		return nil
	})
}
