// Package programs has what a Pulumi program can take from belay: the program of a GKE cluster, and Pin.
package programs

import (
	"cmp"
	"maps"
	"slices"

	"github.com/pulumi/pulumi-gcp/sdk/v7/go/gcp/container"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/base/version"
)

// GKE returns the program of a GKE cluster and its node pools. It exports clusterName and endpoint.
func GKE(spec config.GKE) pulumi.RunFunc {
	return func(ctx *pulumi.Context) error {
		// Registered by hand, like the Kubernetes provider, so that nothing of this process's environment is in the state.
		var provider pulumi.ProviderResourceState
		pinned := pulumi.Version(version.GCP)
		settings := pulumi.Map{"project": pulumi.String(spec.Project)}
		if err := ctx.RegisterResource("pulumi:providers:gcp", "belay", settings, &provider, pinned); err != nil {
			return err
		}

		// The names are fixed, so a replacement cannot be made beside the original.
		options := []pulumi.ResourceOption{pulumi.Provider(&provider), pinned, pulumi.DeleteBeforeReplace(true)}
		// The cluster's own node settings are those of a pool that is gone, and a change to them would rebuild it.
		clusterOptions := append(slices.Clone(options), pulumi.IgnoreChanges([]string{"nodeConfig"}))
		cluster, err := container.NewCluster(ctx, spec.Name, clusterArgs(spec), clusterOptions...)
		if err != nil {
			return err
		}

		// The initial count says nothing about a running pool, and a change to it would rebuild one. GKE fills the
		// other two in, and the provider would show that as a difference for ever.
		unowned := []string{"initialNodeCount", "nodeConfig.kubeletConfig", "nodeConfig.resourceLabels"}
		poolOptions := append(slices.Clone(options), pulumi.IgnoreChanges(unowned))
		for _, name := range slices.Sorted(maps.Keys(spec.NodePools)) {
			args := poolArgs(spec, name)
			args.Cluster = cluster.Name
			if _, err := container.NewNodePool(ctx, name, args, poolOptions...); err != nil {
				return err
			}
		}

		ctx.Export("clusterName", cluster.Name)
		ctx.Export("endpoint", cluster.Endpoint)
		return nil
	}
}

func workloadIdentity(spec config.GKE) bool {
	return spec.WorkloadIdentity == nil || *spec.WorkloadIdentity
}

// clusterArgs gives no version, since GKE changes that by itself.
func clusterArgs(spec config.GKE) *container.ClusterArgs {
	args := &container.ClusterArgs{
		Project: pulumi.String(spec.Project), Location: pulumi.String(spec.Location), Name: pulumi.String(spec.Name),
		Network: optional(spec.Network), Subnetwork: optional(spec.Subnetwork),
		ReleaseChannel:        container.ClusterReleaseChannelArgs{Channel: pulumi.String(cmp.Or(spec.ReleaseChannel, "REGULAR"))},
		RemoveDefaultNodePool: pulumi.Bool(true), InitialNodeCount: pulumi.Int(1),
		// The gate protects the cluster. The provider's own protection would defeat --allow-delete.
		DeletionProtection: pulumi.Bool(false),
	}
	if workloadIdentity(spec) {
		args.WorkloadIdentityConfig = container.ClusterWorkloadIdentityConfigArgs{
			WorkloadPool: pulumi.String(spec.Project + ".svc.id.goog"),
		}
	}
	// The pool that a cluster starts with would run as the project's default account, which may be disabled.
	for _, name := range slices.Sorted(maps.Keys(spec.NodePools)) {
		if account := spec.NodePools[name].ServiceAccount; account != "" {
			args.NodeConfig = container.ClusterNodeConfigArgs{ServiceAccount: pulumi.String(account)}
			break
		}
	}

	var blocks container.ClusterMasterAuthorizedNetworksConfigCidrBlockArray
	for _, block := range spec.AuthorizedNetworks {
		blocks = append(blocks, container.ClusterMasterAuthorizedNetworksConfigCidrBlockArgs{CidrBlock: pulumi.String(block)})
	}
	if len(blocks) > 0 {
		args.MasterAuthorizedNetworksConfig = container.ClusterMasterAuthorizedNetworksConfigArgs{CidrBlocks: blocks}
	}
	return args
}

func poolArgs(spec config.GKE, name string) *container.NodePoolArgs {
	pool := spec.NodePools[name]
	nodes := container.NodePoolNodeConfigArgs{
		MachineType:    pulumi.String(cmp.Or(pool.MachineType, "e2-medium")),
		Spot:           pulumi.Bool(pool.Spot),
		ServiceAccount: optional(pool.ServiceAccount),
		// The one scope that GKE returns as it was given. What nodes may do is up to their service account.
		OauthScopes: pulumi.ToStringArray([]string{"https://www.googleapis.com/auth/cloud-platform"}),
	}
	if pool.DiskSizeGB > 0 {
		nodes.DiskSizeGb = pulumi.Int(pool.DiskSizeGB)
	}
	if workloadIdentity(spec) {
		nodes.WorkloadMetadataConfig = container.NodePoolNodeConfigWorkloadMetadataConfigArgs{Mode: pulumi.String("GKE_METADATA")}
	}
	args := &container.NodePoolArgs{
		Project: pulumi.String(spec.Project), Location: pulumi.String(spec.Location), Name: pulumi.String(name), NodeConfig: nodes,
		// A release channel requires both.
		Management: container.NodePoolManagementArgs{AutoRepair: pulumi.Bool(true), AutoUpgrade: pulumi.Bool(true)},
	}
	if scale := pool.Autoscaling; scale != nil {
		args.InitialNodeCount = pulumi.Int(max(scale.Min, 1))
		args.Autoscaling = container.NodePoolAutoscalingArgs{MinNodeCount: pulumi.Int(scale.Min), MaxNodeCount: pulumi.Int(scale.Max)}
	} else {
		args.NodeCount = pulumi.Int(cmp.Or(pool.Nodes, 1))
	}
	return args
}

func optional(s string) pulumi.StringPtrInput {
	if s == "" {
		return nil
	}
	return pulumi.String(s)
}
