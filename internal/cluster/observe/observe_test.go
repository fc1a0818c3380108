package observe_test

import (
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/belay/belay/internal/base/runlog"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/clustertest"
	"github.com/belay/belay/internal/cluster/observe"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
	"github.com/belay/belay/internal/model/plan"
)

func connect(t *testing.T, network http.RoundTripper) *cluster.Client {
	options := cluster.Options{QPS: 1000, Logger: slog.New(slog.DiscardHandler), Network: network}
	client, err := cluster.New(&rest.Config{Host: clustertest.Host}, options)
	require.NoError(t, err)
	require.NoError(t, client.Discover(t.Context()))
	return client
}

func settings() object.Ref {
	return object.Ref{Kind: "ConfigMap", Namespace: "default", Name: "settings"}
}

func valued() ot.Builder { return ot.New(settings()).With("data.key", "a") }

// behindAProxy answers for the objects with a page of its own.
type behindAProxy struct{ server http.RoundTripper }

func (p behindAProxy) RoundTrip(request *http.Request) (*http.Response, error) {
	if strings.Contains(request.URL.Path, "/configmaps") {
		return clustertest.ForeignNotFound(request)
	}
	return p.server.RoundTrip(request)
}

func TestAnObjectIsAbsentOnlyOnTheServersWord(t *testing.T) {
	server := clustertest.New()
	presence := func(network http.RoundTripper, uid string) inventory.Presence {
		found, err := observe.Presence(t.Context(), connect(t, network), settings(), "v1", uid)
		require.Equal(t, found == inventory.Unknown, err != nil)
		return found
	}
	require.Equal(t, inventory.Absent, presence(server, ""))

	require.NoError(t, server.Create("someone", valued().Build()))
	require.Equal(t, inventory.Present, presence(server, object.UID(server.Get(settings()))))
	require.Equal(t, inventory.Replaced, presence(server, "earlier"))
	require.Equal(t, inventory.Unknown, presence(behindAProxy{server}, ""))
}

func TestWhatADryRunFinds(t *testing.T) {
	for name, c := range map[string]struct {
		live      ot.Builder
		writer    string
		action    plan.Action
		conflicts []plan.Conflict
	}{
		"an update of its own field": {live: valued(), writer: ot.OwnMark().Manager, action: plan.Update},
		"of an operator's":           {valued(), "operator", plan.Update, []plan.Conflict{{Path: "data.key", Manager: "operator"}}},
		"of one that cannot change":  {live: valued().With("immutable", true), writer: ot.OwnMark().Manager, action: plan.Replace},
	} {
		server := clustertest.New()
		require.NoError(t, server.Apply(c.writer, c.live.Build()))
		live := server.Get(settings())
		declared := c.live.With("data.key", "b").Build()
		apply := &plan.Apply{Declared: declared,
			Change: &plan.Change{Action: plan.Update, Ref: settings(), Version: "v1", Live: live, Desired: declared}}

		dryRun := observe.DryRun{Client: connect(t, server), Inventory: inventory.Inventory{Mark: ot.OwnMark()}, Log: runlog.Silent{}}
		require.NoError(t, dryRun.Try(t.Context(), apply), name)

		require.Equal(t, c.action, apply.Action, name)
		require.Equal(t, c.conflicts, apply.Conflicts, name)
		require.Equal(t, live, server.Get(settings()), "%s: nothing is written", name)
	}
}
