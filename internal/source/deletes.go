package source

import (
	"context"
	"errors"
	"time"

	"github.com/belay/belay/internal/change"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/relay"
	"github.com/belay/belay/internal/runlog"
)

// Rehearse returns nil if the server would create next in the place of the object that a change replaces.
func Rehearse(ctx context.Context, client *kube.Client, c *change.Change, next *object.Object) error {
	if err := client.RehearseReplacement(ctx, c.Live, next); err != nil {
		return fault.New(fault.Failed, "%s was not replaced, and is still there, since the new one fails a dry run: %w", c.Ref, err)
	}
	return nil
}

// Deletes watches over the engine's deletes of objects.
type Deletes struct {
	Client *kube.Client
	Set    change.Set
	// Next returns the object that is to take the place of one that is replaced, or nil if that is not known.
	Next func(*change.Change) *object.Object
	// Timeout bounds the wait for each object to go. With none, the provider waits by its own rules.
	Timeout  time.Duration
	Log      runlog.Log
	Failures *Failures
}

// Steer returns the policy with each replacement rehearsed just before the old object goes, and each wait bounded.
func (d Deletes) Steer(policy relay.Policy) relay.Policy {
	removals := map[object.Ref]*change.Change{}
	for _, c := range d.Set.Now() {
		if c.Removes() && c.Live != nil && c.ByEngine() {
			removals[c.Ref] = c
		}
	}

	policy.BeforeDelete = func(ctx context.Context, ref object.Ref) error {
		c := removals[ref]
		if c == nil || c.Op != change.Replace || d.Next(c) == nil {
			return nil
		}
		return d.report(Rehearse(ctx, d.Client, c, d.Next(c)), ref)
	}
	policy.AfterDelete = func(ctx context.Context, ref object.Ref) (bool, error) {
		if removals[ref] == nil || d.Timeout == 0 {
			return false, nil
		}
		return true, d.report(d.Client.AwaitGone(ctx, []*object.Object{removals[ref].Live}, d.Timeout, d.Log), ref)
	}
	return policy
}

func (d Deletes) report(err error, ref object.Ref) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	return d.Failures.Add(err, ref)
}
