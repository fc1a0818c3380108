package report

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/orchestrator/result"
)

// Builder fills a verb's report as the verb goes on. It is the runlog.Log of every step.
type Builder struct {
	Report  *result.Report
	Command Command
	// Redactor knows the secrets. ChartValues, which only may be secrets, are masked in messages, and in their own
	// release's diffs, but not in the diffs of other objects.
	Redactor, ChartValues *redact.Redactor
	// Logger masks both.
	Logger   *slog.Logger
	progress func(result.Event)

	mu         sync.Mutex // Guards the report's phases and warnings, and calls of progress.
	phaseStart time.Time
	// byServer holds the API server's warnings by their text.
	byServer map[string]*serverWarning
}

// NewBuilder starts the report of a command. logger and progress may be nil.
func NewBuilder(command Command, logger *slog.Logger, progress func(result.Event)) *Builder {
	b := &Builder{Command: command, Redactor: &redact.Redactor{}, ChartValues: &redact.Redactor{}, progress: progress,
		byServer: map[string]*serverWarning{}}
	b.Report = &result.Report{Name: command.Stack, Command: command.Verb, Outcome: result.OK, Changes: []result.Change{},
		Started: time.Now()}
	b.Logger = slog.New(slog.DiscardHandler)
	if logger != nil {
		b.Logger = slog.New(redact.Handler(logger.Handler(), b.Redact)).With("stack", command.Stack)
	}
	return b
}

// Redact masks a message.
func (b *Builder) Redact(message string) string {
	return b.ChartValues.Redact(b.Redactor.Redact(message))
}

// Unmask keeps objects' names readable in messages, even if a secret is the same word.
func (b *Builder) Unmask(refs ...object.Ref) {
	names := make([]string, len(refs))
	for i, ref := range refs {
		names[i] = ref.String()
	}
	b.Redactor.Exempt(names...)
	b.ChartValues.Exempt(names...)
}

// Phase ends the current phase, and starts the named one.
func (b *Builder) Phase(name string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if n := len(b.Report.Phases); n > 0 && b.Report.Phases[n-1].Name == name {
		return
	}

	b.endPhase()
	b.Report.Phases = append(b.Report.Phases, result.Phase{Name: name})
	b.phaseStart = time.Now()
	b.Logger.Debug("step", "name", name)
	b.tell(result.Event{})
}

func (b *Builder) endPhase() {
	if n := len(b.Report.Phases); n > 0 {
		b.Report.Phases[n-1].Seconds = inSeconds(time.Since(b.phaseStart))
	}
}

func inSeconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }

// Progress passes a message on to whoever watches the run.
func (b *Builder) Progress(message string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.tell(result.Event{Message: message})
}

// Awaiting passes on how an object stands that the run waits for.
func (b *Builder) Awaiting(object, message string, over bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.tell(result.Event{Message: message, Object: object, Over: over})
}

func (b *Builder) tell(event result.Event) {
	if n := len(b.Report.Phases); b.progress != nil && n > 0 {
		event.Stack = b.Report.Name
		event.Phase = b.Report.Phases[n-1].Name
		event.Message = b.Redact(event.Message)
		b.progress(event)
	}
}

// Warn adds a warning to the report, once.
func (b *Builder) Warn(format string, args ...any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if warning := b.Redact(fault.Sprintf(b.Command.Word, format, args...)); !slices.Contains(b.Report.Warnings, warning) {
		b.Report.Warnings = append(b.Report.Warnings, warning)
	}
}

// serverWarning is one of the report's warnings, and the objects that the server has given it for.
type serverWarning struct {
	index int
	about map[object.Ref]bool
}

// ServerWarns makes one warning of all that have the same text.
func (b *Builder) ServerWarns(about object.Ref, warning string) {
	b.mu.Lock()
	defer b.mu.Unlock()

	given := b.byServer[warning]
	if given == nil {
		given = &serverWarning{index: len(b.Report.Warnings), about: map[object.Ref]bool{}}
		b.byServer[warning] = given
		b.Report.Warnings = append(b.Report.Warnings, "")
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
	b.Report.Warnings[given.index] = b.Redact("the API server warns of " + subject + ": " + warning)
}

// Fail makes the report that of a failure.
func (b *Builder) Fail(err *result.Error) {
	b.Report.Error = err
	b.Report.Outcome = err.Outcome()
	b.Report.Summary = ""
}

// Finish returns the report.
func (b *Builder) Finish() *result.Report {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.endPhase()
	b.Report.Seconds = inSeconds(time.Since(b.Report.Started))
	b.Report.Started = b.Report.Started.UTC().Truncate(time.Second)
	return b.Report
}
