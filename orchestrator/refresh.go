package orchestrator

import (
	"cmp"
	"context"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/journal"
	"github.com/belay/belay/internal/relay"
	"github.com/belay/belay/internal/state"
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
	return o.do(ctx, "refresh", func(ctx context.Context, r *run) error {
		if err := r.take(Allow{MaxShrink: options.MaxShrink}); err != nil {
			return err
		}
		if err := r.begin(ctx, nil); err != nil {
			return err
		}
		if r.state == nil {
			r.warn("%v", r.requireState())
			r.summarize("nothing to refresh")
			return nil
		}
		if err := r.checkEngine(); err != nil {
			return err
		}
		if err := r.checkPermissions(ctx, nil); err != nil {
			return err
		}
		if err := r.confirm(ctx, "refresh the state of %s", text.Count(len(r.state.Resources()), "object")); err != nil {
			return err
		}
		if err := r.refresh(ctx); err != nil {
			return err
		}
		r.summarize("refreshed %s; dropped %d", text.Count(len(r.state.Resources()), "entry"), len(r.report.Changes))
		return nil
	})
}

func (r *run) shrinkBudget() journal.RefreshIntent {
	budget, _ := cmp.Or(r.allow.MaxShrink, r.stack.Guards.MaxShrink).Of(len(r.state.Resources())) // Both have been checked.
	return journal.RefreshIntent{MaxShrink: budget, Explicit: r.allow.MaxShrink != ""}
}

// refresh is the guarded refresh. The order is what makes it safe to die at any point: the snapshot is there before
// the marker, the marker before the engine, and the marker goes only once the state has been judged.
func (r *run) refresh(ctx context.Context) (err error) {
	r.phase("snapshot")
	if err := r.snapshot(ctx, "before refresh"); err != nil {
		return err
	}
	if r.stack.External {
		// A refresh overwrites the inputs, which are all that says what was deployed.
		if err := r.deriveBaseline(ctx); err != nil {
			return err
		}
	}
	marker := r.shrinkBudget()
	if marker.Updates, err = r.store.Updates(ctx); err != nil {
		return err
	}
	if err := r.setIntent(ctx, &journal.Intent{Run: r.lease.ID, Snapshot: r.snapshotID, Refresh: &marker}); err != nil {
		return err
	}
	before := r.state
	if err := r.setState(ctx, r.withServedVersions()); err != nil {
		return err
	}
	r.phase("refresh")
	engineErr, err := r.inBackend(ctx, relay.Policy{}, func(job engine.Job) error {
		job.SkipCheckpoints = true // The marker and the snapshot stand in for them.
		return r.work.Refresh(ctx, job)
	})
	if err != nil {
		return err
	}
	r.phase("judge")
	r.state = before
	ctx, done := windUp(ctx)
	defer done()
	if err := r.judge(ctx, true); err != nil {
		return err
	}
	if r.stack.External {
		r.baseline.State = r.state.Digest()
		if err := r.setBaseline(ctx, r.baseline); err != nil {
			return err
		}
	}
	return engineErr
}

// withServedVersions moves entries off API versions that the cluster no longer serves. The provider would take
// their objects for gone.
func (r *run) withServedVersions() *state.State {
	if r.stack.External || r.client() == nil {
		return r.state
	}
	kinds := r.client().API().Kinds
	return r.state.Map(func(e state.Entry) state.Entry {
		if kind, ok := kinds[e.Ref.GroupKind()]; ok && e.IsKubernetes() && !kind.Serves(e.Version) {
			return e.WithVersion(kind.Version(e.Version))
		}
		return e
	})
}
