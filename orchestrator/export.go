package orchestrator

import (
	"context"

	"github.com/belay/belay/orchestrator/result"
)

// ExportOptions tunes Export.
type ExportOptions struct {
	// Snapshot, if set, is the ID of a snapshot to export in place of the state.
	Snapshot string
}

// Export puts the state in the report as `pulumi stack export` prints it, with secrets encrypted. It needs no cluster.
func (o *Orchestrator) Export(ctx context.Context, options ExportOptions) (*result.Report, error) {
	return o.do(ctx, "export", func(ctx context.Context, r *run) (err error) {
		if err := r.open(ctx, false); err != nil {
			return err
		}
		if options.Snapshot != "" {
			r.state, _, err = r.loadSnapshot(ctx, options.Snapshot)
		} else if r.state, err = r.readState(ctx); err == nil {
			err = r.requireState()
		}
		if err == nil {
			r.report.State = r.state.Export()
		}
		return err
	})
}
