package readiness

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/runlog"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/verify"
)

const (
	stuckTime = 20 * time.Second
	// diagnosisPause is the time between two searches for causes. The first comes after half of it, since most waits are
	// over by then.
	diagnosisPause = 2 * time.Second
	// mostShown bounds the objects of one wait that are diagnosed and shown, and mostLogs those whose logs are read.
	mostShown, mostLogs = 20, 3
)

// Condition says why an object is not yet as it should be, or "" if it is. live is nil for one that does not exist.
// final is set if waiting cannot help.
type Condition func(ref object.Ref, live *object.Object) (why string, final bool)

// Wait is one wait for objects.
type Wait struct {
	Targets cluster.Targets
	// Known, if set, is a scan that stands in for the first.
	Known   cluster.Live
	Until   Condition
	Timeout time.Duration
	Log     runlog.Log
	// FailFast ends the wait once an object has been stuck for stuckTime on a cause that seldom mends itself.
	FailFast bool
	// Aim is the word for the condition in an error. The default is "ready".
	Aim string
}

// Unready is the cause of a wait's failure: the objects that it failed on.
type Unready struct {
	Refs    []object.Ref
	message string
}

func (u *Unready) Error() string { return u.message }

// Await returns once the condition holds for every target. Reads that fail are tried again until the time is up.
func Await(ctx context.Context, c *cluster.Client, w Wait) error {
	waiting := newWaiter(c, w)
	defer waiting.show(nil)

	if over, err := waiting.look(ctx, w.Known); over {
		return err
	}
	backoff := wait.Backoff{Duration: 50 * time.Millisecond, Factor: 1.5, Cap: time.Second, Steps: math.MaxInt}
	err := backoff.DelayFunc().Until(ctx, false, true, func(ctx context.Context) (bool, error) {
		if over, err := waiting.look(ctx, nil); over {
			return true, err
		}
		return false, nil
	})
	if err != nil && ctx.Err() != nil {
		for _, ref := range object.Sorted(waiting.said) {
			w.Log.Warn("the run was stopped while %s", waiting.said[ref])
		}
	}
	return err
}

type waiter struct {
	Wait
	client   *cluster.Client
	pending  cluster.Targets
	deadline time.Time

	troubles      map[object.Ref]trouble
	nextDiagnosis time.Time
	// stuckSince goes by a trouble's subject. A container that keeps crashing runs in between, so nothing is taken out.
	stuckSince map[string]time.Time
	// said holds what has last been shown of each object, and count the number that were pending then.
	said  map[object.Ref]string
	count int
}

func newWaiter(c *cluster.Client, w Wait) *waiter {
	return &waiter{Wait: w, client: c, pending: maps.Clone(w.Targets), deadline: time.Now().Add(w.Timeout),
		nextDiagnosis: time.Now().Add(diagnosisPause / 2), said: map[object.Ref]string{}, stuckSince: map[string]time.Time{}}
}

// look checks the pending objects once, by the given scan or else by a new one.
func (w *waiter) look(ctx context.Context, live cluster.Live) (over bool, err error) {
	if live == nil {
		live, err = w.client.Scan(ctx, w.pending)
	}
	late := time.Now().After(w.deadline)
	if err != nil {
		return late || ctx.Err() != nil, fault.New(fault.Failed, "while waiting: %w", err)
	}

	reasons, final := w.check(live)
	switch {
	case len(reasons) == 0:
		return true, nil
	case len(final) > 0:
		return true, diagnoser{w.client}.notReady(ctx, w.hopeless(), final, live)
	case late:
		return true, diagnoser{w.client}.notReady(ctx, fmt.Sprintf("not %s after %s", w.aim(), w.Timeout), reasons, live)
	}
	err = w.tell(ctx, reasons, live)
	return err != nil, err
}

// tell shows why objects are not ready. It returns an error if that is to end the wait.
func (w *waiter) tell(ctx context.Context, reasons map[object.Ref]string, live cluster.Live) error {
	if time.Now().After(w.nextDiagnosis) {
		w.troubles = diagnoser{w.client}.diagnoseAll(ctx, object.Sorted(reasons), live)
		w.nextDiagnosis = time.Now().Add(diagnosisPause)
		if stuck := w.stuck(reasons); w.FailFast && len(stuck) > 0 {
			return diagnoser{w.client}.notReady(ctx, "stuck for "+stuckTime.String(), stuck, live)
		}
	}
	w.show(reasons)
	return nil
}

func (w *waiter) aim() string { return cmp.Or(w.Aim, "ready") }

// stuck returns the reasons of those objects whose trouble has lasted for stuckTime.
func (w *waiter) stuck(reasons map[object.Ref]string) map[object.Ref]string {
	stuck := map[object.Ref]string{}
	for ref, t := range w.troubles {
		if !t.lasting {
			continue
		}
		if _, seen := w.stuckSince[t.subject]; !seen {
			w.stuckSince[t.subject] = time.Now()
		}
		if time.Since(w.stuckSince[t.subject]) >= stuckTime {
			stuck[ref] = reasons[ref]
		}
	}
	return stuck
}

