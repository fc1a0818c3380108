package state_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	ot "github.com/belay/belay/internal/object/objecttest"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/state/statetest"
)

func providerCalled(name string) state.Entry {
	e := statetest.With(statetest.Cloud(name, "id"), "type", strconv.Quote(state.ProviderType))
	return statetest.With(e, "urn", strconv.Quote(statetest.Name().URN(state.ProviderType, name)))
}

// settingsOn returns the entry of a ConfigMap that has the same name whatever the provider.
func settingsOn(provider string) state.Entry {
	e := statetest.Entry(ot.ConfigMap("settings"), provider)
	e = statetest.With(e, "urn", strconv.Quote(e.URN+"-"+provider))
	return statetest.With(e, "provider", strconv.Quote(providerCalled(provider).URN+"::id")).WithManager(provider)
}

func stateOf(entries ...state.Entry) *state.State { return &state.State{Entries: entries} }

func TestOneNameOnTwoClustersIsTwoObjects(t *testing.T) {
	east, west := settingsOn("east"), settingsOn("west")
	both := stateOf(east, west)

	require.Equal(t, []state.Entry{west}, both.Untracked(stateOf(east)))
	require.Empty(t, stateOf(east).Untracked(both))
	require.Empty(t, stateOf(east).Untracked(stateOf(west)), "alone, it has moved to another provider")
	require.False(t, both.SameAs()(east, west))
	require.True(t, stateOf(east).SameAs()(east, west))

	restored := both.WithManagersOf(stateOf(east.WithManager("later"), west)).Entries
	require.Equal(t, "later west", restored[0].Manager+" "+restored[1].Manager)
}

func TestReadmittedEntryBringsItsProvider(t *testing.T) {
	provider, e := providerCalled("east"), statetest.With(settingsOn("east"), "parent", `"a parent that has gone"`)
	before := stateOf(provider, e)

	for _, current := range []*state.State{stateOf(), stateOf(provider)} {
		entries := current.Readmitting(e, before).Entries
		require.Len(t, entries, 2)
		require.Equal(t, []string{provider.URN, e.URN, ""}, []string{entries[0].URN, entries[1].URN, entries[1].Parent})
	}
}
