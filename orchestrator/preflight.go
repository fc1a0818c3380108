package orchestrator

import (
	"context"

	"github.com/belay/belay/internal/source/workload"
	"github.com/belay/belay/orchestrator/result"
)

// Preflight runs the checks that come before a deploy, and nothing else.
func (o *Orchestrator) Preflight(ctx context.Context) (*result.Report, error) {
	return o.do(ctx, commandLine{verb: "preflight", readOnly: true}, func(ctx context.Context, r *session) error {
		workloads, err := o.render(ctx, r, request{})
		if err != nil {
			return err
		}
		steps, err := o.pipeline(r, workload.Declares(workloads)...)
		if err != nil {
			return err
		}
		_, records, err := o.read(ctx, r)
		if err != nil {
			return err
		}

		r.Phase("preflight")
		cluster := steps.Target
		if err := cluster.Prove(ctx, records); err != nil {
			return err
		}
		if err := cluster.CheckPermissions(ctx, records.State, "get", "create", "patch"); err != nil {
			return err
		}
		if err := cluster.WarnOfLostChecks(ctx, records); err != nil {
			return err
		}

		r.summarize("every check passed")
		return nil
	})
}
