package cloud_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/checkpoint/checkpointtest"
	"github.com/belay/belay/internal/model/cloud"
	"github.com/belay/belay/internal/model/object"
)

func fields(text string) (parsed map[string]any) {
	if err := json.Unmarshal([]byte(text), &parsed); err != nil {
		panic(err)
	}
	return parsed
}

func given(text string) cloud.Inputs { return cloud.Inputs{Fields: fields(text)} }

func named(inputs, outputs string, names ...string) cloud.Reading {
	return cloud.Reading{Differs: true, Fields: names, Inputs: fields(inputs), Outputs: fields(outputs)}
}

func driftOf(deployed, inState cloud.Inputs, found cloud.Reading, ignored ...object.Pattern) (lines []string) {
	for _, d := range cloud.Drift(deployed, inState, found, ignored) {
		lines = append(lines, fmt.Sprint(d.Path, ": ", d.Want, " -> ", d.Live))
	}
	return lines
}

func TestDriftIsWhatTheProviderWouldChange(t *testing.T) {
	const inputs = `{"size": "small", "tags": {"team": "a"}, "__defaults": []}`
	deployed := given(inputs)
	for name, test := range map[string]struct {
		found cloud.Reading
		want  []string
	}{
		"what the cloud computes": {found: cloud.Reading{Inputs: fields(`{"size": "SMALL", "ip": "1"}`),
			Outputs: fields(`{"ip": "1"}`)}},
		"a value": {named(`{"size": "large", "tags": {"team": "b"}}`, `{}`, "size"),
			[]string{"size: small -> large"}},
		"a tag that is added": {named(`{"tags": {"team": "a", "by": "hand"}}`, `{}`, "tags"),
			[]string{"tags.by: <nil> -> hand"}},
		"a field that is added":          {named(`{"public": true}`, `{}`, "public"), []string{"public: <nil> -> true"}},
		"a provider that names no field": {named(`{"size": "large", "tags": {"team": "a"}}`, `{}`), []string{"size: small -> large"}},
		"a provider that reads only outputs": {named(inputs, `{"size": "large", "tags": {"team": "a", "id": "7"}}`, "size", "tags"),
			[]string{"size: small -> large"}},
		"a provider that always wants a change": {found: named(inputs, `{"size": "small"}`, "size", "tags", "__defaults")},
	} {
		require.Equal(t, test.want, driftOf(deployed, deployed, test.found), name)
	}

	tags, err := object.ParsePattern("tags")
	require.NoError(t, err)
	require.Empty(t, driftOf(deployed, deployed, named(`{"tags": {"team": "b"}}`, `{}`, "tags"), tags))
}

func TestARefreshHidesNoDrift(t *testing.T) {
	deployed, refreshed := given(`{"size": "small"}`), given(`{"size": "large"}`)
	require.Equal(t, []string{"size: small -> large"}, driftOf(deployed, refreshed, cloud.Reading{Inputs: refreshed.Fields}))
	require.Equal(t, []string{"open: <nil> -> true"},
		driftOf(deployed, given(`{"size": "small", "open": true, "rules": []}`), cloud.Reading{}))
	require.Empty(t, driftOf(deployed, refreshed, named(`{"size": "small"}`, `{}`, "size")), "someone has put it back")
}

func TestAValueMayComeBackInAnotherForm(t *testing.T) {
	for deployed, isAlike := range map[[2]string]bool{
		{`[1, 2]`, `[2, 1]`}:                             true,
		{`[1, 2]`, `[1, 2, 3]`}:                          false,
		{`[1, 1]`, `[1, 2]`}:                             false,
		{`[{"port": 1}]`, `[{"port": 1, "id": ""}]`}:     true,
		{`"{\"a\": 1}"`, `"{\n \"a\":1}"`}:               true,
		{`"{\"a\": 1}"`, `"{\"a\": 1, \"open\": true}"`}: false,
		{`8080`, `"8080"`}:                               true,
		{`false`, `null`}:                                true,
		{`true`, `null`}:                                 false,
		{`false`, `true`}:                                false,
		{`{"a": 1}`, `"a"`}:                              false,
	} {
		lines := driftOf(given(`{"f": `+deployed[0]+`}`), given(`{"f": `+deployed[1]+`}`), cloud.Reading{})
		require.Equal(t, isAlike, len(lines) == 0, deployed)
	}
}

