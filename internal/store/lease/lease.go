// Package lease gives one run at a time the use of a stack.
//
// Not every driver can create a key only if it is absent. So a run writes a key of its own, then lists: of two runs
// that overlap, at least one sees the other. Age is the difference of two times that the backend gave, so the
// clocks of the machines need not agree.
package lease

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"os"
	"path"
	"slices"
	"syscall"
	"time"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/store/bucket"
)

// Timing sets how fast leases are renewed and expire. Heartbeat < GiveUp < Expiry.
type Timing struct {
	Heartbeat time.Duration
	// GiveUp is how long a holder goes on without a renewal.
	GiveUp time.Duration
	Expiry time.Duration
}

// DefaultTiming lets a dead holder's lease expire within a minute.
func DefaultTiming() Timing { return Timing{3 * time.Second, 30 * time.Second, 45 * time.Second} }

// Lock hands out the lease of one stack.
type Lock struct {
	Bucket bucket.Bucket
	Dir    string
	Timing Timing
}

// Holder is the run that holds a stack. The times are by its own clock.
type Holder struct {
	Who       string    `json:"who"`
	PID       int       `json:"pid"`
	Command   string    `json:"command"`
	Since     time.Time `json:"since"`
	Heartbeat time.Time `json:"heartbeat"`
}

func (h Holder) String() string {
	return fmt.Sprintf("%s (pid %d), running %s since %s", h.Who, h.PID, h.Command, h.Since.Format(time.RFC3339))
}

type claim struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
	Holder
	// Held is false while the run is still finding out whether it is alone.
	Held bool `json:"held"`
	// Space is the same for processes that see the same PIDs, and empty where that cannot be told.
	Space string `json:"space,omitempty"`

	item bucket.Item
}

func pidSpace() string {
	boot, bootErr := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, namespaceErr := os.Readlink("/proc/self/ns/pid")
	hostname, hostErr := os.Hostname()
	if errors.Join(bootErr, namespaceErr, hostErr) != nil {
		return ""
	}
	return hostname + " " + namespace + " " + string(boot)
}

// knownDead spares the wait for expiry when the holder ran on this machine.
func (c claim) knownDead() bool {
	isLocal := c.Space != "" && c.Space == pidSpace()
	if !isLocal || c.PID <= 0 {
		return false
	}
	return errors.Is(syscall.Kill(c.PID, 0), syscall.ESRCH)
}

func (d Lock) claims(ctx context.Context) ([]claim, error) {
	items, err := d.Bucket.List(ctx, d.Dir+"/")
	var claims []claim
	for _, item := range items {
		if path.Ext(item.Key) != ".json" {
			continue
		}
		data, err := d.Bucket.Read(ctx, item.Key)
		if errors.Is(err, bucket.ErrNotFound) {
			continue
		} else if err != nil {
			return nil, err
		}
		c := claim{item: item}
		if json.Unmarshal(data, &c) != nil {
			c.Held = true // What cannot be read counts until it expires.
			c.Who = "an unknown run"
		}
		claims = append(claims, c)
	}
	return claims, err
}

// Acquire takes the lease, waiting at most wait for it. lost is called if the lease is lost before Release.
func (d Lock) Acquire(ctx context.Context, who, command string, wait time.Duration, lost func(error)) (*Lease, error) {
	l := &Lease{ID: rand.Text()[:12], lock: d, onLost: lost}
	l.claim = claim{Format: "belay-lease", Version: 1, Space: pidSpace(),
		Holder: Holder{Who: who, PID: os.Getpid(), Command: command}}

	deadline := time.Now().Add(wait)
	for attempt := 1; ; attempt++ {
		rival, err := l.try(ctx)
		if err == nil && rival == nil {
			l.keep(context.WithoutCancel(ctx))
			return l, nil
		}
		if err := errors.Join(err, l.withdraw(ctx)); err != nil {
			return nil, err
		}
		// A rival that only claims may withdraw too, so that is no reason to give up yet.
		staysInTheWay := rival.Held || attempt > 12
		if staysInTheWay && time.Now().After(deadline) {
			return nil, fault.New(fault.Lease, "the stack is held by %s", rival.Holder)
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(mathrand.N(time.Duration(min(attempt, 10)) * 100 * time.Millisecond)):
		}
	}
}

// try returns the claim that is in the way, or nil once the lease is held.
func (l *Lease) try(ctx context.Context) (*claim, error) {
	started := time.Now()
	l.claim.Held = false
	l.claim.Since = started.UTC().Truncate(time.Second)
	if err := l.write(ctx); err != nil {
		return nil, err
	}
	claims, err := l.lock.claims(ctx)
	if err != nil {
		return nil, err
	}
	own := slices.IndexFunc(claims, l.owns)
	if own < 0 {
		return &claim{}, nil // Someone has just broken all leases; start again.
	}
	var rival *claim
	for i, c := range claims {
		switch {
		case i == own:
		case c.knownDead() || claims[own].item.Written.Sub(c.item.Written) > l.lock.Timing.Expiry:
			if err := l.lock.Bucket.Delete(ctx, c.item.Key); err != nil {
				return nil, err
			}
		case rival == nil || c.Held:
			rival = &c
		}
	}
	if rival != nil {
		return rival, nil
	}

	l.claim.Held = true
	if err := l.write(ctx); err != nil {
		return nil, err
	}
	l.renewed = started
	return nil, l.lock.Bucket.Write(ctx, l.lastKey(), l.lastRecord())
}

// Holder returns who holds the lease, or nil. It writes nothing, so it cannot tell that a lease has expired.
func (d Lock) Holder(ctx context.Context) (*Holder, error) {
	claims, err := d.claims(ctx)
	for _, c := range claims {
		if c.Held && !c.knownDead() {
			return &c.Holder, err
		}
	}
	return nil, err
}

// Alive reports whether the given holder's heartbeat goes on, or its run comes to an end. It writes nothing.
func (d Lock) Alive(ctx context.Context, holder Holder) (bool, error) {
	deadline := time.Now().Add(3 * d.Timing.Heartbeat)
	for time.Now().Before(deadline) {
		now, err := d.Holder(ctx)
		isHeld := err == nil && now != nil
		if !isHeld || !now.Heartbeat.Equal(holder.Heartbeat) {
			return true, err
		}
		time.Sleep(d.Timing.Heartbeat / 10)
	}
	return false, nil
}

// Break removes every claim. A holder that is still alive stops at its next heartbeat.
func (d Lock) Break(ctx context.Context) error {
	items, err := d.Bucket.List(ctx, d.Dir+"/")
	for _, item := range items {
		err = errors.Join(err, d.Bucket.Delete(ctx, item.Key))
	}
	return err
}
