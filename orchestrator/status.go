package orchestrator

import (
	"cmp"
	"context"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/orchestrator/result"
)

// Status reports the last runs, the cluster on record and the lease. It needs neither the cluster nor the passphrase.
func (o *Orchestrator) Status(ctx context.Context) (*result.Report, error) {
	return o.do(ctx, commandLine{verb: "status", readOnly: true}, o.status)
}

func (o *Orchestrator) status(ctx context.Context, r *session) error {
	store, err := o.openToRead(ctx, r)
	if err != nil {
		return err
	}
	runs, runsErr := store.Runs(ctx)
	holder, leaseErr := store.Holder(ctx)
	identity, identityErr := store.Identity(ctx)
	intent, intentErr := store.Intent(ctx)
	locks, locksErr := store.Locks(ctx)
	if err := cmp.Or(runsErr, leaseErr, identityErr, intentErr, locksErr); err != nil {
		return err
	}

	r.report.Lease = (*result.Lease)(holder)
	for _, past := range runs {
		r.report.Runs = append(r.report.Runs, result.Run{Command: past.Command, Who: past.Who, Time: past.Time, Commit: past.Commit,
			Outcome: result.Outcome(past.Outcome)})
	}
	if uid := cmp.Or(identity.UID, o.stack.Cluster.UID); uid != "" {
		r.report.Cluster = &result.Cluster{UID: uid}
	}

	switch {
	case holder != nil:
	case intent != nil:
		r.Warn("the last run did not finish; the next deploy or refresh settles it")
	case len(locks) > 0 && !locks[0].TakenByBelay():
		r.Warn("the stack is locked by a pulumi run that is not belay's: %s", locks[0])
	}

	switch current, err := store.State(ctx); {
	case fault.Is(err, fault.DamagedState):
		r.Warn("%v", err)
		r.summarize("the state needs a rollback")
	case err != nil:
		return err
	case current == nil:
		r.summarize("not deployed yet")
	default:
		r.summarize("%s in the state", text.Count(len(current.Resources()), "entry"))
	}
	return nil
}
