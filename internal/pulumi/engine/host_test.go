package engine

import (
	"runtime/pprof"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAStoppedHostLeavesNoGoroutine(t *testing.T) {
	isServing := func() bool {
		var stacks strings.Builder
		require.NoError(t, pprof.Lookup("goroutine").WriteTo(&stacks, 2))
		return strings.Contains(stacks.String(), "rpcutil.serveWithOptions")
	}

	stop, err := (&host{}).serve()
	require.NoError(t, err)
	require.True(t, isServing())

	stop()
	require.Eventually(t, func() bool { return !isServing() }, 10*time.Second, time.Millisecond)
}
