package store_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/base/seal/sealtest"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/checkpoint/checkpointtest"
	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/bucket/buckettest"
)

var rollbackHint = regexp.MustCompile("`rollback --to (\\w+)`")

// followHint does what a user would with a stack that does not load, and reports whether that was needed.
func (s *stack) followHint() bool {
	_, err := s.reader().Load(s.t.Context())
	if err == nil {
		return false
	}

	require.True(s.t, fault.Is(err, fault.DamagedState), err)
	match := rollbackHint.FindStringSubmatch(fault.Of(err).Hint(word))
	require.NotNil(s.t, match, "the hint of %q names a command", err)
	s.must(rollback(match[1]))
	return true
}

func damages() map[string]func(string) string {
	return map[string]func(string) string{
		"cut short":  func(whole string) string { return whole[:len(whole)/2] },
		"last byte":  func(whole string) string { return whole[:len(whole)-2] },
		"empty":      func(string) string { return "" },
		"garbage":    func(string) string { return "\x00\xff garbage\n" },
		"other JSON": func(string) string { return `{"hello":"world"}` },
	}
}

func TestEachDamagedRecordMendsItselfOrNamesACommand(t *testing.T) {
	for name, c := range map[string]struct {
		then         []verb
		key          string
		needsCommand bool
	}{
		"the state":         {nil, stateKey, true},
		"the baseline":      {nil, baselineKey, false},
		"the identity":      {nil, identityKey, false},
		"the past runs":     {nil, runsKey, false},
		"the last snapshot": {nil, snapshotKey(2), false},
		"the layout":        {nil, ".pulumi/meta.yaml", false},

		"a deploy's journal":                {[]verb{deadDeploy("a", "b", "c")}, journalKey, false},
		"the journal of an idle refresh":    {[]verb{deadRefresh()}, journalKey, false},
		"the journal of one that dropped":   {[]verb{deadRefresh("a")}, journalKey, true},
		"the snapshot that a refresh needs": {[]verb{deadRefresh("a")}, snapshotKey(2), true},
	} {
		start := newStack(t, deploy("a", "b"))
		identity := start.load().Identity
		start.must(c.then...)

		for how, damage := range damages() {
			t.Run(name+"/"+how, func(t *testing.T) {
				s := start.clone(t)
				s.put(c.key, damage(s.get(c.key)))

				require.Equal(t, c.needsCommand, s.followHint())
				require.Equal(t, identity, s.load().Identity)

				s.must(deploy("a", "b", "c"))
				s.log = nil
				records := s.load()
				require.Equal(t, "first-a first-b first-c", summarize(records).Baseline)
				require.Nil(t, records.Journal)
				require.Empty(t, s.log, "nothing is damaged any more")
			})
		}
	}
}

func TestALostBaselineIsSureOfNothing(t *testing.T) {
	s := newStack(t, deploy("a"))
	format := seal.Format{Name: "belay-baseline", Version: 1}
	foreign, err := seal.Seal(t.Context(), sealtest.Keyring("other").Key(), format, nil, nil)
	require.NoError(t, err)
	s.put(baselineKey, string(foreign))

	records := s.load()
	require.True(t, records.BaselineLost)
	require.True(t, records.Baseline.Items[ot.ConfigMap("a")].Tainted)
	require.Len(t, s.log, 1)
}

func TestAWrongPassphraseIsNoDamage(t *testing.T) {
	s := newStack(t, deploy("a"))
	_, err := store.Open(s.memory, sealtest.Keyring("other"), s.settings, &s.log).Load(t.Context())
	require.True(t, fault.Is(err, fault.Passphrase), err)
	require.Empty(t, s.log)
}

