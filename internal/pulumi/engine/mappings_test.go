package engine

import (
	"slices"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/base/environ"
	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/checkpoint"
)

func TestAnAddressIsAsItsPluginMeansIt(t *testing.T) {
	given := []string{"EDGE=/edge", "KUBECONFIG=/home", "PROD=prod", "WORKSPACE=/work", "CI=true"}
	own := append(slices.Clone(given), "AWS_REGION=eu", "AWS_DEFAULT_REGION=eu")
	s := surroundings{given: given, getenv: func(name string) string { return environ.Get(own, name) }}
	with := func(name, value string) cluster.Address {
		return cluster.Address{}.WithVariables(map[string]string{name: value})
	}

	for name, c := range map[string]struct {
		added      []string
		kubeconfig string
		want       cluster.Address
	}{
		"the engine's own":  {added: []string{"PWD=/work", "PULUMI_DEV=true", "TRACEPARENT=1"}},
		"those of ESC":      {added: []string{"AWS_REGION=eu", "AWS_DEFAULT_REGION=eu", "AWS_SESSION_TOKEN=drawn"}},
		"a file of ESC's":   {added: []string{"KUBECONFIG=/tmp/esc-1"}, kubeconfig: "/tmp/esc-1"},
		"another of ESC's":  {[]string{"KUBECONFIG=/tmp/esc-1"}, "/tmp/esc-2", cluster.Address{Kubeconfig: "/tmp/esc-2"}},
		"the ambient file":  {nil, "/home", cluster.Address{Kubeconfig: "/home"}},
		"a mapped variable": {[]string{"AWS_PROFILE=prod"}, "", with("AWS_PROFILE", "prod")},
		"a mapped file":     {[]string{"KUBECONFIG=/edge"}, "", with("KUBECONFIG", "/edge")},
	} {
		plugin := slices.Concat(given, c.added)
		require.Equal(t, c.want, s.addressUnder(plugin, cluster.Address{Kubeconfig: c.kubeconfig}), name)
	}
}

func TestAPreviewRefusesMappingsThatLeadPastAGuard(t *testing.T) {
	const urn = "urn:pulumi:s::p::pulumi:providers:kubernetes::edge"
	for variable, isRefused := range map[string]bool{
		"BELAY_SHIM": true, "PULUMI_K8S_HELM_DRIVER": true, "KUBECONFIG": false, "AWS_PROFILE": false,
	} {
		inputs := map[string]any{"__internal": map[string]any{"envVarMappings": map[string]any{"EDGE": variable}}}
		step := apitype.StepEventMetadata{URN: urn, Type: checkpoint.ProviderType, New: &apitype.StepEventStateMetadata{Inputs: inputs}}
		r := &redirection{checked: map[string]bool{urn: true}}

		err := r.verdict(Outcome{Steps: []apitype.StepEventMetadata{step}}, nil)
		require.Equal(t, isRefused, fault.Is(err, fault.ForeignProvider), variable)
	}
}
