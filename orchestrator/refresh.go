package orchestrator

import (
	"context"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/stored"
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
	return o.do(ctx, commandLine{verb: "refresh", args: allow.flags()}, func(ctx context.Context, r *session) error {
		return o.refresh(ctx, r, allow)
	})
}

func (o *Orchestrator) refresh(ctx context.Context, r *session, allow Allow) error {
	limits, err := o.limits(allow)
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
		r.Warn("%v", records.RequireState())
		r.summarize("nothing to refresh")
		return nil
	}
	if err := steps.Check(ctx, records); err != nil {
		return err
	}

	question := "refresh the state of " + text.Count(len(records.State.Resources()), "object")
	if err := stack.confirmAndProve(ctx, records, question); err != nil {
		return err
	}
	if records, err = stack.refresh(ctx, records, limits); err != nil {
		return err
	}

	r.summarize("refreshed %s; dropped %d", text.Count(len(records.State.Resources()), "entry"), len(r.report.Changes))
	return nil
}

// refresh starts no engine for a stack that has nothing to read.
func (s held) refresh(ctx context.Context, records stored.Stack, limits limits) (stored.Stack, error) {
	if len(records.State.Resources()) == 0 {
		return records, nil
	}

	refreshed, err := s.steps.Refresh(ctx, s.store, records, limits.forRefresh(records))
	s.run.addDropped(refreshed.Dropped)
	return refreshed.Records, err
}
