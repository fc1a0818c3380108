package run

import (
	"context"
	"errors"
	"maps"
	"sync"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/readiness"
	"github.com/belay/belay/internal/cluster/target"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/policy"
)

// gateway is a run's way to one cluster, for the engine and for belay's own writes. It knows how each has ended.
type gateway struct {
	*executor
	part   *plan.Part
	permit *policy.Permit
	// client is nil for a part that is on no cluster.
	client *cluster.Client

	applies applies
	hooks   hooks
	records records
	jobs    *readiness.JobWatch

	mu           sync.Mutex
	done, failed map[object.Ref]bool
	// unawaited holds the objects whose wait has yet to succeed.
	unawaited map[object.Ref]bool
	// removals holds the changes that have the engine or Helm delete an object, and retained says why one was not sent.
	removals map[object.Ref]*plan.Change
	retained map[object.Ref]string
	// unforeseen holds Helm's deletes that have passed the gate only now.
	unforeseen []*plan.Change
}

func newGateway(e *executor, on *target.Cluster, part *plan.Part) (_ *gateway, err error) {
	g := &gateway{executor: e, part: part, permit: e.permits.on(part)}
	g.done = map[object.Ref]bool{}
	g.failed = map[object.Ref]bool{}
	g.unawaited = awaitedBy(e.plan.Operations)
	g.removals = map[object.Ref]*plan.Change{}
	g.retained = map[object.Ref]string{}
	g.applies.gateway = g
	g.hooks.gateway = g
	g.records.gateway = g
	g.expectRemovals(part.Now())

	if on.Client != nil {
		g.client, err = on.Client.With(cluster.Access{Permit: g.permit, Lease: e.writer.Hold})
	}
	return g, err
}

func (g *gateway) expectRemovals(changes []*plan.Change) {
	for _, c := range changes {
		byOthers := c.ByEngine() || c.IsMember()
		removesLive := c.Removes() && c.Live != nil
		if byOthers && removesLive {
			g.removals[c.Ref] = c
		}
	}
}

// Client writes only what the permit names, and only while the lease is held.
func (g *gateway) Client() *cluster.Client { return g.client }

// Body returns what to send in the place of the provider's version of an object, or nil.
func (g *gateway) Body(ref object.Ref) (body *object.Object, force bool) { return g.applies.body(ref) }

// BeforeApply sends what must go ahead of an apply.
func (g *gateway) BeforeApply(ctx context.Context, ref object.Ref) error {
	return g.failUnlessStopped(ctx, g.applies.writeAhead(ctx, ref), ref)
}

// BeforeDelete looks at an object once more before it goes for good, and has the server try the create of one that replaces it.
func (g *gateway) BeforeDelete(ctx context.Context, ref object.Ref, next *object.Object) (send bool, err error) {
	c := g.removalOf(ref)
	if planned := g.applies.sending(ref); planned != nil {
		next = object.ForProvider(planned.Desired, g.part.Inventory.Mark)
	}

	switch {
	case c == nil: // That is for the permit to rule on.
	case c.Action == plan.Delete:
		return g.isStillToGo(ctx, c)
	case c.Makes() && next != nil:
		err = g.failUnlessStopped(ctx, tryReplacement(ctx, g.client, c, next), ref)
	}
	return err == nil, err
}

