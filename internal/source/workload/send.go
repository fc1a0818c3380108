package workload

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/pulumi/inline"
	"github.com/belay/belay/internal/pulumi/relay"
	"github.com/belay/belay/internal/source"
)

// resource hands the provider only as much of an object as the state may have: the relay fills in the
// rest, which so stays out of the engine's files.
func (w *work) resource(c *plan.Change) inline.Resource {
	resource := inline.Resource{Ref: c.Ref, Object: c.Applied(w.inv.Mark), Hidden: c.Hidden, Done: func() { w.finish(c.Ref) },
		Before: func(ctx context.Context) error { return w.fail(c.Ref, w.beforeApply(ctx, *c)) },
		After: func(ctx context.Context) error {
			if err := w.afterApply(ctx, c.Ref); err != nil {
				return w.fail(c.Ref, err)
			}
			return w.fail(c.Ref, w.restore(ctx, c.Ref))
		}}
	switch secrecyOf(c) {
	case relay.Bare:
		resource.Object = object.ForProvider(identityOf(c), w.inv.Mark)
	case relay.NoNotes:
		resource.Object = object.WithoutNotes(resource.Object)
	}
	return resource
}

func secrecyOf(c *plan.Change) relay.Secrecy {
	switch {
	case c.InRelease():
		return relay.Bare
	case c.Secret, len(c.Hidden) > 0, len(c.HeldSecret) > 0:
		return relay.NoNotes
	default:
		return relay.Whole
	}
}

// identityOf has the kind that a definition brings too, since the provider takes none without.
func identityOf(c *plan.Change) *object.Object {
	stub := object.Stub(c.Ref, c.Version)
	if c.Ref.IsCRD() {
		defined := object.Defines(c.Declared)
		stub.Object["spec"] = map[string]any{"group": defined.Group, "names": map[string]any{"kind": defined.Kind}}
	}
	return stub
}

// policy binds what the engine sends to what was planned.
func (w *work) policy() relay.Policy {
	policy := relay.Policy{Exact: w.exact, NoSchema: true, Secrecy: map[object.Ref]relay.Secrecy{}}
	for _, c := range w.now {
		if c.ByEngine() {
			policy.Secrecy[c.Ref] = secrecyOf(c)
		}
	}

	policy.BeforeApply = func(ctx context.Context, ref object.Ref) error {
		return w.fail(ref, w.failures.Add(w.writeAhead(ctx, ref)))
	}

	next := func(c *plan.Change) *object.Object { return object.ForProvider(w.sending(c.Ref).Sent, w.inv.Mark) }
	policy = source.Deletes{Client: w.client, Set: w.set, Next: next, Timeout: w.DeleteTimeout, Log: w.Log,
		Failures: &w.failures, Inventory: w.inv, Spared: &w.spared}.Steer(policy)

	awaitGone := policy.AfterDelete
	policy.AfterDelete = func(ctx context.Context, ref object.Ref) (bool, error) {
		waited, err := awaitGone(ctx, ref)
		if c := w.sending(ref); err == nil && c != nil && c.Ahead != plan.Nothing {
			err = w.fail(ref, w.create(ctx, c))
		}
		return waited, err
	}
	return policy
}

// sending returns a change as it is being sent, or nil before that.
func (w *work) sending(ref object.Ref) *plan.Change {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.sent[ref]
}

func (w *work) exact(ref object.Ref) (relay.Apply, bool) {
	c := w.sending(ref)
	if c == nil {
		return relay.Apply{}, false
	}

	apply := relay.Apply{Object: c.Applied(w.inv.Mark), Force: c.InRelease() || c.Ahead != plan.Nothing}
	if c.Live != nil && c.Op != plan.Replace {
		apply.Object.SetUID(c.Live.GetUID()) // So that an update cannot land on another object of the name.
		apply.Force = apply.Force || c.Force
	}
	return apply, true
}

