package workload

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/change"
	"github.com/belay/belay/internal/helm"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/observe"
)

// installed is a workload's objects, and its release's revision.
type installed struct {
	objects  []change.Object
	revision int
}

// installed gives Helm's record the last word on a release that this run has applied.
func (w *work) installed(ctx context.Context, u *unit) (installed, error) {
	if u.Chart == nil || !w.isDone(u.release()) {
		return installed{objects: u.objects}, nil
	}
	records, err := helm.ReadRecords(ctx, w.client, u.release())
	if err != nil {
		return installed{}, err
	}

	release, err := observe.Catalog{API: w.client.API(), Defined: w.catalog.Defined}.Release(u.release(), records)
	found := installed{revision: release.Revision}
	for _, o := range release.Objects {
		found.objects = append(found.objects, u.declare(o))
	}
	return found, err
}

// awaitAll is for a round with nothing to apply, and starts from the survey's scan.
func (w *work) awaitAll(ctx context.Context) error {
	waits, ctx := errgroup.WithContext(ctx)
	for _, u := range w.units {
		waits.Go(func() error { return w.await(ctx, u, w.inv.Live) })
	}
	return waits.Wait()
}

// await returns once a workload's objects exist and, unless it says not to wait, are ready.
func (w *work) await(ctx context.Context, u *unit, known kube.Live) error {
	if w.isDone(u.release()) {
		// The chart may have brought kinds of its own.
		if err := w.client.Discover(ctx); err != nil {
			return err
		}
	}
	found, err := w.installed(ctx, u)
	if err != nil {
		return err
	}

	targets, selfDeleting := kube.Targets{}, map[object.Ref]bool{}
	for _, o := range found.objects {
		targets[o.Ref], selfDeleting[o.Ref] = o.Version(), object.SelfDeleting(o.Object)
	}
	for _, c := range w.set.Changes {
		if c.Deferred {
			delete(targets, c.Ref)
		}
	}

	until := func(ref object.Ref, live *object.Object) (string, bool) {
		why, final := w.condition(u, ref, live, selfDeleting[ref])
		w.mu.Lock()
		defer w.mu.Unlock()
		w.waited = w.waited || why != ""
		return why, final
	}
	return w.client.Wait(ctx, kube.Wait{Targets: targets, Known: known, Until: until, Timeout: u.Timeout, Progress: w.Log.Progress})
}

func (w *work) condition(u *unit, ref object.Ref, live *object.Object, selfDeleting bool) (why string, final bool) {
	switch {
	case selfDeleting && !u.Wait:
		return "", false
	case selfDeleting:
		return w.jobCondition(ref, live)
	case u.Wait:
		return kube.Ready(ref, live)
	default:
		return kube.Exists(ref, live)
	}
}

// diagnose names what is not ready in the releases that failed, since Helm says only that it timed out.
func (w *work) diagnose(ctx context.Context) error {
	targets := kube.Targets{}
	for _, u := range w.units {
		if u.Chart == nil || !u.Wait || w.isDone(u.release()) || !w.client.Traffic.Sent(u.release()) {
			continue
		}
		for _, o := range u.objects {
			targets[o.Ref] = o.Version()
		}
	}

	return w.client.Wait(ctx, kube.Wait{Targets: targets, Until: func(ref object.Ref, live *object.Object) (string, bool) {
		if live == nil {
			return "", false
		}
		return kube.Ready(ref, live)
	}})
}
