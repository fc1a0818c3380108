package lease_test

import (
	"context"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/object/objecttest"
	"github.com/belay/belay/internal/store/bucket"
	"github.com/belay/belay/internal/store/bucket/buckettest"
	"github.com/belay/belay/internal/store/lease"
)

// These tests run on synctest's clock, so the default timing costs no time.

func lockOn(b bucket.Bucket) lease.Lock {
	return lease.Lock{Bucket: b, Dir: "lease", Timing: lease.DefaultTiming()}
}

func acquire(t *testing.T, b bucket.Bucket, who string, wait time.Duration) *lease.Lease {
	t.Helper()
	held, err := lockOn(b).Acquire(t.Context(), who, "deploy", wait, func(error) {})
	require.NoError(t, err)
	return held
}

// failing returns a bucket that is down while the flag is set.
func failing(b bucket.Bucket, down *atomic.Bool) bucket.Bucket {
	return buckettest.Hooked{Bucket: b, Before: func(string, string) error {
		if down.Load() {
			return buckettest.ErrDown
		}
		return nil
	}}
}

// pausing returns a bucket on which a run stands still for two minutes before the nth write of its claim.
func pausing(b bucket.Bucket, n int64) bucket.Bucket {
	var writes atomic.Int64
	return buckettest.Hooked{Bucket: b, Before: func(request, key string) error {
		if request == "write" && strings.HasPrefix(key, "lease/") && writes.Add(1) == n {
			time.Sleep(2 * time.Minute)
		}
		return nil
	}}
}

func TestTwoRunsNeverHoldAStackAtOnce(t *testing.T) {
	objecttest.ForSeeds(t, 50, func(t *testing.T, dice objecttest.Dice) {
		synctest.Test(t, func(t *testing.T) {
			memory := &buckettest.Memory{}
			var holders atomic.Int64
			var runs sync.WaitGroup

			for range 4 {
				latency, work := time.Duration(dice.IntN(50))*time.Millisecond, time.Duration(dice.IntN(8000))*time.Millisecond
				slow := buckettest.Hooked{Bucket: memory, Before: func(string, string) error {
					time.Sleep(latency)
					return nil
				}}
				runs.Go(func() { holdAlone(t, slow, &holders, work) })
			}

			runs.Wait()
			require.Empty(t, memory.Contents("lease/"))
		})
	})
}

func holdAlone(t *testing.T, b bucket.Bucket, holders *atomic.Int64, work time.Duration) {
	held, err := lockOn(b).Acquire(t.Context(), "run", "deploy", time.Hour, func(err error) { t.Error(err) })
	if !assert.NoError(t, err) {
		return
	}

	assert.EqualValues(t, 1, holders.Add(1))
	time.Sleep(work)
	assert.NoError(t, held.Verify(t.Context()))
	holders.Add(-1)
	assert.NoError(t, held.Release(t.Context()))
}

func TestALiveHolderKeepsTheStack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		memory := &buckettest.Memory{}
		held := acquire(t, memory, "ann", 0)

		_, err := lockOn(memory).Acquire(t.Context(), "bob", "deploy", time.Minute, nil)
		require.True(t, fault.Is(err, fault.Lease))
		require.ErrorContains(t, err, "held by ann")

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err = lockOn(memory).Acquire(ctx, "bob", "deploy", time.Minute, nil)
		require.ErrorIs(t, err, context.DeadlineExceeded)

		require.NoError(t, held.Hold(t.Context()))
		require.NoError(t, held.Release(ctx), "even with a context that has ended")
		require.Empty(t, memory.Contents("lease/"))
	})
}

var ownPID = regexp.MustCompile(`"pid":\d+`)

func TestAClaimThatNobodyRenewsGivesWay(t *testing.T) {
	_, procErr := os.Stat("/proc/self/ns/pid")
	ended := func(claim string) string { return ownPID.ReplaceAllString(claim, `"pid":2147483647`) }

	for name, c := range map[string]struct {
		edit   func(string) string
		atOnce bool
	}{
		"of a process that may be alive": {func(claim string) string { return claim }, false},
		"that does not parse":            {func(string) string { return "{" }, false},
		"of a process that has ended":    {ended, procErr == nil},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				memory := &buckettest.Memory{}
				earlier := acquire(t, memory, "ann", 0)
				claim := memory.Contents("lease/")["lease/"+earlier.ID+".json"]
				require.NoError(t, earlier.Release(t.Context()))
				require.NoError(t, memory.Write(t.Context(), "lease/dead.json", []byte(c.edit(claim))))

				started := time.Now()
				held := acquire(t, memory, "bob", time.Minute)
				require.Equal(t, c.atOnce, time.Since(started) <= lease.DefaultTiming().Expiry)
				require.NoError(t, held.Release(t.Context()))
			})
		})
	}
}