// beforeApply takes a copy of the change, since it may find out more than the plan could.
func (w *work) beforeApply(ctx context.Context, c plan.Change) error {
	if err := w.awaitConfig(ctx, &c); err != nil {
		return err
	}
	if err := w.lookAgain(ctx, &c); err != nil {
		return err
	}
	if !c.Passed && c.Op != plan.Replace {
		if err := w.rehearseLate(ctx, &c); err != nil {
			return err
		}
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	w.sent[c.Ref] = &c
	return nil
}

// lookAgain reads an object once more if its release has run hooks, which may have deleted it for it to be made anew.
func (w *work) lookAgain(ctx context.Context, c *plan.Change) error {
	hooked := func(other *plan.Change) bool { return other.Ref == c.Release && len(other.Hooks.Before) > 0 }
	if c.Live == nil || c.Op == plan.Replace || !c.InRelease() || !slices.ContainsFunc(w.now, hooked) {
		return nil
	}

	live, err := w.client.Get(ctx, c.Ref, c.Version)
	if err == nil && object.Terminating(live) {
		live, err = nil, w.client.AwaitGone(ctx, []*object.Object{live}, w.DeleteTimeout, w.Log)
	}
	if err != nil || object.UID(live) == object.UID(c.Live) || w.inv.OwnerOf(c.Ref, live).Whose == inventory.AnotherStacks {
		return err
	}
	c.Live, c.Apply = live, plan.Apply{Declared: c.Declared, Sent: c.Declared, Hidden: c.Hidden}
	return nil
}

// rehearseLate is for what the server could not judge at the time of the plan, for want of a namespace, a definition or
// a conversion webhook. It waits for the last. Any other refusal is left for the apply itself to meet.
func (w *work) rehearseLate(ctx context.Context, c *plan.Change) error {
	r, planned := rehearsal{client: w.client, inv: w.inv, rules: w.rules, log: w.Log}, c.Apply
	deadline := time.Now().Add(w.unitOf(c).Timeout)
	for {
		_, err := r.apply(ctx, c)
		if len(c.Conflicts) > 0 && !planned.Force && slices.ContainsFunc(c.Conflicts, plan.Conflict.Counts) {
			c.Apply = planned // The gate has not seen these.
		}
		if err == nil || !strings.Contains(err.Error(), "conversion webhook") {
			return ctx.Err()
		}
		if time.Now().After(deadline) {
			return fault.New(fault.NotReady, "%s cannot be applied: %w", c.Ref, err)
		}

		w.Log.Progress("waiting for the conversion webhook of " + c.Ref.GroupKind().String())
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(500 * time.Millisecond):
		}
	}
}

// writeAhead does in one request all that the apply would leave undone, so that pods roll only once. It is called as the
// apply passes, and acts only the first time, since the provider may send that again.
func (w *work) writeAhead(ctx context.Context, ref object.Ref) error {
	c := w.sending(ref)
	switch _, again := w.ahead.LoadOrStore(ref, true); {
	case c == nil || again || c.Op == plan.Replace:
		return nil
	case c.Live == nil && c.Ahead == plan.Nothing:
		return nil
	case c.Live == nil:
		return w.create(ctx, c)
	}

	if c.Ahead != plan.Nothing {
		if _, err := w.client.Rewrite(ctx, c.Live, c.Target, cluster.Writer{Manager: w.inv.Mark.Manager}); err != nil {
			return fmt.Errorf("cannot patch %s: %w", c.Ref, err)
		}
	}
	if len(c.Ceded) == 0 {
		return nil
	}
	return w.client.Cede(ctx, c.Live, c.Ceded, w.inv.Mark.Manager)
}

func (w *work) create(ctx context.Context, c *plan.Change) error {
	if _, err := w.client.Create(ctx, object.ForProvider(c.Sent, w.inv.Mark), cluster.Writer{Manager: w.inv.Mark.Manager}); err != nil {
		return fmt.Errorf("cannot create %s: %w", c.Ref, err)
	}
	return nil
}

// afterApply leaves the apply as the stack's only claim on the object, so that the next one can take fields out.
func (w *work) afterApply(ctx context.Context, ref object.Ref) error {
	c := w.sending(ref)
	if c.Ahead == plan.Nothing && (c.Live == nil || !diff.Patched(c.Live, w.inv.Mark.Manager)) {
		return nil
	}
	if applied := w.client.Traffic.Answer(ref); applied != nil {
		return w.client.Disown(ctx, applied, w.inv.Mark.Manager)
	}
	return nil
}
