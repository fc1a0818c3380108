package checkpoint_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/checkpoint/checkpointtest"
	ot "github.com/belay/belay/internal/model/object/objecttest"
)

func providerCalled(name string) checkpoint.Entry {
	e := checkpointtest.With(checkpointtest.Cloud(name, "id"), "type", strconv.Quote(checkpoint.ProviderType))
	return checkpointtest.With(e, "urn", strconv.Quote(checkpointtest.Name().URN(checkpoint.ProviderType, name)))
}

// settingsOn returns the entry of a ConfigMap that has the same name whatever the provider.
func settingsOn(provider string) checkpoint.Entry {
	e := checkpointtest.Entry(ot.ConfigMap("settings"), provider)
	e = checkpointtest.With(e, "urn", strconv.Quote(e.URN+"-"+provider))
	return checkpointtest.With(e, "provider", strconv.Quote(providerCalled(provider).URN+"::id")).WithManager(provider)
}

func stateOf(entries ...checkpoint.Entry) *checkpoint.State {
	return &checkpoint.State{Entries: entries}
}

func TestOneNameOnTwoClustersIsTwoObjects(t *testing.T) {
	east, west := settingsOn("east"), settingsOn("west")
	both := stateOf(east, west)

	require.Equal(t, []checkpoint.Entry{west}, both.Untracked(stateOf(east)))
	require.Empty(t, stateOf(east).Untracked(both))
	require.Empty(t, stateOf(east).Untracked(stateOf(west)), "alone, it has moved to another provider")
	require.False(t, both.SameAs()(east, west))
	require.True(t, stateOf(east).SameAs()(east, west))

	restored := both.WithManagersOf(stateOf(east.WithManager("later"), west)).Entries
	require.Equal(t, "later west", restored[0].Manager+" "+restored[1].Manager)
}

func TestReadmittedEntryBringsItsProvider(t *testing.T) {
	provider, e := providerCalled("east"), checkpointtest.With(settingsOn("east"), "parent", `"a parent that has gone"`)
	before := stateOf(provider, e)

	for _, current := range []*checkpoint.State{stateOf(), stateOf(provider)} {
		entries := current.Readmitting(e, before).Entries
		require.Len(t, entries, 2)
		require.Equal(t, []string{provider.URN, e.URN, ""}, []string{entries[0].URN, entries[1].URN, entries[1].Parent})
	}
}
