package limit_test

import (
	"context"
	"runtime"
	"runtime/debug"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/base/limit"
)

// allocate makes twice the limit, a megabyte at a time.
func allocate(keeps bool, ended chan<- struct{}) func(context.Context) (int, error) {
	return func(ctx context.Context) (int, error) {
		defer close(ended)
		var kept [][]byte
		for i := 0; i < 2*limit.Memory>>20 && ctx.Err() == nil; i++ {
			if !keeps {
				kept = nil
			}
			kept = append(kept, make([]byte, 1<<20))
			time.Sleep(time.Millisecond)
		}
		return len(kept), nil
	}
}

// The bubble's clock stands still during a collection, so that a busy machine gives the same result.
func TestWhatIsKeptCountsAndGarbageDoesNot(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	synctest.Test(t, func(t *testing.T) {
		_, err := limit.Run(t.Context(), allocate(false, make(chan struct{})))
		require.NoError(t, err)

		runtime.GC()
		ended := make(chan struct{})
		_, err = limit.Run(t.Context(), allocate(true, ended))
		require.ErrorIs(t, err, limit.ErrPassed)
		require.ErrorContains(t, err, "200 MiB")
		<-ended
	})
}

func TestWorkThatDoesNotEndIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		never := make(chan struct{})
		defer close(never)
		_, err := limit.Run(t.Context(), func(context.Context) (struct{}, error) { return <-never, nil })
		require.ErrorContains(t, err, "longer than the limit of 3m")
	})
}
