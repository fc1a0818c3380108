package store_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/store"
)

// deployOf stores a revision with the workloads a and b. Words are its outcome, and then what --only has selected.
func deployOf(words string) verb {
	return func(s session) error {
		records, err := s.w.WithKey(s.ctx, stored.Stack{})
		require.NoError(s.t, err)
		history, err := s.w.Revisions.History(s.ctx)
		require.NoError(s.t, err)

		outcome, only, _ := strings.Cut(words, " ")
		entry := store.Entry{Revision: store.Revision{ID: len(history) + 1, Run: store.Run{Outcome: outcome}}}
		entry.Only = strings.Fields(only)
		content := []byte(`{"workloads": [{"name": "a"}, {"name": "b"}]}`)
		if entry.Declared, err = s.w.Revisions.WriteContent(s.ctx, records.Key, content, nil); err != nil {
			return err
		}
		return s.w.Revisions.WriteEntry(s.ctx, records.Key, entry)
	}
}

func TestTheRevisionInWhichEachWorkloadHasLastPassed(t *testing.T) {
	for deploys, want := range map[string]map[string]int{
		"ok, ok":                {"a": 2, "b": 2},
		"ok, bad":               {"a": 1, "b": 1},
		"ok, ok b":              {"a": 2, "b": 2},
		"ok, bad, ok b":         {"a": 1, "b": 3},
		"ok, bad b, ok b":       {"a": 3, "b": 3},
		"ok, bad a, ok a, ok b": {"a": 4, "b": 4},
		"bad, ok b":             {"b": 2},
	} {
		s := newStack(t)
		s.settings.Keep = 10
		for words := range strings.SplitSeq(deploys, ", ") {
			s.must(deployOf(words))
		}
		history, err := s.reader().Revisions.History(t.Context())
		require.NoError(t, err)
		passed, err := s.reader().Revisions.LastPassed(t.Context(), history)
		require.NoError(t, err)

		got := map[string]int{}
		for _, p := range passed {
			got[p.Workload.Name] = p.ID
		}
		require.Equal(t, want, got, deploys)
	}
}

func TestNothingHasPassedInARevisionThatIsGone(t *testing.T) {
	_, err := newStack(t).reader().Revisions.LastPassed(t.Context(), historyOf("ok"))
	require.Error(t, err)
}

func TestAStackThatWasNeverHeldHasNoHolds(t *testing.T) {
	reader := newStack(t).reader()
	undone, err := reader.Records.Undone(t.Context())
	require.NoError(t, err)
	require.Empty(t, undone)

	commits, err := reader.Records.Commits(t.Context())
	require.NoError(t, err)
	require.Empty(t, commits)
}
