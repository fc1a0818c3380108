package workload

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/source"
)

// hookRun is the hooks of one release in one round.
type hookRun struct {
	*work
	release *plan.Change
	timeout time.Duration
	// planned holds the hooks that are to run.
	planned map[object.Ref]*plan.Change
	// shares is set if another release has a hook of the same name as one of them.
	shares bool
}

func (w *work) hooksOf(release *plan.Change, timeout time.Duration) *hookRun {
	h := &hookRun{work: w, release: release, timeout: timeout, planned: map[object.Ref]*plan.Change{}}
	for _, c := range w.now {
		if c.Hook != "" && c.Release == release.Ref {
			h.planned[c.Ref] = c
			w.standing.LoadOrStore(c.Ref, c.Live)
		}
	}
	h.shares = slices.ContainsFunc(w.now, func(c *plan.Change) bool {
		return c.Hook != "" && c.Release != release.Ref && h.planned[c.Ref] != nil
	})
	return h
}

func (h *hookRun) before(ctx context.Context) error {
	return h.event(ctx, "pre-", h.release.Hooks.Before)
}

func (h *hookRun) after(ctx context.Context) error {
	return h.event(ctx, "post-", h.release.Hooks.After)
}

// event runs hooks one after the other. Those that are to go on success stay until the last has ended, since it may
// need them.
func (h *hookRun) event(ctx context.Context, when string, hooks []object.Hook) error {
	if h.shares {
		h.sharedHooks.Lock()
		defer h.sharedHooks.Unlock()
	}

	var spent []object.Ref
	var failure error
	for _, hook := range hooks {
		ref := object.RefOf(hook.Object)
		if h.planned[ref] == nil {
			continue
		}

		h.Log.Progress(fmt.Sprintf("running the %s%s hook %s", when, h.release.Hooks.Operation, ref))
		made, err := h.run(ctx, hook)
		if made && (err == nil && hook.GoesOnSuccess || err != nil && hook.GoesOnFailure) {
			spent = append(spent, ref)
		}
		if err != nil {
			failure = fmt.Errorf("the %s%s hook %s of %s has failed: %w", when, h.release.Hooks.Operation, ref, h.release.Ref, err)
		}
		if h.settle(ref, failure) != nil {
			break
		}
	}

	for _, ref := range slices.Backward(spent) {
		if !ref.IsCRD() && ctx.Err() == nil {
			failure = cmp.Or(failure, h.clear(ctx, ref))
		}
	}
	return failure
}

// run reports whether it has made the hook's object, whatever became of that.
func (h *hookRun) run(ctx context.Context, hook object.Hook) (made bool, err error) {
	ref := object.RefOf(hook.Object)
	sent := object.NamingRelease(hook.Object, h.release.Ref)
	object.Annotate(sent, h.inv.Mark.Annotations())
	writer := cluster.Writer{Manager: h.inv.Mark.Manager}

	if ref.IsNamespace() && slices.Contains(h.set.Namespaces, ref.Name) {
		return false, h.describeNamespace(ctx, sent, writer)
	}
	if c := h.planned[ref]; c.Removes() && !c.Routine {
		if err := source.Rehearse(ctx, h.client, c, sent); err != nil {
			return false, err
		}
	}
	if err := h.clear(ctx, ref); err != nil {
		return false, err
	}
	created, err := h.client.Create(ctx, sent, writer)
	if err != nil {
		return false, err
	}
	h.standing.Store(ref, created)
	return true, h.awaitHook(ctx, hook)
}

// describeNamespace is for a hook that is the release's own namespace, which had to be made for the release's record.
func (h *hookRun) describeNamespace(ctx context.Context, hook *object.Object, writer cluster.Writer) error {
	live, err := h.client.Get(ctx, object.RefOf(hook), "v1")
	if live != nil {
		_, err = h.client.Rewrite(ctx, live, plan.Apply{Sent: hook}.Target, writer)
	}
	return err
}

// clear deletes what has a hook's name.
func (h *hookRun) clear(ctx context.Context, ref object.Ref) error {
	known, _ := h.standing.Swap(ref, nil)
	standing, _ := known.(*object.Object)
	if standing == nil {
		return nil
	}
	if err := h.client.Delete(ctx, standing); err != nil {
		return err
	}
	return h.client.AwaitGone(ctx, []*object.Object{standing}, h.timeout, h.Log)
}

func (h *hookRun) awaitHook(ctx context.Context, hook object.Hook) error {
	ref, until := object.RefOf(hook.Object), cluster.Finished
	switch {
	case ref.IsCRD():
		return h.awaitDefinitions(ctx, []*plan.Change{h.planned[ref]})
	case object.SelfDeleting(hook.Object):
		until = h.jobCondition
	case !ref.IsJob() && !ref.Is("", "Pod"):
		return nil
	}
	return h.client.Wait(ctx, cluster.Wait{Targets: cluster.Targets{ref: h.planned[ref].Version}, Until: until, Timeout: h.timeout,
		Log: h.Log, FailFast: h.FailFast, Aim: "finished"})
}
