package orchestrator

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/override"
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
	// imagesFrom names a stack, and promotion has its images once they have been read.
	imagesFrom string
	promotion  override.Promotion

	reset, rerunFailed, failFast, undoOnFailure, skipClouds, keepVolumes, redeploy, remove bool
	// saved is the plan that it is bound to, once that has been read.
	saved *run.SavedPlan
}

// allImages returns those that the run sets. --image has the last word.
func (q request) allImages() map[string]string {
	return object.OverlaidImages(q.promotion.Settable(), q.images)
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
	return typed.WithFlag("--images-from", q.imagesFrom).
		WithEach("--regenerate", q.regenerate).
		WithSwitch("--redeploy", q.redeploy).
		WithSwitch("--remove", q.remove).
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
	prepared := run.Request{Limits: limits, Saved: q.saved, KindTimeout: s.options.WaitTimeout, UndoOnFailure: q.undoOnFailure,
		Redeploy: q.redeploy}
	images := object.OverlaidImages(s.stack.Images, q.images)
	prepared.Revision.Inputs = store.Inputs{Vars: s.vars.shown(), Images: images, Only: q.only,
		Targeted: len(q.scope.Targets)+len(q.scope.Excludes) > 0}
	prepared.Revision.Run = s.describe(ctx)
	if !s.Command.ReadOnly {
		prepared.Revision.Batch = s.share().id
		prepared.Revision.Message = cmp.Or(q.message, s.checkout().Subject(ctx, prepared.Revision.Commit))
	}
	return prepared, nil
}
