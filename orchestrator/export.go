package orchestrator

import (
	"context"

	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/report"
	"github.com/belay/belay/orchestrator/result"
)

// ExportOptions tunes Export.
type ExportOptions struct {
	// Snapshot, if set, is the ID of a snapshot to export in place of the state.
	Snapshot string
}

// Export puts the state in the report as `pulumi stack export` prints it, with secrets encrypted. It needs no cluster.
func (o *Orchestrator) Export(ctx context.Context, options ExportOptions) (*result.Report, error) {
	typed := report.Command{Verb: "export", ReadOnly: true}.WithFlag("--snapshot", options.Snapshot)
	return o.do(ctx, typed, func(ctx context.Context, s *session) error {
		reader, err := s.backend.Open(ctx)
		if err != nil {
			return err
		}

		stack := stored.Stack{Name: s.name}
		if options.Snapshot != "" {
			stack.State, _, err = reader.Snapshots.Open(ctx, options.Snapshot)
		} else {
			stack.State, err = reader.State(ctx)
		}
		if err == nil {
			err = stack.RequireState()
		}
		if err != nil {
			return err
		}

		s.Report.State = stack.State.Export()
		return nil
	})
}
