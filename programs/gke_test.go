package programs_test

import (
	"sync"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/config"
	"github.com/belay/belay/programs"
)

type mocks struct{ sync.Map }

func (m *mocks) NewResource(args pulumi.MockResourceArgs) (string, resource.PropertyMap, error) {
	m.Store(args.Name, args)
	return args.Name, args.Inputs, nil
}

func (*mocks) Call(pulumi.MockCallArgs) (resource.PropertyMap, error) { return nil, nil }

func TestGKELeavesToGoogleWhatGoogleChanges(t *testing.T) {
	t.Setenv("GOOGLE_REGION", "ambient")
	var m mocks
	spec := config.GKE{Project: "p", Location: "l", Name: "c", NodePools: map[string]config.NodePool{
		"scaled": {Autoscaling: &config.Autoscaling{Max: 3}}, "fixed": {},
	}}
	require.NoError(t, pulumi.RunErr(programs.GKE(spec), pulumi.WithMocks("project", "stack", &m)))
	inputs := func(name string) map[string]any {
		stored, _ := m.Load(name)
		args := stored.(pulumi.MockResourceArgs)
		require.Equal(t, "7.38.0", args.RegisterRPC.GetVersion())
		require.True(t, name == "belay" || args.Provider != "")
		return args.Inputs.Mappable()
	}
	require.Equal(t, map[string]any{"project": "p"}, inputs("belay"))
	require.Equal(t, map[string]any{
		"project": "p", "location": "l", "name": "c",
		"deletionProtection": false, "initialNodeCount": 1.0, "removeDefaultNodePool": true,
		"releaseChannel":         map[string]any{"channel": "REGULAR"},
		"workloadIdentityConfig": map[string]any{"workloadPool": "p.svc.id.goog"},
	}, inputs("c"))
	require.NotContains(t, inputs("scaled"), "nodeCount")
	require.NotContains(t, inputs("scaled"), "version")
	require.InDelta(t, 1, inputs("fixed")["nodeCount"], 0)
}
