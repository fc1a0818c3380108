package orchestrator

import (
	"context"

	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/internal/store"
)

// proveAndRecover proves the cluster, and judges whatever a run that has died left unjudged.
func (s held) proveAndRecover(ctx context.Context, records stored.Stack) (stored.Stack, error) {
	records, err := s.finishRefresh(ctx, records)
	if err != nil {
		return records, err
	}

	s.run.Phase("preflight")
	if err := s.steps.Target.Prove(ctx, records); err != nil {
		return records, err
	}
	if records, err = s.steps.Aligned(ctx, records); err != nil || !s.steps.Unfinished(records) {
		return records, err
	}

	recovered, err := s.steps.Recover(ctx, records)
	if err != nil {
		return records, err
	}
	warnOfDeadRun(s.run, records)
	return s.store.Commit(ctx, store.Commit{Stack: recovered, Before: "before recovery", After: "after recovery"})
}

func (s held) finishRefresh(ctx context.Context, records stored.Stack) (stored.Stack, error) {
	refreshed, err := s.steps.FinishRefresh(ctx, s.store, records)
	s.run.addDropped(refreshed.Dropped)
	return refreshed.Records, err
}

func warnOfDeadRun(r *session, records stored.Stack) {
	operations := len(records.State.Pending)
	if records.Journal != nil {
		operations = max(operations, len(records.Journal.Pending))
	}
	r.Warn("an earlier run did not finish; checked its %s against the cluster", text.Count(operations, "operation"))
}

// applyingVerbs returns the verbs that change a cluster.
func applyingVerbs() []string { return []string{"deploy", "undo", "destroy"} }

// recoverInMemory is the recovery of a verb that holds no lease. The run that has not finished may then be alive.
func recoverInMemory(
	ctx context.Context, r *session, steps run.Pipeline, store *store.Reader, records stored.Stack,
) (stored.Stack, error) {
	running, err := store.Running(ctx, applyingVerbs()...)
	if err != nil {
		return records, err
	}

	if running != nil {
		r.Warn("a %s is under way, so this plan may be out of date at once: the stack is held by %s", running.Command, running)
	} else if steps.Unfinished(records) {
		// The run may have ended since its journal was read.
		switch intent, err := store.Intent(ctx); {
		case err != nil:
			return records, err
		case intent == nil && records.Journal != nil:
			r.Warn("a deploy has ended while this plan was being made, so it may be out of date")
		default:
			warnOfDeadRun(r, records)
		}
	}
	if records, err = steps.Aligned(ctx, records); err != nil {
		return records, err
	}
	return steps.Recover(ctx, records)
}
