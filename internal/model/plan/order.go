package plan

import "github.com/belay/belay/internal/model/object"

// Tiers is the number of tiers.
const Tiers = 6

// Tier orders the objects of a workload. Each tier is applied before the next, and deleted after it.
func Tier(ref object.Ref) int {
	switch ref.Kind {
	case "Namespace", "CustomResourceDefinition":
		return 0
	case "ServiceAccount", "Secret", "ConfigMap", "Role", "ClusterRole", "StorageClass", "PriorityClass", "RuntimeClass",
		"IngressClass", "ResourceQuota", "LimitRange", "NetworkPolicy", "PersistentVolume":
		return 1
	case "RoleBinding", "ClusterRoleBinding", "PersistentVolumeClaim", "Service":
		return 2
	case "Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Job", "CronJob", "Pod", "Release":
		return 3
	case "ValidatingWebhookConfiguration", "MutatingWebhookConfiguration", "APIService":
		return 5 // These would turn other requests away while their own server is starting.
	default:
		return 4
	}
}

// Wave orders deletes across the stack: the highest goes first. depth is that of the workload in dependsOn.
func Wave(ref object.Ref, depth int) int {
	if Tier(ref) == 0 {
		return 0
	}
	return depth*Tiers + Tier(ref)
}
