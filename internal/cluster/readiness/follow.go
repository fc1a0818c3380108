package readiness

import (
	"context"

	"github.com/belay/belay/internal/base/runlog"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/object"
)

// Follower tells of a wait that is someone else's, such as a provider's. It is not safe for concurrent use.
type Follower struct{ waiting *waiter }

// Follow reads nothing yet.
func Follow(c *cluster.Client, until Condition, failFast bool, log runlog.Log) *Follower {
	return &Follower{newWaiter(c, Wait{Until: until, FailFast: failFast, Log: log})}
}

// Look shows why some objects are not ready. It returns an error only to fail fast.
func (f *Follower) Look(ctx context.Context, targets cluster.Targets) error {
	reasons, live := f.check(ctx, targets)
	if live == nil {
		return nil
	}
	return f.waiting.tell(ctx, reasons, live)
}

// Explain returns an error with the causes and the logs of those among some objects that are not ready, or nil.
func (f *Follower) Explain(ctx context.Context, targets cluster.Targets) error {
	reasons, live := f.check(ctx, targets)
	if len(reasons) == 0 {
		return nil
	}
	return diagnoser{f.waiting.client}.notReady(ctx, "not ready", reasons, live)
}

// Close takes back what it has shown.
func (f *Follower) Close() { f.waiting.show(nil) }

// check returns nothing if the objects cannot be read. Whoever waits has to deal with that.
func (f *Follower) check(ctx context.Context, targets cluster.Targets) (map[object.Ref]string, cluster.Live) {
	live, err := f.waiting.client.Scan(ctx, targets)
	if err != nil {
		return nil, nil
	}
	f.waiting.pending = targets
	reasons, _ := f.waiting.check(live)
	return reasons, live
}
