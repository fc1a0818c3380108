package orchestrator

import (
	"context"
	"slices"
	"time"

	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/report"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/orchestrator/result"
)

// Snapshot saves the state as it is now, and names the snapshot in the report. It needs no cluster.
func (o *Orchestrator) Snapshot(ctx context.Context) (*result.Report, error) {
	return o.do(ctx, report.Command{Verb: "snapshot", ReadOnly: true}, func(ctx context.Context, s *session) error {
		writer, err := s.backend.Lease(ctx)
		if err != nil {
			return err
		}

		s.Phase("load")
		stack, err := writer.Load(ctx)
		if err == nil {
			err = stack.RequireState()
		}
		if err != nil {
			return err
		}
		if stack.Journal != nil {
			s.Warn("the last run did not finish, so the snapshot may lack what it did")
		}

		s.Phase("snapshot")
		if s.Report.Snapshot, err = writer.Keep(ctx, "on demand"); err != nil {
			return err
		}
		s.result.Summarize("saved snapshot %s (%s)", s.Report.Snapshot, text.Count(len(stack.State.Resources()), "entry"))
		return nil
	})
}

// Snapshots lists the stack's snapshots, and the engine's backups of a stack that plain Pulumi deploys. It needs neither
// the cluster nor the passphrase.
func (o *Orchestrator) Snapshots(ctx context.Context) (*result.Report, error) {
	return o.do(ctx, report.Command{Verb: "snapshots", ReadOnly: true}, listSnapshots)
}

func listSnapshots(ctx context.Context, s *session) error {
	reader, err := s.backend.Open(ctx)
	if err != nil {
		return err
	}
	own, err := reader.Snapshots.List(ctx)
	if err != nil {
		return err
	}

	s.Report.Snapshots = listed(own)
	s.result.Summarize("%s", text.Count(len(own), "snapshot"))
	if !s.traits().SharesState {
		return nil
	}

	backups, total, err := reader.EngineHistory.Backups(ctx)
	if err != nil {
		return err
	}
	s.Report.Backups = listed(backups)
	s.result.Summarize("%s and %s", text.Count(len(own), "snapshot"), text.Count(total, "backup"))
	if total > len(backups) {
		s.Warn("only the newest %d backups are listed; raise snapshots.keep to see more", len(backups))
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
