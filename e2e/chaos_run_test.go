package e2e_test

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/e2e/proxy"
)

// trap holds a run's chosen request, counted over the cluster and the backend, until the test has struck.
type trap struct {
	at int32
	// holdsAll makes the requests after the chosen one wait with it.
	holdsAll bool

	count             atomic.Int32
	reached, released chan struct{}
	answer            answer
}

// answer deals with a request in the server's place, from the chosen one on, or returns false to let it through.
type answer func(front *proxy.Proxy, chosen bool, w http.ResponseWriter, r *http.Request) bool

func newTrap(at int, holdsAll bool) *trap {
	return &trap{at: int32(at), holdsAll: holdsAll, reached: make(chan struct{}), released: make(chan struct{})}
}

// release lets the held requests go on: to answer, or if that is nil, to their server.
func (t *trap) release(answer answer) {
	t.answer = answer
	close(t.released)
}

func (t *trap) catch(front *proxy.Proxy, w http.ResponseWriter, r *http.Request) bool {
	n := t.count.Add(1)
	if n < t.at {
		return false
	}
	if n == t.at {
		close(t.reached)
	}

	if n == t.at || t.holdsAll {
		select {
		case <-t.released:
		case <-r.Context().Done():
			return true
		}
	}

	select {
	case <-t.released:
		return t.answer != nil && t.answer(front, n == t.at, w, r)
	default:
		return false
	}
}

// passage is a request that was passed on to its server.
type passage struct {
	*http.Request
	time      time.Time
	toCluster bool
}

// changes reports whether a request changes the cluster or the stack's records. A claim on the lease does neither.
func changes(r *http.Request) bool {
	if r.Method == http.MethodGet || r.Method == http.MethodHead || r.URL.Query().Has("dryRun") {
		return false
	}
	return !strings.HasSuffix(r.URL.Path, "selfsubjectaccessreviews") && !strings.Contains(r.URL.Path, "/lease/")
}

// chaosRun is a run of belay, with a record of what it sends.
type chaosRun struct {
	*running
	checkout *project
	verb     string
	declared map[string]string
	trap     *trap

	ended   chan struct{}
	outcome outcome

	// unanswered counts the changes that have reached a proxy, and have not been answered yet.
	unanswered atomic.Int32
	// found returns the cluster as it was just before the run's first write to it, or if there was none, as it is now.
	found func() (inventory, error)

	mu       sync.Mutex
	passages []passage
}

func (c *chaos) newRun(checkout *project, verb string, trap *trap) *chaosRun {
	return &chaosRun{
		checkout: checkout, verb: verb, declared: c.declaredValues(), trap: trap,
		ended: make(chan struct{}), found: sync.OnceValues(c.readInventory),
	}
}

// launchInto starts a verb that will run into a trap.
func (c *chaos) launchInto(trap *trap, verb string, flags []string) *chaosRun {
	run := c.newRun(c.project, verb, trap)
	c.proxy.Inject(run.watch(c.proxy))
	c.backend.Inject(run.watch(c.backend))
	run.launch(flags...)
	return run
}

// launchRival starts a deploy of newer workloads from the other checkout, beside a run.
func (c *chaos) launchRival(beside *chaosRun, flags ...string) *chaosRun {
	c.change()
	c.writeWorkloads(c.rival)

	rival := c.newRun(c.rival, "deploy", nil)
	c.rival.proxy.Inject(rival.watch(c.rival.proxy))
	c.backend.Inject(func(w http.ResponseWriter, r *http.Request) bool {
		if strings.Contains(r.Header.Get("Authorization"), "Credential="+rivalKey+"/") {
			return rival.watch(c.backend)(w, r)
		}
		return beside.watch(c.backend)(w, r)
	})
	rival.launch(flags...)
	return rival
}

func (c *chaos) disarm() {
	for _, front := range []*proxy.Proxy{c.proxy, c.rival.proxy, c.backend} {
		front.Inject(nil)
	}
}

func (run *chaosRun) launch(flags ...string) {
	run.running = run.checkout.launch(run.verb, flags...)
	go func() {
		run.outcome = run.wait()
		close(run.ended)
	}()
}

// watch leads the run's requests to one proxy through its trap, and records those that go on.
func (run *chaosRun) watch(front *proxy.Proxy) proxy.Fault {
	return func(w http.ResponseWriter, r *http.Request) bool {
		if changes(r) {
			run.unanswered.Add(1)
			defer run.unanswered.Add(-1)
		}
		if run.trap != nil && run.trap.catch(front, w, r) {
			return true
		}

		toCluster := front == run.checkout.proxy
		if toCluster && changes(r) {
			_, _ = run.found() // Whoever needs the result gets the error too.
		}
		run.mu.Lock()
		run.passages = append(run.passages, passage{r, time.Now(), toCluster})
		run.mu.Unlock()

		front.Forward(w, r)
		return true
	}
}

// sent returns the run's requests that match, oldest first.
func (run *chaosRun) sent(match func(passage) bool) []passage {
	run.mu.Lock()
	defer run.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(run.passages), func(p passage) bool { return !match(p) })
}

// clusterWritesSince lists the run's writes to the cluster after a time.
func (run *chaosRun) clusterWritesSince(since time.Time) []string {
	var list []string
	for _, p := range run.sent(func(p passage) bool { return p.toCluster && changes(p.Request) && p.time.After(since) }) {
		list = append(list, p.Method+" "+p.URL.Path)
	}
	return list
}

func (run *chaosRun) foundInventory() inventory {
	live, err := run.found()
	require.NoError(run.t, err)
	return live
}

// reachesTrap waits until the chosen request is held, or the run is over.
func (run *chaosRun) reachesTrap() bool {
	select {
	case <-run.trap.reached:
		return true
	case <-run.ended:
		return false
	}
}

func (run *chaosRun) end() outcome {
	<-run.ended
	return run.outcome
}
