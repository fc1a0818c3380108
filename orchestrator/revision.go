package orchestrator

import (
	"cmp"
	"context"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/grace"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/orchestrator/result"
)

// revisionOf describes the revision that a run is to store.
func (o *Orchestrator) revisionOf(ctx context.Context, r *session, asked request) store.Entry {
	return store.Entry{Revision: store.Revision{Run: o.runOf(ctx, r), Batch: o.share().id},
		Inputs: store.Inputs{Vars: o.shownVars(), Images: overlaid(o.stack.Images, asked.images), Only: asked.only}}
}

// recording returns the steps of a run that stores a revision.
func (s held) recording(revision store.Entry) held {
	s.recorder = s.steps.NewRecorder(s.store, revision)
	return s
}

// record completes the revision of a run that has ended with an error or none, and returns that error.
func (s held) record(ctx context.Context, ended error) error {
	if !s.recorder.Begun() {
		return ended
	}

	outcome := result.OK
	if ended != nil && ctx.Err() != nil {
		outcome = result.Interrupted
	} else if ended != nil {
		outcome = (&result.Error{Reason: result.Reason(fault.Of(ended).Reason)}).Outcome()
	}

	ctx, done := grace.Through(ctx, grace.Closing)
	defer done()
	changes := s.run.storedChanges()
	for i := range changes {
		changes[i].Result = cmp.Or(changes[i].Result, string(result.ResultSkipped))
	}
	if err := s.recorder.End(ctx, string(outcome), changes); err != nil {
		s.run.Warn("could not record how revision %d has ended, so it counts as interrupted until the next deploy: %v",
			s.recorder.ID(), err)
	}
	s.run.report.Revision = s.recorder.ID()
	return ended
}

// storedChanges returns the report's changes, whose secrets are masked already.
func (r *reporter) storedChanges() []store.Change {
	changes := make([]store.Change, len(r.report.Changes))
	for i, c := range r.report.Changes {
		changes[i] = store.Change{Op: string(c.Op), Ref: refOf(c), Cluster: c.Cluster, Workload: c.Workload, Release: c.Release,
			Hook: c.Hook, Note: c.Note, Restarts: c.Restarts, Result: string(c.Result)}
		for _, f := range c.Fields {
			changes[i].Fields = append(changes[i].Fields, store.Field{Path: f.Path, Old: f.Old, New: f.New, Secret: f.Secret})
		}
	}
	return changes
}

func reportedChanges(stored []store.Change) []result.Change {
	changes := make([]result.Change, len(stored))
	for i, c := range stored {
		changes[i] = result.Change{Op: result.Op(c.Op), Group: c.Ref.Group, Kind: c.Ref.Kind, Namespace: c.Ref.Namespace,
			Name: c.Ref.Name, Cluster: c.Cluster, Workload: c.Workload, Release: c.Release, Hook: c.Hook, Note: c.Note,
			Restarts: c.Restarts, Result: result.Result(c.Result), Fields: []result.Field{}}
		for _, f := range c.Fields {
			changes[i].Fields = append(changes[i].Fields, result.Field{Path: f.Path, Old: f.Old, New: f.New, Secret: f.Secret})
		}
	}
	return changes
}
