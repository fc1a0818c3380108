package plan

import (
	"slices"
	"strings"

	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/object"
)

// fixedFields lists the fields of built-in kinds that the API server lets no update change.
func fixedFields() map[string]string {
	const binding = "roleRef"
	return map[string]string{
		"Deployment.apps": "spec.selector", "DaemonSet.apps": "spec.selector", "ReplicaSet.apps": "spec.selector",
		"StatefulSet.apps": "spec",
		"Job.batch": "spec.selector spec.template spec.completions spec.completionMode spec.podFailurePolicy " +
			"spec.backoffLimitPerIndex spec.successPolicy spec.managedBy",

		"Pod":                   "spec",
		"Secret":                "type",
		"Service":               "spec.clusterIP spec.clusterIPs spec.loadBalancerClass",
		"ResourceQuota":         "spec.scopes",
		"PersistentVolumeClaim": "spec.accessModes spec.storageClassName spec.volumeMode spec.volumeName spec.selector spec.dataSource",
		"PersistentVolume":      "spec.volumeMode spec.nodeAffinity spec.csi spec.hostPath spec.local spec.nfs spec.iscsi",

		"RoleBinding.rbac.authorization.k8s.io": binding, "ClusterRoleBinding.rbac.authorization.k8s.io": binding,

		"StorageClass.storage.k8s.io":     "provisioner parameters reclaimPolicy volumeBindingMode",
		"CSIDriver.storage.k8s.io":        "spec.attachRequired spec.volumeLifecycleModes",
		"PriorityClass.scheduling.k8s.io": "value preemptionPolicy",
		"IngressClass.networking.k8s.io":  "spec.controller",
		"RuntimeClass.node.k8s.io":        "handler",
		"EndpointSlice.discovery.k8s.io":  "addressType",

		"CustomResourceDefinition.apiextensions.k8s.io": "spec.scope spec.names.kind",
	}
}

// LikelyImmutable returns the fields of an update that the server is known to refuse. It is for a plan whose account may send
// no dry run. A deploy replaces an object only on the server's own word.
func (c *Change) LikelyImmutable() []string {
	if c.Live == nil {
		return nil
	}
	if c.StaysHeadless(nil) {
		return []string{"spec.clusterIP"}
	}

	fields := strings.Fields(fixedFields()[c.Ref.GroupKind().String()])
	if c.Live.Object["immutable"] == true && c.Ref.Group == "" {
		fields = append(fields, "data", "binaryData", "immutable")
	}

	return slices.DeleteFunc(fields, func(field string) bool {
		return !slices.ContainsFunc(c.Diff.Fields, func(d diff.Diff) bool { return blames(field, d.Path) && !c.mayChange(d) })
	})
}

// mayChange has the exceptions to fixedFields.
func (c *Change) mayChange(d diff.Diff) bool {
	path := d.Path.String()
	switch c.Ref.Kind {
	case "Pod":
		last := d.Path[len(d.Path)-1].Field
		return last == "image" || last == "activeDeadlineSeconds" || strings.HasPrefix(path, "spec.tolerations")
	case "Job":
		return path == "spec.completions" && object.String(c.Live, "spec", "completionMode") == "Indexed"
	case "Service":
		return d.Live == nil || d.Want == nil || d.Want == ""
	case "PersistentVolumeClaim":
		isSetOnce := path == "spec.storageClassName" || path == "spec.volumeName"
		return isSetOnce && d.Live == nil
	default:
		return false
	}
}
