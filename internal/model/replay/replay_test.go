package replay_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/base/seal/sealtest"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
	"github.com/belay/belay/internal/model/replay"
)

type (
	fields = replay.Properties
	list   = []any
)

const (
	bucketType    = "nimbus:index:Bucket"
	configMapType = "kubernetes:core/v1:ConfigMap"
	providerType  = "pulumi:providers:nimbus"
	stackType     = "pulumi:pulumi:Stack"
)

func urn(token, name string) string { return "urn:pulumi:dev::shop::" + token + "::" + name }

func entry(token, name, id string, rest fields) fields {
	rest["urn"], rest["type"], rest["id"], rest["custom"] = urn(token, name), token, id, id != ""
	return rest
}

func record(t *testing.T, entries ...fields) replay.Program {
	t.Helper()
	state := &checkpoint.State{}
	encoded, err := json.Marshal(entries)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(encoded, &state.Entries))

	p, err := replay.Record(t.Context(), state, sealtest.Keyring("key").Key())
	require.NoError(t, err)
	return p
}

func sealed(t *testing.T, value any) any {
	secret, err := checkpoint.Encrypt(t.Context(), sealtest.Keyring("key").Key(), value)
	require.NoError(t, err)
	return secret
}

func bucket(id string) fields {
	return entry(bucketType, "logs", id, fields{"inputs": fields{"size": "small", "name": "logs-ab12", "__defaults": list{"name"}},
		"outputs": fields{"size": "small", "address": "10.0.0." + id[len(id)-1:], "port": 31000, "state": "ready"}})
}

// user has a bucket's values in its data.
func user(data fields) fields {
	return entry(configMapType, "user", "shop/user", fields{"inputs": fields{"metadata": fields{"name": "user"}, "data": data},
		"propertyDependencies": fields{"data": list{urn(bucketType, "logs")}, "metadata": list{}}})
}

func TestAnAssignedValueIsFollowedWhereverItIs(t *testing.T) {
	encoded := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	answer := replay.Registered{ID: "bucket-2", Outputs: fields{"address": checkpoint.Secret("10.0.0.2"), "port": 32000.0}}
	for name, c := range map[string]struct{ was, want, inPreview any }{
		"whole":            {"bucket-1", "bucket-2", replay.Unknown},
		"in a text":        {"http://10.0.0.1/bucket-1", "http://10.0.0.2/bucket-2", replay.Unknown},
		"in base64":        {encoded("at 10.0.0.1"), encoded("at 10.0.0.2"), replay.Unknown},
		"a number":         {31000.0, 32000.0, replay.Unknown},
		"in a list":        {list{"a", "bucket-1"}, list{"a", "bucket-2"}, list{"a", replay.Unknown}},
		"in a secret":      {sealed(t, "bucket-1"), checkpoint.Secret("bucket-2"), checkpoint.Secret(replay.Unknown)},
		"in a longer word": {"10.0.0.12", "10.0.0.12", "10.0.0.12"},
		"a plain word":     {"ready", "ready", "ready"},
	} {
		r := record(t, bucket("bucket-1"), user(fields{"key": c.was})).Resources[1]
		require.Equal(t, fields{"key": c.want}, r.FollowedInputs(func(l replay.Link) any { return l.Now(answer, false) })["data"], name)
		require.Equal(t, fields{"key": c.inPreview},
			r.FollowedInputs(func(l replay.Link) any { return l.Now(replay.Registered{}, true) })["data"], name)
		require.Equal(t, r.Inputs, r.FollowedInputs(func(l replay.Link) any { return l.Now(replay.Registered{}, false) }), name)
	}
}

func TestAValueThatNoLinkShowsIsDerived(t *testing.T) {
	derived := func(value string) []string {
		return record(t, bucket("bucket-1"), user(fields{"key": value})).Resources[1].Derived
	}
	require.Equal(t, []string{urn(bucketType, "logs")}, derived("BUCKET-1"))
	require.Empty(t, derived("bucket-1"))
	require.Empty(t, derived("small"))
}

func TestOutputsFollowWhatIsInTheStack(t *testing.T) {
	inStack := bucket("bucket-1")
	inStack["parent"] = urn(stackType, "shop-dev")
	stack := record(t, entry(stackType, "shop-dev", "", fields{"outputs": fields{"url": "s3://bucket-1"}}), inStack).Resources[0]
	require.Equal(t, fields{"url": "s3://bucket-2"},
		stack.FollowedOutputs(func(l replay.Link) any { return l.Now(replay.Registered{ID: "bucket-2"}, false) }))
}

