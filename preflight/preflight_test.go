package preflight_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/cluster/clustertest"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/orchestrator/result"
	"github.com/belay/belay/preflight"
)

func uidOf(server *clustertest.Server) string {
	return object.UID(server.Get(object.NamespaceRef("kube-system")))
}

func requireReason(t *testing.T, want result.Reason, err error) {
	t.Helper()
	require.ErrorIs(t, err, result.ErrPreflight)
	failure, _ := errors.AsType[*result.Error](err)
	require.Equal(t, want, failure.Reason)
}

func TestCheckPassesTheExpectedClusterOnly(t *testing.T) {
	server := clustertest.New()
	for _, uid := range []string{"", uidOf(server)} {
		seen, err := preflight.Check(t.Context(), server.Config(), preflight.Expected{UID: uid})
		require.NoError(t, err)
		require.Equal(t, result.Cluster{Server: clustertest.Host, Version: "v1.33.0", UID: uidOf(server)}, seen)
	}

	_, err := preflight.Check(t.Context(), clustertest.New().Config(), preflight.Expected{UID: uidOf(server)})
	requireReason(t, result.ReasonWrongCluster, err)
}

func TestCheckFailsIfItMayNotSeeTheUID(t *testing.T) {
	server := clustertest.New()
	server.Deny("get", "namespaces")
	_, err := preflight.Check(t.Context(), server.Config(), preflight.Expected{UID: uidOf(server)})
	requireReason(t, result.ReasonPermissions, err)
}

func TestCheckWaitsAMinuteByDefault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := clustertest.New()
		network := clustertest.NewFaults(server)
		network.Inject(clustertest.Fault{Times: clustertest.Forever})
		config := server.Config()
		config.Transport = network

		started := time.Now()
		_, err := preflight.Check(t.Context(), config, preflight.Expected{})
		requireReason(t, result.ReasonConnection, err)
		require.InDelta(t, 60, time.Since(started).Seconds(), 1)
	})
}
