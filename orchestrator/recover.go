package orchestrator

import (
	"context"

	"github.com/belay/belay/internal/ledger"
	"github.com/belay/belay/internal/pipeline"
	"github.com/belay/belay/internal/text"
)

// recoverOn proves the cluster, and judges whatever a run that has died left unjudged.
func recoverOn(ctx context.Context, r *run, steps pipeline.Pipeline, store *ledger.Writer, records ledger.Records) (ledger.Records, error) {
	records, err := finishRefresh(ctx, r, steps, store, records)
	if err != nil {
		return records, err
	}

	r.Phase("preflight")
	if err := steps.Target.Prove(ctx, records); err != nil || !steps.Unfinished(records) {
		return records, err
	}

	recovered, err := steps.Recover(ctx, records)
	if err != nil {
		return records, err
	}
	warnOfDeadRun(r, records)
	return store.Commit(ctx, ledger.Commit{Records: recovered, Before: "before recovery", After: "after recovery"})
}

func finishRefresh(ctx context.Context, r *run, steps pipeline.Pipeline, store *ledger.Writer, records ledger.Records) (ledger.Records, error) {
	refreshed, err := steps.FinishRefresh(ctx, store, records)
	r.addDropped(refreshed.Dropped)
	return refreshed.Records, err
}

func warnOfDeadRun(r *run, records ledger.Records) {
	operations := len(records.State.Pending)
	if records.Intent != nil {
		operations = max(operations, len(records.Intent.Pending))
	}
	r.Warn("an earlier run did not finish; checked its %s against the cluster", text.Count(operations, "operation"))
}

// applyingVerbs returns the verbs that change a cluster.
func applyingVerbs() []string { return []string{"deploy", "destroy"} }

// recoverInMemory is recoverOn for a verb that holds no lease. The run that has not finished may then be alive.
func recoverInMemory(
	ctx context.Context, r *run, steps pipeline.Pipeline, store *ledger.Reader, records ledger.Records,
) (ledger.Records, error) {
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
		case intent == nil && records.Intent != nil:
			r.Warn("a deploy has ended while this plan was being made, so it may be out of date")
		default:
			warnOfDeadRun(r, records)
		}
	}
	return steps.Recover(ctx, records)
}
