package orchestrator

import (
	"cmp"
	"context"

	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/orchestrator/result"
)

// DestroyOptions tunes Destroy.
type DestroyOptions struct {
	// AllowDelete names the objects that may go although they hold data, each as Kind/[namespace/]name.
	AllowDelete []string
	// Only, if set, names the workloads whose objects go. The others stay.
	Only []string
}

// Destroy deletes the stack's objects. A nil error means that belay has seen them gone. The stack's snapshots stay,
// and it is free to go to another cluster.
func (o *Orchestrator) Destroy(ctx context.Context, options DestroyOptions) (*result.Report, error) {
	asked := request{allow: Allow{Delete: options.AllowDelete}, only: options.Only}
	return o.do(ctx, asked.typed("destroy"), func(ctx context.Context, r *session) error { return o.destroy(ctx, r, asked) })
}

func (o *Orchestrator) destroy(ctx context.Context, r *session, asked request) error {
	limits, err := o.limits(asked.allow)
	if err != nil {
		return err
	}
	limits.unbudgeted = true
	if err := cmp.Or(o.requireOwn(), o.checkWorkloadsOnly(r, asked)); err != nil {
		return err
	}
	staying, err := o.staying(ctx, r, asked)
	if err != nil {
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

	proposal, err := steps.Propose(ctx, o.toDestroy(r, steps, records.State, staying, asked), records, true)
	if err != nil {
		return err
	}
	proposal.Last = len(asked.only) == 0

	revision := o.revisionOf(ctx, r, asked)
	revision.Empty = proposal.Last
	stack = stack.recording(revision)
	records, err = stack.apply(ctx, proposal, records, limits)
	if err := stack.record(ctx, err); err != nil {
		return err
	}

	r.summarize("%s", r.tally(true))
	if left := len(records.State.Resources()); left > 0 && proposal.Last {
		r.Warn("the state still has %s of other providers; to destroy them, take the workloads out of the config",
			text.Count(left, "resource"))
	}
	return nil
}
