package object_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/object"
)

func TestWhichGroupsAreCustom(t *testing.T) {
	for custom, groups := range map[bool][]string{
		false: {"", "apps", "networking.k8s.io", "apiextensions.k8s.io", "resource.k8s.io", "extensions", "aws:s3"},
		true: {"example.com", "gateway.networking.k8s.io", "snapshot.storage.k8s.io", "autoscaling.k8s.io", "metrics.k8s.io",
			"cluster.x-k8s.io", "app"},
	} {
		for _, group := range groups {
			require.Equal(t, custom, object.Ref{Group: group}.IsCustom(), group)
		}
	}

	require.True(t, object.EveryClusterServes("batch"))
	require.False(t, object.EveryClusterServes("resource.k8s.io"))
	require.False(t, object.EveryClusterServes("gateway.networking.k8s.io"))
}
