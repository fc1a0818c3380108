package cluster_test

import (
	"fmt"
	"log/slog"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/clustertest"
	"github.com/belay/belay/internal/model/object"
)

// world is a cluster, the network to it, and a client that has discovered it.
type world struct {
	*clustertest.Server
	network *clustertest.Faults
	client  *cluster.Client
}

// inBubble runs a test on a new cluster, with a clock that never has to be waited for.
func inBubble(t *testing.T, test func(*testing.T, world)) {
	synctest.Test(t, func(t *testing.T) {
		server := clustertest.New()
		network := clustertest.NewFaults(server)
		options := cluster.Options{QPS: 1000, Logger: slog.New(slog.DiscardHandler), Network: network}
		client, err := cluster.New(&rest.Config{Host: clustertest.Host}, options)
		require.NoError(t, err)
		require.NoError(t, client.Discover(t.Context()))
		test(t, world{server, network, client})
	})
}

func inDefault(group, kind, name string) object.Ref {
	return object.Ref{Group: group, Kind: kind, Namespace: "default", Name: name}
}

func TestScanListsIfItMayAndElseGets(t *testing.T) {
	inBubble(t, func(t *testing.T, w world) {
		targets := cluster.Targets{inDefault("", "ConfigMap", "absent"): "v1"}
		for i := range 5 {
			ref := inDefault("", "ConfigMap", fmt.Sprint("c", i))
			require.NoError(t, w.Create("someone", object.Stub(ref, "v1")))
			targets[ref] = "v1"
		}
		requestsOfScan := func() int {
			before := w.network.Requests()
			live, err := w.client.Scan(t.Context(), targets)
			require.NoError(t, err)
			require.Len(t, live, 5)
			return w.network.Requests() - before
		}

		require.Equal(t, 1, requestsOfScan())
		w.Deny("list", "configmaps")
		require.Equal(t, 1+len(targets), requestsOfScan())
	})
}

func TestAForeign404IsNotAbsence(t *testing.T) {
	inBubble(t, func(t *testing.T, w world) {
		w.network.Inject(clustertest.Fault{Times: clustertest.Forever, Answer: clustertest.ForeignNotFound})
		_, err := w.client.Scan(t.Context(), cluster.Targets{inDefault("", "ConfigMap", "a"): "v1"})
		require.True(t, fault.Is(err, fault.NotKubernetes), "%v", err)
	})
}

func TestOnlyAStandardGroupMustBeServed(t *testing.T) {
	inBubble(t, func(t *testing.T, w world) {
		for _, group := range []string{"gateway.networking.k8s.io", "resource.k8s.io", "apps"} {
			live, err := w.client.Get(t.Context(), inDefault(group, "Unserved", "a"), "v1")
			require.NoError(t, err, group)
			require.Nil(t, live)
		}

		// The fake lacks this one, as only a broken cluster would.
		_, err := w.client.Get(t.Context(), inDefault("discovery.k8s.io", "EndpointSlice", "a"), "v1")
		require.True(t, fault.Is(err, fault.APIGroup), "%v", err)
	})
}
