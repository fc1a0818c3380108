package e2e_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/e2e/proxy"
)

const chaosChain = 10

// TestChaos hits runs at random points, and requires that one plain deploy then converges. Each chain of ten seeds
// shares a stack, so that a run also starts from what the recovery before it left.
func TestChaos(t *testing.T) {
	t.Parallel()
	runs, err := strconv.Atoi(cmp.Or(os.Getenv("BELAY_CHAOS_RUNS"), "10"))
	require.NoError(t, err)
	var mu sync.Mutex
	tally := map[string]int{}
	t.Cleanup(func() {
		for _, key := range slices.Sorted(maps.Keys(tally)) {
			t.Logf("%3d  %s", tally[key], key)
		}
	})
	for first := 0; first < runs; first += chaosChain {
		t.Run(fmt.Sprint("from-seed-", first), func(t *testing.T) {
			c := newChaos(t)
			for seed := first; seed < min(first+chaosChain, runs); seed++ {
				key := c.round(seed)
				mu.Lock()
				tally[key]++
				mu.Unlock()
			}
		})
	}
}

type chaos struct {
	*project
	backend *proxy.Proxy
	random  *rand.Rand
	// declared holds the ConfigMaps, and whether each is in the release.
	declared map[string]bool
	version  int
	// requests is how many each verb sends when nothing goes wrong, to the cluster and the backend together.
	requests map[string]int
}

func newChaos(t *testing.T) *chaos {
	c := &chaos{project: newProject(t), declared: map[string]bool{}, requests: map[string]int{}, random: rand.New(rand.NewPCG(0, 0))}
	url, front, env := c.s3()
	c.backend, c.env = front, append(c.env, env...)
	c.workloads("app: {manifests: [k8s/]}", "chart: {wait: false, helm: {chart: charts/app}}")
	c.setTop("backend: " + url)
	c.set("guards: {maxShrink: 1, maxDeletes: 6}")
	for range 8 {
		c.declared[c.newName()] = len(c.declared) < 2
	}
	c.change()
	c.belay(0, "deploy")
	for _, verb := range []string{"deploy", "refresh", "rollback"} {
		c.change()
		c.proxy.Take()
		c.backend.Take()
		c.belay(0, verb, c.flags(verb)...)
		c.requests[verb] = len(c.proxy.Take()) + len(c.backend.Take())
	}
	c.belay(0, "deploy")
	return c
}

func (c *chaos) newName() string {
	c.version++
	return fmt.Sprint("cm-", c.version)
}

// change adds an object, removes one, moves one in or out of the release, and edits all the others.
func (c *chaos) change() {
	names := slices.Sorted(maps.Keys(c.declared))
	c.random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	delete(c.declared, names[0])
	c.declared[names[1]] = !c.declared[names[1]]
	c.declared[c.newName()] = c.random.IntN(3) == 0
	texts := map[bool]string{false: deployment("web", fmt.Sprint("shop:", c.version)), true: secret("chart", "constant")}
	for name, inRelease := range c.declared {
		texts[inRelease] += configMap(name, fmt.Sprint(c.version))
	}
	c.write("k8s/all.yaml", texts[false])
	c.chart("app", texts[true])
}

func (c *chaos) flags(verb string) []string {
	if verb == "rollback" {
		return []string{"--to", c.belay(0, "snapshots").Snapshots[0].ID}
	}
	return []string{"--preflight-timeout", "1s"}
}

