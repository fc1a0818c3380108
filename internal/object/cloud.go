package object

// cloudData lists the clouds' resources that hold data although their types do not say so, by Pulumi's package and module.
func cloudData() map[string]string {
	return map[string]string{
		"aws:cognito":       "UserPool",
		"aws:eks":           "NodeGroup",
		"aws:elasticache":   "ReplicationGroup ServerlessCache",
		"aws:neptune":       "ClusterInstance",
		"aws:organizations": "Account",

		"aws-native:eks":         "Nodegroup",
		"aws-native:elasticache": "ReplicationGroup ServerlessCache",

		"azure:containerservice": "KubernetesClusterNodePool",
		"azure:core":             "ResourceGroup",
		"azure:redis":            "Cache",
		"azure:storage":          "Container",

		"azure-native:containerservice": "AgentPool",
		"azure-native:resources":        "ResourceGroup",
		"azure-native:storage":          "BlobContainer",

		"gcp:bigtable":      "Instance",
		"gcp:container":     "NodePool",
		"gcp:filestore":     "Instance",
		"gcp:organizations": "Project",
		"gcp:spanner":       "Instance",

		"google-native:container": "NodePool",

		"civo:index":         "ObjectStore",
		"cloudflare:index":   "WorkersKvNamespace",
		"digitalocean:index": "Domain KubernetesNodePool",
		"linode:index":       "Domain",
	}
}
