package cluster

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/object"
)

// Contents lists what the cluster would delete along with a Namespace or a CustomResourceDefinition.
// It returns what it could list even when it returns an error. visit is shown each object, one at a time.
func (c *Client) Contents(ctx context.Context, live *object.Object, visit func(object.Ref, metav1.Object)) ([]object.Ref, error) {
	holder := object.RefOf(live)
	var mu sync.Mutex
	var contents []object.Ref
	add := func(ref object.Ref, o metav1.Object) {
		mu.Lock()
		defer mu.Unlock()
		if holder.IsCRD() || !derived(ref, o) {
			contents = append(contents, ref)
			visit(ref, o)
		}
	}

	var group errgroup.Group
	group.SetLimit(Workers)
	for key, kind := range c.API().Kinds {
		namespace := ""
		isDeclarable := kind.Browsable() && key.Kind != "Endpoints"
		isContent := kind.Namespaced && isDeclarable
		switch {
		case holder.IsCRD() && key == object.Defines(live):
		case holder.IsNamespace() && isContent:
			namespace = holder.Name
		default:
			continue
		}
		group.Go(func() error {
			return c.EachMetadata(ctx, kind, namespace, "", add)
		})
	}
	err := group.Wait()
	if failing := slices.Sorted(maps.Keys(c.API().Failing)); err == nil && len(failing) > 0 {
		err = fault.New(fault.APIGroup, "the API group %s is failing", failing[0])
	}
	slices.SortFunc(contents, object.Compare)
	return contents, err
}

// derived reports whether the cluster made an object by itself, so that naming it would only be noise.
func derived(ref object.Ref, o metav1.Object) bool {
	if len(o.GetOwnerReferences()) > 0 {
		return !ref.IsClaim()
	}
	return ref.IsFixture()
}

// Autoscaled returns those of the workloads that a HorizontalPodAutoscaler targets. If the account may not list
// autoscalers, it goes by whether the controller manager has scaled the workload.
func (c *Client) Autoscaled(ctx context.Context, workloads Live) (map[object.Ref]bool, error) {
	scaled, listed := map[object.Ref]bool{}, map[string]error{}
	kind, ok := c.API().Kinds[schema.GroupKind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}]
	if !ok {
		return scaled, nil
	}
	for ref, live := range workloads {
		err, done := listed[ref.Namespace]
		if !done {
			var autoscalers []object.Object
			autoscalers, err = c.List(ctx, kind, "", ref.Namespace, "")
			listed[ref.Namespace] = err
			for i := range autoscalers {
				scaled[ScaleTarget(&autoscalers[i])] = true
			}
		}
		if err != nil && !Forbidden(err) {
			return nil, c.ReadFailure("the autoscalers in "+ref.Namespace, err)
		}
		if err != nil && slices.ContainsFunc(live.GetManagedFields(), scaledByController) {
			scaled[ref] = true
		}
	}
	return scaled, nil
}

func scaledByController(fields metav1.ManagedFieldsEntry) bool {
	return fields.Subresource == "scale" && fields.Manager == "kube-controller-manager"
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
