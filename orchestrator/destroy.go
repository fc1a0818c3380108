package orchestrator

import (
	"context"

	"github.com/belay/belay/internal/text"
	"github.com/belay/belay/orchestrator/result"
)

// DestroyOptions tunes Destroy.
type DestroyOptions struct {
	// AllowDelete names the objects that may go although they hold data, each as Kind/[namespace/]name.
	AllowDelete []string
}

// Destroy deletes the stack's objects. A nil error means that belay has seen them gone. The stack's snapshots stay,
// and it is free to go to another cluster.
func (o *Orchestrator) Destroy(ctx context.Context, options DestroyOptions) (*result.Report, error) {
	allow := Allow{Delete: options.AllowDelete}
	return o.do(ctx, commandLine{verb: "destroy", args: allow.flags()}, func(ctx context.Context, r *run) error {
		return o.destroy(ctx, r, allow)
	})
}

func (o *Orchestrator) destroy(ctx context.Context, r *run, allow Allow) error {
	limits, err := o.limits(allow)
	if err != nil {
		return err
	}
	limits.unbudgeted = true
	if err := o.requireOwn(); err != nil {
		return err
	}
	steps, err := o.pipeline(r)
	if err != nil {
		return err
	}

	stack, records, err := o.acquire(ctx, r, steps)
	if err != nil {
		return err
	}
	if records, err = stack.proveAndRecover(ctx, records); err != nil {
		return err
	}
	if records.State == nil {
		r.summarize("nothing to destroy")
		return nil
	}
	if err := steps.Check(ctx, records); err != nil {
		return err
	}

	proposal, err := steps.Propose(ctx, o.toDestroy(r, steps, records.State), records, true)
	if err != nil {
		return err
	}
	proposal.Last = true
	if records, err = stack.apply(ctx, proposal, records, limits); err != nil {
		return err
	}

	r.summarize("%s", r.tally(true))
	if left := len(records.State.Resources()); left > 0 {
		r.Warn("the state still has %s of other providers; to destroy them, take the workloads out of the config",
			text.Count(left, "resource"))
	}
	return nil
}
