package git_test

import (
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/hold"
	"github.com/belay/belay/internal/source/git"
)

func run(t *testing.T, dir string, args ...string) {
	command := exec.CommandContext(t.Context(), "git", append([]string{"-c", "user.name=t", "-c", "user.email=t@t"}, args...)...)
	command.Dir = dir
	command.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_COMMITTER_DATE=2026-01-02T03:04:05+02:00")
	output, err := command.CombinedOutput()
	require.NoError(t, err, "%s", output)
}

func TestOrderInAFullAndAShallowClone(t *testing.T) {
	ctx, none := t.Context(), func(string) string { return "" }
	full := git.Checkout{Dir: t.TempDir(), Getenv: none}
	require.Empty(t, full.Head(ctx))
	commit := func(subject string) string {
		run(t, full.Dir, "commit", "--allow-empty", "-m", subject+"\n\nparent of no commit")
		return full.Head(ctx)
	}

	run(t, full.Dir, "init")
	first, second := commit("first"), commit("second")
	run(t, full.Dir, "checkout", "-b", "side", first)
	side := commit("side")
	require.Equal(t, "second", full.Subject(ctx, second))
	require.Equal(t, hold.Older, full.Order(ctx, first, second))
	require.Equal(t, hold.NotOlder, full.Order(ctx, second, first))
	require.Equal(t, hold.NotOlder, full.Order(ctx, side, second))
	require.Equal(t, hold.Unknown, full.Order(ctx, "--help", second))

	shallow := git.Checkout{Dir: t.TempDir(), Getenv: none}
	run(t, shallow.Dir, "clone", "--depth", "1", "file://"+full.Dir, ".")
	require.Equal(t, hold.Unknown, shallow.Order(ctx, first, side))
	require.Equal(t, hold.Commit{ID: side, Parents: []string{first}, Time: time.Date(2026, 1, 2, 1, 4, 5, 0, time.UTC)},
		shallow.Describe(ctx, side))
	require.Equal(t, hold.Commit{ID: second}, shallow.Describe(ctx, second))
}
