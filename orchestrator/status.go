package orchestrator

import (
	"cmp"
	"context"
	"errors"

	"github.com/belay/belay/internal/text"
	"github.com/belay/belay/orchestrator/result"
)

// Status reports the last runs, the cluster on record and the lease. It needs neither the cluster nor the passphrase.
func (o *Orchestrator) Status(ctx context.Context) (*result.Report, error) {
	return o.do(ctx, "status", func(ctx context.Context, r *run) error {
		if err := r.open(ctx, false); err != nil {
			return err
		}
		var runsErr, leaseErr, identityErr, intentErr error
		r.report.Runs, runsErr = r.journal.Runs(ctx)
		r.report.Lease, leaseErr = r.desk.Holder(ctx)
		r.identity, identityErr = r.journal.Identity(ctx)
		r.intent, intentErr = r.journal.Intent(ctx)
		locks, locksErr := r.store.Locks(ctx)
		if err := cmp.Or(runsErr, leaseErr, identityErr, intentErr, locksErr); err != nil {
			return err
		}
		if uid := cmp.Or(r.identity.UID, r.stack.Cluster.UID); uid != "" {
			r.report.Cluster = &result.Cluster{UID: uid}
		}
		if r.report.Lease == nil && r.intent != nil {
			r.warn("the last run did not finish; the next deploy or refresh settles it")
		} else if r.report.Lease == nil && len(locks) > 0 && !locks[0].TakenByBelay() {
			r.warn("the stack is locked by a pulumi run that is not belay's: %s", locks[0])
		}
		switch current, err := r.readState(ctx); {
		case errors.Is(err, result.ErrRefused):
			r.warn("%v", err)
			r.summarize("the state needs a rollback")
		case err != nil:
			return err
		case current == nil:
			r.summarize("not deployed yet")
		default:
			r.summarize("%s in the state", text.Count(len(current.Resources()), "entry"))
		}
		return nil
	})
}
