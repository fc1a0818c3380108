package orchestrator

import (
	"context"

	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/source/helm"
	"github.com/belay/belay/orchestrator/result"
)

// Validate renders the stack's workloads and checks them. It needs neither the cluster nor the backend.
func (o *Orchestrator) Validate(ctx context.Context) (*result.Report, error) {
	return o.do(ctx, commandLine{verb: "validate", readOnly: true}, func(ctx context.Context, r *session) error {
		if _, err := o.loadProject(); err != nil {
			return err
		}

		workloads, err := o.renderOffline(ctx, r, request{}, helm.Cluster{})
		objects := 0
		for _, w := range workloads {
			objects += len(w.Declared)
		}

		r.summarize("the config is valid")
		if len(workloads) > 0 {
			r.summarize("valid: %s in %s", text.Count(objects, "object"), text.Count(len(workloads), "workload"))
		}
		return err
	})
}
