package orchestrator

import (
	"cmp"
	"context"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/plan"
	"github.com/belay/belay/internal/render"
	"github.com/belay/belay/internal/secrets"
	"github.com/belay/belay/internal/text"
	"github.com/belay/belay/orchestrator/result"
)

// Validate renders the stack's workloads and checks them. It needs neither the cluster nor the backend.
func (o *Orchestrator) Validate(ctx context.Context) (*result.Report, error) {
	return o.do(ctx, "validate", func(ctx context.Context, r *run) error {
		workloads, err := r.render(ctx)
		if err != nil {
			return err
		}
		objects, err := plan.Validate(workloads, true)
		if r.summarize("the config is valid"); len(workloads) > 0 {
			r.summarize("valid: %s in %s", text.Count(objects, "object"), text.Count(len(workloads), "workload"))
		}
		return err
	})
}

// render reads the workloads, once for the whole run.
func (r *run) render(ctx context.Context) ([]*render.Workload, error) {
	if !r.hasWorkloads() {
		return nil, nil
	}
	r.phase("render")
	workloads, err := render.Stack(ctx, render.Input{Config: r.config, Stack: r.name.Stack, Getenv: r.getenv, Redactor: r.redactor})
	if err != nil {
		return nil, err
	}
	for _, w := range workloads {
		w.Timeout = cmp.Or(r.options.WaitTimeout, w.Timeout)
		for _, o := range w.Objects {
			ref := object.RefOf(o.Object)
			ref.Namespace = cmp.Or(ref.Namespace, w.Namespace)
			r.spare(ref)
		}
		if w.Chart != nil {
			// Helm and the API server quote values in their errors.
			r.chartValues.Add(secrets.Candidates(w.Chart.Values, false)...)
		}
	}
	return workloads, nil
}
