package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/belay/belay/internal/cluster/clustertest/contract"
)

// The fake cluster passes the same suite, in internal/cluster/clustertest.
func TestContractOfTheRealCluster(t *testing.T) {
	config, err := clientcmd.BuildConfigFromFlags("", world.second.Kubeconfig)
	require.NoError(t, err)
	config.QPS = -1
	config.WarningHandler = rest.NoWarnings{}
	contract.Run(t, config)
}
