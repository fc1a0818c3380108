package orchestrator_test

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/cluster/clustertest"
	"github.com/belay/belay/orchestrator/result"
)

// longPause is more than a run may go without renewing its lease before it writes.
const longPause = 7 * time.Second

// anotherCluster names the fault in which belay itself is answered by one.
const anotherCluster = "another cluster"

// faultKind is something that happens to a run at one of its requests.
type faultKind struct {
	name   string
	weight int
	// only, if set, picks the requests at which it can.
	only matcher
	// strike is called while that request is held.
	strike func(*history, *trap)
	// isHarmless is set if the run must end as it would have anyway.
	isHarmless bool
	// pauses is set if time passes during the strike.
	pauses bool
}

func faultKinds() []*faultKind {
	return []*faultKind{
		{name: "death", weight: 6, strike: die},
		{name: "interrupt", weight: 2, strike: func(_ *history, t *trap) { t.run.interrupt() }},
		{name: "backend outage", weight: 3, only: request.toBackend, strike: failBackend},
		{name: "cluster outage", weight: 3, only: request.toCluster, strike: failCluster},
		{name: anotherCluster, weight: 2, only: request.toCluster, strike: swapCluster},
		misleadingTheEngine(),
		{name: "lossy network", weight: 2, only: request.toCluster, strike: loseRequests, isHarmless: true},
		{name: "edit by hand", weight: 2, only: request.toCluster, strike: editDuring},
		{name: "second deploy", weight: 2, only: request.writes, strike: deployBeside, isHarmless: true, pauses: true},
		{name: "pause", weight: 2, only: request.writes, strike: pause, isHarmless: true, pauses: true},
		{name: "pause and takeover", weight: 2, only: request.writes, strike: takeOver, pauses: true},
	}
}

// misleadingTheEngine has it take objects for gone that belay can see.
func misleadingTheEngine() *faultKind {
	return &faultKind{name: "another cluster for the engine", weight: 1, only: request.fromProvider, strike: swapCluster}
}

// trap holds the nth of a run's requests that count, until a fault has struck. A nil trap does nothing.
type trap struct {
	kind  *faultKind
	trial *trial
	run   *running

	counts matcher
	nth    int
	// lands is set if that request takes effect first.
	lands bool

	mu      sync.Mutex
	counted int
	caught  request

	held, released chan struct{}
	// leaseIsBack lets a paused run renew its lease, ahead of all else.
	leaseIsBack atomic.Bool
	// then, if set by the strike, deals with that request and each later one. It is called for one at a time.
	then interceptor
	// isJudged is set by a strike that has seen the run to its end.
	isJudged bool
}

func newTrap(h *history, kind *faultKind, counts matcher, nth int) *trap {
	return &trap{kind: kind, counts: counts, nth: nth, lands: h.oneIn(2), held: make(chan struct{}), released: make(chan struct{})}
}

// layTrap lays the one that a step has prepared for the next run, or else decides whether a fault is to meet that.
func layTrap(h *history, t *trial) *trap {
	odds := 6
	if t.intent != nil || t.verb == "refresh" {
		odds = 2
	}
	laid := t.trap
	if laid == nil && !h.isCalm && h.oneIn(odds) {
		laid = drawTrap(h)
	}

	if laid != nil {
		laid.trial = t
		h.project.fault = laid.intercept
	}
	return laid
}

func drawFault(h *history) *faultKind {
	return draw(h.random, faultKinds(), func(kind *faultKind) int { return kind.weight })
}

// drawTrap goes for a write half of the time: there are few, and what is left depends on them alone. The bounds are about what a
// deploy sends, and an earlier request is the likelier, so that shorter runs are struck too.
func drawTrap(h *history) *trap {
	kind := drawFault(h)
	among, bound := matcher(func(request) bool { return true }), 150
	if kind.only != nil {
		among, bound = kind.only, 75
	}
	counts := among
	if kind.pauses || h.oneIn(2) {
		counts = func(r request) bool { return r.writes() && among(r) }
		bound /= 5
	}
	return newTrap(h, kind, counts, 1+h.random.IntN(1+h.random.IntN(2*bound)))
}

