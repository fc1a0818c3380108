package programs

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"

	"github.com/belay/belay/internal/plan"
	"github.com/belay/belay/internal/state"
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
	if err := ctx.RegisterResource(state.ProviderType, "pinned", inputs, provider); err != nil {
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

// Pinned returns program with the stack's provider made first, for the orchestrator to put its resources on.
func Pinned(program pulumi.RunFunc, pinning plan.Pinning) pulumi.RunFunc {
	return func(ctx *pulumi.Context) error {
		provider, err := pinnedProvider(ctx)
		if err != nil {
			return err
		}
		reference, err := internals.UnsafeAwaitOutput(ctx.Context(), pulumi.Sprintf("%s::%s", provider.URN(), provider.ID()))
		if err != nil {
			return err
		}
		pinning.Registered(fmt.Sprint(reference.Value))

		if err := ctx.RegisterStackTransformation(announcing(pinning.Refers)); err != nil {
			return err
		}
		err = program(ctx)
		pinning.Exports(slices.Collect(maps.Keys(ctx.GetCurrentExportMap())))
		return err
	}
}

// announcing holds each stack reference back until refers has returned. A reference is a read, which only the SDK's
// older transformations see. Returning a result would undo what the program's own have done to the options.
func announcing(refers func(stack string) error) pulumi.ResourceTransformation {
	return func(args *pulumi.ResourceTransformationArgs) *pulumi.ResourceTransformationResult {
		if reference, ok := args.Props.(*pulumi.StackReferenceArgs); ok {
			announced := reference.Name.ToStringOutput().ApplyT(func(name string) (string, error) { return name, refers(name) })
			reference.Name = announced.(pulumi.StringOutput)
		}
		return nil
	}
}
