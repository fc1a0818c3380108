package programs

import (
	"context"
	"errors"
	"strings"

	"github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/belay/belay/internal/model/checkpoint"
)

// Cluster is what Pin ties a program to.
type Cluster struct {
	// ID tells the cluster from every other, as the UID from preflight.Check does. While it stays the same, no change of
	// address or credentials replaces an object. It is required.
	ID string
	// Kubeconfig is a path, or the text of one. It is stored as a secret. The default is the engine's KUBECONFIG.
	Kubeconfig string
	// Context is required, since a current context may change.
	Context string
	// Namespace is for objects that name none. The default is the context's.
	Namespace string
}

// Pin is for a program that runs under plain Pulumi, and goes first in it. It makes a provider for the cluster, and puts
// on that each Kubernetes resource and function that names none, the children of charts included. Objects that are on
// the default provider keep their UIDs. A Get must be given the provider that Pin returns.
//
// It uses the SDK's transforms, which lose the options DeletedWith, ReplaceWith, ReplacementTrigger and HideDiffs.
// Give a resource that has one the provider too, and it is left as it is.
func Pin(ctx *pulumi.Context, cluster Cluster) (*kubernetes.Provider, error) {
	if cluster.ID == "" || cluster.Context == "" {
		return nil, errors.New("programs.Pin needs the cluster's ID and Context")
	}

	inputs := pulumi.Map{"clusterIdentifier": pulumi.String(cluster.ID), "context": pulumi.String(cluster.Context)}
	if cluster.Kubeconfig != "" {
		inputs["kubeconfig"] = pulumi.ToSecret(cluster.Kubeconfig)
	}
	if cluster.Namespace != "" {
		inputs["namespace"] = pulumi.String(cluster.Namespace)
	}
	provider := &kubernetes.Provider{}
	if err := ctx.RegisterResource(checkpoint.ProviderType, "pinned", inputs, provider); err != nil {
		return nil, err
	}

	resources := func(_ context.Context, args *pulumi.ResourceTransformArgs) *pulumi.ResourceTransformResult {
		if !strings.HasPrefix(args.Type, "kubernetes:") || args.Opts.Provider != nil {
			return nil
		}
		args.Opts.Provider = provider
		if !args.Custom {
			args.Opts.Providers = append(args.Opts.Providers, provider)
		}
		return &pulumi.ResourceTransformResult{Props: args.Props, Opts: args.Opts}
	}
	functions := func(_ context.Context, args *pulumi.InvokeTransformArgs) *pulumi.InvokeTransformResult {
		if !strings.HasPrefix(args.Token, "kubernetes:") || args.Opts.Provider != nil {
			return nil
		}
		args.Opts.Provider = provider
		return &pulumi.InvokeTransformResult{Args: args.Args, Opts: args.Opts}
	}
	return provider, errors.Join(ctx.RegisterResourceTransform(resources), ctx.RegisterInvokeTransform(functions))
}