func (t *trap) intercept(r request, send func()) answer {
	isFirst, isPast := t.count(r)
	if !isPast {
		return nil
	}

	select {
	case <-t.released:
	default:
		// A renewal must not be held while time passes: others wait for it on a mutex, which stops a bubble's clock.
		if t.kind.pauses && r.isAboutLease() {
			return map[bool]answer{false: clustertest.Dropped}[t.leaseIsBack.Load()]
		}
		// No check of a lease can call back a write that is on its way, so those of a paused run arrive now.
		if t.kind.pauses || isFirst && t.lands {
			send()
		}
		if isFirst {
			close(t.held)
		}
		<-t.released
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	if t.then == nil {
		return nil
	}
	return t.then(r, send)
}

func (t *trap) count(r request) (isFirst, isPast bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counted < t.nth && t.counts(r) {
		t.counted++
		t.caught = r
		isFirst = t.counted == t.nth
	}
	return isFirst, t.counted == t.nth
}

// spring has the fault strike if the run gets as far as the trap. It returns true if the run has been judged.
func (t *trap) spring(h *history, run *running) bool {
	if t == nil {
		return false
	}
	select {
	case <-run.ended:
		return false
	case <-t.held:
	}

	when := map[bool]string{false: "before", true: "after"}[t.lands || t.kind.pauses]
	where := map[bool]string{false: "backend", true: "cluster"}[t.caught.toCluster()]
	h.say("    %s, %s %s", t.kind.name, when, t.caught)
	h.reached.add("a fault " + when + " its request")
	h.reached.add("a fault at the " + where)

	t.run = run
	t.trial.fault = t.kind
	defer t.release()
	t.kind.strike(h, t)
	return t.isJudged
}

func (t *trap) release() {
	select {
	case <-t.released:
	default:
		close(t.released)
	}
}

func die(_ *history, t *trap) {
	t.trial.died = true
	t.run.die()
}

// outage has the next requests that match get an answer: one, a few, or all.
func outage(h *history, t *trap, match matcher, instead answer) {
	left := pick(h.random, 1, 3, 12, clustertest.Forever)
	h.say("    for %d requests", left)
	t.then = func(r request, _ func()) answer {
		if !match(r) || left == 0 {
			return nil
		}
		left--
		return instead
	}
}

func failBackend(h *history, t *trap) { outage(h, t, request.toBackend, clustertest.Dropped) }

func failCluster(h *history, t *trap) {
	answers := map[string]answer{
		"dropped connections": clustertest.Dropped, "a 404 page": clustertest.ForeignNotFound,
		"500": clustertest.Status(http.StatusInternalServerError), "503": clustertest.Status(http.StatusServiceUnavailable),
	}
	name := pickKey(h.random, answers)
	h.say("    with %s", name)
	outage(h, t, request.toCluster, answers[name])
}

// swapCluster has an empty cluster answer reads from now on. A write to that would be the fault's doing and not belay's, since no
// client can see the switch in time.
func swapCluster(h *history, t *trap) {
	other := newAdmin(h.t).cluster
	t.then = answering(t.kind.only, func(r *http.Request) (*http.Response, error) {
		if r.Method != http.MethodGet {
			return clustertest.Dropped(r)
		}
		return other.RoundTrip(r)
	})
}

// loseRequests drops the first attempt of one request in five, or its answer. A JSON patch is never sent again.
func loseRequests(_ *history, t *trap) {
	count, lost := -1, map[string]bool{}
	t.then = func(r request, send func()) answer {
		if !r.toCluster() || r.http.Header.Get("Content-Type") == "application/json-patch+json" {
			return nil
		}
		if count++; count%5 != 0 || lost[r.String()] {
			return nil
		}
		lost[r.String()] = true
		if t.lands {
			send()
		}
		return clustertest.Dropped
	}
}

// editMeanwhile is an edit by hand during a run.
type editMeanwhile struct {
	name string
	// wasSeen is set if belay has read the object since. It cannot know of an edit after its last read.
	wasSeen bool
}

func editDuring(h *history, t *trap) {
	short := pick(h.random, "anchor", "anchor", "a", "b", "c")
	t.trial.edit.name = "ConfigMap/" + short
	h.say("    of %s", t.trial.edit.name)
	setByHand(h.project.cluster, t.trial.edit.name, "by-hand-"+h.newTag())

	t.then = func(r request, _ func()) answer {
		hasArrived := t.lands && r.http == t.caught.http
		t.trial.edit.wasSeen = t.trial.edit.wasSeen || readsConfigMap(r, short) && !hasArrived
		return nil
	}
}

// readsConfigMap reports whether a request is belay's own, and is sure to show it the values of a ConfigMap.
func readsConfigMap(r request, name string) bool {
	isOwnRead := r.toCluster() && !r.fromProvider() && r.method == http.MethodGet
	if !isOwnRead || strings.Contains(r.http.Header.Get("Accept"), "PartialObjectMetadata") {
		return false
	}

	const collection = "/api/v1/namespaces/" + namespace + "/configmaps"
	query := r.http.URL.Query()
	isNarrowed := slices.ContainsFunc([]string{"watch", "labelSelector", "fieldSelector"}, query.Has) || query.Get("limit") == "1"
	return r.path == collection+"/"+name || r.path == collection && !isNarrowed
}

func deployBeside(h *history, _ *trap) {
	second := h.project.fails(6, result.ReasonLease, "deploy")
	require.Empty(h.t, second.sent(request.writes), "the second deploy was locked out")
}

func pause(*history, *trap) { time.Sleep(longPause) }

// takeOver has someone take a paused run for dead, and deploy newer files. The run must write nothing when it wakes.
func takeOver(h *history, t *trap) {
	time.Sleep(longPause)
	t.isJudged = true
	t.trial.died = true
	t.trial.outcome = outcome{Report: &result.Report{}, requests: t.run.wire.sent()}
	h.judge(t.trial)
	if t.trial.intent != nil {
		h.author.editFiles(2)
		h.calmly(func() { h.deployPlainly() })
	} else {
		h.calmly(func() { h.run("snapshot", h.model.needsState()) })
	}

	h.say("the paused run wakes")
	records := h.project.backend.Contents("")
	// Its heartbeat comes first. Nothing else keeps the engine from saving its state, since that does not go through belay.
	t.leaseIsBack.Store(true)
	time.Sleep(longPause)
	t.release()
	woken := t.run.wait()
	woken.requests = woken.requests[len(t.trial.outcome.requests):]
	require.Empty(h.t, woken.sent(request.writesCluster), "a run that has lost its lease starts no write")

	now := h.project.backend.Contents("")
	for _, contents := range []map[string]string{records, now} {
		maps.DeleteFunc(contents, func(key, _ string) bool {
			return strings.Contains(key, "/lease") || strings.Contains(key, "/locks/")
		})
	}
	require.True(h.t, maps.Equal(records, now), "a run that has lost its lease stores nothing: %q", woken.sent(request.writes))
	time.Sleep(leaseTime)
}
