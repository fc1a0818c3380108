package clustertest

import (
	"log/slog"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/belay/belay/internal/cluster"
)

// World is a cluster, the way to it, and belay's client of it.
type World struct {
	*Server
	Network *Faults
	Client  *cluster.Client
}

// InBubble runs a test on a new cluster, with a clock that never has to be waited for.
func InBubble(t *testing.T, test func(*testing.T, World)) {
	synctest.Test(t, func(t *testing.T) {
		server := New()
		network := NewFaults(server)
		options := cluster.Options{QPS: 1000, Logger: slog.New(slog.DiscardHandler), Network: network}
		client, err := cluster.New(&rest.Config{Host: Host}, options)
		require.NoError(t, err)
		require.NoError(t, client.Discover(t.Context()))
		test(t, World{server, network, client})
	})
}
