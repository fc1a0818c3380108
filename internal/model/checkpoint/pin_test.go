package checkpoint_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/checkpoint"
	st "github.com/belay/belay/internal/model/checkpoint/checkpointtest"
	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
)

func providerNamed(name, inputs string) checkpoint.Entry {
	e := st.With(st.Cloud(name, "id"), "type", `"`+checkpoint.ProviderType+`"`)
	e = st.With(e, "urn", `"`+st.Name().URN(checkpoint.ProviderType, name)+`"`)
	return st.With(st.With(e, "inputs", inputs), "outputs", inputs)
}

func on(provider checkpoint.Entry, name string) checkpoint.Entry {
	return st.With(st.Entry(ot.ConfigMap(name), "uid"), "provider", `"`+provider.URN+`::id"`)
}

func TestOnlyRelayedProvidersKeepTheirResources(t *testing.T) {
	const relayed = `{"context": "belay", "clusterIdentifier": "belay", "namespace": "other"}`
	own, idle, foreign := providerNamed("own", relayed), providerNamed("idle", relayed),
		providerNamed("foreign", `{"context": "belay"}`)
	before := st.New().With(own, idle, foreign, on(own, "stays"), on(foreign, "moves"))
	require.Len(t, before.Unpinned(), 1)

	after := before.Pin(st.Name())
	require.NoError(t, after.Verify())
	require.Len(t, after.Entries, 5)
	require.Equal(t, own.URN, after.Resources()[ot.ConfigMap("stays")].ProviderURN())
	require.Equal(t, st.Name().PinnedURN(), after.Resources()[ot.ConfigMap("moves")].ProviderURN())

	handedBack := after.Unpin()
	require.Len(t, handedBack.Unpinned(), 2)
	require.False(t, handedBack.HasPinned(st.Name()))
	require.NotContains(t, string(handedBack.Bytes()), "clusterIdentifier")
	require.Empty(t, handedBack.Pin(st.Name()).Unpinned())
}

func TestARestoredEntryKeepsTheLaterFieldManager(t *testing.T) {
	a := ot.ConfigMap("a")
	patch := st.With(st.With(st.Entry(a, "uid"), "type", `"kubernetes:core/v1:ConfigMapPatch"`), "urn", `"patch"`).
		WithManager("patcher")
	saved, later := st.New(st.Entry(a, "uid").WithManager("plain"), patch), st.New(st.Entry(a, "uid").WithManager("belay"))

	restored := saved.WithManagersOf(later)
	require.Equal(t, "belay", restored.Resources()[a].Manager)
	require.Equal(t, map[object.Ref][]string{a: {"patcher"}}, checkpoint.Patchers(restored))
	require.Equal(t, saved.Digest(), saved.WithManagersOf(nil).Digest())
}

func TestARefreshDoesNotHideAFailedRelease(t *testing.T) {
	web, a := ot.Release("web"), ot.ConfigMap("a")
	release, configMap := st.With(st.Entry(web, ""), "type", `"`+checkpoint.ReleaseType+`"`), st.Entry(a, "")
	failed := func(e checkpoint.Entry) checkpoint.Entry { return st.With(e, "initErrors", `["failed"]`) }

	kept := st.New(release, configMap).WithFailuresOf(st.New(failed(release), failed(configMap))).Resources()
	require.Equal(t, []string{"failed"}, kept[web].InitErrors)
	require.Empty(t, kept[a].InitErrors, "the provider does read whether an object is ready")
}

func TestAnotherCloudsResourceCountsUnlessItIsOnlyRead(t *testing.T) {
	require.False(t, st.Entry(ot.ConfigMap("a"), "").IsInCloud())
	require.False(t, st.With(st.Cloud("read", "1"), "external", "true").IsInCloud())
	require.True(t, st.Cloud("made", "1").IsInCloud())
}
