package lease

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/store/bucket"
)

// Lease is a held lease.
type Lease struct {
	// ID is unique to the run.
	ID string

	lock   Lock
	stop   func()
	onLost func(error)

	// renewing is held for the whole of a renewal, and guards claim.
	renewing sync.Mutex
	claim    claim

	mu sync.Mutex
	// renewed is when the last good renewal began: the process may have been paused at any point after.
	renewed time.Time
	err     error
}

func (l *Lease) key() string { return l.lock.Dir + "/" + l.ID + ".json" }

func (l *Lease) owns(c claim) bool { return c.item.Key == l.key() }

// lastKey names the run that took the lease last, and stays when that run ends. A claim cannot show that: a run
// that was paused in the middle of a renewal writes its claim again, whoever has had the stack meanwhile.
func (l *Lease) lastKey() string { return l.lock.Dir + "-last.json" }

func (l *Lease) lastRecord() []byte {
	return fmt.Appendf(nil, `{"format":"belay-lease-last","version":1,"data":{"run":%q}}`, l.ID)
}

func (l *Lease) write(ctx context.Context) error {
	l.claim.Heartbeat = time.Now().UTC()
	data, err := json.Marshal(l.claim)
	if err != nil {
		return err
	}
	return l.lock.Bucket.Write(ctx, l.key(), data)
}

func (l *Lease) withdraw(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	return l.lock.Bucket.Delete(ctx, l.key())
}

func (l *Lease) keep(ctx context.Context) {
	quit, done := make(chan struct{}), make(chan struct{})
	l.stop = func() { close(quit); <-done }
	go func() {
		defer close(done)
		for l.Lost() == nil {
			select {
			case <-quit:
				return
			case <-time.After(l.lock.Timing.Heartbeat):
				_ = l.renew(ctx, 0) // A renewal that merely fails is tried again.
			}
		}
	}()
}

// Hold returns nil if the lease was renewed within the last two heartbeats, and else waits for a renewal. It costs
// nothing while all is well, so it can come right before each write.
func (l *Lease) Hold(ctx context.Context) error {
	fresh := 2 * l.lock.Timing.Heartbeat
	for {
		if err := l.Lost(); err != nil {
			return err
		}
		if l.age() < fresh {
			return nil
		}
		if l.renew(ctx, fresh) == nil || l.Lost() != nil {
			continue
		}

		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(l.lock.Timing.Heartbeat / 10):
		}
	}
}

// Verify asks the backend whether the lease is still held, rather than going by the clock. It writes nothing.
func (l *Lease) Verify(ctx context.Context) error {
	if err := l.Lost(); err != nil {
		return err
	}
	if err := l.checkClaims(ctx); err != nil {
		return err
	}
	return l.checkLast(ctx)
}

// age goes by the wall clock too, since the monotonic one stands still while a machine sleeps.
func (l *Lease) age() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return max(time.Since(l.renewed), time.Now().Round(0).Sub(l.renewed))
}

// renew extends the lease, unless another caller has done so within the given time.
func (l *Lease) renew(ctx context.Context, within time.Duration) error {
	l.renewing.Lock()
	defer l.renewing.Unlock()
	if l.Lost() != nil || l.age() < within {
		return l.Lost()
	}

	started := time.Now()
	giveUp := l.renewed.Add(l.lock.Timing.GiveUp) // Only renew writes it.
	ctx, cancel := context.WithDeadline(ctx, giveUp)
	defer cancel()

	err := l.extend(ctx)
	if time.Now().After(giveUp) {
		err = l.lose(fmt.Sprintf("it could not renew it for %s", l.lock.Timing.GiveUp))
	}
	if l.Lost() != nil {
		_ = l.withdraw(ctx) // The claim that it may just have written again would stop its successor. Release tries too.
	}
	if err != nil {
		return err
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	l.renewed = started
	return nil
}

func (l *Lease) extend(ctx context.Context) error {
	if err := l.checkClaims(ctx); err != nil {
		return err
	}
	if err := l.write(ctx); err != nil {
		return err
	}
	return l.checkLast(ctx)
}

func (l *Lease) checkClaims(ctx context.Context) error {
	claims, err := l.lock.claims(ctx)
	if err != nil {
		return err
	}

	rival := func(c claim) bool { return c.Held && !l.owns(c) }
	if !slices.ContainsFunc(claims, l.owns) || slices.ContainsFunc(claims, rival) {
		return l.lose("it was broken, or taken over")
	}
	return nil
}

func (l *Lease) checkLast(ctx context.Context) error {
	last, err := l.lock.Bucket.Read(ctx, l.lastKey())
	if err != nil && !errors.Is(err, bucket.ErrNotFound) {
		return err
	}
	if !bytes.Equal(last, l.lastRecord()) {
		return l.lose("another run has had the stack since")
	}
	return nil
}

// lose tells the run before it returns, so that whoever is refused a write finds the run stopping already.
func (l *Lease) lose(why string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err == nil {
		l.err = fault.New(fault.Lease, "this run lost its lease: %s", why).
			WithHint("See who holds the stack now with %s, then run %s.", fault.Run("status"), fault.Retry())
		l.onLost(l.err)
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

// Erase is Release for a stack that is removed. It leaves no trace, unless another run has had the lease since.
func (l *Lease) Erase(ctx context.Context) error {
	l.stop()
	err := l.Verify(ctx)
	if err == nil {
		err = l.lock.Bucket.Delete(ctx, l.lastKey())
	}
	return errors.Join(err, l.withdraw(ctx))
}
