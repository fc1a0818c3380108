package orchestrator

import (
	"context"

	"github.com/belay/belay/internal/lease"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/orchestrator/result"
)

// UnlockOptions tunes Unlock.
type UnlockOptions struct {
	// Engine also removes the locks of plain pulumi runs, which do not notice, and go on if they are alive.
	Engine bool
}

// Unlock breaks the stack's lease. A holder that is still alive stops within seconds. It needs no cluster.
func (o *Orchestrator) Unlock(ctx context.Context, options UnlockOptions) (*result.Report, error) {
	return o.do(ctx, "unlock", func(ctx context.Context, r *run) (err error) {
		if err := r.open(ctx, false); err != nil {
			return err
		}
		if r.report.Lease, err = r.desk.Holder(ctx); err != nil {
			return err
		}
		if r.intent, err = r.journal.Intent(ctx); err != nil {
			return err
		}
		locks, err := r.store.Locks(ctx)
		if err != nil {
			return err
		}
		var remove []state.Lock
		for _, lock := range locks {
			if options.Engine || r.isOwn(lock) {
				remove = append(remove, lock)
			} else {
				r.warn("left the lock of a pulumi run that is not belay's: %s; if that is dead, run %s", lock, r.command("unlock", "--engine"))
			}
		}
		question, done := "", "there was no lease to break"
		if holder := r.report.Lease; holder != nil {
			question, done = "break the lease of "+lease.Describe(*holder), "broke the lease of "+lease.Describe(*holder)
		} else if len(remove) > 0 {
			question, done = "remove the lock of "+remove[0].String(), "removed the lock of "+remove[0].String()
		}
		if question != "" {
			if err := r.confirm(ctx, "%s", question); err != nil {
				return err
			}
		}
		for _, lock := range remove {
			if err := r.store.Unlock(ctx, lock); err != nil {
				return err
			}
		}
		r.summarize("%s", done)
		return r.desk.Break(ctx)
	})
}
