package lease

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/belay/belay/orchestrator/result"
)

// Lease is a held lease.
type Lease struct {
	// ID is unique to the run.
	ID string

	desk Desk
	stop func()

	mu      sync.Mutex
	claim   claim
	renewed time.Time
	err     error
}

func (l *Lease) owns(c claim) bool { return c.item.Key == l.claim.item.Key }

func (l *Lease) write(ctx context.Context) error {
	started := time.Now()
	l.claim.Heartbeat = started.UTC()
	data, err := json.Marshal(l.claim)
	if err == nil {
		err = l.desk.Bucket.Write(ctx, l.claim.item.Key, data)
	}
	if err == nil {
		l.renewed = started
	}
	return err
}

func (l *Lease) withdraw(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	return l.desk.Bucket.Delete(ctx, l.claim.item.Key)
}

func (l *Lease) keep(ctx context.Context, lost func(error)) {
	quit, done := make(chan struct{}), make(chan struct{})
	l.stop = func() { close(quit); <-done }
	go func() {
		defer close(done)
		for {
			select {
			case <-quit:
				return
			case <-time.After(l.desk.Timing.Heartbeat):
			}
			if _ = l.Renew(ctx); l.Lost() != nil { // A renewal that merely fails is tried again.
				lost(l.Lost())
				return
			}
		}
	}()
}

// Renew checks that the lease is still held, and extends it. Call it before each write that the lease protects.
func (l *Lease) Renew(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil {
		return l.err
	}
	ctx, cancel := context.WithDeadline(ctx, l.renewed.Add(l.desk.Timing.GiveUp))
	defer cancel()
	claims, err := l.desk.claims(ctx)
	switch {
	case time.Since(l.renewed) >= l.desk.Timing.GiveUp:
		l.err = result.Errorf(result.ReasonLease, "this run lost its lease: it could not renew it for %s", l.desk.Timing.GiveUp)
	case err != nil:
		return err
	case !slices.ContainsFunc(claims, l.owns) || slices.ContainsFunc(claims, func(c claim) bool { return c.Held && !l.owns(c) }):
		l.err = result.Errorf(result.ReasonLease, "this run lost its lease: it was broken, or taken over")
	default:
		return l.write(ctx)
	}
	return l.err
}

// Lost returns why the lease was lost, or nil.
func (l *Lease) Lost() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err
}

// Release gives the lease up, even if ctx is cancelled.
func (l *Lease) Release(ctx context.Context) error {
	l.stop()
	return l.withdraw(ctx)
}
