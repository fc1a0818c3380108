package orchestrator

import (
	"context"

	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/plan"
	"github.com/belay/belay/internal/text"
	"github.com/belay/belay/orchestrator/result"
)

// DestroyOptions tunes Destroy.
type DestroyOptions struct {
	// AllowDelete names the objects that may go although they hold data, each as Kind/[namespace/]name.
	AllowDelete []string
}

// Destroy deletes the stack's objects. The stack's snapshots stay, and it is free to go to another cluster.
func (o *Orchestrator) Destroy(ctx context.Context, options DestroyOptions) (*result.Report, error) {
	return o.do(ctx, "destroy", func(ctx context.Context, r *run) error {
		if err := r.take(Allow{Delete: options.AllowDelete}); err != nil {
			return err
		}
		if err := r.requireOwn(); err != nil {
			return err
		}
		if err := r.begin(ctx, nil); err != nil {
			return err
		}
		if r.state == nil {
			r.summarize("nothing to destroy")
			return nil
		}
		if err := r.checkEngine(); err != nil {
			return err
		}
		if err := r.checkPermissions(ctx, nil); err != nil {
			return err
		}
		if err := r.destroy(ctx); err != nil {
			return err
		}
		r.summarize("%s", r.tally(true))
		if left := len(r.state.Resources()); left > 0 {
			r.warn("the state still has %s of other providers; to destroy them, take the workloads out of the config", text.Count(left, "resource"))
			return nil
		}
		return r.setIdentity(ctx, "")
	})
}

func (r *run) destroy(ctx context.Context) error {
	if r.hasWorkloads() {
		return r.deployWorkloads(ctx)
	}
	r.phase("plan")
	preview, err := plan.FromPreview(ctx, r.planInput(), plan.Teardown(r.state))
	if err != nil {
		return err
	}
	return r.applyProgram(ctx, preview, func(job engine.Job) error { return r.work.Destroy(ctx, job) })
}
