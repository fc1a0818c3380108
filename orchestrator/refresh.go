package orchestrator

import (
	"context"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/ledger"
	"github.com/belay/belay/internal/pipeline"
	"github.com/belay/belay/internal/text"
	"github.com/belay/belay/orchestrator/result"
)

// RefreshOptions tunes Refresh.
type RefreshOptions struct {
	// MaxShrink, if set, takes the place of the stack's guards.maxShrink.
	MaxShrink config.Budget
}

// Refresh brings the state up to date with the cluster. If that drops an entry which belay cannot confirm as gone,
// or more than the budget allows, the state is put back and the error matches result.ErrRolledBack.
func (o *Orchestrator) Refresh(ctx context.Context, options RefreshOptions) (*result.Report, error) {
	allow := Allow{MaxShrink: options.MaxShrink}
	return o.do(ctx, commandLine{verb: "refresh", args: allow.flags()}, func(ctx context.Context, r *run) error {
		return o.refresh(ctx, r, allow)
	})
}

func (o *Orchestrator) refresh(ctx context.Context, r *run, allow Allow) error {
	limits, err := o.limits(allow)
	if err != nil {
		return err
	}
	steps, err := o.pipeline(r)
	if err != nil {
		return err
	}

	store, records, err := o.acquire(ctx, r)
	if err != nil {
		return err
	}
	if records, err = recoverOn(ctx, r, steps, store, records); err != nil {
		return err
	}
	if records.State == nil {
		r.Warn("%v", records.RequireState())
		r.summarize("nothing to refresh")
		return nil
	}
	if err := steps.Check(ctx, records); err != nil {
		return err
	}

	question := "refresh the state of " + text.Count(len(records.State.Resources()), "object")
	if err := o.confirmOnCluster(ctx, r, steps.Target, records, question); err != nil {
		return err
	}
	if records, err = guardedRefresh(ctx, r, steps, store, records, limits); err != nil {
		return err
	}

	r.summarize("refreshed %s; dropped %d", text.Count(len(records.State.Resources()), "entry"), len(r.report.Changes))
	return nil
}

// guardedRefresh starts no engine for a stack that has nothing to read.
func guardedRefresh(
	ctx context.Context, r *run, steps pipeline.Pipeline, store *ledger.Writer, records ledger.Records, limits limits,
) (ledger.Records, error) {
	if len(records.State.Resources()) == 0 {
		return records, nil
	}

	refreshed, err := steps.Refresh(ctx, store, records, limits.forRefresh(records))
	r.addDropped(refreshed.Dropped)
	return refreshed.Records, err
}
