package e2e_test

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/belay/belay/e2e/proxy"
)

// longPause is more than a run may go without renewing its lease before it writes.
const longPause = 7 * time.Second

// chaosFault is something that happens to a run.
type chaosFault struct {
	name string
	// strike is called while the chosen request is held. It releases the trap, waits for the run, and checks its claim.
	strike   func(*chaos, *chaosRun)
	holdsAll bool
}

func faultsOf(verb string) []chaosFault {
	faults := []chaosFault{
		{name: "SIGKILL", strike: (*chaos).kill},
		{name: "SIGTERM", strike: (*chaos).terminate},
		{name: "backend fault", strike: (*chaos).failBackend},
	}
	// A rollback does not reach the cluster, and one that follows another's deploy is meant to forget what that made.
	if verb == "rollback" {
		return faults
	}

	return append(faults,
		chaosFault{name: "cluster fault", strike: (*chaos).failCluster},
		chaosFault{name: "lossy network", strike: (*chaos).loseRequests},
		chaosFault{name: "edit by hand", strike: (*chaos).editByHand},
		chaosFault{name: "second deploy", strike: (*chaos).deployBeside},
		chaosFault{name: "pause", strike: (*chaos).pause, holdsAll: true},
		chaosFault{name: "pause and takeover", strike: (*chaos).takeOver, holdsAll: true},
	)
}

func (c *chaos) finish(run *chaosRun) {
	c.t.Helper()
	run.end()
	c.checkClaim(run, c.inventory())
}

func (c *chaos) shortWhile() time.Duration {
	return time.Duration(200+c.random.IntN(3000)) * time.Millisecond
}

// sometimesDeliver returns a function that, for half of the seeds, has the server act on a request that gets no answer.
func (c *chaos) sometimesDeliver() func(*proxy.Proxy, *http.Request) {
	delivers := c.random.IntN(2) == 0
	return func(front *proxy.Proxy, r *http.Request) {
		if delivers && !r.URL.Query().Has("watch") {
			front.Forward(discard{}, r)
		}
	}
}

func (c *chaos) kill(run *chaosRun) {
	deliver := c.sometimesDeliver()
	run.trap.release(func(front *proxy.Proxy, chosen bool, w http.ResponseWriter, r *http.Request) bool {
		if !chosen {
			return false
		}
		deliver(front, r)
		_ = run.Process.Kill() // It may be over already.
		return proxy.Drop(w, r)
	})
	c.finish(run)
}

func (c *chaos) terminate(run *chaosRun) {
	_ = run.Process.Signal(syscall.SIGTERM) // It may be over already.
	run.trap.release(nil)
	c.finish(run)
}

func (c *chaos) failBackend(run *chaosRun) {
	c.outage(run, c.backend, pick(c.random, proxy.Drop, proxy.Page(500)))
}

func (c *chaos) failCluster(run *chaosRun) {
	other := proxy.Start(world.second.URL, world.second.TLS())
	defer other.Close()
	otherCluster := func(w http.ResponseWriter, r *http.Request) bool {
		// Writes to another cluster would be the fault's doing, not belay's: no client can see the switch in time.
		if r.Method != http.MethodGet {
			return proxy.Drop(w, r)
		}
		other.Forward(w, r)
		return true
	}

	c.outage(run, c.proxy, pick(c.random, proxy.Drop, proxy.Page(503), proxy.Page(404), otherCluster))
}

// loseRequests drops the chosen request, if that is to the cluster, and the first attempt of one in ten after it. For
// half of the seeds the server has acted on them. No run may fail for that.
func (c *chaos) loseRequests(run *chaosRun) {
	deliver := c.sometimesDeliver()
	var count atomic.Int32
	var lost sync.Map
	run.trap.release(func(front *proxy.Proxy, chosen bool, w http.ResponseWriter, r *http.Request) bool {
		if front != c.proxy || !chosen && count.Add(1)%10 != 0 {
			return false
		}
		if _, again := lost.LoadOrStore(r.Method+r.URL.String(), true); again {
			return false
		}
		deliver(front, r)
		return proxy.Drop(w, r)
	})

	c.finish(run)
	assert.NotContains(c.t, []int{1, 3, 5}, run.end().code, "seed %d: %v", c.seed, run.end().Error)
}

// outage has one server fail for a while. If the chosen request is to that server, it is dropped.
func (c *chaos) outage(run *chaosRun, failing *proxy.Proxy, failure proxy.Fault) {
	deliver, until := c.sometimesDeliver(), time.Now().Add(c.shortWhile())
	run.trap.release(func(front *proxy.Proxy, chosen bool, w http.ResponseWriter, r *http.Request) bool {
		switch {
		case front != failing:
			return false
		case chosen:
			deliver(front, r)
			return proxy.Drop(w, r)
		default:
			return time.Now().Before(until) && failure(w, r)
		}
	})
	c.finish(run)
}

// editByHand changes a declared value, as `kubectl edit` would.
func (c *chaos) editByHand(run *chaosRun) {
	const value = "edited"
	name := pick(c.random, slices.Sorted(maps.Keys(c.declared))...)
	_, err := world.first.Client.CoreV1().ConfigMaps(c.ns).Patch(c.t.Context(), name, types.MergePatchType,
		fmt.Appendf(nil, `{"data":{"key":%q}}`, value), metav1.PatchOptions{FieldManager: "kubectl-edit"})
	// The run may not have made it yet, or have deleted it.
	if !apierrors.IsNotFound(err) {
		require.NoError(c.t, err)
	}
	edited := time.Now()
	run.trap.release(nil)
	run.end()

	// belay cannot know of an edit that lands after its last read of the object.
	left := c.inventory()
	reads := run.sent(func(p passage) bool { return p.time.After(edited) && c.readsConfigMap(p.Request, name) })
	if len(reads) == 0 && left["ConfigMap/"+name].value == value {
		run.declared["ConfigMap/"+name] = value
	}
	c.checkClaim(run, left)
}

