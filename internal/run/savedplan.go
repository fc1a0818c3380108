package run

import (
	"context"
	"os"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/store"
)

// SavedPlan is a plan in a file. A nil one binds a deploy to nothing.
type SavedPlan struct {
	store.Plan
	File string
	// Again is the command that makes it anew.
	Again fault.Command
}

// save writes the file, with the digests of a plan and of all that it was made from.
func (s SavedPlan) save(ctx context.Context, key *seal.Key, p *plan.Plan) error {
	s.Live = p.Inputs
	s.Steps = p.Digest()
	s.Renderings = p.Generated.Renderings
	s.Salt = p.Generated.Salt

	sealed, err := s.Seal(ctx, key)
	if err == nil {
		err = os.WriteFile(s.File, sealed, 0o600)
	}
	if err != nil {
		return fault.New(fault.Input, "cannot save the plan: %w", err)
	}
	return nil
}

// from returns the plan with the digests of what it starts from.
func (s SavedPlan) from(ctx context.Context, r *Run, source Source, loaded stored.Stack) SavedPlan {
	s.Stack = loaded.Name
	s.Workloads = source.Digest()
	s.State = loaded.State.Digest()
	s.Essence = checkpoint.Essence(ctx, loaded.State, loaded.Key, r.Traits.Previewed)
	s.Cluster = r.Target.Proved().UID
	return s
}

// checkInputs refuses a deploy that starts from anything else than the plan did.
func (s *SavedPlan) checkInputs(ctx context.Context, r *Run, source Source, loaded stored.Stack) error {
	if s == nil {
		return nil
	}

	switch now := s.from(ctx, r, source, loaded); {
	case now.Workloads != s.Workloads:
		return s.stale("the workloads have")
	case now.State != s.State && now.Essence != s.Essence:
		return s.stale("the state has")
	case now.Cluster != s.Cluster:
		return s.stale("the cluster has")
	default:
		return nil
	}
}

// checkChanges refuses a deploy that would do anything else than the plan showed.
func (s *SavedPlan) checkChanges(p *plan.Plan, traits plan.Traits) error {
	switch {
	case s == nil, s.Live == p.Inputs && s.Steps == p.Digest():
		return nil
	case traits.Previewed:
		return s.stale("the program or the cluster has")
	default:
		return s.stale("the cluster has")
	}
}

func (s *SavedPlan) stale(what string) error {
	return fault.New(fault.StalePlan, "the saved plan is out of date: %s changed since", what).
		WithHint("An upgrade of belay can have the same effect. Make a new plan with %s.", s.Again)
}
