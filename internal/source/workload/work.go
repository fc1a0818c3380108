package workload

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/pulumi/engine"
	"github.com/belay/belay/internal/pulumi/inline"
	"github.com/belay/belay/internal/source"
)

// work is one round of changes being applied.
type work struct {
	*Source
	*survey
	set plan.Set
	// now holds this round's changes.
	now      []*plan.Change
	deferred map[object.Ref]bool

	client *cluster.Client
	jobs   *cluster.JobWatch
	// slice is the engine's state as it has left it, or nil if it was killed.
	slice    *checkpoint.State
	failures source.Failures
	spared   source.Spared
	// pending holds the *helm.Pending of each release whose next revision has been begun.
	pending sync.Map
	// ahead holds the Ref of each object whose apply has come to the relay.
	ahead sync.Map
	// standing holds the *object.Object that has each hook's name, as far as this run knows.
	standing sync.Map
	// sharedHooks has releases take turns whose hooks have a name in common.
	sharedHooks sync.Mutex

	mu   sync.Mutex
	done map[object.Ref]bool
	// sent holds the changes as they go to the provider.
	sent map[object.Ref]*plan.Change
	// waited is set once anything was not ready at the first look.
	waited bool
}

func newWork(s *Source, survey *survey, set plan.Set) *work {
	w := &work{Source: s, survey: survey, set: set, now: set.Now(), deferred: map[object.Ref]bool{},
		done: map[object.Ref]bool{}, sent: map[object.Ref]*plan.Change{}}
	for _, c := range set.Changes {
		if c.Deferred {
			w.deferred[c.Ref] = true
		}
	}
	return w
}

// Execute applies the changes in the order of dependsOn, and waits for each workload. Deletes come last.
func (w *work) Execute(ctx context.Context, means source.Means) source.Execution {
	w.client = means.Client
	watching, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	w.watchJobs(watching)

	var execution source.Execution
	if !w.set.Empty() {
		execution.Err = w.apply(ctx, means.Records.Key)
		w.noteApplied()
		w.spared.Drop()
	} else {
		execution.Err = w.awaitAll(ctx)
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	execution.Done, execution.Failed = maps.Clone(w.done), w.failures.Refs()
	if w.idle() && !w.waited {
		execution.Look = &w.inv
	}
	return execution
}

// noteApplied tells the next round which workloads are in.
func (w *work) noteApplied() {
	if w.applied == nil {
		w.applied = map[string]bool{}
	}
	waiting := map[string]bool{}
	for _, c := range w.set.Changes {
		waiting[c.Workload] = waiting[c.Workload] || c.Deferred
	}
	for _, u := range w.units {
		if w.isDone(u.release()) || u.Chart == nil && !waiting[u.Name] {
			w.applied[u.Name] = true
		}
	}
}

func (w *work) apply(ctx context.Context, key *seal.Key) error {
	if err := w.checkUninstalls(ctx); err != nil {
		return err
	}
	for _, name := range w.set.Namespaces {
		if err := w.client.CreateNamespace(ctx, name, w.inv.Mark.Manager); err != nil {
			return err
		}
	}

	uninstalls := map[object.Ref]uninstall{}
	for i, p := range w.passes() {
		for _, c := range p.ending {
			uninstalls[c.Ref] = w.uninstallOf(c)
		}
		if err := each(ctx, p.starting, uninstalls, uninstall.start); err != nil {
			return err
		}
		if err := w.up(ctx, key, p.deletes, i == 0); err != nil {
			return err
		}
		if err := each(ctx, p.ending, uninstalls, uninstall.end); err != nil {
			return err
		}
	}
	return nil
}

// up has the engine make some deletes, and before them, if asked, all that is applied.
func (w *work) up(ctx context.Context, key *seal.Key, removals []*plan.Change, applying bool) error {
	var stages []*inline.Stage
	if applying {
		stages = w.stages()
		removals = append(slices.DeleteFunc(w.set.Now(), func(c *plan.Change) bool {
			return c.Op != plan.Replace || !c.ByEngine()
		}), removals...)
	}
	if len(removals) == 0 && (!applying || len(w.units) == 0) {
		return nil
	}

	slice, replace, err := w.sliceOf(ctx, key, removals)
	if err != nil {
		return err
	}
	program := inline.Workloads(ctx, stages, func(err error) { _ = w.failures.Add(err) })
	if applying && len(w.now) >= manyChanges {
		program = thenFreeingMemory(program)
	}

	outcome, err := w.Engine.Up(ctx, engine.Operation{
		Key: key, Routes: source.Routes(w.client), Policy: w.policy(), Progress: w.Log.Progress,
		Program: program, Scope: engine.Scope{Replace: replace},
		Scratch: slice, Slice: true, SkipCheckpoints: true, // The journal stands in for them.
	})
	if applying {
		w.slice = outcome.Scratch
		w.failPending(ctx)
	}
	if err == nil {
		return nil
	}

	for _, c := range w.now {
		if c.ByEngine() && outcome.Failed[w.Name.URN(object.TypeToken(c.Ref, w.versionAfter(c)), c.Ref.ID())] {
			_ = w.failures.Add(nil, c.Ref)
		}
	}
	return cmp.Or(w.failures.Err(), err) // belay's own account is the better one.
}

// manyChanges is where a deploy's garbage reaches some hundred megabytes.
const manyChanges = 2000

// thenFreeingMemory makes room for the engine, whose peak comes when the program has ended and it writes the state.
func thenFreeingMemory(program pulumi.RunFunc) pulumi.RunFunc {
	return func(ctx *pulumi.Context) error {
		defer debug.FreeOSMemory()
		return program(ctx)
	}
}

// settle notes how one of belay's own writes has ended, and returns its error.
func (w *work) settle(ref object.Ref, err error) error {
	if err == nil {
		w.finish(ref)
	}
	return w.fail(ref, err)
}

// fail notes what an error is about, and returns it.
func (w *work) fail(ref object.Ref, err error) error {
	if err != nil && !errors.Is(err, context.Canceled) {
		_ = w.failures.Add(nil, ref)
	}
	return err
}

func (w *work) finish(ref object.Ref) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.done[ref] = true
}

func (w *work) isDone(ref object.Ref) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.done[ref]
}