// readsConfigMap reports whether a request is belay's own, and is sure to show it the values of a ConfigMap.
func (c *chaos) readsConfigMap(r *http.Request, name string) bool {
	if !proxy.FromBelay(r) || r.Method != http.MethodGet || strings.Contains(r.Header.Get("Accept"), "PartialObjectMetadata") {
		return false
	}

	collection := "/api/v1/namespaces/" + c.ns + "/configmaps"
	if r.URL.Path != collection {
		return r.URL.Path == collection+"/"+name
	}
	query := r.URL.Query()
	return !slices.ContainsFunc([]string{"watch", "labelSelector", "fieldSelector"}, query.Has) && query.Get("limit") != "1"
}

// deployBeside starts a second deploy of the stack. For half of the seeds, that one waits for its turn.
func (c *chaos) deployBeside(run *chaosRun) {
	lockTimeout, hold, codes := "0s", 20*time.Second, []int{0, 6}
	if c.random.IntN(2) == 0 {
		lockTimeout, hold, codes = "90s", 1500*time.Millisecond, []int{0}
	}

	// The first run is held for a while, or it would often be over before the second had asked for the lease.
	rival := c.launchRival(run, "--lock-timeout", lockTimeout)
	select {
	case <-rival.ended:
	case <-time.After(hold):
	}
	run.trap.release(nil)

	assert.Contains(c.t, codes, rival.end().code, "seed %d: the second deploy: %v", c.seed, rival.end().Error)
	if rival.end().code == 6 {
		assert.Empty(c.t, rival.clusterWritesSince(time.Time{}), "seed %d: the second deploy was locked out", c.seed)
	}
	c.checkTookTurns(run, rival)
}

// checkTookTurns checks that one run made all its changes before the other made any, and each one's claim at its own end.
func (c *chaos) checkTookTurns(earlier, later *chaosRun) {
	c.t.Helper()
	earlier.end()
	later.end()

	isChange := func(p passage) bool { return changes(p.Request) }
	first, second := earlier.sent(isChange), later.sent(isChange)
	if len(first) > 0 && len(second) > 0 {
		if second[0].time.Before(first[0].time) {
			earlier, later, first, second = later, earlier, second, first
		}
		last, next := first[len(first)-1], second[0]
		assert.True(c.t, last.time.Before(next.time), "seed %d: the runs overlap: one sent %s %s after the other's %s %s",
			c.seed, last.Method, last.URL.Path, next.Method, next.URL.Path)
	}

	c.checkClaim(earlier, later.foundInventory())
	c.checkClaim(later, c.inventory())
}

func (c *chaos) pause(run *chaosRun) {
	c.stop(run)
	time.Sleep(pick(c.random, c.shortWhile(), longPause))
	_ = run.Process.Signal(syscall.SIGCONT) // It may have been over already.
	c.finish(run)
}

// takeOver pauses a run, while someone who takes it for dead breaks its lease and deploys newer workloads.
func (c *chaos) takeOver(run *chaosRun) {
	c.stop(run)
	wake := time.After(longPause)
	left := c.inventory()

	heldLease := c.rival.belay(0, "unlock").Lease != nil
	rival := c.launchRival(run, "--lock-timeout", "30s")
	assert.Zero(c.t, rival.end().code, "seed %d: the deploy after the unlock: %v", c.seed, rival.end().Error)
	c.checkClaim(rival, c.inventory())

	<-wake
	woken := time.Now()
	_ = run.Process.Signal(syscall.SIGCONT) // It may have been over already.
	run.end()

	// A run that had not yet taken the lease, or had given it back, has lost nothing.
	if !heldLease {
		c.checkTookTurns(run, rival)
		return
	}

	// It may exit 0 only if it had no write left. An object whose delete has been sent needs no further one.
	maps.DeleteFunc(left, func(_ string, o liveObject) bool { return o.terminating })
	c.checkClaim(run, left)
	assert.Empty(c.t, run.clusterWritesSince(woken), "seed %d: a run that has lost its lease starts no write", c.seed)
}

// stop pauses belay's own process. No check of a lease can call back a write that is on its way, so those arrive now:
// all requests are held until no more come, and go on once the process has stopped. Any later write was begun later.
func (c *chaos) stop(run *chaosRun) {
	for count := int32(0); count != run.trap.count.Load(); {
		count = run.trap.count.Load()
		time.Sleep(400 * time.Millisecond)
	}

	_ = run.Process.Signal(syscall.SIGSTOP) // It may be over already.
	eventually(c.t, "the process has stopped", func() bool { return isStopped(run.Process.Pid) })

	run.trap.release(nil)
	eventually(c.t, "the writes on their way have arrived", func() bool { return run.unanswered.Load() == 0 })
}

// isStopped reports whether every thread of a process has stopped or ended.
func isStopped(pid int) bool {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", pid))
	for _, thread := range threads {
		status, err := os.ReadFile(thread)
		if err == nil && !strings.Contains(string(status), "State:\tT") {
			return false
		}
	}
	return true
}

type discard struct{}

func (discard) Header() http.Header         { return http.Header{} }
func (discard) WriteHeader(int)             {}
func (discard) Write(b []byte) (int, error) { return len(b), nil }
