package checkpoint_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/base/seal/sealtest"
	"github.com/belay/belay/internal/model/checkpoint"
	st "github.com/belay/belay/internal/model/checkpoint/checkpointtest"
	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
)

func entry(name string, options ...string) checkpoint.Entry {
	return st.Entry(ot.ConfigMap(name), name, options...)
}

func text(t *testing.T, e checkpoint.Entry) string {
	data, err := json.Marshal(e)
	require.NoError(t, err)
	return string(data)
}

func ids(entries []checkpoint.Entry) []string {
	var all []string
	for _, e := range entries {
		all = append(all, e.ID)
	}
	return all
}

func randomState(dice ot.Dice) *checkpoint.State {
	var entries []checkpoint.Entry
	for i := range 6 {
		e := ot.Pick(dice, entry(fmt.Sprint(i)), st.Cloud(fmt.Sprint(i), fmt.Sprint("id", i)))
		e = st.With(e, "parent", strconv.Quote(st.New().Entries[0].URN))
		for _, link := range [][2]string{{"parent", "%q"}, {"dependencies", "[%q]"}, {"deletedWith", "%q"}, {"replaceWith", "[%q]"}} {
			if i > 0 && dice.OneIn(2) {
				e = st.With(e, link[0], fmt.Sprintf(link[1], ot.Pick(dice, entries...).URN))
			}
		}
		entries = append(entries, e)
	}
	return st.New(entries...)
}

func TestAStateHoldsTogetherWhateverIsDroppedOrReinstated(t *testing.T) {
	ot.ForSeeds(t, 100, func(t *testing.T, dice ot.Dice) {
		before := randomState(dice)
		original, dropped := before.Bytes(), map[object.Ref]bool{}
		for _, ref := range object.Sorted(before.Resources()) {
			if dice.OneIn(3) {
				dropped[ref] = true
			}
		}

		after, err := checkpoint.Parse(before.WithoutResources(dropped).Bytes())
		require.NoError(t, err)
		require.Equal(t, original, before.Bytes(), "an edit returns a new state")
		require.Len(t, before.Lost(after), len(dropped))
		require.ElementsMatch(t, before.Lost(after), before.Untracked(after))

		for _, lost := range before.Lost(after) {
			require.True(t, dropped[lost.Ref])
			require.NotContains(t, string(after.Bytes()), strconv.Quote(lost.URN))
			after = after.Reinstating(st.Name(), lost)
		}
		require.NoError(t, after.Verify())
		require.Empty(t, before.Lost(after))
	})
}

func TestWhatDoesNotHoldTogetherIsRefused(t *testing.T) {
	holding := func(resources string) string {
		return `{"version":3,"checkpoint":{"latest":{"resources":` + resources + `}}}`
	}

	for data, want := range map[string]string{
		`{"version":3,`:                                  "not whole JSON",
		`{"version":2,"checkpoint":{}}`:                  "version 3 or later",
		holding(`[{"urn":1}]`):                           "not a Pulumi checkpoint",
		holding(`[{"urn":"a"}]`):                         "no URN or type",
		holding(`[{"urn":"a","type":"t","parent":"b"}]`): "not there before it",
		string(st.New(entry("a"), entry("a")).Bytes()):   "is there twice",
	} {
		_, err := checkpoint.Parse([]byte(data))
		require.ErrorContains(t, err, want)
	}
}

func TestIdentify(t *testing.T) {
	for token, want := range map[string]object.Ref{
		"kubernetes:core/v1:ConfigMap":        ot.ConfigMap("a"),
		"kubernetes:core/v1:ConfigMapPatch":   ot.ConfigMap("a"),
		checkpoint.ReleaseType:                ot.Release("a"),
		"kubernetes:example.com/v1:NodePatch": {Group: "example.com", Kind: "NodePatch", Namespace: "ns", Name: "a"},
		"gcp:container/cluster:Cluster":       {Group: "gcp:container", Kind: "Cluster", Name: "my::name"},
		"odd":                                 {Group: ":", Kind: "odd", Name: "my::name"},
	} {
		ref, _ := checkpoint.TypeOf(token, nil).Identify(st.Name().URN(token, "my::name"), "ns/a")
		require.Equal(t, want, ref, token)
	}
}

func TestPinMovesEveryObjectAndNothingElse(t *testing.T) {
	name := st.Name()
	providerURN := name.URN(checkpoint.ProviderType, "default")
	provider := st.With(st.Cloud("p", "1"), "type", strconv.Quote(checkpoint.ProviderType))
	provider = st.With(provider, "urn", strconv.Quote(providerURN))
	cloud := st.Cloud("logs", "1")
	plain := checkpoint.New(name, st.Keyring.Key().Provider).
		With(provider, st.With(entry("a"), "provider", strconv.Quote(providerURN+"::1")), cloud)
	require.False(t, plain.HasPinned(name))
	require.Equal(t, []string{"ns/a"}, ids(plain.Unpinned()))

	pinned := plain.Pin(name)
	require.NoError(t, pinned.Verify())
	require.True(t, pinned.HasPinned(name))
	require.Empty(t, pinned.Unpinned())
	require.NotContains(t, string(pinned.Bytes()), providerURN)
	require.Equal(t, cloud, pinned.Resources()[cloud.Ref])
	require.Equal(t, pinned.Digest(), pinned.Pin(name).Digest())
}

