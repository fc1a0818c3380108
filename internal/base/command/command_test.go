package command_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/base/command"
)

func shell(t *testing.T, script string) command.Command {
	return command.Command{Args: []string{"sh", "-c", script}, Dir: t.TempDir(), Env: []string{"PATH=/usr/bin:/bin", "GIVEN=yes"},
		Timeout: time.Minute}
}

func TestOnlyExitZeroPasses(t *testing.T) {
	output, err := shell(t, "echo $GIVEN; echo trouble >&2; exit 3").Run(t.Context())
	require.EqualError(t, err, "exit status 3")
	require.Equal(t, "yes\ntrouble\n", output)

	_, err = shell(t, "kill -9 $$").Run(t.Context())
	require.ErrorContains(t, err, "killed")

	lost := shell(t, "")
	lost.Env = nil
	_, err = lost.Run(t.Context())
	require.ErrorContains(t, err, `no program "sh" on PATH`)
}

func TestWhatItHasStartedEndsWithIt(t *testing.T) {
	for _, ending := range []string{"exit 0", "wait"} {
		c := shell(t, "sleep 600 & echo $!; "+ending)
		c.Timeout = 2 * time.Second
		output, err := c.Run(t.Context())
		if ending == "wait" {
			require.EqualError(t, err, "it has not ended after 2s")
		} else {
			require.NoError(t, err)
		}

		require.Eventually(t, func() bool {
			line, _ := os.ReadFile("/proc/" + strings.TrimSpace(output) + "/cmdline") // A zombie has none.
			return len(line) == 0
		}, 10*time.Second, 10*time.Millisecond)
	}
}

func TestOnlyTheLastWholeLinesAreKept(t *testing.T) {
	output, err := shell(t, "yes a-whole-line | head -n 400000; echo last").Run(t.Context())
	require.NoError(t, err)
	require.LessOrEqual(t, len(output), 2<<20)
	require.Equal(t, "last\n", strings.ReplaceAll(output, "a-whole-line\n", ""))
}
