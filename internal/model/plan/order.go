package plan

import "github.com/belay/belay/internal/model/object"

// Tiers is the number of tiers.
const Tiers = 6

const (
	customTier = 4
	lastTier   = Tiers - 1
)

// Tier orders the objects of a workload. Each tier is applied before the next, and deleted after it.
func Tier(ref object.Ref) int {
	if ref.IsRelease() {
		return 3
	}
	if ref.IsCustom() {
		return customTier // Even if it is called Service or Role, it needs its definition, and mostly its operator.
	}

	switch ref.Kind {
	case "Namespace", "CustomResourceDefinition":
		return 0
	case "ServiceAccount", "Secret", "ConfigMap", "Role", "ClusterRole", "StorageClass", "PriorityClass", "RuntimeClass",
		"IngressClass", "ResourceQuota", "LimitRange", "NetworkPolicy", "PersistentVolume":
		return 1
	case "RoleBinding", "ClusterRoleBinding", "PersistentVolumeClaim", "Service":
		return 2
	case "Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Job", "CronJob", "Pod":
		return 3
	case "ValidatingWebhookConfiguration", "MutatingWebhookConfiguration", "APIService":
		return lastTier // These would turn other requests away while their own server is starting.
	default:
		return customTier
	}
}

// Wave orders deletes across the stack: the highest goes first. depth is that of the workload in dependsOn.
func Wave(ref object.Ref, depth int) int {
	if Tier(ref) == 0 {
		return 0
	}
	return depth*Tiers + Tier(ref)
}