func TestAnEntryWhoseIDChangesIsNotLost(t *testing.T) {
	before := st.New(st.Cloud("logs", "old"), entry("a"), entry("b"))
	after := st.New(st.Cloud("logs", "new"), entry("a").WithUID("namesake"))

	require.Equal(t, []string{"ns/b"}, ids(before.Lost(after)))
	require.Equal(t, []string{"ns/a"}, ids(before.Rebound(after)))
	require.Equal(t, []string{"old", "ns/b"}, ids(before.Untracked(after)), "yet the old bucket is no longer tracked")

	var none *checkpoint.State
	require.Empty(t, slices.Concat(none.Lost(after), none.Untracked(after)))
}

func TestEquivalent(t *testing.T) {
	a, cloud := st.With(entry("a"), "inputs", `{"v":1}`), st.Cloud("logs", "1")
	secret := `{"v":{"4dabf18193072939515e22adb298388d":"1b47061264138c4ac30d75fd1eb44270","ciphertext":"stack:31"}}`
	base := st.New(a, cloud)

	for name, c := range map[string]struct {
		other            *checkpoint.State
		same, withInputs bool
	}{
		"another order":           {st.New(cloud, a), true, true},
		"what a refresh has read": {st.New(st.With(a, "outputs", `{"metadata":{"uid":"a"},"status":1}`), cloud), true, true},
		"inputs encrypted":        {st.New(st.With(a, "inputs", secret), cloud), true, true},
		"other inputs":            {st.New(st.With(a, "inputs", `{"v":2}`), cloud), true, false},
		"another UID":             {st.New(a.WithUID("b"), cloud), false, false},
		"protection":              {st.New(a.Inheriting(entry("a", "protect")), cloud), false, false},
		"another cloud's outputs": {st.New(a, st.With(cloud, "outputs", `{"v":1}`)), false, false},
		"an entry less":           {st.New(a), false, false},
		"a pending operation":     {base.WithPending([]checkpoint.Operation{{Resource: entry("b"), Type: "creating"}}), false, false},
		"no state":                {nil, false, false},
	} {
		require.Equal(t, c.same, base.Equivalent(t.Context(), c.other, st.Keyring.Key(), false), name)
		require.Equal(t, c.withInputs, base.Equivalent(t.Context(), c.other, st.Keyring.Key(), true), name)
	}
}

func TestAHandleStandsForItsObject(t *testing.T) {
	key := st.Keyring.Key()
	job, err := st.Name().Handle(t.Context(), key, ot.Job("a"), "v1beta1", "uid")
	require.NoError(t, err)
	require.Equal(t, []any{ot.Job("a"), "v1beta1", "uid"}, []any{job.Ref, job.Version, job.UID})

	moved := job.WithVersion("v1").WithManager("manager").Rebound("new", []string{"data"})
	require.Equal(t, []string{"v1", "new"}, []string{moved.Version, moved.UID})
	require.NotContains(t, text(t, moved), "batch/v1beta1\"")
	require.Contains(t, text(t, moved), `"additionalSecretOutputs":["data"]`)
	require.Contains(t, text(t, moved), `"__fieldManager":"manager"`)

	release, err := st.Name().Handle(t.Context(), key, ot.Release("web"), "v3", "")
	require.NoError(t, err)
	require.NoError(t, st.New().With(job, release).Verify())

	inputs, secret, err := release.Inputs(t.Context(), key)
	require.NoError(t, err)
	require.True(t, secret, "so that a refresh encrypts the values that it reads")
	require.Equal(t, ot.Parse(t, "{name: web, namespace: ns, values: {}}"), inputs)

	_, _, err = release.Inputs(t.Context(), sealtest.Keyring("other").Key())
	require.ErrorContains(t, err, "cannot decrypt the inputs")
}

func TestEachWaveDependsOnTheOneBefore(t *testing.T) {
	s := st.New().InWaves(st.Name(), [][]checkpoint.Entry{{entry("a")}, nil, {entry("b")}})
	require.NoError(t, s.Verify())

	needs := map[string][]string{}
	for _, e := range s.Entries {
		for _, urn := range e.Dependencies {
			needs[e.URN] = slices.Concat(needs[e.URN], needs[urn], []string{urn})
		}
	}
	require.Contains(t, needs[entry("b").URN], entry("a").URN)
	require.Len(t, s.Resources(), 2)
}

