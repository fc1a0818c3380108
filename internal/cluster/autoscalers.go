package cluster

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/object"
)

// Autoscaled returns those of the workloads whose number of pods may be an autoscaler's. If the account may not list
// autoscalers, it goes by the field managers.
func (c *Client) Autoscaled(ctx context.Context, workloads Live) (map[object.Ref]bool, error) {
	scaled := map[object.Ref]bool{}
	byNamespace := map[string]autoscalers{}
	for ref, live := range workloads {
		found, isListed := byNamespace[ref.Namespace]
		if !isListed {
			var err error
			if found, err = listAutoscalers(ctx, c, ref.Namespace); err != nil {
				return nil, c.ReadFailure("the autoscalers in "+ref.Namespace, err)
			}
			byNamespace[ref.Namespace] = found
		}
		if found.explain(live) {
			scaled[ref] = true
		}
	}
	return scaled, nil
}

// autoscalers is those of one namespace.
type autoscalers struct {
	objects []object.Object
	// hidden is set if the account may not list them.
	hidden bool
}

func listAutoscalers(ctx context.Context, c *Client, namespace string) (found autoscalers, _ error) {
	for key, kind := range c.API().Kinds {
		if !IsAutoscaler(object.Ref{Group: key.Group, Kind: key.Kind}) {
			continue
		}
		listed, err := c.List(ctx, kind, "", namespace, "")
		if err != nil && !Forbidden(err) {
			return found, err
		}
		found.hidden = found.hidden || err != nil
		found.objects = append(found.objects, listed...)
	}
	return found, nil
}

func (a autoscalers) explain(live *object.Object) bool {
	for i := range a.objects {
		if MayHaveScaled(&a.objects[i], live) {
			return true
		}
	}

	hasNoPods := object.StandstillOf(live) == object.NoPods
	return slices.ContainsFunc(diff.ReplicaOwners(live), func(owner diff.Owner) bool {
		if hasNoPods {
			return object.IsCanaryController(owner.Manager)
		}
		byController := owner.Subresource == "scale" && owner.Manager == "kube-controller-manager"
		return a.hidden && byController
	})
}

// MayHaveScaled reports whether a live workload's number of pods is one that an autoscaler can have given it.
func MayHaveScaled(autoscaler, live *object.Object) bool {
	if ScaleTarget(autoscaler) != object.RefOf(live) {
		return false
	}
	return object.StandstillOf(live) != object.NoPods || object.ScalesToZero(autoscaler)
}

// IsAutoscaler reports whether an object is a HorizontalPodAutoscaler, or the ScaledObject from which KEDA makes one.
func IsAutoscaler(ref object.Ref) bool {
	return ref.Is("autoscaling", "HorizontalPodAutoscaler") || ref.Is("keda.sh", "ScaledObject")
}

// ScaleTarget returns the workload that an autoscaler scales.
func ScaleTarget(autoscaler *object.Object) object.Ref {
	field := func(name string) string { return object.String(autoscaler, "spec", "scaleTargetRef", name) }
	groupVersion, _ := schema.ParseGroupVersion(field("apiVersion")) // A bad one names no workload.
	target := object.Ref{Group: groupVersion.Group, Kind: field("kind"), Namespace: autoscaler.GetNamespace(), Name: field("name")}
	if autoscaler.GetKind() == "ScaledObject" {
		target.Group = cmp.Or(target.Group, "apps")
		target.Kind = cmp.Or(target.Kind, "Deployment")
	}
	return target
}
