package store_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/checkpoint/checkpointtest"
	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
	"github.com/belay/belay/internal/store"
)

// The engine's records of a run.
const (
	up            = `{"kind":"update","result":"succeeded"}`
	failedUp      = `{"kind":"update","result":"failed"}`
	idleRefresh   = `{"kind":"refresh","result":"succeeded","resourceChanges":{"same":2}}`
	lossyRefresh  = `{"kind":"refresh","result":"succeeded","resourceChanges":{"delete":1}}`
	failedRefresh = `{"kind":"refresh","result":"failed"}`
	belaysRefresh = `{"kind":"refresh","result":"succeeded","message":"belay run 7","resourceChanges":{"delete":1}}`
)

// ownersRun is a run of plain Pulumi, and the ConfigMaps that it leaves in the state. A name may end in ":option".
// One with no record is an edit of the state.
type ownersRun struct{ record, names string }

func stateOf(names string) *checkpoint.State {
	var entries []checkpoint.Entry
	for _, word := range strings.Fields(names) {
		parts := strings.Split(word, ":")
		entries = append(entries, checkpointtest.Entry(ot.ConfigMap(parts[0]), "uid-"+parts[0], parts[1:]...))
	}
	return checkpointtest.New(entries...)
}

// ownedBy returns an external stack whose runs have the stamps 1, 2 and so on.
func ownedBy(t *testing.T, runs ...ownersRun) *stack {
	s := newStack(t)
	s.settings.External = true
	for i, run := range runs {
		s.owner(int64(i+1), run)
	}
	return s
}

func (s *stack) owner(stamp int64, run ownersRun) {
	content := string(stateOf(run.names).Bytes())
	s.put(stateKey, content)
	if run.record != "" {
		s.put(fmt.Sprintf(".pulumi/history/shop/dev/dev-%d.history.json", stamp), run.record)
		s.put(fmt.Sprintf(".pulumi/history/shop/dev/dev-%d.checkpoint.json", stamp), content)
	}
}

func (s *stack) drops() string {
	s.t.Helper()
	drops, err := s.reader().EngineHistory.Drops(s.t.Context(), s.load().State)
	require.NoError(s.t, err)
	drops, err = s.reader().EngineHistory.Unrepaired(s.t.Context(), drops)
	require.NoError(s.t, err)

	var words []string
	for _, drop := range drops {
		words = append(words, drop.Entry.Ref.Name+"@"+drop.From)
	}
	return strings.Join(words, " ")
}

func TestWhatTheOwnersRunsHaveDropped(t *testing.T) {
	for name, c := range map[string]struct {
		runs []ownersRun
		want string
	}{
		"a refresh":              {[]ownersRun{{up, "a b c"}, {lossyRefresh, "a"}}, "b@backup-1 c@backup-1"},
		"one that failed":        {[]ownersRun{{up, "a b"}, {failedRefresh, "a"}}, "b@backup-1"},
		"a failed up --refresh":  {[]ownersRun{{up, "a b c:retainOnDelete"}, {failedUp, "a"}}, "b@backup-1"},
		"a retained entry":       {[]ownersRun{{up, "a b:retainOnDelete"}, {lossyRefresh, "a"}}, "b@backup-1"},
		"two in a row":           {[]ownersRun{{up, "a b c"}, {lossyRefresh, "a b"}, {lossyRefresh, "a"}}, "b@backup-2 c@backup-1"},
		"later runs":             {[]ownersRun{{up, "a b"}, {lossyRefresh, "a"}, {idleRefresh, "a"}, {up, "a c"}}, "b@backup-1"},
		"dropped twice":          {[]ownersRun{{up, "a b"}, {lossyRefresh, "a"}, {up, "a b"}, {lossyRefresh, "a"}}, "b@backup-3"},
		"after a rejected one":   {[]ownersRun{{up, "a b"}, {belaysRefresh, "a"}, {lossyRefresh, "a"}}, "b@backup-1"},
		"an update's own delete": {[]ownersRun{{up, "a b"}, {up, "a"}}, ""},
		"brought back":           {[]ownersRun{{up, "a b"}, {lossyRefresh, "a"}, {up, "a b"}}, ""},
		"and then let go":        {[]ownersRun{{up, "a b"}, {lossyRefresh, "a"}, {up, "a b"}, {"", "a"}}, ""},
		"an edit of the state":   {[]ownersRun{{up, "a b"}, {"", "a"}, {idleRefresh, "a"}}, ""},
		"what was only read":     {[]ownersRun{{up, "a b:external"}, {lossyRefresh, "a"}}, ""},
		"what belay has judged":  {[]ownersRun{{up, "a b"}, {belaysRefresh, "a"}}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := ownedBy(t, c.runs...)
			require.Equal(t, c.want, s.drops())
			require.Empty(t, s.log)
		})
	}
}

func keep(s session) error {
	if _, err := s.w.Load(s.ctx); err != nil {
		return err
	}
	_, err := s.w.Keep(s.ctx, "on demand")
	return err
}

