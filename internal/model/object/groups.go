package object

// The API groups of kube-apiserver itself. A name says nothing: Gateway API, volume snapshots and the vertical autoscaler
// are under k8s.io too, and are custom resources.
const (
	// standardGroups are on every cluster, besides the core group.
	standardGroups = "admissionregistration.k8s.io apiextensions.k8s.io apiregistration.k8s.io apps authentication.k8s.io " +
		"authorization.k8s.io autoscaling batch certificates.k8s.io coordination.k8s.io discovery.k8s.io events.k8s.io " +
		"flowcontrol.apiserver.k8s.io networking.k8s.io node.k8s.io policy rbac.authorization.k8s.io scheduling.k8s.io " +
		"storage.k8s.io"
	// optionalGroups are new, off by default, or no longer served.
	optionalGroups = "auditregistration.k8s.io extensions internal.apiserver.k8s.io resource.k8s.io settings.k8s.io " +
		"storagemigration.k8s.io"
)

// EveryClusterServes reports whether a cluster that lacks an API group is broken.
func EveryClusterServes(group string) bool { return group == "" || isListed(standardGroups, group) }

// IsCustom reports whether r's kind is neither one of Kubernetes' own nor a cloud's.
func (r Ref) IsCustom() bool {
	builtIn := EveryClusterServes(r.Group) || isListed(optionalGroups, r.Group)
	return !builtIn && !r.IsCloud()
}
