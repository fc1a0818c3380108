package orchestrator

import (
	"cmp"
	"context"

	"github.com/belay/belay/internal/ledger"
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
	return o.do(ctx, typed, func(ctx context.Context, r *run) error {
		store, err := o.openToRead(ctx, r)
		if err != nil {
			return err
		}

		records := ledger.Records{Name: o.name}
		if options.Snapshot != "" {
			records.State, _, err = store.Snapshot(ctx, options.Snapshot)
		} else {
			records.State, err = store.State(ctx)
		}
		if err := cmp.Or(err, records.RequireState()); err != nil {
			return err
		}

		r.report.State = records.State.Export()
		return nil
	})
}
