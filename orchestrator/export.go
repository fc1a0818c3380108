package orchestrator

import (
	"cmp"
	"context"

	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/orchestrator/result"
)

// ExportOptions tunes Export.
type ExportOptions struct {
	// Snapshot, if set, is the ID of a snapshot to export in place of the state.
	Snapshot string
}

// Export puts the state in the report as `pulumi stack export` prints it, with secrets encrypted. It needs no cluster.
func (o *Orchestrator) Export(ctx context.Context, options ExportOptions) (*result.Report, error) {
	typed := commandLine{verb: "export", readOnly: true}.withFlag("--snapshot", options.Snapshot)
	return o.do(ctx, typed, func(ctx context.Context, r *session) error {
		storage, err := o.openToRead(ctx, r)
		if err != nil {
			return err
		}

		records := stored.Stack{Name: o.name}
		if options.Snapshot != "" {
			records.State, _, err = storage.Snapshot(ctx, options.Snapshot)
		} else {
			records.State, err = storage.State(ctx)
		}
		if err := cmp.Or(err, records.RequireState()); err != nil {
			return err
		}

		r.report.State = records.State.Export()
		return nil
	})
}
