package e2e_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const chaosChain = 10

// TestChaos hits runs at random points. It checks what each did and claimed, and requires that one plain deploy then
// converges. Each chain of ten seeds shares a stack, so that a run also starts from what the recovery before it left.
func TestChaos(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	tally := map[string]int{}
	t.Cleanup(func() {
		for _, key := range slices.Sorted(maps.Keys(tally)) {
			t.Logf("%3d  %s", tally[key], key)
		}
	})

	from, to := chaosSeeds(t)
	for first := from; first < to; first += chaosChain {
		t.Run(fmt.Sprint("from-seed-", first), func(t *testing.T) {
			c := newChaos(t)
			for seed := first; seed < min(first+chaosChain, to); seed++ {
				key := c.round(seed)
				mu.Lock()
				tally[key]++
				mu.Unlock()
			}
			c.start(c.binary, "plan", "neighbour").expect(0)
		})
	}
}

// chaosSeeds returns the seeds to run, without to: the chain of BELAY_CHAOS_SEED up to it, or the first BELAY_CHAOS_RUNS.
func chaosSeeds(t *testing.T) (from, to int) {
	if one := os.Getenv("BELAY_CHAOS_SEED"); one != "" {
		seed, err := strconv.Atoi(one)
		require.NoError(t, err)
		return seed - seed%chaosChain, seed + 1
	}

	runs, err := strconv.Atoi(cmp.Or(os.Getenv("BELAY_CHAOS_RUNS"), "10"))
	require.NoError(t, err)
	return 0, runs
}

// round runs one seed, and returns its kind for the tally.
func (c *chaos) round(seed int) string {
	c.seed, c.random = seed, rand.New(rand.NewPCG(uint64(seed), 1))
	verb := pick(c.random, "deploy", "deploy", "deploy", "deploy", "undo", "undo", "destroy", "destroy", "refresh", "refresh",
		"rollback")
	fault := pick(c.random, faultsOf(verb)...)
	at := 1 + c.random.IntN(c.requests[verb])
	c.t.Logf("seed %d: %s, %s at request %d of about %d", seed, verb, fault.name, at, c.requests[verb])

	flags := c.prepare(verb)
	before := c.inventory()
	run := c.launchInto(newTrap(at, fault.holdsAll), verb, flags)
	name := "over before the fault"
	if run.reachesTrap() {
		name = fault.name
		fault.strike(c, run)
	} else {
		c.checkClaim(run, c.inventory())
	}
	c.t.Logf("seed %d: exit %d", seed, run.end().code)
	c.disarm()
	c.checkBystanders()

	if verb == "destroy" {
		before = nil // What it deleted comes back with a new UID.
	}
	c.requireRecovery(before)
	return verb + ", " + name
}

// prepare gives a verb something to do, and returns its flags.
func (c *chaos) prepare(verb string) []string {
	switch verb {
	case "rollback":
		newest := c.belay(0, "snapshots").Snapshots[0].ID
		c.belay(0, "forget", "Deployment/$NS/web")
		return []string{"--to", newest}
	case "deploy":
		c.change()
		c.writeWorkloads(c.project)
	case "undo":
		declared, version := maps.Clone(c.declared), c.version
		c.prepare("deploy")
		earlier := c.belay(0, "deploy").Revision - 1
		c.declared, c.version = declared, version
		// By number, since a second deploy may come first.
		return []string{"--preflight-timeout", "1s", "--to", strconv.Itoa(earlier)}
	}
	return []string{"--preflight-timeout", "1s"}
}

// checkClaim checks that a deploy, undo or destroy has exited 0 only if it left the cluster as it should be. Like the other
// checks of a faulted run, it lets the chain go on, so that one failure does not hide those of later seeds.
func (c *chaos) checkClaim(run *chaosRun, left inventory) {
	c.t.Helper()
	if run.end().code != 0 {
		return
	}

	switch run.verb {
	case "deploy", "undo":
		assert.Equal(c.t, run.declared, c.values(left), "seed %d: %s exited 0, so the cluster is as declared", c.seed, run.verb)
	case "destroy":
		assert.Empty(c.t, c.own(left), "seed %d: destroy exited 0, so everything is gone", c.seed)
	}
}

func (c *chaos) checkBystanders() {
	c.t.Helper()
	live := c.inventory()
	for name, was := range c.bystanders {
		assert.Equal(c.t, was, live[name], "seed %d: the bystander %s is untouched", c.seed, name)
	}
}

// requireRecovery requires that one plain deploy converges, and that objects keep the UIDs that they had before the fault.
func (c *chaos) requireRecovery(before inventory) {
	c.t.Helper()
	during := c.inventory()
	maps.DeleteFunc(during, func(_ string, o liveObject) bool { return o.terminating })

	// Half of the time the workloads move on first, so that what the broken run made must go.
	if c.random.IntN(2) == 0 {
		c.change()
	}
	c.writeWorkloads(c.project)
	c.belay(0, "deploy", "--lock-timeout", "90s")

	after, declared := c.inventory(), c.declaredValues()
	require.Equal(c.t, declared, c.values(after), "seed %d: nothing is missing, stale or orphaned", c.seed)
	for name := range declared {
		uid := after[name].uid
		require.Equal(c.t, cmp.Or(before[name].uid, during[name].uid, uid), uid, "seed %d: the UID of %s", c.seed, name)
	}
	c.belay(0, "plan")
	c.checkBystanders()
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }
