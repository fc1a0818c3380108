package plan

import (
	"fmt"
	"path"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/kustomize/kyaml/openapi"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/render"
	"github.com/belay/belay/orchestrator/result"
)

// item is one declared object, in its namespace.
type item struct {
	render.Object
	ref    object.Ref
	digest string
	unit   *unit
	// asStored is set if the object is the baseline's, because its release has not changed and was not rendered.
	asStored bool
}

func (i *item) version() string { return i.GroupVersionKind().Version }

func (i *item) secret() bool { return i.Encrypted || i.ref.IsSecret() }

// unit is one workload.
type unit struct {
	*render.Workload
	items []*item
	// declared is what items is made from.
	declared []render.Object
	crds     []render.Object
	release  *release
}

func (u *unit) releaseRef() object.Ref {
	if u.Chart == nil {
		return object.Ref{}
	}
	return u.Chart.Ref
}

// definition is a CustomResourceDefinition that the stack declares.
type definition struct {
	crd  *object.Object
	unit *unit
}

// catalog knows the kinds: those that the cluster serves, and those that the stack brings.
type catalog struct {
	api     *kube.API
	defined map[schema.GroupKind]definition
}

func newCatalog(api *kube.API, units []*unit) catalog {
	c := catalog{api, map[schema.GroupKind]definition{}}
	for _, u := range units {
		for _, objects := range [][]render.Object{u.crds, u.declared} {
			for _, o := range objects {
				if object.RefOf(o.Object).IsCRD() {
					c.defined[object.Defines(o.Object)] = definition{o.Object, u}
				}
			}
		}
	}
	return c
}

func (c catalog) namespaced(o *object.Object) bool {
	key := o.GroupVersionKind().GroupKind()
	if kind, ok := c.api.Kinds[key]; ok {
		return kind.Namespaced
	}
	if d, ok := c.defined[key]; ok {
		return object.String(d.crd, "spec", "scope") != "Cluster"
	}
	return !openapi.IsCertainlyClusterScoped(yaml.TypeMeta{APIVersion: o.GetAPIVersion(), Kind: o.GetKind()})
}

func (c catalog) served(i *item) bool { return c.api.Kinds[i.ref.GroupKind()].Serves(i.version()) }

// definer returns the workload whose CustomResourceDefinition serves an item's kind and version, or nil.
func (c catalog) definer(i *item) *unit {
	d, ok := c.defined[i.ref.GroupKind()]
	if !ok {
		return nil
	}
	versions, _, _ := unstructured.NestedFieldNoCopy(d.crd.Object, "spec", "versions")
	list, _ := versions.([]any)
	for _, v := range list {
		if fields, ok := v.(map[string]any); ok && fields["name"] == i.version() && fields["served"] == true {
			return d.unit
		}
	}
	return nil
}

func (c catalog) unknownKind(i *item) error {
	message := fmt.Sprintf("%s: the cluster does not serve %s %s, and nothing in the stack has installed it", i.Source, i.GetAPIVersion(), i.GetKind())
	if kind, ok := c.api.Kinds[i.ref.GroupKind()]; ok {
		return result.Errorf(result.ReasonInput, "%s", message).WithHint("Change its apiVersion to %s.", path.Join(kind.Group, kind.Versions[0]))
	}
	return result.Errorf(result.ReasonInput, "%s", message).
		WithHint("Check the spelling. If a workload installs the kind as it runs, name that workload in dependsOn.")
}

// place gives an object its namespace.
func (c catalog) place(o render.Object, u *unit) *item {
	namespace := ""
	if c.namespaced(o.Object) {
		if namespace = o.GetNamespace(); namespace == "" {
			namespace = u.Namespace
		}
	}
	if namespace != o.GetNamespace() {
		o.Object = o.DeepCopy()
		o.SetNamespace(namespace)
	}
	return &item{Object: o, ref: object.RefOf(o.Object), digest: object.Digest(o.Object.Object), unit: u}
}

// declare fills in each unit's items, and refuses an object or release that is declared twice.
func (c catalog) declare(units []*unit) (map[object.Ref]*item, error) {
	items, releases := map[object.Ref]*item{}, map[object.Ref]*unit{}
	for _, u := range units {
		if first := releases[u.releaseRef()]; first != nil && u.Chart != nil {
			return nil, result.Errorf(result.ReasonInput, "%s: %s is declared twice; the first is at %s", u.Source, u.releaseRef(), first.Source)
		}
		releases[u.releaseRef()] = u
	}
	for _, u := range units {
		for _, o := range u.declared {
			u.items = append(u.items, c.place(o, u))
		}
		for _, i := range u.items {
			if first := items[i.ref]; first != nil {
				return nil, result.Errorf(result.ReasonInput, "%s: %s is declared twice; the first is at %s, in the workload %s", i.Source, i.ref, first.Source, first.unit.Name)
			}
			items[i.ref] = i
		}
	}
	return items, nil
}

// Validate checks what can be checked without a cluster, and returns the number of objects. Charts are rendered
// only if asked: a chart that needs a lookup renders only against a cluster.
func Validate(workloads []*render.Workload, charts bool) (int, error) {
	units := unitsOf(workloads)
	for _, u := range units {
		if u.Chart != nil && charts {
			if err := u.render(nil, 1); err != nil {
				return 0, err
			}
		}
	}
	items, err := newCatalog(&kube.API{}, units).declare(units)
	return len(items), err
}

func unitsOf(workloads []*render.Workload) []*unit {
	units := make([]*unit, len(workloads))
	for i, w := range workloads {
		units[i] = &unit{Workload: w, declared: w.Objects}
	}
	return units
}

func (u *unit) render(client *kube.Client, revision int) error {
	rendering, err := u.Chart.Render(client, revision)
	if err == nil {
		u.declared, err = render.ReleaseObjects(rendering.Files)
	}
	if err == nil {
		u.crds, err = render.ReleaseObjects(rendering.CRDs)
	}
	if err != nil {
		return result.Errorf(result.ReasonInput, "%s: the chart %s: %v", u.Source, u.Chart.Name, err)
	}
	if len(u.declared)+len(u.crds)+rendering.Hooks == 0 {
		return result.Errorf(result.ReasonInput, "%s: the workload %s renders no objects", u.Source, u.Name)
	}
	return nil
}
