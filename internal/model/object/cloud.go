package object

// cloudData lists the clouds' resources that hold data although their types do not say so, by Pulumi's package and module.
func cloudData() map[string]string {
	return map[string]string{
		"aws:cognito":        "UserPool",
		"aws:eks":            "NodeGroup",
		"aws:elasticache":    "ReplicationGroup ServerlessCache",
		"aws:mq":             "Broker",
		"aws:neptune":        "ClusterInstance",
		"aws:organizations":  "Account",
		"aws:route53domains": "Domain RegisteredDomain",
		"aws:ssm":            "Parameter",

		"aws-native:amazonmq":    "Broker",
		"aws-native:cognito":     "UserPool",
		"aws-native:eks":         "Nodegroup",
		"aws-native:elasticache": "ReplicationGroup ServerlessCache",
		"aws-native:ssm":         "Parameter",

		"azure:containerservice": "KubernetesClusterNodePool",
		"azure:core":             "ResourceGroup",
		"azure:redis":            "Cache",

		"azure-native:containerservice": "AgentPool",
		"azure-native:resources":        "ResourceGroup",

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

		// Nothing but the state has what these have drawn.
		"random:index": "RandomPassword RandomBytes",
	}
}
