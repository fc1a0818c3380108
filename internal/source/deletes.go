package source

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/runlog"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/pulumi/relay"
)

// Rehearse returns nil if the server would create next in the place of the object that a change replaces.
func Rehearse(ctx context.Context, client *cluster.Client, c *plan.Change, next *object.Object) error {
	if err := client.RehearseReplacement(ctx, c.Live, next); err != nil {
		return fault.New(fault.Failed, "%s was not replaced, and is still there, since the new one fails a dry run: %w", c.Ref, err)
	}
	return nil
}

// Deletes watches over the engine's deletes of objects.
type Deletes struct {
	Client    *cluster.Client
	Set       plan.Set
	Inventory inventory.Inventory
	// Spared gets the deletes that are not made after all.
	Spared *Spared
	// Next returns the object that is to take the place of one that is replaced, or nil if that is not known.
	Next func(*plan.Change) *object.Object
	// Timeout bounds the wait for each object to go. With none, the provider waits by its own rules.
	Timeout  time.Duration
	Log      runlog.Log
	Failures *Failures
}

// Steer returns the policy with each object looked at, and each replacement rehearsed, just before the delete, and each wait
// bounded.
func (d Deletes) Steer(policy relay.Policy) relay.Policy {
	removals := map[object.Ref]*plan.Change{}
	for _, c := range d.Set.Now() {
		if !c.Removes() || c.Live == nil {
			continue
		}
		if c.ByEngine() || c.IsMember() {
			removals[c.Ref] = c
		}
	}

	policy.ConfirmAbsence = true
	policy.BeforeDelete = func(ctx context.Context, ref object.Ref) error {
		switch c := removals[ref]; {
		case c == nil:
			return nil
		case c.Op == plan.Delete:
			return d.lookAgain(ctx, c)
		case d.Next(c) == nil:
			return nil
		default:
			return d.report(Rehearse(ctx, d.Client, c, d.Next(c)), ref)
		}
	}
	policy.AfterDelete = func(ctx context.Context, ref object.Ref) (bool, error) {
		if removals[ref] == nil || d.Timeout == 0 {
			return false, nil
		}
		if removals[ref].ByHelm {
			return false, nil // Helm sends its deletes one by one, and waits by its own rules.
		}
		return true, d.report(d.Client.AwaitGone(ctx, []*object.Object{removals[ref].Live}, d.Timeout, d.Log), ref)
	}
	return policy
}

func (d Deletes) lookAgain(ctx context.Context, c *plan.Change) error {
	live, err := d.Client.Get(ctx, c.Ref, c.Version)
	if err != nil {
		return d.report(err, c.Ref)
	}
	if why := c.WhySpared(live, d.Inventory); why != "" {
		d.Spared.reasons.Store(c, why)
		return relay.ErrSpared
	}
	return nil
}

// Spared collects the deletes that were not made. Its zero value is ready for concurrent use.
type Spared struct{ reasons sync.Map }

// Drop turns each of them into the drop that it has become, once the engine has ended, and returns their objects.
func (s *Spared) Drop() map[object.Ref]bool {
	refs := map[object.Ref]bool{}
	for key, why := range s.reasons.Range {
		c := key.(*plan.Change)
		c.Spare(why.(string))
		refs[c.Ref] = true
	}
	return refs
}

func (d Deletes) report(err error, ref object.Ref) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	return d.Failures.Add(err, ref)
}
