package orchestrator

import (
	"context"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/report"
	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/internal/source/render"
	"github.com/belay/belay/orchestrator/result"
)

// Drift compares the cluster with what was last deployed. It takes no lease, writes nothing, and starts no engine
// but to ask a project's program for an address that nothing else has.
// Drift is an outcome, not an error. If a deploy overlaps the scan and might explain it, the error matches result.ErrLocked.
func (o *Orchestrator) Drift(ctx context.Context) (*result.Report, error) {
	return o.DriftWith(ctx, DriftOptions{})
}

// Health is Drift, with the outcome result.Drifted also if an object is not ready.
func (o *Orchestrator) Health(ctx context.Context) (*result.Report, error) {
	return o.DriftWith(ctx, DriftOptions{Health: true})
}

// DriftOptions tunes DriftWith.
type DriftOptions struct {
	// Health also counts an object that is not ready.
	Health bool
	// SkipClouds does not read the resources of other providers than Kubernetes.
	SkipClouds bool
}

// DriftWith is Drift with options.
func (o *Orchestrator) DriftWith(ctx context.Context, options DriftOptions) (*result.Report, error) {
	typed := report.Command{Verb: "drift", ReadOnly: true}.
		WithSwitch("--health", options.Health).
		WithSwitch("--skip-clouds", options.SkipClouds)
	return o.do(ctx, typed, func(ctx context.Context, s *session) error { return drift(ctx, s, options) })
}

func drift(ctx context.Context, s *session, options DriftOptions) error {
	s.unseen = &cluster.Unseen{}
	r, err := s.sourcesOf(request{skipClouds: options.SkipClouds})
	if err != nil {
		return err
	}
	readyWhen, err := render.Readiness(s.config, s.key)
	if err != nil {
		return err
	}
	return r.Drift(ctx, run.DriftCheck{Health: options.Health, ReadyWhen: readyWhen, HandEdits: run.HandEdits(s.stack.HandEdits)})
}

// RefreshOptions tunes Refresh.
type RefreshOptions struct {
	// MaxShrink, if set, takes the place of the stack's guards.maxShrink.
	MaxShrink config.Budget
}

// Refresh brings the state up to date with the cluster. If that drops an entry which belay cannot confirm as gone,
// or more than the budget allows, the state is put back and the error matches result.ErrRolledBack.
func (o *Orchestrator) Refresh(ctx context.Context, options RefreshOptions) (*result.Report, error) {
	allow := Allow{MaxShrink: options.MaxShrink}
	return o.do(ctx, report.Command{Verb: "refresh", Args: allow.flags()}, func(ctx context.Context, s *session) error {
		limits, err := s.limits(allow)
		if err != nil {
			return err
		}
		r, err := s.wire()
		if err != nil {
			return err
		}
		return r.Refresh(ctx, limits)
	})
}
