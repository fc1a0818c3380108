package store_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/model/checkpoint/checkpointtest"
	"github.com/belay/belay/internal/store"
)

func TestRunsThatChangeNothingUseUpNoSnapshots(t *testing.T) {
	ab := deploy("a", "b")
	for name, c := range map[string]struct{ first, idle verb }{
		"a deploy":                 {ab, ab},
		"a refresh":                {ab, refresh()},
		"a deploy after a refresh": {refresh(), ab},
		"a rejected refresh":       {refresh("a"), refresh("a")},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStack(t, deploy("a"), ab, c.first)
			before := s.snapshots()

			s.must(c.idle, c.idle, c.idle)
			require.Equal(t, before, s.snapshots())
		})
	}
}

func TestAWriterKnowsWhatItHasDone(t *testing.T) {
	for name, c := range map[string]struct {
		verb                verb
		before              string
		changed, unfinished bool
	}{
		"a deploy":      {deploy("b"), "3", true, false},
		"an idle one":   {deploy("a"), "2", false, false},
		"one that dies": {deadDeploy("b"), "3", false, true},
	} {
		var w *store.Writer
		newStack(t, deploy("a"), func(s session) error {
			w = s.w
			return c.verb(s)
		})
		require.Equal(t, []any{c.before, c.changed, c.unfinished}, []any{w.Before(), w.Changed(), w.Unfinished()}, name)
	}
}

func TestOnlyTheNewestRecordsAreKept(t *testing.T) {
	s := newStack(t)
	s.settings.Keep = 3
	for i := range 22 {
		s.put(fmt.Sprintf(".pulumi/backups/shop/dev/dev.%02d.json", i), "")
		s.must(deploy(fmt.Sprint("o", i)))
	}

	require.Len(t, s.snapshots(), 3)
	require.Equal(t, "first-o21", s.lastGoodUIDs())
	require.Len(t, s.memory.Contents(".pulumi/backups/"), 3)
	require.Contains(t, s.memory.Contents(".pulumi/backups/"), ".pulumi/backups/shop/dev/dev.21.json")

	runs, err := s.reader().Records.Runs(t.Context())
	require.NoError(t, err)
	require.Len(t, runs, 20)
}

func TestRejectedSnapshotsNeverPushOutTheLastGoodOne(t *testing.T) {
	s := newStack(t, deploy("a", "b"))
	s.settings.Keep = 1
	s.must(refresh("a"), refresh("b"), refresh("a", "b"))

	require.Len(t, s.snapshots(), 2)
	require.Equal(t, "first-a first-b", s.lastGoodUIDs())
}

func TestWhatARollbackRestoresByDefault(t *testing.T) {
	a, ab := deploy("a"), deploy("a", "b")
	for name, c := range map[string]struct {
		history []verb
		want    string
	}{
		"the state before the last change":   {[]verb{a, ab, ab}, "3"},
		"never a rejected one":               {[]verb{a, ab, refresh("a")}, "3"},
		"the one before a refresh that died": {[]verb{a, ab, deadRefresh("a")}, "4"},
		"the backup, if there is no other":   {nil, store.BackupID},
	} {
		s := newStack(t, c.history...)
		id, err := s.reader().Snapshots.LastBeforeChange(t.Context(), s.load())
		require.NoError(t, err, name)
		require.Equal(t, c.want, id, name)
	}

	s := newStack(t, deploy())
	_, err := s.reader().Snapshots.LastBeforeChange(t.Context(), s.load())
	require.ErrorContains(t, err, "no snapshot differs")
}

func TestASnapshotThatDoesNotOpenPointsToTheList(t *testing.T) {
	s := newStack(t, deploy("a"))
	s.put(snapshotKey(1), "{")
	require.True(t, slices.ContainsFunc(s.snapshots(), func(s store.Snapshot) bool { return s.ID == "1" && s.Rejected }))

	for _, id := range []string{"1", "9", "latest", store.BackupID} {
		_, _, err := s.reader().Snapshots.Open(t.Context(), id)
		require.Error(t, err, id)
		require.Contains(t, fault.Of(err).Hint(word), "`snapshots`", id)
	}
}

func TestASavedPlanIsSealed(t *testing.T) {
	plan := store.Plan{Stack: checkpointtest.Name(), Workloads: "a-digest", Allow: store.PlanAllow{Delete: []string{"Namespace/a"}}}
	sealed, err := plan.Seal(t.Context(), checkpointtest.Keyring.Key())
	require.NoError(t, err)
	require.NotContains(t, string(sealed), "a-digest")

	opened, err := store.OpenPlan(t.Context(), checkpointtest.Keyring, sealed)
	require.NoError(t, err)
	require.Equal(t, plan, opened)

	_, err = store.OpenPlan(t.Context(), checkpointtest.Keyring, sealed[:len(sealed)-1])
	require.ErrorIs(t, err, seal.ErrDamaged)
}
