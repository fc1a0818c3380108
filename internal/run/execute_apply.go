package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/observe"
	"github.com/belay/belay/internal/cluster/readiness"
	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
)

// mostApplies bounds those in flight. Registering ten thousand at once would only queue them, at a goroutine and a copy each
// in three processes.
const mostApplies = 256

// applies is the objects that the engine applies on one cluster, and what belay does around each.
type applies struct {
	*gateway

	mu sync.Mutex
	// sent holds each as it goes to the provider, and wroteAhead those whose apply has come back from it.
	sent       map[object.Ref]*plan.Apply
	wroteAhead map[object.Ref]bool
}

// all carries on with the others if one fails.
func (a *applies) all(ctx context.Context, step plan.Applies, apply func(*plan.Apply) error) error {
	var group errgroup.Group
	group.SetLimit(mostApplies)
	for _, planned := range step.Objects {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}

			// The copy is for what turns out otherwise than the plan could know.
			sent := planned.Clone()
			if err := a.prepare(ctx, sent, step.Timeout); err != nil {
				return a.failUnlessStopped(ctx, err, sent.Ref)
			}
			if err := apply(planned); err != nil {
				return err // The engine has the better account of that.
			}
			if err := a.finish(ctx, sent); err != nil {
				return a.failUnlessStopped(ctx, err, sent.Ref)
			}
			return a.ended(sent.Ref, nil)
		})
	}
	return group.Wait()
}

func (a *applies) prepare(ctx context.Context, sent *plan.Apply, timeout time.Duration) error {
	if err := a.awaitNeeds(ctx, sent, timeout); err != nil {
		return err
	}
	if sent.Action != plan.Replace {
		if err := a.lookAgain(ctx, sent); err != nil {
			return err
		}
		if err := a.dryRunLate(ctx, sent, timeout); err != nil {
			return err
		}
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	if a.sent == nil {
		a.sent = map[object.Ref]*plan.Apply{}
		a.wroteAhead = map[object.Ref]bool{}
	}
	a.sent[sent.Ref] = sent
	return nil
}

// awaitNeeds holds an object back until what it must follow has been applied by another workload.
func (a *applies) awaitNeeds(ctx context.Context, sent *plan.Apply, timeout time.Duration) error {
	for _, needed := range sent.Needs {
		err := wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, timeout, true, func(context.Context) (bool, error) {
			isDone, anyFailed := a.progress(needed)
			if !isDone && anyFailed {
				return false, errors.New("the deploy has failed")
			}
			return isDone, nil
		})
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			return fmt.Errorf("%s was not applied, since %s, which it needs, has not been", sent.Ref, needed)
		}
	}
	return nil
}

// lookAgain reads an object once more if its release has run hooks, which may have deleted it for it to be made anew.
func (a *applies) lookAgain(ctx context.Context, sent *plan.Apply) error {
	if sent.Live == nil || !a.hooks.haveRun(sent.Origin.Release) {
		return nil
	}

	live, err := a.client.Get(ctx, sent.Ref, sent.Version)
	if err != nil {
		return err
	}
	if object.Terminating(live) {
		if err := readiness.AwaitGone(ctx, a.client, []*object.Object{live}, a.DeleteTimeout, a.User); err != nil {
			return err
		}
		live = nil
	}

	isGone := inventory.PresenceOf(live, object.UID(sent.Live)).IsGone()
	if !isGone || a.part.Inventory.OwnerOf(sent.Ref, live).Ownership == inventory.AnotherStacks {
		return nil
	}
	sent.Live = live
	sent.Desired = sent.Declared
	sent.Diff.Removed = nil
	*sent = plan.Apply{Change: sent.Change, Declared: sent.Declared}
	a.permit.Saw(sent.Ref, live)
	return nil
}

// dryRunLate is for what the server could not judge at the time of the plan, for want of a namespace, a definition or
// a conversion webhook. It waits for the last two. Any other refusal is left for the apply itself to meet.
func (a *applies) dryRunLate(ctx context.Context, sent *plan.Apply, timeout time.Duration) error {
	if sent.Passed {
		return nil
	}

	dryRun := observe.DryRun{Client: a.client, Inventory: a.part.Inventory, Rules: a.part.Rules, Log: a.User}
	var refusal error
	err := wait.PollUntilContextTimeout(ctx, 500*time.Millisecond, timeout, true, func(context.Context) (bool, error) {
		tried := sent.Clone()
		_, refusal = dryRun.Apply(ctx, tried)
		gateHasSeenAll := sent.Force || !slices.ContainsFunc(tried.Conflicts, plan.Conflict.Counts)
		if gateHasSeenAll {
			*sent = *tried
		}

		switch {
		case refusal == nil:
			return true, nil
		case len(tried.Outgrown(refusal)) > 0:
			refusal = observe.Outgrown(tried, refusal)
			a.User.Progress("waiting for the new definition of " + sent.Ref.GroupKind().String())
			return false, nil
		case strings.Contains(refusal.Error(), "conversion webhook"):
			a.User.Progress("waiting for the conversion webhook of " + sent.Ref.GroupKind().String())
			return false, nil
		default:
			return true, nil
		}
	})
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	return fault.New(fault.NotReady, "%s cannot be applied: %w", sent.Ref, refusal)
}

