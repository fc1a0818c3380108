package orchestrator

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/cluster/proof"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/orchestrator/result"
)

// reporter builds a verb's report as the verb goes on. It is the runlog.Log of every step.
type reporter struct {
	report *result.Report
	typed  commandLine
	// redactor knows the secrets. chartValues, which only may be secrets, are masked in messages, and in their own
	// release's diffs, but not in the diffs of other objects.
	redactor, chartValues *redact.Redactor
	logger                *slog.Logger
	progress              func(result.Event)

	mu         sync.Mutex // Guards the report's phases and warnings, and calls of progress.
	phaseStart time.Time
	// byServer holds the API server's warnings by their text.
	byServer map[string]*serverWarning
}

func newReporter(typed commandLine, options Options) *reporter {
	r := &reporter{typed: typed, redactor: &redact.Redactor{}, chartValues: &redact.Redactor{}, progress: options.Progress,
		byServer: map[string]*serverWarning{}}
	r.report = &result.Report{Name: typed.stack, Command: typed.verb, Outcome: result.OK, Changes: []result.Change{},
		Started: time.Now()}

	r.logger = slog.New(slog.DiscardHandler)
	if options.Logger != nil {
		r.logger = slog.New(redact.Handler(options.Logger.Handler(), r.redact)).With("stack", typed.stack)
	}
	return r
}

func (r *reporter) redact(message string) string {
	return r.chartValues.Redact(r.redactor.Redact(message))
}

// spare keeps objects' names readable in messages, even if a secret is the same word.
func (r *reporter) spare(refs ...object.Ref) {
	names := make([]string, len(refs))
	for i, ref := range refs {
		names[i] = ref.String()
	}
	r.redactor.Spare(names...)
	r.chartValues.Spare(names...)
}

// Phase ends the current phase, and starts the named one.
func (r *reporter) Phase(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if n := len(r.report.Phases); n > 0 && r.report.Phases[n-1].Name == name {
		return
	}

	r.endPhase()
	r.report.Phases, r.phaseStart = append(r.report.Phases, result.Phase{Name: name}), time.Now()
	r.logger.Debug("step", "name", name)
	r.tell(result.Event{})
}

func (r *reporter) endPhase() {
	if n := len(r.report.Phases); n > 0 {
		r.report.Phases[n-1].Seconds = seconds(time.Since(r.phaseStart))
	}
}

func seconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }

// Progress passes a message on to whoever watches the run.
func (r *reporter) Progress(message string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tell(result.Event{Message: message})
}

// Awaiting passes on how an object stands that the run waits for.
func (r *reporter) Awaiting(object, message string, over bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tell(result.Event{Message: message, Object: object, Over: over})
}

func (r *reporter) tell(event result.Event) {
	if n := len(r.report.Phases); r.progress != nil && n > 0 {
		event.Stack, event.Phase, event.Message = r.report.Name, r.report.Phases[n-1].Name, r.redact(event.Message)
		r.progress(event)
	}
}

// Warn adds a warning to the report, once.
func (r *reporter) Warn(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if warning := r.redact(fault.Sprintf(r.typed.word, format, args...)); !slices.Contains(r.report.Warnings, warning) {
		r.report.Warnings = append(r.report.Warnings, warning)
	}
}

// serverWarning is one of the report's warnings, and the objects that the server has given it for.
type serverWarning struct {
	index int
	about map[object.Ref]bool
}

// serverWarns makes one warning of all that have the same text.
func (r *reporter) serverWarns(about object.Ref, warning string) {
	r.mu.Lock()
	defer r.mu.Unlock()

	given := r.byServer[warning]
	if given == nil {
		given = &serverWarning{index: len(r.report.Warnings), about: map[object.Ref]bool{}}
		r.byServer[warning], r.report.Warnings = given, append(r.report.Warnings, "")
	}
	if about.Name != "" {
		given.about[about] = true
	}

	const named = 3
	var names []string
	for _, ref := range object.Sorted(given.about)[:min(len(given.about), named)] {
		names = append(names, ref.String())
	}
	subject := cmp.Or(strings.Join(names, ", "), "a new object")
	if len(given.about) > named {
		subject += fmt.Sprintf(" and %d more", len(given.about)-named)
	}
	r.report.Warnings[given.index] = r.redact("the API server warns of " + subject + ": " + warning)
}

func (r *reporter) summarize(format string, args ...any) {
	r.report.Summary = fmt.Sprintf(format, args...)
}

func (r *reporter) sawCluster(cluster proof.Cluster) {
	r.report.Cluster = &result.Cluster{Server: cluster.Server, Version: cluster.Version, UID: cluster.UID}
}

func (r *reporter) fail(err *result.Error) {
	r.report.Error, r.report.Outcome, r.report.Summary = err, err.Outcome(), ""
}

// finish returns the report.
func (r *reporter) finish() *result.Report {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.endPhase()
	r.report.Seconds = seconds(time.Since(r.report.Started))
	r.report.Started = r.report.Started.UTC().Truncate(time.Second)
	r.skipRest()
	return r.report
}

// skipRest takes each change that has no result for skipped, once a run has made any.
func (r *reporter) skipRest() {
	if slices.ContainsFunc(r.report.Changes, func(c result.Change) bool { return c.Result != "" }) {
		r.resolve(result.ResultSkipped)
	}
}
