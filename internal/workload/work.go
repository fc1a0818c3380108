package workload

import (
	"context"
	"fmt"
	"maps"
	"sync"

	"github.com/belay/belay/internal/change"
	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/helm"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/seal"
	"github.com/belay/belay/internal/source"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/programs"
)

// work is one round of changes being applied.
type work struct {
	*Source
	*survey
	set change.Set
	// now holds this round's changes.
	now []*change.Change

	client *kube.Client
	jobs   *kube.JobWatch
	// slice is the engine's state as it has left it, or nil if it was killed.
	slice    *state.State
	failures source.Failures

	mu   sync.Mutex
	done map[object.Ref]bool
	// waited is set once anything was not ready at the first look.
	waited bool
}

func newWork(s *Source, survey *survey, set change.Set) *work {
	return &work{Source: s, survey: survey, set: set, now: set.Now(), done: map[object.Ref]bool{}}
}

// Execute applies the changes in the order of dependsOn, and waits for each workload. Deletes come last.
func (w *work) Execute(ctx context.Context, means source.Means) source.Execution {
	w.client = means.Client
	watching, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	w.watchJobs(watching)

	var execution source.Execution
	if len(w.now) > 0 {
		execution.Err = w.apply(ctx, means.Records.Key)
	} else {
		execution.Err = w.awaitAll(ctx)
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	execution.Done, execution.Failed = maps.Clone(w.done), w.failures.Refs()
	if len(w.now) == 0 && !w.waited {
		execution.Look = &w.inv
	}
	return execution
}

func (w *work) apply(ctx context.Context, key *seal.Key) error {
	slice, replace, err := w.sliceOf(ctx, key)
	if err != nil {
		return err
	}
	dir, err := w.Engine.Dir()
	if err != nil {
		return err
	}
	if err := w.prepare(ctx); err != nil {
		return err
	}

	outcome, err := w.Engine.Up(ctx, engine.Operation{
		Key: key, Routes: source.Routes(w.client), Policy: w.policy(), Progress: w.Log.Progress,
		Program: programs.Workloads(ctx, w.stages(), dir, func(err error) { _ = w.failures.Add(err) }),
		Scratch: slice, SkipCheckpoints: true, // The journal stands in for them.
	}, replace)
	w.slice = outcome.Scratch
	if err != nil {
		return w.explain(ctx, outcome, err)
	}
	return w.sweep(ctx)
}

// explain prefers belay's own account of a failure to the engine's.
func (w *work) explain(ctx context.Context, outcome engine.Outcome, engineErr error) error {
	for _, c := range w.now {
		if !c.InRelease() && outcome.Failed[w.Name.URN(object.TypeToken(c.Ref, c.Version), c.Ref.ID())] {
			_ = w.failures.Add(nil, c.Ref)
		}
	}

	if own := w.failures.Err(); own != nil {
		return own
	}

	if notReady := w.diagnose(ctx); fault.Is(notReady, fault.NotReady) {
		return w.failures.Add(fault.New(fault.NotReady, "%w\n%w", engineErr, notReady))
	}
	return engineErr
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

// prepare does what must come before the engine: it makes namespaces, and puts the releases' records in order.
func (w *work) prepare(ctx context.Context) error {
	for _, name := range w.set.Namespaces {
		if err := w.client.CreateNamespace(ctx, name, w.inv.Mark.Manager); err != nil {
			return err
		}
	}

	removals := w.set.Removals()
	for _, c := range w.now {
		if !c.Ref.IsRelease() || c.Op == change.Drop {
			continue
		}
		err := source.PrepareRelease(w.client, w.catalog, c.Ref, w.records[c.Ref], func(ref object.Ref) bool {
			declarer := w.places[ref].unit
			if declarer != nil {
				return declarer.release() != c.Ref && w.inv.Exists(ref)
			}
			_, deleted := removals[ref]
			return !deleted && w.inv.Exists(ref)
		})
		if err != nil {
			return w.failures.Add(err, c.Ref)
		}
	}
	return nil
}

// handOver readies a workload's objects for the provider.
func (w *work) handOver(ctx context.Context, u *unit) error {
	for _, c := range w.now {
		if c.Workload != u.Name || c.Live == nil {
			continue
		}
		if err := w.handOverObject(ctx, c); err != nil {
			return w.failures.Add(err, c.Ref)
		}
	}
	return nil
}

// handOverObject makes up for Helm, which takes over only what is marked as its own, and replaces nothing.
func (w *work) handOverObject(ctx context.Context, c *change.Change) error {
	if c.Overwrite {
		if _, err := w.client.Overwrite(ctx, c.Sent, false); err != nil {
			return fmt.Errorf("cannot take back %s: %w", c.Ref, err)
		}
	}

	switch {
	case !c.InRelease():
		return nil
	case c.Op == change.Replace:
		return w.makeRoom(ctx, c)
	case object.ReleaseOf(c.Live) != c.Release:
		return helm.Claim(ctx, w.client, c.Live, c.Release)
	default:
		return nil
	}
}

func (w *work) makeRoom(ctx context.Context, c *change.Change) error {
	if err := source.Rehearse(ctx, w.client, c, c.Sent); err != nil {
		return err
	}
	if err := w.client.Delete(ctx, c.Live); err != nil {
		return err
	}
	return w.client.AwaitGone(ctx, []*object.Object{c.Live}, w.DeleteTimeout, w.Log.Progress)
}

// sweep deletes what Helm has left of the objects that the plan removes: it forgets those of a failed revision.
func (w *work) sweep(ctx context.Context) error {
	for _, c := range w.now {
		if c.Op != change.Delete || !c.InRelease() {
			continue
		}
		if err := w.client.Delete(ctx, c.Live); err != nil {
			return w.failures.Add(err, c.Ref)
		}
	}
	return nil
}
