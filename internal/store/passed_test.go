package store_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/store"
)

func TestNothingHasPassedInARevisionThatIsGone(t *testing.T) {
	_, err := store.LastPassed(t.Context(), newStack(t).reader(), historyOf("ok"))
	require.Error(t, err)
}

func TestAStackThatWasNeverHeldHasNoHolds(t *testing.T) {
	reader := newStack(t).reader()
	undone, err := store.Undone(t.Context(), reader)
	require.NoError(t, err)
	require.Empty(t, undone)

	commits, err := store.Commits(t.Context(), reader)
	require.NoError(t, err)
	require.Empty(t, commits)
}
