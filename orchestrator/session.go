package orchestrator

import (
	"context"
	"slices"
	"time"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/grace"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/override"
	"github.com/belay/belay/internal/report"
	"github.com/belay/belay/internal/report/notify"
	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/orchestrator/result"
)

// session is what a verb has besides its arguments: where it reports, and what must be closed when it ends. It is the run.User.
type session struct {
	*settings
	*report.Builder
	backend *backend
	// result is what the verb has found and done. The report is made from it.
	result run.Result

	// abort stops the verb, with a cause, and leaseLost is closed to stop its engine at once.
	abort     context.CancelCauseFunc
	leaseLost chan struct{}
	// closers run last to first, once the outcome is known.
	closers []func(context.Context)
	// overrides is what flags set for this run, its own and earlier ones.
	overrides override.Record
	// only is what an undo by hand must be narrowed to, if the one that follows a failure fails too.
	only []string
	// unseen is set for a verb that tells what it can if the account may not read Secrets.
	unseen *cluster.Unseen
	// described is the run as the history has it, once that has been asked for.
	described *store.Run
}

func newSession(s *settings, builder *report.Builder) *session {
	started := &session{settings: s, Builder: builder, leaseLost: make(chan struct{})}
	started.backend = newBackend(started)
	return started
}

// do runs a verb, and turns its end into a report.
func (o *Orchestrator) do(
	ctx context.Context, typed report.Command, verb func(context.Context, *session) error,
) (*result.Report, error) {
	options := o.settings.options
	typed.File = o.settings.config.File
	typed.Stack = o.settings.label()
	typed.Vars = o.settings.vars.flags(options.Vars)
	typed.Asks = options.Confirm != nil
	typed.Program = options.Program != nil
	if options.WaitTimeout > 0 && slices.Contains([]string{"deploy", "undo", "destroy"}, typed.Verb) {
		typed = typed.With("--timeout", options.WaitTimeout.String())
	}
	s := newSession(o.settings, report.NewBuilder(typed, options.Logger, options.Progress))
	s.vars.teach(s.Redactor)

	ctx, stop := grace.Start(ctx, s.getenv)
	defer stop()
	running, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	s.abort = abort
	s.end(running, verb(running, s))

	ctx, cancel := grace.Through(ctx, grace.Closing)
	defer cancel()
	s.close(ctx)
	finished := s.Finish()
	for _, err := range notify.Send(ctx, s.config.Notify, s.getenv, s.name.Project, finished) {
		s.Warn("%v", err)
	}
	if finished.Error != nil {
		return finished, finished.Error
	}
	return finished, nil
}

// end puts the result in the report, and the error if there is one.
func (s *session) end(ctx context.Context, err error) {
	s.result.Changes = s.result.Changes.Closed()
	s.show()
	if err == nil {
		return
	}

	ending := report.Ending{Wrote: s.result.Wrote, WayBack: s.result.WayBack, OnGKE: s.stack.Cluster.GKE != nil}
	if s.stack.External || s.stack.Cluster.UID != "" {
		ending.ClusterSetting = s.where(".cluster")
	}
	if writer := s.backend.writer; writer != nil {
		ending.Unrecorded = writer.Unfinished()
		ending.ChangedState = writer.Changed()
	}

	if undone := s.result.Undone; undone != nil {
		ending.PartlyUndone = undone.Partly
		s.Report.Undone = undone.Err == nil
		s.Report.Undo = &result.Undo{To: undone.To, Changes: report.Changes(undone.Changes.Closed())}
		if undone.Err != nil {
			byHand := s.Command
			byHand.Verb = "undo"
			byHand.Args = report.Command{}.WithEach("--only", s.only).WithNumber("--to", undone.To).Args
			s.Report.Undo.Error = s.Word(ctx, ending, byHand, undone.Err)
		}
	}
	s.Fail(s.Explain(ctx, ending, err))
}

// show puts the result so far in the report.
func (s *session) show() {
	s.Report.Summary = s.result.Summary
	s.Report.Changes = report.Changes(s.result.Changes)
	s.Report.OutputChanges = report.Fields(s.result.OutputChanges)
	s.Report.Overrides = nil
	for _, line := range s.result.Overrides {
		line.Value = s.Redactor.Redact(line.Value)
		s.Report.Overrides = append(s.Report.Overrides, result.Override(line))
	}
	s.Report.RemovedWorkloads = s.result.RemovedWorkloads
	s.Report.Revision = s.result.Revision
	s.Report.Outputs = s.result.Outputs
	s.Report.Freeze = (*result.Freeze)(s.result.Freeze)
	s.Report.Readers = convert(s.result.Readers, func(r run.Reader) result.Reader { return result.Reader(r) })
	s.Report.Checks = convert(s.result.Checks, func(c run.Check) result.Check { return result.Check(c) })
	s.Report.Unseen = convert(s.result.Unseen, object.Ref.String)
	if len(s.result.HandEdits) > 0 {
		s.Report.HandEdits = report.Changes(s.result.HandEdits)
	}

	switch {
	case s.result.Drifted:
		s.Report.Outcome = result.Drifted
	case s.result.HasChanges:
		s.Report.Outcome = result.HasChanges
	}
}

func convert[From, To any](items []From, each func(From) To) (converted []To) {
	for _, item := range items {
		converted = append(converted, each(item))
	}
	return converted
}

// Confirm shows the report so far, with a question for its summary.
func (s *session) Confirm(ctx context.Context, question string) (asked bool, _ error) {
	if s.options.Confirm == nil {
		return false, nil
	}

	s.Phase("confirm")
	s.show()
	s.Report.Summary = question
	if !s.options.Confirm(s.Report) {
		s.result.Attempt = run.Attempt{}
		return true, fault.New(fault.Failed, "the change was declined").WithHint("To be asked again, run %s.", fault.Retry())
	}
	return true, ctx.Err()
}

// describe returns the run as the history has it, with no outcome yet.
func (s *session) describe(ctx context.Context) store.Run {
	if s.described == nil {
		s.described = &store.Run{Command: s.Command.Verb, Who: s.who(), Time: s.Report.Started.UTC().Truncate(time.Second),
			Commit: s.checkout().Head(ctx)}
		s.Report.Who = s.described.Who
		s.Report.Commit = s.described.Commit
	}
	return *s.described
}

func (s *session) atEnd(closer func(context.Context)) { s.closers = append(s.closers, closer) }

func (s *session) close(ctx context.Context) {
	for _, closer := range slices.Backward(s.closers) {
		closer(ctx)
	}
}

func (s *session) loseLease(cause error) {
	s.abort(cause)
	close(s.leaseLost)
}
