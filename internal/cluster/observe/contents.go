package observe

import (
	"context"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/object"
)

// contentsOf lists what the cluster would delete along with a Namespace or a CustomResourceDefinition.
// It returns what it could list even when it returns an error. visit is shown each object, one at a time.
func contentsOf(
	ctx context.Context, c *cluster.Client, live *object.Object, visit func(object.Ref, metav1.Object),
) ([]object.Ref, error) {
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
	group.SetLimit(cluster.Workers)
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