func TestWritesWaitForARenewalThatIsOverdue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var down atomic.Bool
		held := acquire(t, failing(&buckettest.Memory{}, &down), "ann", 0)
		down.Store(true)

		time.Sleep(5 * time.Second)
		require.NoError(t, held.Hold(t.Context()))
		require.ErrorIs(t, held.Verify(t.Context()), buckettest.ErrDown)

		time.Sleep(2 * time.Second)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, held.Hold(ctx), context.DeadlineExceeded)

		time.AfterFunc(5*time.Second, func() { down.Store(false) })
		require.NoError(t, held.Hold(t.Context()))
		require.False(t, down.Load())
		require.NoError(t, held.Release(t.Context()))
	})
}

func TestAHolderThatCannotRenewStopsBeforeItsLeaseExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var down atomic.Bool
		lost, started := make(chan error, 2), time.Now()
		held, err := lockOn(failing(&buckettest.Memory{}, &down)).Acquire(t.Context(), "ann", "deploy", 0, func(e error) { lost <- e })
		require.NoError(t, err)
		down.Store(true)

		require.ErrorContains(t, <-lost, "could not renew")
		require.Less(t, time.Since(started), lease.DefaultTiming().Expiry)

		down.Store(false)
		require.True(t, fault.Is(held.Hold(t.Context()), fault.Lease), "it stays lost")
		require.True(t, fault.Is(held.Verify(t.Context()), fault.Lease))
		require.NoError(t, held.Release(t.Context()))
		require.Empty(t, lost, "the run is told once")
	})
}

func TestABrokenLeaseIsLostAtTheNextHeartbeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		memory := &buckettest.Memory{}
		held := acquire(t, memory, "ann", 0)
		require.NoError(t, lockOn(memory).Break(t.Context()))

		time.Sleep(lease.DefaultTiming().Heartbeat + time.Second)
		require.ErrorContains(t, held.Lost(), "broken, or taken over")
		require.Empty(t, memory.Contents("lease/"))
		require.NoError(t, held.Release(t.Context()))
	})
}

func TestAPausedHolderNoticesThatAnotherRunHasHadTheStack(t *testing.T) {
	// The first write of a claim comes before any listing.
	for name, write := range map[string]int64{"while it takes the lease": 2, "while it renews it": 3} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				memory := &buckettest.Memory{}
				var other sync.WaitGroup
				other.Go(func() {
					time.Sleep(time.Minute)
					holdAlone(t, memory, &atomic.Int64{}, time.Second)
				})

				paused := acquire(t, pausing(memory, write), "ann", 0)
				time.Sleep(2*time.Minute + 4*time.Second)
				other.Wait()

				require.True(t, fault.Is(paused.Hold(t.Context()), fault.Lease))
				require.NoError(t, paused.Release(t.Context()))
			})
		})
	}
}

// A pause may be too short for the clock to tell: someone breaks the lease, and another run comes and goes.
func TestAHolderThatWritesItsClaimBackNoticesTheRunInBetween(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		memory := &buckettest.Memory{}
		var armed atomic.Bool
		held := acquire(t, buckettest.Hooked{Bucket: memory, Before: func(request, _ string) error {
			if request == "write" && armed.Swap(false) {
				assert.NoError(t, lockOn(memory).Break(t.Context()))
				holdAlone(t, memory, &atomic.Int64{}, 0)
			}
			return nil
		}}, "ann", 0)
		armed.Store(true)

		time.Sleep(lease.DefaultTiming().Heartbeat + time.Second)
		require.ErrorContains(t, held.Hold(t.Context()), "another run has had the stack since")
		require.NoError(t, held.Release(t.Context()))
	})
}

func TestAliveGoesByTheHeartbeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var down atomic.Bool
		memory := &buckettest.Memory{}
		held := acquire(t, failing(memory, &down), "ann", 0)

		for _, beating := range []bool{true, false} {
			down.Store(!beating)
			synctest.Wait()
			holder, err := lockOn(memory).Holder(t.Context())
			require.NoError(t, err)

			alive, err := lockOn(memory).Alive(t.Context(), *holder)
			require.NoError(t, err)
			require.Equal(t, beating, alive)
		}

		down.Store(false)
		require.NoError(t, held.Release(t.Context()))
	})
}

func TestARunThatWakesUpDoesNotStopItsSuccessor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		memory := &buckettest.Memory{}
		paused := acquire(t, pausing(memory, 3), "ann", 0)
		time.Sleep(time.Minute + time.Second)
		successor := acquire(t, memory, "bob", 0)

		time.Sleep(time.Minute + 6*time.Second)
		assert.Error(t, paused.Lost())
		assert.NoError(t, successor.Lost())
		assert.NoError(t, paused.Release(t.Context()))
		assert.NoError(t, successor.Release(t.Context()))
	})
}
