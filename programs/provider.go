// Package programs holds the inline Pulumi programs that belay runs: the one that applies manifests, kustomizations
// and Helm releases, the one for a GKE cluster, and what pins someone else's program to a provider.
//
// GKE and Pin are for anyone's use. The others take what the orchestrator has planned, so other modules reach them through it.
package programs

import (
	"github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/belay/belay/internal/state"
)

func pinnedInputs() pulumi.Map {
	return pulumi.Map{"context": pulumi.String(state.Pinned), "clusterIdentifier": pulumi.String(state.Pinned)}
}

// pinnedProvider avoids kubernetes.NewProvider, which copies KUBECONFIG and PULUMI_K8S_* from this process into the state.
func pinnedProvider(ctx *pulumi.Context) (*kubernetes.Provider, error) {
	var provider kubernetes.Provider
	return &provider, ctx.RegisterResource(state.ProviderType, state.Pinned, pinnedInputs(), &provider)
}
