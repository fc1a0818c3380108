package orchestrator

import (
	"context"
	"errors"
	"slices"

	"github.com/belay/belay/internal/base/grace"
	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/pulumi/service"
	"github.com/belay/belay/internal/report/notify"
	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/orchestrator/result"
)

// session is what a verb has besides its arguments: where it reports, and what must be closed when it ends.
type session struct {
	*reporter
	keyring seal.Keyring
	// service is for a backend that is Pulumi Cloud.
	service func(context.Context) (*service.Stack, error)
	ask     func(*result.Report) bool
	// abort stops the verb, with a cause, and leaseLost is closed to stop its engine at once.
	abort     context.CancelCauseFunc
	leaseLost chan struct{}
	// closers run last to first, once the outcome is known.
	closers []func(context.Context)
	// store is set if the verb holds the lease.
	store *store.Writer
	// wrote is set once a change may have reached a cluster or a cloud.
	wrote bool
	// wayBack is the revision that an undo would go back to, once the run has failed, or 0.
	wayBack int
	// partlyUndone is set if the undo of a failed run has left some of its changes.
	partlyUndone bool
	// commit is that of the config's checkout, once it has been asked for.
	commit *string
}

type verb func(context.Context, *session) error

// do runs a verb, and turns its end into a report.
func (o *Orchestrator) do(ctx context.Context, typed commandLine, verb verb) (*result.Report, error) {
	typed.file, typed.stack, typed.asks = o.config.File, o.name.Stack, o.options.Confirm != nil
	typed.program, typed.vars = o.options.Program != nil, o.varFlags()
	ctx, stop := grace.Start(ctx, o.getenv)
	defer stop()
	running, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	r := &session{reporter: newReporter(typed, o.options), ask: o.options.Confirm, abort: abort, leaseLost: make(chan struct{})}
	r.keyring, r.service = o.keyring(r), o.serviceFor(r)
	o.learnSecretVars(r.redactor)

	if err := verb(running, r); err != nil {
		r.fail(o.explain(running, r, err))
	}

	ctx, done := grace.Through(ctx, grace.Closing)
	defer done()
	r.close(ctx)

	report := r.finish()
	for _, err := range notify.Send(ctx, o.config.Notify, o.getenv, o.name.Project, report) {
		r.Warn("%v", err)
	}
	if report.Error != nil {
		return report, report.Error
	}
	return report, nil
}

func (r *session) atEnd(closer func(context.Context)) { r.closers = append(r.closers, closer) }

func (r *session) close(ctx context.Context) {
	for _, closer := range slices.Backward(r.closers) {
		closer(ctx)
	}
}

func (r *session) loseLease(cause error) {
	r.abort(cause)
	close(r.leaseLost)
}

var errDeclined = errors.New("the change was declined")

// confirm asks whether to go on. question becomes the summary of the report that is shown.
func (r *session) confirm(ctx context.Context, question string, args ...any) error {
	if r.ask == nil {
		return nil
	}

	r.Phase("confirm")
	r.summarize(question, args...)
	if !r.ask(r.report) {
		r.clearChanges()
		return errDeclined
	}
	return ctx.Err()
}

// showExecuted reports all that is known of an apply before it has been judged, in case it never is.
func (r *session) showExecuted(executed run.Executed) {
	r.wrote = r.wrote || executed.Wrote()
	r.showJudged(executed.Proposal.Whole(), executed.Unjudged(), nil)
}

// unrecorded is the error of an apply that is left for the next run to judge.
func (r *session) unrecorded(executed run.Executed, err error) error {
	if executed.Err == nil {
		return err
	}
	r.Warn("could not record the apply: %v", err)
	return executed.Err
}
