package orchestrator

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/report"
	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/internal/store"
)

// request is what a plan, deploy, undo or destroy has been asked for.
type request struct {
	allow      Allow
	scope      Scope
	only       []string
	images     map[string]string
	regenerate []string
	message    string

	reset, rerunFailed, failFast, undoOnFailure, skipClouds, keepVolumes bool
	// saved is the plan that it is bound to, once that has been read.
	saved *run.SavedPlan
}

// typed returns the request as a command line.
func (q request) typed(verb string) report.Command {
	typed := report.Command{Verb: verb, Args: q.allow.flags()}.
		WithSwitch("--keep-volumes", q.keepVolumes).
		WithEach("--only", q.only).
		WithEach("--target", q.scope.Targets).
		WithSwitch("--target-dependents", q.scope.TargetDependents).
		WithEach("--exclude", q.scope.Excludes).
		WithEach("--replace", q.scope.Replace).
		WithFlag("--message", q.message)
	for _, name := range slices.Sorted(maps.Keys(q.images)) {
		typed = typed.With("--image", name+"="+q.images[name])
	}
	return typed.WithEach("--regenerate", q.regenerate).
		WithSwitch("--reset", q.reset).
		WithSwitch("--rerun-failed", q.rerunFailed).
		WithSwitch("--skip-clouds", q.skipClouds).
		WithSwitch("--fail-fast", q.failFast).
		WithSwitch("--undo-on-failure", q.undoOnFailure)
}

// forRun checks a request, and returns it as the steps of a run take it.
func (s *session) forRun(ctx context.Context, q request) (run.Request, error) {
	limits, err := s.limits(q.allow)
	if err != nil {
		return run.Request{}, err
	}

	limits.Allow.KeepVolumes = q.keepVolumes

	s.only = q.only
	prepared := run.Request{Limits: limits, Saved: q.saved, KindTimeout: s.options.WaitTimeout, UndoOnFailure: q.undoOnFailure}
	images := object.OverlaidImages(s.stack.Images, q.images)
	prepared.Revision.Inputs = store.Inputs{Vars: s.vars.shown(), Images: images, Only: q.only}
	if !s.Command.ReadOnly {
		prepared.Revision.Run = s.describe(ctx)
		prepared.Revision.Batch = s.share().id
		prepared.Revision.Message = cmp.Or(q.message, s.subject(ctx, prepared.Revision.Commit))
	}
	return prepared, nil
}
