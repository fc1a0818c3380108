package kube

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay/belay/internal/object"
)

// Contents lists what the cluster would delete along with a Namespace or a CustomResourceDefinition.
// It returns what it could list even when it returns an error.
func (c *Client) Contents(ctx context.Context, live *object.Object) ([]object.Ref, error) {
	holder := object.RefOf(live)
	var mu sync.Mutex
	var contents []object.Ref
	var group errgroup.Group
	group.SetLimit(Workers)
	for key, kind := range c.API().Kinds {
		namespace := ""
		switch {
		case holder.IsCRD() && key == object.Defines(live):
		case holder.IsNamespace() && kind.Namespaced && kind.Listable && key.Kind != "Event" && key.Kind != "Endpoints" && key.Group != "metrics.k8s.io":
			namespace = holder.Name
		default:
			continue
		}
		group.Go(func() error {
			items, err := c.List(ctx, kind, "", namespace, "")
			mu.Lock()
			defer mu.Unlock()
			for i := range items {
				if holder.IsCRD() || !derived(&items[i]) {
					contents = append(contents, object.RefOf(&items[i]))
				}
			}
			return err
		})
	}
	err := group.Wait()
	slices.SortFunc(contents, object.Compare)
	return contents, err
}

// derived reports whether the cluster made an object by itself, so that naming it would only be noise.
func derived(o *object.Object) bool {
	ref := object.RefOf(o)
	return len(o.GetOwnerReferences()) > 0 && ref.Kind != "PersistentVolumeClaim" ||
		ref.Is("", "ServiceAccount") && ref.Name == "default" || ref.Is("", "ConfigMap") && ref.Name == "kube-root-ca.crt"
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
			return nil, c.readFailure("the autoscalers in "+ref.Namespace, err)
		}
		for _, fields := range live.GetManagedFields() {
			if err != nil && fields.Subresource == "scale" && fields.Manager == "kube-controller-manager" {
				scaled[ref] = true
			}
		}
	}
	return scaled, nil
}

// ScaleTarget returns the workload that a HorizontalPodAutoscaler scales.
func ScaleTarget(autoscaler *object.Object) object.Ref {
	field := func(name string) string { return object.String(autoscaler, "spec", "scaleTargetRef", name) }
	groupVersion, _ := schema.ParseGroupVersion(field("apiVersion")) // A bad one names no workload.
	return object.Ref{Group: groupVersion.Group, Kind: field("kind"), Namespace: autoscaler.GetNamespace(), Name: field("name")}
}
