package workload

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/object"
)

// awaitAll is for a round with nothing to apply, and starts from the survey's scan.
func (w *work) awaitAll(ctx context.Context) error {
	waits, ctx := errgroup.WithContext(ctx)
	for _, u := range w.units {
		waits.Go(func() error { return w.await(ctx, u, w.inv.Live) })
	}
	return waits.Wait()
}

// await returns once a workload's objects exist and, unless it says not to wait, are ready.
func (w *work) await(ctx context.Context, u *unit, known cluster.Live) error {
	targets, selfDeleting := cluster.Targets{}, map[object.Ref]bool{}
	for _, o := range u.objects {
		if !w.deferred[o.Ref] {
			targets[o.Ref], selfDeleting[o.Ref] = o.Version(), object.SelfDeleting(o.Object)
		}
	}

	until := func(ref object.Ref, live *object.Object) (string, bool) {
		why, final := w.condition(u, ref, live, selfDeleting[ref])
		// Such a claim cannot be waited for before the pod that uses it, which waits for it in its turn.
		if why != "" && ref.IsClaim() && live != nil && w.client.AwaitsConsumer(ctx, live) {
			why = ""
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		w.waited = w.waited || why != ""
		return why, final
	}
	err := w.client.Wait(ctx, cluster.Wait{Targets: targets, Known: known, Until: until, Timeout: u.Timeout, Log: w.Log,
		FailFast: w.FailFast})

	hasFailed := func(ref object.Ref) bool { return ref.IsJob() && w.jobHasFailed(ctx, ref) }
	if unready, ok := errors.AsType[*cluster.Unready](err); ok && slices.ContainsFunc(unready.Refs, hasFailed) {
		return fault.Of(err).WithHint("A Job that has failed stays so until its spec changes. To make it again as it is, run %s.",
			fault.Retry("--rerun-failed"))
	}
	return err
}

func (w *work) jobHasFailed(ctx context.Context, ref object.Ref) bool {
	live, err := w.client.Get(ctx, ref, "v1")
	return err == nil && object.IsFailedJob(live)
}

func (w *work) condition(u *unit, ref object.Ref, live *object.Object, selfDeleting bool) (why string, final bool) {
	switch {
	case selfDeleting && !u.Wait:
		return "", false
	case selfDeleting:
		return w.jobCondition(ref, live)
	case u.Wait:
		return u.ReadyWhen.Ready(ref, live)
	default:
		return cluster.Exists(ref, live)
	}
}