func TestARollbackMendsADropUntilTheNext(t *testing.T) {
	s := ownedBy(t, ownersRun{up, "a b"}, ownersRun{lossyRefresh, "a"})
	s.must(rollback("backup-1"))
	require.Empty(t, s.drops())

	s.owner(0, ownersRun{"", "a"})
	require.Empty(t, s.drops(), "the owner has let it go")

	s.owner(time.Now().Add(time.Minute).UnixNano(), ownersRun{lossyRefresh, "a"})
	require.Equal(t, "b@2", s.drops())
}

func TestADropFromAnImportedStackNeedsASnapshot(t *testing.T) {
	later := time.Now().Add(time.Minute).UnixNano()
	s := ownedBy(t, ownersRun{"", "a b"})
	s.owner(later, ownersRun{lossyRefresh, "a"})
	require.Empty(t, s.drops())
	require.Len(t, s.log, 1)

	s = ownedBy(t, ownersRun{"", "a b"})
	s.must(keep, keep)
	require.Len(t, s.snapshots(), 2, "one that was asked for is never discarded")
	s.owner(later, ownersRun{lossyRefresh, "a"})
	require.Equal(t, "b@2", s.drops())
}

func TestBackupsAreListedOnceAndOpened(t *testing.T) {
	s := ownedBy(t)
	s.put(".pulumi/backups/shop/dev/dev.5.json", string(stateOf("old").Bytes()))
	s.owner(10, ownersRun{up, "a b"})
	s.put(".pulumi/backups/shop/dev/dev.11.json", s.get(stateKey))
	s.owner(20, ownersRun{belaysRefresh, "a"})
	s.owner(30, ownersRun{"{", "a"})
	s.owner(40, ownersRun{failedRefresh, "a"})
	s.put(".pulumi/history/shop/dev/dev-40.checkpoint.json", "{")

	backups, total, err := s.reader().EngineHistory.Backups(t.Context())
	require.NoError(t, err)
	var rows []string
	for _, b := range backups[1:] {
		rows = append(rows, fmt.Sprint(b.ID, " ", b.Entries, " ", b.Reason))
	}
	require.Equal(t, 5, total)
	require.True(t, backups[0].Rejected)
	require.Equal(t, []string{"backup-30 1 after a pulumi run", "backup-20 1 after a belay refresh",
		"backup-10 2 after a pulumi update", "backup-5 1 after a pulumi run"}, rows)

	s.settings.Keep = 1
	saved, snapshot, err := s.reader().Snapshots.Open(t.Context(), "backup-10")
	require.NoError(t, err)
	require.Equal(t, "uid-a uid-b", uids(saved))
	updates, err := s.reader().EngineHistory.UpdatesSince(t.Context(), snapshot)
	require.NoError(t, err)
	require.Equal(t, []string{"a pulumi run at 1970-01-01T00:00:00Z", "a failed pulumi refresh at 1970-01-01T00:00:00Z"}, updates)

	for id, reason := range map[string]fault.Reason{"backup-40": fault.Failed, "backup-41": fault.Input, "backup-": fault.Input} {
		_, _, err = s.reader().Snapshots.Open(t.Context(), id)
		require.True(t, fault.Is(err, reason), id)
	}
	updates, err = s.reader().EngineHistory.UpdatesSince(t.Context(), store.Snapshot{ID: "1", Time: time.Now()})
	require.NoError(t, err)
	require.Empty(t, updates)
}

func TestADamagedBackupHidesNoOtherDrop(t *testing.T) {
	s := ownedBy(t, ownersRun{up, "a b c"}, ownersRun{lossyRefresh, "a b"}, ownersRun{lossyRefresh, "a"})
	s.put(".pulumi/history/shop/dev/dev-1.checkpoint.json", "{")
	require.Equal(t, "b@backup-2", s.drops())
	require.Len(t, s.log, 1)
}

func TestWhatWasDeployedBeforeARefresh(t *testing.T) {
	const targetedUp = `{"kind":"update","result":"succeeded","environment":{"pulumi.flag.target":"set"}}`
	for name, c := range map[string]struct {
		runs []ownersRun
		want string
	}{
		"one refresh":      {[]ownersRun{{up, "a b"}, {lossyRefresh, "a"}}, "a b"},
		"two":              {[]ownersRun{{up, "a b"}, {lossyRefresh, "a"}, {idleRefresh, "a"}}, "a b"},
		"a whole deploy":   {[]ownersRun{{up, "a b"}, {lossyRefresh, "a"}, {up, "a c"}}, ""},
		"that of a part":   {[]ownersRun{{up, "a b c"}, {lossyRefresh, "a c"}, {targetedUp, "a d"}}, "a b d"},
		"and no refresh":   {[]ownersRun{{up, "a b"}, {targetedUp, "a"}}, ""},
		"belay's own":      {[]ownersRun{{up, "a b"}, {belaysRefresh, "a"}}, ""},
		"no deploy at all": {[]ownersRun{{idleRefresh, "a"}}, ""},
	} {
		refreshed, err := ownedBy(t, c.runs...).reader().EngineHistory.Refreshed(t.Context())
		require.NoError(t, err)

		var names []string
		if refreshed != nil {
			for _, ref := range object.Sorted(refreshed.From.Resources()) {
				names = append(names, ref.Name)
			}
		}
		require.Equal(t, c.want, strings.Join(names, " "), name)
	}
}
