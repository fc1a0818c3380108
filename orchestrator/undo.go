package orchestrator

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/orchestrator/result"
)

// UndoOptions tunes Undo.
type UndoOptions struct {
	// To is the revision to deploy. The default is the last good one in which what is selected was different.
	To int
	// DryRun only shows the changes, as Plan does. Out, if set, is then a file to save them in, for Plan.
	DryRun    bool
	Out, Plan string

	// The rest is as in DeployOptions.
	Allow                                Allow
	Only                                 []string
	RerunFailed, FailFast, UndoOnFailure bool
	KeepVolumes, SkipClouds              bool
}

// Undo deploys an earlier revision, with every guard of Deploy. It needs no source of that revision, a program's neither.
// It does not run Jobs again, take a definition back or bring back data that was not kept, and the report's warnings say where
// that matters.
func (o *Orchestrator) Undo(ctx context.Context, options UndoOptions) (*result.Report, error) {
	asked := request{allow: options.Allow, only: options.Only, rerunFailed: options.RerunFailed, failFast: options.FailFast,
		undoOnFailure: options.UndoOnFailure, keepVolumes: options.KeepVolumes, skipClouds: options.SkipClouds}
	typed := asked.typed("undo").
		WithNumber("--to", options.To).
		WithSwitch("--dry-run", options.DryRun).
		WithFlag("--out", options.Out).
		WithFlag("--plan", options.Plan)
	typed.ReadOnly = options.DryRun
	return o.do(ctx, typed, func(ctx context.Context, s *session) error { return undo(ctx, s, asked, options) })
}

func (o UndoOptions) check() error {
	savesForReal := o.Out != "" && !o.DryRun
	showsSaved := o.Plan != "" && o.DryRun
	if savesForReal || showsSaved {
		return fault.New(fault.Input, "--out goes with --dry-run, and --plan without").
			WithHint("Save a plan with %s.", fault.Run("undo", "--dry-run", "--out", "undo.plan"))
	}
	return nil
}

func undo(ctx context.Context, s *session, asked request, options UndoOptions) error {
	if err := options.check(); err != nil {
		return err
	}
	asked, err := s.bind(ctx, asked, options.Plan)
	if err != nil {
		return err
	}
	prepared, err := s.forRun(ctx, asked)
	if err != nil {
		return err
	}
	if err := s.requireOwn(); err != nil {
		return err
	}

	batch, leftOut, err := batchToUndo(ctx, s)
	if err != nil {
		return err
	}
	if leftOut != "" {
		s.result.Summarize("left as it is: %s", leftOut)
		return nil
	}
	if err := noteRecordedProgram(ctx, s); err != nil {
		return err
	}
	if err := s.checkWorkloadsOnly(asked); err != nil {
		return err
	}
	r, err := s.sourcesOf(asked)
	if err != nil {
		return err
	}

	prepared.Revisions = r
	prepared.Revision.Batch = cmp.Or(batch, prepared.Revision.Batch)
	if options.DryRun {
		prepared.Save = s.toSave(asked, options.Out)
		return r.PlanUndo(ctx, options.To, prepared)
	}
	if asked.saved != nil {
		options.To = cmp.Or(options.To, asked.saved.Restores)
	}
	return r.Undo(ctx, options.To, prepared)
}

// noteRecordedProgram asks the history how a stack is deployed whose config does not say.
func noteRecordedProgram(ctx context.Context, s *session) error {
	if traits := s.traits(); traits.Rendered || traits.Previewed {
		return nil
	}
	history, err := historyOf(ctx, s)
	noted := *s.settings // Other verbs share these.
	noted.hasRecordedProgram = history.Newest().Program
	s.settings = &noted
	return err
}

// earlierBatch is what an undo of all stacks takes back. It is read once, before any of them has changed.
type earlierBatch struct {
	once sync.Once
	store.Batch
	newest map[string]store.Revision
	err    error
}

// batchToUndo returns the ID of the run that a Fleet takes back, and why this stack has no part in that, if so.
func batchToUndo(ctx context.Context, s *session) (id, leftOut string, _ error) {
	share := s.share()
	earlier := &share.earlier
	earlier.once.Do(func() {
		earlier.newest, earlier.err = newestRevisions(ctx, share.stacks)
		earlier.Batch = store.LastBatch(earlier.newest)
	})
	return earlier.ID, earlier.Leaves(earlier.newest[s.key]), earlier.err
}

// newestRevisions reads the histories of some stacks, on behalf of a run on one of them.
func newestRevisions(ctx context.Context, stacks []*settings) (map[string]store.Revision, error) {
	newest := map[string]store.Revision{}
	for _, stack := range stacks {
		history, err := peek(ctx, stack, func(s *session) (store.History, error) { return historyOf(ctx, s) })
		if err != nil {
			return nil, fmt.Errorf("cannot tell which stacks were changed last, without the history of %w", err)
		}
		newest[stack.key] = history.Newest()
	}
	return newest, nil
}

func historyOf(ctx context.Context, s *session) (store.History, error) {
	reader, err := s.backend.Open(ctx)
	if err != nil {
		return nil, err
	}
	return reader.Revisions.History(ctx)
}