func (c *chaos) round(seed int) string {
	c.random = rand.New(rand.NewPCG(uint64(seed), 1))
	verb := []string{"deploy", "deploy", "deploy", "refresh", "refresh", "rollback"}[c.random.IntN(6)]
	faults := []string{"SIGKILL", "SIGTERM", "backend fault", "cluster fault"}
	if verb == "rollback" {
		faults = faults[:3] // It does not reach the cluster.
	}
	fault := faults[c.random.IntN(len(faults))]
	before := c.uids("configmaps,secrets,deployments")
	if verb == "deploy" {
		c.change()
	}
	flags := c.flags(verb)
	if verb == "rollback" {
		c.belay(0, "forget", "Deployment/$NS/web") // So that there is something to restore.
	}
	at := 1 + c.random.IntN(c.requests[verb])
	code, hit := c.hit(verb, flags, fault, at)
	c.t.Logf("seed %d: %s, %s at request %d of about %d: exit %d", seed, verb, fault, at, c.requests[verb], code)

	// Half of the time the workloads move on before the next deploy, so that what the broken run made must go.
	during := c.uids("configmaps,secrets,deployments")
	if c.random.IntN(2) == 0 {
		c.change()
	}
	c.belay(0, "deploy", "--lock-timeout", "90s")
	after := c.uids("configmaps,secrets,deployments")
	want := []string{"Deployment/web", "Secret/chart"}
	for name := range c.declared {
		want = append(want, "ConfigMap/"+name)
	}
	require.ElementsMatch(c.t, want, slices.Collect(maps.Keys(after)), "seed %d: nothing is missing, and nothing orphaned", seed)
	for name, uid := range after {
		require.Equal(c.t, cmp.Or(before[name], during[name], uid), uid, "seed %d: the UID of %s", seed, name)
	}
	require.Equal(c.t, []string{fmt.Sprint(c.version)}, slices.Compact(strings.Fields(c.get("configmaps", ".items[*].data.key"))))
	c.belay(0, "plan")
	if !hit {
		return verb + ", over before the fault"
	}
	return verb + ", " + fault
}

// hit runs a verb, and strikes at its nth request: before the server sees it, or after the server has acted on it.
func (c *chaos) hit(verb string, flags []string, fault string, n int) (code int, hit bool) {
	var count atomic.Int32
	var process atomic.Pointer[os.Process]
	afterwards, lasts := c.random.IntN(2) == 0, time.Duration(200+c.random.IntN(3000))*time.Millisecond
	other := proxy.Start(world.second.URL, world.second.TLS())
	defer other.Close()
	failure := []proxy.Fault{proxy.Drop, proxy.Page(503), proxy.Page(404), func(w http.ResponseWriter, r *http.Request) bool {
		// Writes to another cluster would be the fault's doing, not belay's: no client can see the switch in time.
		if r.Method != http.MethodGet {
			return proxy.Drop(w, r)
		}
		other.Forward(w, r)
		return true
	}}[c.random.IntN(4)]
	if fault == "backend fault" {
		failure = []proxy.Fault{proxy.Drop, proxy.Page(500)}[c.random.IntN(2)]
	}
	var until atomic.Int64
	for front, name := range map[*proxy.Proxy]string{c.proxy: "cluster fault", c.backend: "backend fault"} {
		front.Inject(func(w http.ResponseWriter, r *http.Request) bool {
			if int(count.Add(1)) != n {
				return fault == name && time.Now().UnixNano() < until.Load() && failure(w, r)
			}
			if afterwards && !r.URL.Query().Has("watch") && fault != "SIGTERM" && (fault == name || fault == "SIGKILL") {
				front.Forward(discard{}, r)
			}
			eventually(c.t, "the process is known", func() bool { return process.Load() != nil })
			switch until.Store(time.Now().Add(lasts).UnixNano()); fault {
			case "SIGKILL":
				_ = process.Load().Kill()
				return proxy.Drop(w, r)
			case "SIGTERM":
				_ = process.Load().Signal(syscall.SIGTERM)
			}
			return fault == name && proxy.Drop(w, r)
		})
		defer front.Inject(nil)
	}
	run := c.launch(verb, flags...)
	process.Store(run.Process)
	return run.wait().code, until.Load() != 0
}

type discard struct{}

func (discard) Header() http.Header         { return http.Header{} }
func (discard) WriteHeader(int)             {}
func (discard) Write(b []byte) (int, error) { return len(b), nil }