func TestWhatAProviderHasFilledInIsNoInput(t *testing.T) {
	drawn := fields{"name": "cm-0a1b2c3d", "namespace": "shop", "annotations": fields{object.AnnotationAutoNamed: "true"}}
	p := record(t, bucket("bucket-1"),
		entry(configMapType, "cm", "shop/cm-0a1b2c3d", fields{"inputs": fields{"metadata": drawn}}),
		entry(checkpoint.ReleaseType, "app", "shop/app-0a1b2c3d", fields{"inputs": fields{"name": "app-0a1b2c3d"}}),
		entry(checkpoint.ReleaseType, "own", "shop/own-db", fields{"inputs": fields{"name": "own-db"}}),
		entry(bucketType, "old", "bucket-0", fields{"delete": true}))

	require.Len(t, p.Resources, 4)
	require.Equal(t, fields{"size": "small"}, p.Resources[0].Inputs)
	require.Equal(t, fields{"metadata": fields{"namespace": "shop"}}, p.Resources[1].Object().Object)
	require.Equal(t, fields{"metadata": drawn}, p.Resources[1].UnderDrawnName().Inputs)
	require.Empty(t, p.Resources[2].Inputs)
	require.Equal(t, fields{"name": "app-0a1b2c3d"}, p.Resources[2].UnderDrawnName().Inputs)
	require.Equal(t, fields{"name": "own-db"}, p.Resources[3].UnderDrawnName().Inputs)
}

func provider(name, id string, settings fields) fields {
	return entry(providerType, name, id, fields{"inputs": settings})
}

func TestWhichRevisionsDiffer(t *testing.T) {
	revision := func(id, token, version, value string) replay.Program {
		return record(t, provider("default_"+version, "p", fields{"token": token, "version": version, "region": "north"}),
			bucket(id), user(fields{"id": id, "value": value}))
	}
	first := revision("bucket-1", "one", "1", "a")
	require.False(t, first.Differs(revision("bucket-2", "two", "2", "a"), nil), "assigned values, credentials and plugins")

	changed := revision("bucket-1", "one", "1", "b")
	require.True(t, first.Differs(changed, nil))
	require.False(t, first.Differs(changed, map[object.Ref]bool{changed.Resources[2].Ref: true}))
	require.False(t, first.Resources[2].HasInputsOf(changed.Resources[2]))
	require.True(t, first.Resources[1].HasInputsOf(changed.Resources[1]))
}

func TestAProviderGetsTodaysCredentialsAndNothingElse(t *testing.T) {
	earlier := func(name string) replay.Resource {
		return record(t, provider(name, "p1",
			fields{"token": "old", "password": "old", "region": "north", "version": "1"})).Resources[0]
	}
	today := func(name, id string) replay.Program {
		return record(t, provider(name, id, fields{"token": "new", "region": "south"}))
	}
	renewed := fields{"token": "new", "region": "north", "version": "1"}
	require.Equal(t, renewed, earlier("own").WithCredentialsOf(today("renamed", "p1")).Inputs)
	require.Equal(t, renewed, earlier("own").WithCredentialsOf(today("own", "")).Inputs, "only the program has it")
	require.True(t, earlier("own").LogsIn())
	require.Equal(t, renewed, earlier("default_1").WithCredentialsOf(today("default_2", "p2")).Inputs)
	require.Equal(t, earlier("own"), earlier("own").WithCredentialsOf(today("own", "p2")), "it leads elsewhere")

	config := fields{"nimbus:token": checkpoint.Secret("new"), "other:token": checkpoint.Secret("theirs")}
	require.Equal(t, checkpoint.Secret("new"), earlier("default_1").WithConfigured(config).Inputs["token"])
	require.Equal(t, earlier("own"), earlier("own").WithConfigured(config))

	plugins := replay.ProvidersOf([]replay.Resource{earlier("own"), {Type: bucketType}})
	require.Len(t, plugins.Entries, 1)
	require.JSONEq(t, `{"version": "1"}`, string(plugins.Entries[0].StoredInputs()))
}

func TestARenamedResourceIsKnownByItsID(t *testing.T) {
	at := func(name, id string) fields { return entry(bucketType, name, id, fields{}) }
	earlier := record(t, at("same", "bucket-1"), at("old", "bucket-2"), at("gone", "bucket-3"), at("twin", "bucket-4"))
	now := record(t, at("same", "bucket-9"), at("new", "bucket-2"), at("one", "bucket-4"), at("other", "bucket-4"))

	names := map[string]string{}
	for was, is := range earlier.Counterparts(now) {
		names[checkpoint.NameOf(was)] = checkpoint.NameOf(is.URN)
	}
	require.Equal(t, map[string]string{"same": "same", "old": "new"}, names)
	_, found := now.Find(urn(bucketType, "old"))
	require.False(t, found)
}

