//go:build !race

// The real backend links the clouds' SDKs, which take many minutes to compile for the race detector.

package lease_test

import (
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/store/backend"
	"github.com/belay/belay/internal/store/lease"
)

func newLock(t *testing.T, timing lease.Timing) (lease.Lock, string) {
	dir := t.TempDir()
	bucket, err := backend.Open(t.Context(), backend.FileURL(dir), true)
	require.NoError(t, err)
	return lease.Lock{Bucket: bucket, Dir: "lease", Timing: timing}, filepath.Join(dir, "lease")
}

func TestOfRunsThatStartTogetherExactlyOneWins(t *testing.T) {
	for range 10 {
		lock, _ := newLock(t, lease.DefaultTiming())
		won := make(chan *lease.Lease, 8)
		var all sync.WaitGroup
		for range 8 {
			all.Go(func() {
				if held, err := lock.Acquire(t.Context(), "me", "test", 0, func(error) {}); err == nil {
					won <- held
				} else {
					assert.True(t, fault.Is(err, fault.Lease), err)
				}
			})
		}
		all.Wait()
		require.Len(t, won, 1)
		require.NoError(t, (<-won).Release(t.Context()))
	}
}

func TestHeartbeatOutlastsTheExpiry(t *testing.T) {
	lock, _ := newLock(t, lease.Timing{Heartbeat: 20 * time.Millisecond, GiveUp: time.Minute, Expiry: 2 * time.Second})
	var lost atomic.Bool
	held, err := lock.Acquire(t.Context(), "first", "test", 0, func(error) { lost.Store(true) })
	require.NoError(t, err)
	_, err = lock.Acquire(t.Context(), "second", "test", 3*time.Second, nil)
	require.ErrorContains(t, err, "held by first")
	require.False(t, lost.Load())
	require.NoError(t, held.Release(t.Context()))
}

func TestHolderGivesUpWhenItCannotRenew(t *testing.T) {
	lock, dir := newLock(t, lease.Timing{Heartbeat: 20 * time.Millisecond, GiveUp: 200 * time.Millisecond, Expiry: time.Minute})
	lost := make(chan error, 1)
	held, err := lock.Acquire(t.Context(), "me", "test", 0, func(err error) { lost <- err })
	require.NoError(t, err)
	// The driver cannot read a file whose attributes are garbage.
	require.NoError(t, os.WriteFile(filepath.Join(dir, held.ID+".json.attrs"), []byte("{"), 0o600))
	require.ErrorContains(t, <-lost, "lost its lease")
	require.True(t, fault.Is(held.Hold(t.Context()), fault.Lease))
}
