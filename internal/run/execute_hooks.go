package run

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/readiness"
	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
)

// hooks is Helm's hooks on one cluster.
type hooks struct {
	*gateway
	// turn has releases take turns whose hooks have a name in common.
	turn sync.Mutex
	// standing holds the *object.Object that has each hook's name, once the run has changed that.
	standing sync.Map
	// ran holds the Ref of each release that has run any.
	ran sync.Map
}

func (h *hooks) haveRun(release object.Ref) bool {
	_, ran := h.ran.Load(release)
	return ran
}

// run runs hooks one after the other. Those that are to go on success stay until the last has ended, since it may need them.
func (h *hooks) run(ctx context.Context, step plan.RunHooks) error {
	if step.Shared {
		h.turn.Lock()
		defer h.turn.Unlock()
	}
	h.ran.Store(step.Release, true)

	spent, failure := h.runEach(ctx, step)
	for _, hook := range slices.Backward(spent) {
		if hook.Ref.IsCRD() || ctx.Err() != nil {
			continue
		}
		if err := h.clear(ctx, hook, step.Timeout); failure == nil {
			failure = err
		}
	}

	if failure == nil || !strings.HasSuffix(step.Event, "-delete") {
		return failure
	}
	return h.ended(step.Release, fault.New(fault.Of(failure).Reason, "%w", failure).WithHint(
		"Mend what the hook needs, or do without it: `helm uninstall %s -n %s --no-hooks`. Then run %s.",
		step.Release.Name, step.Release.Namespace, fault.Retry()))
}

// runEach stops at the first that fails. It returns those whose delete policy takes them.
func (h *hooks) runEach(ctx context.Context, step plan.RunHooks) (spent []*plan.Change, _ error) {
	for _, hook := range step.Hooks {
		ref := hook.Change.Ref
		h.User.Progress(fmt.Sprintf("running the %s hook %s", step.Event, ref))
		made, err := h.create(ctx, step, hook)
		if err == nil && made {
			err = h.await(ctx, step, hook)
		}

		goes := hook.GoesOnSuccess
		if err != nil {
			goes = hook.GoesOnFailure
		}
		if made && goes {
			spent = append(spent, hook.Change)
		}
		if h.ended(ref, err) != nil {
			return spent, fmt.Errorf("the %s hook %s of %s has failed: %w", step.Event, ref, step.Release, err)
		}
	}
	return spent, nil
}

// create reports whether it has made the hook's object.
func (h *hooks) create(ctx context.Context, step plan.RunHooks, hook plan.HookRun) (bool, error) {
	c := hook.Change
	sent := object.NamingRelease(hook.Object, step.Release)
	object.Annotate(sent, h.part.Inventory.Mark.Annotations())
	writer := cluster.Writer{Manager: h.part.Inventory.Mark.Manager}
	if c.Ref.IsNamespace() && slices.Contains(h.part.Namespaces, c.Ref.Name) {
		return false, h.describeNamespace(ctx, sent, writer)
	}

	if c.Removes() && !c.Is(plan.OwnHook) {
		if err := tryReplacement(ctx, h.client, c, sent); err != nil {
			return false, err
		}
	}
	if err := h.clear(ctx, c, step.Timeout); err != nil {
		return false, err
	}
	created, err := h.client.Create(ctx, sent, writer)
	if err != nil {
		return false, err
	}
	h.standing.Store(c.Ref, created)
	return true, nil
}

// describeNamespace is for a hook that is the release's own namespace, which had to be made for the release's record.
func (h *hooks) describeNamespace(ctx context.Context, hook *object.Object, writer cluster.Writer) error {
	live, err := h.client.Get(ctx, object.RefOf(hook), "v1")
	if live == nil {
		return err
	}
	described := func(live *object.Object) *object.Object { return diff.Overlay(hook, live, nil) }
	_, err = h.client.Rewrite(ctx, live, described, writer)
	return err
}

// clear deletes what has a hook's name.
func (h *hooks) clear(ctx context.Context, hook *plan.Change, timeout time.Duration) error {
	standing := hook.Live
	if known, hasChanged := h.standing.Swap(hook.Ref, nil); hasChanged {
		standing, _ = known.(*object.Object)
	}
	if standing == nil {
		return nil
	}

	if err := h.client.Delete(ctx, standing); err != nil {
		return err
	}
	return readiness.AwaitGone(ctx, h.client, []*object.Object{standing}, timeout, h.User)
}

func (h *hooks) await(ctx context.Context, step plan.RunHooks, hook plan.HookRun) error {
	c := hook.Change
	until := readiness.Finished
	switch {
	case c.Ref.IsCRD():
		return readiness.AwaitServed(ctx, h.client, []*object.Object{hook.Object}, definitionTime)
	case object.StandstillOf(hook.Object) == object.Suspended:
		return nil
	case object.SelfDeleting(hook.Object):
		until = h.jobCondition
	case !c.Ref.IsJob() && !c.Ref.Is("", "Pod"):
		return nil
	}
	return readiness.Await(ctx, h.client, readiness.Wait{
		Targets: cluster.Targets{c.Ref: c.Version}, Until: until, Aim: "finished",
		Timeout: step.Timeout, FailFast: step.FailFast, Log: h.User,
	})
}
