package noquery

import (
	"go/build"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheTerminalIsDumbUntilRestore(t *testing.T) {
	require.Equal(t, "dumb", os.Getenv("TERM"))

	t.Setenv("TERM", "dumb")
	t.Setenv(saved, "xterm")
	Restore()
	require.Equal(t, "xterm", os.Getenv("TERM"))
	_, isSet := os.LookupEnv(saved)
	require.False(t, isSet, "a child must not inherit it")

	// With nothing saved, there was no TERM.
	Restore()
	_, isSet = os.LookupEnv("TERM")
	require.False(t, isSet)
}

// Any other import could have Go initialize the package after bubbletea.
func TestItImportsOnlySyscall(t *testing.T) {
	own, err := build.ImportDir(".", 0)
	require.NoError(t, err)
	require.Equal(t, []string{"syscall"}, own.Imports)
}