// show tells the log what has changed since the last look.
func (w *waiter) show(reasons map[object.Ref]string) {
	for _, ref := range object.Sorted(w.said) {
		if reasons[ref] != "" {
			continue
		}
		message := ""
		if _, pending := w.pending[ref]; !pending {
			message = ref.String() + " is " + w.aim()
		}
		w.Log.Awaiting(ref.String(), message, true)
		delete(w.said, ref)
	}

	if len(reasons) > mostShown && len(reasons) != w.count {
		w.Log.Progress("waiting for " + text.Count(len(reasons), "object"))
	}
	w.count = len(reasons)

	for _, ref := range object.Sorted(reasons)[:min(len(reasons), mostShown)] {
		message := fmt.Sprintf("waiting for %s: %s", ref, w.troubles[ref].after(reasons[ref]))
		if advice := w.troubles[ref].advice; advice != "" {
			message += ". " + advice
		}
		if message != w.said[ref] {
			w.Log.Awaiting(ref.String(), message, false)
			w.said[ref] = message
		}
	}
}

func (w *waiter) hopeless() string {
	if w.Aim == "" {
		return "cannot become ready"
	}
	return "not " + w.Aim
}

func (w *waiter) check(live cluster.Live) (reasons, final map[object.Ref]string) {
	reasons = map[object.Ref]string{}
	final = map[object.Ref]string{}
	for ref := range w.pending {
		why, hopeless := w.Until(ref, live[ref])
		if why == "" {
			delete(w.pending, ref)
			continue
		}

		reasons[ref] = why
		if hopeless {
			final[ref] = why
		}
	}
	return reasons, final
}

func (d diagnoser) notReady(ctx context.Context, heading string, reasons map[object.Ref]string, live cluster.Live) error {
	unready := &Unready{Refs: object.Sorted(reasons)}
	troubles := d.diagnoseAll(ctx, unready.Refs, live)
	logs := 0

	var lines []string
	for _, ref := range unready.Refs {
		t := troubles[ref]
		parts := []string{ref.String() + ": " + t.after(reasons[ref])}
		if t.ran && logs < mostLogs {
			parts = append(parts, d.lastLines(ctx, t)...)
			logs++
		}
		if t.advice != "" {
			parts = append(parts, t.advice)
		}
		if live[ref] != nil && !object.Terminating(live[ref]) {
			parts = append(parts, "For more: "+t.command(ref))
		}
		lines = append(lines, strings.Join(parts, "\n"))
	}

	unready.message = fmt.Sprintf("%s %s:%s", text.Count(len(lines), "object"), heading, text.Bullets(lines))
	return fault.New(fault.NotReady, "%w", unready)
}

// AwaitGone returns once these very objects no longer exist, whatever has taken their names. It does not wait for one
// that is not even being deleted.
func AwaitGone(ctx context.Context, c *cluster.Client, objects []*object.Object, timeout time.Duration, log runlog.Log) error {
	targets, uids := cluster.Targets{}, map[object.Ref]string{}
	for _, o := range objects {
		targets[object.RefOf(o)] = o.GroupVersionKind().Version
		uids[object.RefOf(o)] = object.UID(o)
	}

	gone := func(ref object.Ref, live *object.Object) (string, bool) {
		presence := inventory.PresenceOf(live, uids[ref])
		if presence.IsGone() {
			return "", false
		}
		return verify.StillThere(live), presence == inventory.Present
	}
	return Await(ctx, c, Wait{Targets: targets, Until: gone, Timeout: timeout, Log: log, Aim: "gone"})
}

// AwaitServed returns once discovery has each version that some CustomResourceDefinitions serve. That comes a moment
// after they are established, and takes no permission to see.
func AwaitServed(ctx context.Context, c *cluster.Client, definitions []*object.Object, timeout time.Duration) error {
	if len(definitions) == 0 {
		return nil
	}

	pending := slices.Clone(definitions)
	served := func(crd *object.Object) bool {
		for version, wanted := range object.VersionsOf(crd) {
			if wanted && !c.API().Kinds[object.Defines(crd)].Serves(version) {
				return false
			}
		}
		return true
	}
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, timeout, true, func(ctx context.Context) (bool, error) {
		discovered := c.Discover(ctx) == nil
		pending = slices.DeleteFunc(pending, served)
		return discovered && len(pending) == 0, nil
	})
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err == nil || len(pending) == 0 {
		return nil
	}

	reasons := map[object.Ref]string{}
	for _, crd := range pending {
		reasons[object.RefOf(crd)] = "its kind is not served; `kubectl describe` shows why it is not established"
	}
	return diagnoser{c}.notReady(ctx, "not ready after "+timeout.String(), reasons, nil)
}