func TestACreateThatWasFoundSupersedesTheEntryOfItsURN(t *testing.T) {
	pending := checkpoint.Operation{Type: "creating", Resource: st.With(entry("a"), "inputs", `{"v":1}`)}
	stored, err := checkpoint.Parse(st.New(entry("a")).WithPending([]checkpoint.Operation{pending}).Bytes())
	require.NoError(t, err)

	for id, entries := range map[string]int{"ns/a": 1, "ns/a-2": 2} {
		created := stored.Pending[0].Created(id)
		next := stored.Superseded(created).With(created)

		require.NoError(t, next.Verify())
		require.Len(t, next.Resources(), entries)
		require.False(t, next.Resources()[created.Ref].Delete)
	}
}

func TestOfTwoEntriesForAnObjectTheOwnerCounts(t *testing.T) {
	owner, reader := entry("a"), st.With(entry("a", "external"), "urn", `"reader"`)
	require.Equal(t, owner, st.ByRef(owner, reader)[owner.Ref])
	require.Equal(t, owner, st.ByRef(reader, owner)[owner.Ref])
}

func TestOutputsHideSecrets(t *testing.T) {
	const outputs = `{"url":"x","db":[{"4dabf18193072939515e22adb298388d":"1b47061264138c4ac30d75fd1eb44270","plaintext":"1"}]}`
	s := st.New().Map(func(e checkpoint.Entry) checkpoint.Entry { return st.With(e, "outputs", outputs) })

	require.Equal(t, map[string]json.RawMessage{"url": []byte(`"x"`), "db": []byte(`"[secret]"`)}, s.Outputs())
}

func TestDroppingAParentThatHasNoneLeavesNoReference(t *testing.T) {
	s := st.New(entry("a"), st.With(entry("b"), "parent", strconv.Quote(entry("a").URN)))
	require.NoError(t, s.Without(func(e checkpoint.Entry) bool { return e.ID == "ns/a" }).Verify())
}

func TestDroppingAReplacedEntryKeepsTheReferencesToItsSuccessor(t *testing.T) {
	dependent := st.With(entry("b"), "dependencies", fmt.Sprintf("[%q]", entry("a").URN))
	s := st.New(entry("a"), entry("a", "delete"), dependent).Without(func(e checkpoint.Entry) bool { return e.Delete })

	require.Equal(t, dependent.Dependencies, s.Resources()[dependent.Ref].Dependencies)
}

func TestACreateThatNobodySawEndKeepsItsInputsAndProtection(t *testing.T) {
	inputs := map[string]any{"data": map[string]any{"key": "value"}}
	creating := checkpoint.Creating{URN: st.Name().URN("kubernetes:core/v1:ConfigMap", "a"), Type: "kubernetes:core/v1:ConfigMap",
		Inputs: inputs, Protect: true}

	entry := creating.Pending().Created("ns/a")

	encoded, err := json.Marshal(entry)
	require.NoError(t, err)
	require.Contains(t, string(encoded), `"__inputs":{"data":{"key":"value"}}`)
	require.True(t, entry.Protect)
}

func TestTheInputsTellWhatAResourceIs(t *testing.T) {
	for _, c := range []struct {
		token, kind, want string
		isPatch           bool
	}{
		{"kubernetes:example.com/v1:WidgetPatch", "Widget", "Widget", true},
		{"kubernetes:example.com/v1:WidgetPatch", "WidgetPatch", "WidgetPatch", false},
		{"widgets:example.com/v1:Widget", "Widget", "Widget", false},
		{"widgets:example.com/v1:WidgetPatch", "Widget", "Widget", true},
	} {
		typed := checkpoint.TypeOf(c.token, map[string]any{"apiVersion": "example.com/v1", "kind": c.kind})
		ref, _ := typed.Identify("", "ns/a")
		require.Equal(t, object.Ref{Group: "example.com", Kind: c.want, Namespace: "ns", Name: "a"}, ref, c)
		require.Equal(t, c.isPatch, typed.IsPatch(), c)
	}
	require.False(t, checkpoint.TypeOf("azure:storage/v1:Account", map[string]any{"kind": "Account"}).IsKubernetes())
}

func TestAnEntryGetsMoreInputsButNoneInsideASecret(t *testing.T) {
	const secret = `{"4dabf18193072939515e22adb298388d":"1b47061264138c4ac30d75fd1eb44270","ciphertext":"x"}`
	const inputs = `{"data":` + secret + `,"spec":{"size":1}}`
	e := st.With(st.With(entry("a"), "inputs", inputs), "outputs", `{"__inputs":`+inputs+`}`)

	e = e.WithInputs([]object.Field{
		{Path: object.Path{{Field: "spec"}, {Field: "selector"}, {Field: "tier"}}, Value: "a"},
		{Path: object.Path{{Field: "data"}, {Field: "key"}}, Value: "b"},
	})
	const want = `{"data":` + secret + `,"spec":{"selector":{"tier":"a"},"size":1}}`
	require.Contains(t, text(t, e), `"inputs":`+want)
	require.Contains(t, text(t, e), `"__inputs":`+want)
}