func TestASecretIsComparedAndNotShown(t *testing.T) {
	secret := func(digest string) cloud.Inputs { return cloud.Inputs{Secrets: map[string]string{"key": digest}} }
	masked := []string{"key: [secret] -> [secret]"}
	require.Equal(t, masked, driftOf(secret("1"), secret("1"), named(`{"key": "in clear"}`, `{}`, "key")))
	require.Equal(t, masked, driftOf(secret("1"), secret("2"), cloud.Reading{}))
	require.Empty(t, driftOf(secret("1"), secret("1"), cloud.Reading{}))
	require.Empty(t, driftOf(secret("1"), cloud.Inputs{}, cloud.Reading{}), "it cannot be read back")
}

func bucket(name, size string) checkpoint.Entry {
	return checkpointtest.With(checkpointtest.Cloud(name, name), "inputs", `{"size": "`+size+`"}`)
}

func TestInputsKeepNoSecret(t *testing.T) {
	key := checkpointtest.Keyring.Key()
	sealed, err := checkpoint.Encrypt(t.Context(), key, "CANARY")
	require.NoError(t, err)
	encoded, err := json.Marshal(map[string]any{"size": "small", "login": map[string]any{"password": sealed}})
	require.NoError(t, err)

	inputs, err := cloud.InputsOf(t.Context(), checkpointtest.With(bucket("a", ""), "inputs", string(encoded)), key)
	require.NoError(t, err)
	require.Equal(t, map[string]any{"size": "small"}, inputs.Fields)
	require.NotEmpty(t, inputs.Secrets["login"])
	require.NotContains(t, fmt.Sprint(inputs), "CANARY")
}

func TestTheBaselineKnowsTheLastDeployAfterAnyRefreshes(t *testing.T) {
	key := checkpointtest.Keyring.Key()
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		var baseline cloud.Baseline
		deployed, state := "first", checkpointtest.New(bucket("a", "first"))

		for step := range 6 {
			size := fmt.Sprint("size-", random.IntN(3))
			next := checkpointtest.New(bucket("a", size))
			switch choice := random.IntN(4); {
			case choice == 0 || !cloud.Any(state):
				deployed = fmt.Sprint("deployed-", step) // By a run that has died before it could tell the baseline.
				next = checkpointtest.New(bucket("a", deployed))
			case choice == 1:
				next = checkpointtest.New()
				fallthrough
			default:
				var err error
				baseline, err = baseline.Refreshed(t.Context(), state, next, key, key)
				require.NoError(t, err)
			}
			state = next

			require.Len(t, baseline.Dropped(state), 1-len(cloud.Entries(state)), "seed %d", seed)
			for _, e := range cloud.Entries(baseline.Restored(t.Context(), state, key)) {
				require.JSONEq(t, `{"size": "`+deployed+`"}`, string(e.StoredInputs()), "seed %d", seed)
			}
		}
	}
}

func TestAProviderIsBelievedIfItFindsAnything(t *testing.T) {
	const east, west = "urn:pulumi:dev::shop::pulumi:providers:aws::east", "urn:pulumi:dev::shop::pulumi:providers:aws::west"
	on := func(provider, name string) checkpoint.Entry {
		return checkpointtest.With(bucket(name, ""), "provider", `"`+provider+`::id"`)
	}
	a, b, c, d := on(east, "a"), on(east, "b"), on(west, "c"), on(west, "d")
	onlyRead := checkpointtest.With(on(west, "image"), "external", "true")
	unread := checkpointtest.With(on(west, "half"), "pendingReplacement", "true")

	accounts := cloud.AccountsOf(&checkpoint.State{Entries: []checkpoint.Entry{a, b, c, d, onlyRead, unread}},
		[]checkpoint.Entry{a, c, d})
	require.True(t, accounts[east].IsProved())
	require.False(t, accounts[west].IsProved())
	require.Equal(t, []string{west}, accounts.Wrong())
	require.False(t, cloud.Account{Gone: 1}.IsWrong())
	require.Equal(t, "the aws provider west", cloud.ProviderName(west))

	require.True(t, cloud.Readings{"a": {}}.Unmoved())
	require.False(t, cloud.Readings{"a": {}, "b": {Moved: true}}.Unmoved())
}
