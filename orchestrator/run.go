package orchestrator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/belay/belay/internal/backend"
	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/gke"
	"github.com/belay/belay/internal/journal"
	"github.com/belay/belay/internal/lease"
	"github.com/belay/belay/internal/notify"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/plan"
	"github.com/belay/belay/internal/render"
	"github.com/belay/belay/internal/secrets"
	"github.com/belay/belay/internal/snapshot"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/orchestrator/result"
)

// windUpTime bounds what a run does after it has been cancelled.
const windUpTime = 2 * time.Minute

// run is one verb under way.
type run struct {
	*Orchestrator
	report *result.Report
	// again holds the flags of this run, for the hint that says to run it again.
	again []string
	allow Allow
	// mayDelete is allow.Delete, parsed.
	mayDelete []object.Ref
	// saved is the plan that a deploy is bound to, if any.
	saved *savedPlan
	// redactor knows the secrets. chartValues, which only may be secrets, are masked in messages, and in their own
	// release's diffs, but not in the diffs of other objects.
	redactor, chartValues *secrets.Redactor
	keyring               *secrets.Keyring
	cancel                context.CancelCauseFunc

	// Set by open.
	backendURL string
	bucket     *backend.Bucket
	store      state.Store
	journal    journal.Journal
	shelf      snapshot.Shelf
	desk       lease.Desk

	// Set by acquire. A run without a lease keeps its changes in memory.
	lease      *lease.Lease
	leaseLost  chan struct{}
	engineLock *state.Lock

	// Set by load. state is nil for a stack that has none yet.
	state    *state.State
	stored   string // The digest of the state in the backend.
	loaded   string // The digest of the state as this run found it.
	key      *secrets.Key
	baseline journal.Baseline
	identity journal.Identity
	intent   *journal.Intent

	// Set by connect.
	sites []*site
	gke   *gke.Client
	// gkeBusy says what GKE is doing to the cluster, if anything.
	gkeBusy string

	workloads []*render.Workload
	// hints is what previews have shown about a Go program.
	hints plan.Hints
	// movedFrom maps the plan.Key of each of its resources to the provider that the resource had named.
	movedFrom sync.Map
	work      *engine.WorkDir
	// snapshotID holds the state whose digest is snapshotDigest.
	snapshotID, snapshotDigest string
	// changedState and changedCluster are for the last sentence of an error.
	changedState, changedCluster bool

	mu         sync.Mutex // Guards the report's phases and warnings, and calls of Progress.
	phaseStart time.Time
}

// do runs a verb, and turns its end into a report.
func (o *Orchestrator) do(ctx context.Context, command string, verb func(context.Context, *run) error) (*result.Report, error) {
	r := &run{Orchestrator: o, redactor: &secrets.Redactor{}, chartValues: &secrets.Redactor{}, leaseLost: make(chan struct{}),
		report: &result.Report{Name: o.name.Stack, Command: command, Outcome: result.OK, Changes: []result.Change{}, Started: time.Now()}}
	r.keyring = &secrets.Keyring{Passphrase: r.passphrase}
	running, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	r.cancel = cancel
	if err := verb(running, r); err != nil {
		r.report.Error = r.explain(running, err)
		r.report.Outcome, r.report.Summary = r.report.Error.Outcome(), ""
	}
	ctx, done := windUp(ctx)
	defer done()
	r.close(ctx)
	r.phase("")
	r.report.Seconds = seconds(time.Since(r.report.Started))
	r.report.Started = r.report.Started.UTC().Truncate(time.Second)
	for _, err := range notify.Send(ctx, o.config.Notify, o.getenv, o.name.Project, r.report) {
		r.warn("%v", err)
	}
	if r.report.Error != nil {
		return r.report, r.report.Error
	}
	return r.report, nil
}

// windUp returns a context for what must be done even though ctx has been cancelled.
func windUp(ctx context.Context) (context.Context, context.CancelFunc) {
	detached, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		select {
		case <-time.After(windUpTime):
			cancel()
		case <-detached.Done():
		}
	})
	return detached, func() { stop(); cancel() }
}

func (r *run) close(ctx context.Context) {
	if r.lease != nil {
		r.release(ctx)
	}
	if r.bucket != nil {
		r.bucket.Close()
	}
	if r.work != nil {
		r.work.Remove()
	}
}

func seconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }

// phase ends the current phase, and starts the named one.
func (r *run) phase(name string) {
	r.mu.Lock()
	if n := len(r.report.Phases); n > 0 && r.report.Phases[n-1].Name == name {
		r.mu.Unlock()
		return
	} else if n > 0 {
		r.report.Phases[n-1].Seconds = seconds(time.Since(r.phaseStart))
	}
	if r.phaseStart = time.Now(); name != "" {
		r.report.Phases = append(r.report.Phases, result.Phase{Name: name})
	}
	r.mu.Unlock()
	if name != "" {
		r.progress("")
	}
}

func (r *run) progress(message string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if n := len(r.report.Phases); r.options.Progress != nil && n > 0 {
		r.options.Progress(result.Event{Stack: r.name.Stack, Phase: r.report.Phases[n-1].Name, Message: r.redact(message)})
	}
}

func (r *run) warn(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if warning := r.redact(fmt.Sprintf(format, args...)); !slices.Contains(r.report.Warnings, warning) {
		r.report.Warnings = append(r.report.Warnings, warning)
	}
}

func (r *run) summarize(format string, args ...any) { r.report.Summary = fmt.Sprintf(format, args...) }

var errDeclined = errors.New("the change was declined")

// confirm asks whether to go on. question becomes the summary of the report that is shown.
func (r *run) confirm(ctx context.Context, question string, args ...any) error {
	if r.options.Confirm == nil {
		return nil
	}
	r.phase("confirm")
	r.summarize(question, args...)
	if !r.options.Confirm(r.report) {
		r.report.Changes = []result.Change{}
		return errDeclined
	}
	return ctx.Err()
}
