package inline

import (
	"github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/belay/belay/internal/model/checkpoint"
)

func pinnedInputs() pulumi.Map {
	return pulumi.Map{"context": pulumi.String(checkpoint.Pinned), "clusterIdentifier": pulumi.String(checkpoint.Pinned)}
}

// pinnedProvider avoids kubernetes.NewProvider, which copies KUBECONFIG and PULUMI_K8S_* from this process into the state.
func pinnedProvider(ctx *pulumi.Context) (*kubernetes.Provider, error) {
	var provider kubernetes.Provider
	return &provider, ctx.RegisterResource(checkpoint.ProviderType, checkpoint.Pinned, pinnedInputs(), &provider)
}
