package initgc

import (
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRestore(t *testing.T) {
	defer debug.SetGCPercent(before)

	debug.SetGCPercent(percent)
	Restore()
	require.Equal(t, before, debug.SetGCPercent(37))

	Restore()
	require.Equal(t, 37, debug.SetGCPercent(before), "a program's own choice stays")
}