func (g *gateway) isStillToGo(ctx context.Context, c *plan.Change) (bool, error) {
	live, err := g.client.Get(ctx, c.Ref, c.Version)
	if err != nil {
		return false, g.failUnlessStopped(ctx, err, c.Ref)
	}
	why := c.WhyRetained(live, g.part.Inventory)
	if why == "" {
		return true, nil
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	g.retained[c.Ref] = why
	return false, nil
}

// tryReplacement returns nil if the server would create next in the place of the object that a change replaces.
func tryReplacement(ctx context.Context, client *cluster.Client, c *plan.Change, next *object.Object) error {
	if err := client.DryRunReplacement(ctx, c.Live, next); err != nil {
		return fault.New(fault.Failed, "%s was not replaced, and is still there, since the new one fails a dry run: %w", c.Ref, err)
	}
	return nil
}

// AfterDelete waits for an object to go, unless the plan leaves that to the provider. Helm waits by its own rules.
func (g *gateway) AfterDelete(ctx context.Context, ref object.Ref) (waited bool, err error) {
	c := g.removalOf(ref)
	switch {
	case c == nil, g.plan.DeleteTimeout == 0:
		return false, nil
	case c.ByHelm():
		return false, nil
	}

	err = readiness.AwaitGone(ctx, g.client, []*object.Object{c.Live}, g.plan.DeleteTimeout, g.User)
	if err == nil {
		err = g.applies.createReplacement(ctx, ref)
	}
	return true, g.failUnlessStopped(ctx, err, ref)
}

func (g *gateway) removalOf(ref object.Ref) *plan.Change {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.removals[ref]
}

// Admit takes changes that no plan foresaw through the same look and the same gate as those that it did.
func (g *gateway) Admit(ctx context.Context, staying []object.Ref, changes ...*plan.Change) error {
	set := plan.Set{Changes: changes, Declared: map[object.Ref]bool{}}
	maps.Copy(set.Declared, g.part.Declared)
	for _, ref := range staying {
		set.Declared[ref] = true
	}
	if err := observeEffects(ctx, g.client, set, g.part.Inventory, g.User); err != nil {
		return err
	}
	if refusal := g.permit.Extend(changes...); refusal != nil {
		return refusal.Err()
	}
	if err := g.volumes.keep(ctx, g, changes); err != nil {
		return err
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	g.expectRemovals(changes)
	for _, c := range changes {
		if c.ByHelm() && c.Action == plan.Delete { // The engine's steps tell of the others.
			g.unforeseen = append(g.unforeseen, c)
		}
	}
	return nil
}

// Fail notes an error and what it is about, and returns the error. Either may be left out.
func (g *gateway) Fail(err error, about ...object.Ref) error {
	if unready, ok := errors.AsType[*readiness.Unready](err); ok {
		about = append(about, unready.Refs...)
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	for _, ref := range about {
		g.failed[ref] = true
	}
	return g.errors.Add(err)
}

// failUnlessStopped is Fail for an error that may be nil, or may only follow from another failure or an interrupt.
func (g *gateway) failUnlessStopped(ctx context.Context, err error, about ...object.Ref) error {
	if err == nil || ctx.Err() != nil {
		return err
	}
	return g.Fail(err, about...)
}

// ended notes how one of belay's own writes has ended, and returns its error.
func (g *gateway) ended(ref object.Ref, err error) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case err == nil:
		g.done[ref] = true
	case !errors.Is(err, context.Canceled):
		g.failed[ref] = true
	}
	return err
}

// progress reports whether an object is done, and whether anything has failed.
func (g *gateway) progress(ref object.Ref) (isDone, anyFailed bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.done[ref], len(g.failed) > 0
}

// addTo completes an outcome, once no operation is running.
func (g *gateway) addTo(outcome *plan.PartOutcome) {
	g.mu.Lock()
	defer g.mu.Unlock()
	maps.Copy(outcome.Done, g.done)
	maps.Copy(outcome.Failed, g.failed)
	outcome.Unawaited = g.unawaited
	for _, write := range g.client.Traffic.Blocked() {
		outcome.Failed[write.Ref] = true
	}

	outcome.Unforeseen = g.unforeseen
	outcome.Made = append(outcome.Made, g.unforeseen...)
	for i, c := range outcome.Made {
		if why := g.retained[c.Ref]; why != "" && c.Action == plan.Delete {
			outcome.Made[i] = c.Dropped(why)
			outcome.Retained[c.Ref] = true
		}
	}
	plan.Set{Changes: outcome.Made}.Sort()

	for _, ref := range g.part.Jobs {
		if seen, there := g.sighting(ref); there {
			outcome.Succeeded[ref] = seen.Why == ""
		}
	}
}
