package run

import (
	"context"

	"github.com/belay/belay/internal/base/runlog"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/store"
)

// proveAndRecover proves the clusters, and judges whatever a run that has died left unjudged.
func (l leased) proveAndRecover(ctx context.Context, stack stored.Stack) (stored.Stack, error) {
	stack, err := l.finishRefresh(ctx, stack)
	if err != nil {
		return stack, err
	}
	if err := l.prove(ctx, stack); err != nil {
		return stack, err
	}
	if err := recordPlainDeploy(ctx, l, stack); err != nil {
		return stack, err
	}
	if stack, err = aligned(ctx, l.Run, stack); err != nil {
		return stack, err
	}
	if !l.isUnfinished(stack) {
		return stack, nil
	}

	recovered, err := l.recover(ctx, stack)
	if err != nil {
		return stack, err
	}
	warnOfDeadRun(l.User, stack)
	return l.writer.Commit(ctx, store.Commit{Stack: recovered, Before: "before recovery", After: "after recovery"})
}

// recoverInMemory is the recovery of a verb that holds no lease. The run that has not finished may then be alive.
func (r *Run) recoverInMemory(ctx context.Context, reader *store.Reader, stack stored.Stack) (stored.Stack, error) {
	running, err := reader.Locks.Running(ctx, applyingVerbs()...)
	if err != nil {
		return stack, err
	}

	if running != nil {
		r.User.Warn("a %s is under way, so this plan may be out of date at once: the stack is held by %s", running.Command, running)
	} else if r.isUnfinished(stack) {
		// The run may have ended since its journal was read.
		switch journal, err := reader.Journal(ctx); {
		case err != nil:
			return stack, err
		case journal == nil && stack.Journal != nil:
			r.User.Warn("a deploy has ended while this plan was being made, so it may be out of date")
		default:
			warnOfDeadRun(r.User, stack)
		}
	}

	if stack, err = aligned(ctx, r, stack); err != nil || !r.isUnfinished(stack) {
		return stack, err
	}
	return r.recover(ctx, stack)
}

// recover is observe and judge for a run that has died, from its journal. It returns the stack to commit.
func (r *Run) recover(ctx context.Context, stack stored.Stack) (stored.Stack, error) {
	r.User.Phase("recover")
	engineHadState := stack.Journal == nil || stack.Journal.Engine.PID != 0
	seen := newObserved(r, stack)
	seen.engineHadState = engineHadState || r.Traits.SharesState
	if err := seen.look(ctx); err != nil {
		return stack, err
	}
	return seen.next(ctx, seen.judge())
}

// isUnfinished reports whether an apply has not been judged. An external stack's are its owner's business.
func (r *Run) isUnfinished(stack stored.Stack) bool {
	if r.Traits.External || stack.State == nil {
		return false
	}
	return stack.Journal.IsApply() || len(stack.State.Pending) > 0
}

func warnOfDeadRun(log runlog.Log, stack stored.Stack) {
	operations := len(stack.State.Pending)
	if stack.Journal != nil {
		operations = max(operations, len(stack.Journal.Pending))
	}
	if operations == 0 {
		log.Warn("an earlier run did not finish")
		return
	}
	log.Warn("an earlier run did not finish; checked its %s against the cluster", text.Count(operations, "operation"))
}

// applyingVerbs returns the verbs that change a cluster.
func applyingVerbs() []string { return []string{"deploy", "undo", "destroy"} }