func TestEachResourceWaitsForAllThatItNeeds(t *testing.T) {
	ot.ForSeeds(t, 200, func(t *testing.T, dice ot.Dice) {
		var resources []replay.Resource
		for n := range 12 {
			earlier := func() string { return fmt.Sprint(dice.IntN(n + 1)) } // Its own stands for one that is not there.
			r := replay.Resource{URN: fmt.Sprint(n), Custom: dice.OneIn(2), Provider: earlier()}
			r.Dependencies = []string{earlier(), "gone"}
			r.PropertyDependencies = map[string][]string{"key": {earlier(), "renamed"}}
			if n > 0 {
				r.Parent = fmt.Sprint(dice.IntN(n))
			}
			resources = append(resources, r)
		}

		linked := replay.Linked(resources, map[string]string{"renamed": "0"})
		for n, waits := range replay.Order(linked) {
			require.NotContains(t, linked[n].Needs(), "gone")
			require.Contains(t, linked[n].Needs(), "0")
			require.False(t, slices.ContainsFunc(waits, func(other int) bool { return other >= n }), "that would never end")
			for other, r := range linked[:n] {
				isInNeeded := slices.ContainsFunc(linked[:n], func(parent replay.Resource) bool {
					return parent.URN == r.Parent && !parent.Custom && slices.Contains(linked[n].Dependencies, parent.URN)
				})
				if isInNeeded || slices.Contains(linked[n].Needs(), r.URN) {
					require.Contains(t, waits, other)
				}
			}
		}
	})
}

func release(t *testing.T, revision int, inputs, values fields) replay.Resource {
	return record(t, entry(checkpoint.ReleaseType, "app", "shop/app",
		fields{"inputs": inputs, "outputs": fields{"values": values, "status": fields{"revision": revision}}})).Resources[0]
}

func TestAReleaseGetsJustTheValuesThatItHad(t *testing.T) {
	bare := release(t, 1, fields{"chart": "./chart"}, nil)
	reusing := release(t, 2, fields{"chart": "app", "repositoryOpts": fields{"repo": "https://charts.example"}, "reuseValues": true,
		"values": fields{"b": "2"}}, fields{"a": "1", "b": "2"})
	require.Equal(t, []string{"./chart", ""}, []string{bare.LocalChart(), reusing.LocalChart()})
	require.True(t, bare.ReusesValues() && reusing.ReusesValues())
	require.False(t, bare.HasValuesOf(reusing) || bare.IsRevisionOf(reusing))
	require.True(t, bare.HasValuesOf(release(t, 3, fields{}, fields{})) && bare.HasValuesOf(replay.Resource{}))

	given := reusing.WithAllValues()
	require.False(t, given.ReusesValues())
	require.Equal(t, fields{"a": "1", "b": "2"}, given.Inputs["values"])
	given.Inputs["chart"] = "/staged"
	reusing.Restore(given.Inputs, true)
	require.Equal(t, reusing.Inputs, given.Inputs)
}

func TestAssetsAreMovedAndPutBack(t *testing.T) {
	file := fields{"4dabf18193072939515e22adb298388d": "c44067f5952c0a294b673a41bacd8c17", "path": "values.yaml", "hash": "abc"}
	r := record(t, entry(bucketType, "logs", "bucket-1",
		fields{"inputs": fields{"files": list{file}, "path": "plain"}})).Resources[0]
	require.Equal(t, []replay.Asset{{Path: "values.yaml", Hash: "abc"}}, r.Assets())

	moved := r.WithAssetsAt(map[string]string{"abc": "/staged"})
	require.Equal(t, "/staged", moved.Assets()[0].Path)
	r.Restore(moved.Inputs, true)
	require.Equal(t, r.Inputs, moved.Inputs)
}

func TestAFieldThatIsSetStaysAsSecretAsItWas(t *testing.T) {
	inputs := fields{"metadata": checkpoint.Secret(fields{"namespace": "shop"})}
	require.Equal(t, fields{"metadata": checkpoint.Secret(fields{"namespace": "shop", "name": "a"})},
		replay.With(inputs, "a", "metadata", "name"))
	require.Equal(t, fields{"metadata": fields{"namespace": "shop"}}, replay.Plain(inputs))
}
