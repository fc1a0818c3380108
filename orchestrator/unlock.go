package orchestrator

import (
	"cmp"
	"context"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/report"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/orchestrator/result"
)

// UnlockOptions tunes Unlock.
type UnlockOptions struct {
	// Engine also removes the locks of plain pulumi runs, which do not notice, and go on if they are alive.
	Engine bool
}

// Unlock breaks the stack's lease. A holder that is still alive stops within seconds. It needs no cluster.
func (o *Orchestrator) Unlock(ctx context.Context, options UnlockOptions) (*result.Report, error) {
	typed := report.Command{Verb: "unlock"}.WithSwitch("--engine", options.Engine)
	return o.do(ctx, typed, func(ctx context.Context, s *session) error { return unlock(ctx, s, options) })
}

func unlock(ctx context.Context, s *session, options UnlockOptions) error {
	reader, err := s.backend.Open(ctx)
	if err != nil {
		return err
	}
	holder, holderErr := reader.Locks.Holder(ctx)
	journal, journalErr := reader.Journal(ctx)
	locks, locksErr := reader.Locks.OfEngine(ctx)
	if err := cmp.Or(holderErr, journalErr, locksErr); err != nil {
		return err
	}
	s.Report.Lease = (*result.Lease)(holder)

	var remove []store.Lock
	for _, lock := range locks {
		if options.Engine || lock.IsBelays(journal) {
			remove = append(remove, lock)
		} else {
			s.Warn("left the lock of a pulumi run that is not belay's: %s; if that is dead, run %s", lock, fault.Run("unlock", "--engine"))
		}
	}

	done := "there was no lease to break"
	if holder != nil {
		done = "broke the lease of " + holder.String()
		_, err = s.Confirm(ctx, "break the lease of "+holder.String())
	} else if len(remove) > 0 {
		done = "removed the lock of " + remove[0].String()
		_, err = s.Confirm(ctx, "remove the lock of "+remove[0].String())
	}
	if err != nil {
		return err
	}

	hasSteps, err := reader.HasSteps(ctx, journal)
	if err != nil {
		return err
	}
	for _, lock := range remove {
		if hasSteps && lock.TakenByBelay() {
			continue
		}
		if err := reader.Locks.Unlock(ctx, lock); err != nil {
			return err
		}
	}
	s.result.Summarize("%s", done)
	if err := reader.Locks.BreakLease(ctx); err != nil || !hasSteps {
		return err
	}

	// That lock keeps plain Pulumi off a state which lacks the run's last steps. Taking the lease puts them there, and clears it.
	if _, err = s.backend.Lease(ctx); err == nil {
		s.result.Summarize("%s; put the last steps of a run that has died into the state", done)
	}
	return err
}
