package orchestrator

import (
	"cmp"
	"context"

	"github.com/belay/belay/internal/base/fault"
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
	typed := commandLine{verb: "unlock"}
	if options.Engine {
		typed = typed.with("--engine")
	}
	return o.do(ctx, typed, func(ctx context.Context, r *session) error { return o.unlock(ctx, r, options) })
}

func (o *Orchestrator) unlock(ctx context.Context, r *session, options UnlockOptions) error {
	storage, err := o.openToRead(ctx, r)
	if err != nil {
		return err
	}
	holder, holderErr := storage.Holder(ctx)
	intent, intentErr := storage.Intent(ctx)
	locks, locksErr := storage.Locks(ctx)
	if err := cmp.Or(holderErr, intentErr, locksErr); err != nil {
		return err
	}
	r.report.Lease = (*result.Lease)(holder)

	var remove []store.Lock
	for _, lock := range locks {
		if options.Engine || lock.IsBelays(intent) {
			remove = append(remove, lock)
		} else {
			r.Warn("left the lock of a pulumi run that is not belay's: %s; if that is dead, run %s", lock, fault.Run("unlock", "--engine"))
		}
	}

	done := "there was no lease to break"
	if holder != nil {
		done, err = "broke the lease of "+holder.String(), r.confirm(ctx, "break the lease of %s", holder)
	} else if len(remove) > 0 {
		done, err = "removed the lock of "+remove[0].String(), r.confirm(ctx, "remove the lock of %s", remove[0])
	}
	if err != nil {
		return err
	}

	for _, lock := range remove {
		if err := storage.Unlock(ctx, lock); err != nil {
			return err
		}
	}
	r.summarize("%s", done)
	return storage.BreakLease(ctx)
}
