package orchestrator

import (
	"context"
	"errors"
	"slices"

	"github.com/belay/belay/internal/grace"
	"github.com/belay/belay/internal/ledger"
	"github.com/belay/belay/internal/notify"
	"github.com/belay/belay/internal/seal"
	"github.com/belay/belay/internal/target"
	"github.com/belay/belay/orchestrator/result"
)

// run is what a verb has besides its arguments: where it reports, and what must be closed when it ends.
type run struct {
	*reporter
	keyring seal.Keyring
	// abort stops the verb, with a cause, and leaseLost is closed to stop its engine at once.
	abort     context.CancelCauseFunc
	leaseLost chan struct{}
	// closers run last to first, once the outcome is known.
	closers []func(context.Context)
	// store is set if the verb holds the lease.
	store *ledger.Writer
	// wrote is set once a change may have reached a cluster or a cloud.
	wrote bool
}

// do runs a verb, and turns its end into a report.
func (o *Orchestrator) do(ctx context.Context, typed commandLine, verb func(context.Context, *run) error) (*result.Report, error) {
	typed.file, typed.stack, typed.asks = o.config.File, o.name.Stack, o.options.Confirm != nil
	running, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	r := &run{reporter: newReporter(typed, o.options), abort: abort, leaseLost: make(chan struct{})}
	r.keyring = o.keyring(r)

	if err := verb(running, r); err != nil {
		r.fail(o.explain(running, r, err))
	}

	ctx, done := grace.After(ctx)
	defer done()
	for _, closer := range slices.Backward(r.closers) {
		closer(ctx)
	}

	report := r.finish()
	for _, err := range notify.Send(ctx, o.config.Notify, o.getenv, o.name.Project, report) {
		r.Warn("%v", err)
	}
	if report.Error != nil {
		return report, report.Error
	}
	return report, nil
}

func (r *run) atEnd(closer func(context.Context)) { r.closers = append(r.closers, closer) }

func (r *run) loseLease(cause error) {
	r.abort(cause)
	close(r.leaseLost)
}

var errDeclined = errors.New("the change was declined")

// confirm asks whether to go on. question becomes the summary of the report that is shown.
func (o *Orchestrator) confirm(ctx context.Context, r *run, question string, args ...any) error {
	if o.options.Confirm == nil {
		return nil
	}

	r.Phase("confirm")
	r.summarize(question, args...)
	if !o.options.Confirm(r.report) {
		r.clearChanges()
		return errDeclined
	}
	return ctx.Err()
}

// confirmOnCluster is confirm for a verb that goes on to use the cluster. That is proved again, since the answer may
// have taken any time.
func (o *Orchestrator) confirmOnCluster(ctx context.Context, r *run, on *target.Target, records ledger.Records, question string) error {
	if err := o.confirm(ctx, r, "%s", question); err != nil || o.options.Confirm == nil {
		return err
	}
	r.Phase("preflight")
	return on.Prove(ctx, records)
}