// sending returns an object as it is being sent, or nil before that.
func (a *applies) sending(ref object.Ref) *plan.Apply {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.sent[ref]
}

func (a *applies) body(ref object.Ref) (body *object.Object, force bool) {
	sent := a.sending(ref)
	if sent == nil {
		return nil, false
	}

	// A chart takes fields as Helm does, and a write ahead has left its own in the way.
	force = sent.InRelease() || sent.Ahead != plan.Nothing
	if sent.Live != nil && sent.Action != plan.Replace {
		force = force || sent.Force
	}
	return sent.Body(a.part.Inventory.Mark), force
}

// writeAhead does in one request all that the apply would leave undone, so that pods roll only once. It is called as the
// apply passes, and acts only the first time, since the provider may send that again.
func (a *applies) writeAhead(ctx context.Context, ref object.Ref) error {
	sent := a.sending(ref)
	switch {
	case sent == nil, sent.Action == plan.Replace:
		return nil
	case !a.isFirstPass(ref):
		return nil
	case sent.Live == nil:
		return a.create(ctx, sent)
	}

	manager := a.part.Inventory.Mark.Manager
	if sent.Ahead != plan.Nothing {
		if _, err := a.client.Rewrite(ctx, sent.Live, sent.Target, cluster.Writer{Manager: manager}); err != nil {
			return fmt.Errorf("cannot patch %s: %w", ref, err)
		}
	}
	if len(sent.Released) == 0 {
		return nil
	}
	return cluster.ManagersOf(a.client, sent.Live).Release(ctx, sent.Released, manager)
}

func (a *applies) isFirstPass(ref object.Ref) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	isFirst := !a.wroteAhead[ref]
	a.wroteAhead[ref] = true
	return isFirst
}

// createReplacement is the write ahead of a replacement, once the old object has gone.
func (a *applies) createReplacement(ctx context.Context, ref object.Ref) error {
	if sent := a.sending(ref); sent != nil {
		return a.create(ctx, sent)
	}
	return nil
}

// create makes an object whole, if no apply can.
func (a *applies) create(ctx context.Context, sent *plan.Apply) error {
	if sent.Ahead == plan.Nothing {
		return nil
	}

	mark := a.part.Inventory.Mark
	if _, err := a.client.Create(ctx, object.ForProvider(sent.Desired, mark), cluster.Writer{Manager: mark.Manager}); err != nil {
		return fmt.Errorf("cannot create %s: %w", sent.Ref, err)
	}
	return nil
}

// finish leaves the apply as the stack's only claim on the object, so that the next one can take fields out.
func (a *applies) finish(ctx context.Context, sent *plan.Apply) error {
	manager := a.part.Inventory.Mark.Manager
	wasPatched := sent.Live != nil && diff.Patched(sent.Live, manager)
	if sent.Ahead != plan.Nothing || wasPatched {
		if applied := a.client.Traffic.Answer(sent.Ref); applied != nil {
			if err := cluster.ManagersOf(a.client, applied).Disown(ctx, manager); err != nil {
				return err
			}
		}
	}
	return a.restore(ctx, sent)
}

// restore puts back what others had added to an object before it was deleted. It writes as a manager of its own, since the
// stack's next apply would take out whatever that has and does not declare.
func (a *applies) restore(ctx context.Context, sent *plan.Apply) error {
	if sent.Former == nil {
		return nil
	}
	successor := sent.Live
	if sent.Action == plan.Replace {
		successor = nil
	}
	fields := a.part.Rules.Restorable(sent.Declared, sent.Former, successor)
	if len(fields) == 0 {
		return nil
	}

	live, err := a.client.Get(ctx, sent.Ref, sent.Version)
	if live == nil {
		return err // The judgement finds it gone.
	}
	restored := func(live *object.Object) *object.Object { return diff.Restored(live, fields) }
	switch _, err = a.client.Rewrite(ctx, live, restored, cluster.Writer{Manager: object.UndoManager}); {
	case apierrors.IsInvalid(err):
		a.User.Warn("%s is back as it was declared, but the API server refuses what others had added to it: %v",
			sent.Ref, observe.Rejection{Cause: err})
	case err != nil:
		return fmt.Errorf("cannot restore the content of %s: %w", sent.Ref, err)
	}
	return nil
}