func TestABackendThatDoesNotAnswerIsNeitherDamageNorANewStack(t *testing.T) {
	s := newStack(t, deploy("a"), deadDeploy("b"))
	for _, down := range []string{stateKey, baselineKey, identityKey, journalKey} {
		flaky := buckettest.Hooked{Bucket: s.memory, Before: func(request, key string) error {
			if request == "read" && key == down {
				return buckettest.ErrDown
			}
			return nil
		}}

		_, err := s.open(flaky).Load(t.Context())
		require.ErrorIs(t, err, buckettest.ErrDown, down)
		require.Empty(t, s.log)
	}
}

func TestALaterFormatIsRefusedAndLeftAlone(t *testing.T) {
	for _, key := range []string{journalKey, identityKey, baselineKey} {
		t.Run(key, func(t *testing.T) {
			s := newStack(t, deploy("a"), deadDeploy("b"))
			later := regexp.MustCompile(`"version":\d+`).ReplaceAllString(s.get(key), `"version":99`)
			s.put(key, later)

			require.ErrorContains(t, s.run(s.memory, deploy("c")), "use a later belay")
			require.Equal(t, later, s.get(key))
			require.Empty(t, s.log)
		})
	}

	t.Run("what no deploy needs", func(t *testing.T) {
		const runs = `{"format":"belay-runs","version":2,"data":"another shape"}`
		s := newStack(t, deploy("a"))
		s.put(runsKey, runs)
		s.put(snapshotKey(1), strings.Replace(s.get(snapshotKey(1)), `"version":1`, `"version":2`, 1))

		require.ErrorContains(t, s.run(s.memory, rollback("1")), "use a later belay")
		require.Equal(t, runs, s.get(runsKey))
	})
}

func TestAStackWithAnyTraceIsNotNew(t *testing.T) {
	backup := string(checkpointtest.New(checkpointtest.Entry(ot.ConfigMap("a"), "first-a")).Bytes())
	empty := string(checkpoint.New(checkpointtest.Name(), checkpointtest.Keyring.Key().Provider).Bytes())

	for name, loss := range map[string]func(*stack){
		"the state is missing": func(s *stack) { s.remove(stateKey) },
		"the state is empty":   func(s *stack) { s.put(stateKey, empty) },
		"only the engine's backup is left": func(s *stack) {
			s.memory = &buckettest.Memory{}
			s.put(stateKey+".bak", backup)
			s.put(".pulumi/backups/shop/dev/dev.1.json", "{")
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStack(t, deploy("a"))
			loss(s)

			_, err := s.reader().State(t.Context())
			require.ErrorContains(t, err, "this is not a new stack")
			require.True(t, s.followHint())
			require.Equal(t, "first-a", uids(s.load().State))
		})
	}
}

func TestWithNoWayBackTheHintSaysWhatIsLeft(t *testing.T) {
	for name, c := range map[string]struct{ key, content, hint string }{
		"only a damaged snapshot": {snapshotKey(1), "{", "`snapshots`"},
		"only a damaged state":    {stateKey, "{", "a deploy then finds the stack's objects"},
		"the old layout":          {".pulumi/stacks/dev.json", "{}", "`pulumi state upgrade`"},
		"a later layout":          {".pulumi/meta.yaml", "version: 2\n", "`pulumi state upgrade`"},
	} {
		s := newStack(t)
		s.put(c.key, c.content)

		_, err := s.reader().Load(t.Context())
		require.Error(t, err, name)
		require.Contains(t, fault.Of(err).Hint(word), c.hint, name)
	}
}

func TestANewStackHasNothing(t *testing.T) {
	records := newStack(t).load()
	require.Equal(t, summary{}, summarize(records))
	require.Contains(t, fault.Of(records.RequireState()).Hint(word), "`deploy`")
	require.NoError(t, newStack(t, deploy()).load().RequireState())
}

func TestUntilARefreshIsJudgedTheStateFromBeforeCounts(t *testing.T) {
	records := newStack(t, deploy("a", "b"), deadRefresh("a")).load()
	require.Equal(t, object.Sorted(refs("a", "b")), object.Sorted(records.State.Resources()))
}
