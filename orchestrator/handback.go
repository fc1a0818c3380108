package orchestrator

import (
	"context"
	"slices"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/orchestrator/result"
)

// handBack edits the state alone. The entries keep belay's field manager, so plain Pulumi goes on applying under that,
// and meets no conflict.
func (o *Orchestrator) handBack(ctx context.Context, dryRun bool) (*result.Report, error) {
	typed := commandLine{verb: "adopt", args: []string{"--undo"}, readOnly: dryRun}
	if dryRun {
		return o.do(ctx, typed.with("--dry-run"), func(ctx context.Context, r *session) error {
			_, records, err := o.read(ctx, r)
			if err != nil {
				return err
			}
			objects, err := o.checkHandBack(r, records)
			if objects != "" {
				r.report.Outcome = result.HasChanges
				r.summarize("%s to hand back to plain Pulumi", objects)
			}
			return err
		})
	}
	return o.do(ctx, typed, o.commitHandBack)
}

func (o *Orchestrator) commitHandBack(ctx context.Context, r *session) error {
	steps, err := o.adoptionSteps(r)
	if err != nil {
		return err
	}
	stack, records, err := o.acquire(ctx, r, steps)
	if err != nil {
		return err
	}
	if records.Journal != nil {
		if records, err = stack.proveAndRecover(ctx, records); err != nil {
			return err
		}
	}

	objects, err := o.checkHandBack(r, records)
	if objects == "" {
		return err
	}
	if err := r.confirm(ctx, "hand %s back to plain Pulumi, without touching the cluster", objects); err != nil {
		return err
	}

	records.State, records.Baseline = records.State.Unpin(), inventory.Baseline{}
	if err := stack.commitEdit(ctx, records); err != nil {
		return err
	}
	r.Warn("run `pulumi up` with the program as it was last deployed, and without --refresh: until then Pulumi cannot reach the " +
		"cluster. For belay to go on guarding the stack, set external: true")
	r.summarize("handed %s back to plain Pulumi; the cluster was not changed", objects)
	return nil
}

// checkHandBack says how many objects there are to hand back, or returns "" if there are none.
func (o *Orchestrator) checkHandBack(r *session, records stored.Stack) (string, error) {
	if err := records.RequireState(); err != nil {
		return "", err
	}
	if !records.State.HasPinned(o.name) {
		r.summarize("the stack is not on belay's provider")
		return "", nil
	}

	ofWorkloads := func(e checkpoint.Entry) bool {
		return e.IsRecord() || o.hasWorkloads() && e.IsKubernetes() && e.URN == o.name.URN(e.Type, e.Ref.ID())
	}
	if slices.ContainsFunc(records.State.Entries, ofWorkloads) {
		return "", fault.New(fault.Input, "workloads have deployed the stack, and no program has their names for its objects").
			WithHint("Find the snapshot from before the adopt with %s, and roll back to that.", fault.Run("snapshots"))
	}
	return text.Count(len(records.State.Resources()), "object"), nil
}
