package orchestrator_test

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The model test runs seeded histories of verbs, edits and faults on the fakes, and holds each run to a model that shares no
// code with belay. Each file has one job:
//
//	model_files_test.go    what a user declares, and edits to that
//	model_live_test.go     what is in the cluster, and edits by hand
//	model_state_test.go    what belay should know: whose each object is, and what each revision holds
//	model_intent_test.go   what a run must, may and may not do, given those three
//	model_rules_test.go    the rules that every run is held to; add a rule here
//	model_steps_test.go    the steps that a history is drawn from; add a verb or a flag here
//	model_undo_test.go     the step that goes back to a revision
//	model_records_test.go  the steps that change only what belay has stored
//	model_reports_test.go  the steps that only look, and what each must report
//	model_faults_test.go   what can happen to a run; add a fault here
//	model_flags_test.go    what --image has set, and when that ends
//	model_holds_test.go    what stops a deploy or follows it: freezes, undos, older commits and checks
//	model_fleet_test.go    the steps with a second stack, and the stack's removal
//	model_cloud_test.go    a program's second provider: its edits, its steps and its rules
//	model_history_test.go  one history, and one run in it
//	model_story_test.go    its chance, and its account in words

const (
	defaultSeeds = 36
	// replays is how often a named seed is run. A seed fixes the steps and the number of the request that a fault strikes,
	// but not the order of requests that are sent side by side.
	replays = 20
)

// TestModel runs the seed in BELAY_MODEL_SEED, or else the first BELAY_MODEL_RUNS.
func TestModel(t *testing.T) {
	if named := os.Getenv("BELAY_MODEL_SEED"); named != "" {
		seed, err := strconv.Atoi(named)
		require.NoError(t, err)
		for i := 0; i < replays && !t.Failed(); i++ {
			runSeed(t, seed, &tally{})
		}
		return
	}

	count, err := strconv.Atoi(cmp.Or(os.Getenv("BELAY_MODEL_RUNS"), fmt.Sprint(defaultSeeds)))
	require.NoError(t, err)
	seeds, reached := make(chan int), &tally{}
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for seed := range seeds {
				runSeed(t, seed, reached)
			}
		})
	}
	for seed := range count {
		seeds <- seed
	}
	close(seeds)
	workers.Wait()

	reached.log(t)
	if count >= defaultSeeds {
		assert.Empty(t, reached.missing(), "the seeds have not reached these")
	}
}

func runSeed(t *testing.T, seed int, reached *tally) {
	t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { newHistory(t, seed, reached).live() })
	})
}

// tally counts what the histories have reached. It is safe for concurrent use.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (t *tally) add(what string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[string]int{}
	}
	t.counts[what]++
}

func (t *tally) log(test *testing.T) {
	for _, what := range slices.Sorted(maps.Keys(t.counts)) {
		test.Logf("%7d  %s", t.counts[what], what)
	}
}

// missing keeps an edit of the weights, or of belay, from leaving part of the model idle.
func (t *tally) missing() []string {
	wanted := []string{
		"workloads: render", "an undo to a partial revision", "the way back was sure",
		"--adopt", "--allow-delete", "--dry-run", "--health", "--image", "--max-deletes", "--only", "--out", "--plan",
		"--reset", "--show-secrets", "--to", "--undo", "--undo-on-failure", "--redeploy", "--images-from", "--remove",
		"frozen", "undone", "older-commit", "verify-failed",
		"an image has stayed", "drift after a failure", "a hook has run", "a failed deploy was undone",
		"an object was adopted", "an object was replaced", "drift in a cloud", "a rule was made over itself",
		"max-deletes", "no-revision", "not-owned", "not-ready", "protected", "wrong-cluster",
		"a fault before its request", "a fault after its request", "a fault at the cluster", "a fault at the backend",
	}
	for _, verb := range []string{"adopt", "deploy", "destroy", "drift", "export", "forget", "freeze", "history", "lock", "outputs",
		"plan", "preflight", "rebind", "refresh", "rollback", "snapshot", "snapshots", "status", "undo", "unfreeze", "unlock",
		"validate"} {
		wanted = append(wanted, "workloads: "+verb, "program: "+verb)
	}
	for _, kind := range faultKinds() {
		wanted = append(wanted, "fault: "+kind.name)
	}
	return slices.DeleteFunc(wanted, func(what string) bool { return t.counts[what] > 0 })
}
