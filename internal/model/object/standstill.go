package object

import "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

// Standstill is a setting that keeps an object from running, or from rolling out its template.
type Standstill int

// The zero value is for an object that has none.
const (
	Running Standstill = iota
	NoPods
	Suspended
	Paused
)

// StandstillOf returns that of an object, as it is declared or as it is live.
func StandstillOf(o *Object) Standstill {
	isOn := func(field string) bool {
		on, _, _ := unstructured.NestedBool(o.Object, "spec", field)
		return on
	}

	switch ref := RefOf(o); {
	case ref.IsReplicated() && isZero(o, "spec", "replicas"):
		return NoPods
	case ref.IsJob() && isOn("suspend"):
		return Suspended
	case ref.Is("apps", "Deployment") && isOn("paused"):
		return Paused
	default:
		return Running
	}
}

// isZero takes a float too, which is how the engine gives numbers.
func isZero(o *Object, fields ...string) bool {
	value, found, err := unstructured.NestedNumberAsFloat64(o.Object, fields...)
	isNumber := found && err == nil
	return isNumber && value == 0
}

// IsReplicated reports whether spec.replicas is the number of an object's pods.
func (r Ref) IsReplicated() bool {
	switch r.GroupKind().String() {
	case "Deployment.apps", "StatefulSet.apps", "ReplicaSet.apps", "ReplicationController", "Rollout.argoproj.io":
		return true
	default:
		return false
	}
}

// ScalesToZero reports whether an autoscaler may leave its target with no pods. Any other stops working once someone does that.
func ScalesToZero(autoscaler *Object) bool {
	const madeByKEDA = "scaledobject.keda.sh/name"
	isKEDAs := autoscaler.GetKind() == "ScaledObject" || autoscaler.GetLabels()[madeByKEDA] != ""
	return isKEDAs || isZero(autoscaler, "spec", "minReplicas")
}

// IsCanaryController reports whether a field manager runs a workload's pods under another object, and scales the workload itself
// to none.
func IsCanaryController(manager string) bool {
	return manager == "flagger" || manager == "rollouts-controller"
}

// RunsToEnd reports whether a declared object is a Job that is meant to run.
func RunsToEnd(declared *Object) bool {
	return RefOf(declared).IsJob() && StandstillOf(declared) == Running
}
