package clustertest

import (
	"errors"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/belay/belay/internal/model/object"
)

// fieldManager returns the API server's own code for applies and for managedFields. It is cheap to make, since client-go
// parses the schema of the built-in kinds once for the process.
func (w write) fieldManager() *managedfields.FieldManager {
	gvk := w.gvk()
	types := managedfields.NewDeducedTypeConverter()
	// Helm adds definitions to client-go's scheme, which has no schema for them.
	if scheme.Scheme.Recognizes(gvk) && !w.ref.IsCRD() {
		types = applyconfigurations.NewTypeConverter(scheme.Scheme)
	}

	// A manager does not come to own what its write cannot change.
	ignored := fieldpath.NewSet()
	switch {
	case w.subresource != "":
		ignored.Insert(fieldpath.MakePathOrDie("spec"))
	case w.kind.hasStatus:
		ignored.Insert(fieldpath.MakePathOrDie("status"))
	}
	filters := fieldpath.NewExcludeFilterSetMap(
		map[fieldpath.APIVersion]*fieldpath.Set{fieldpath.APIVersion(gvk.GroupVersion().String()): ignored})

	objects := untypedScheme{w.kind}
	hub := gvk.GroupVersion()
	return must(managedfields.NewDefaultFieldManager(types, objects, objects, objects, gvk, hub, w.subresource, filters))
}

// untypedScheme makes and converts the objects of one kind for the field manager.
type untypedScheme struct{ kind kind }

// New returns what a create is compared with. For a built-in kind that has the empty structs of its Go type.
func (u untypedScheme) New(gvk schema.GroupVersionKind) (runtime.Object, error) {
	empty := &object.Object{}
	if typed := u.kind.newTyped(); typed != nil {
		empty = untyped(typed)
	}
	empty.SetGroupVersionKind(gvk)
	return empty, nil
}

// Default does nothing: the write adds the defaults itself.
func (untypedScheme) Default(runtime.Object) {}

// ConvertToVersion changes only the apiVersion.
func (untypedScheme) ConvertToVersion(in runtime.Object, target runtime.GroupVersioner) (runtime.Object, error) {
	gvk, _ := target.KindForGroupVersionKinds([]schema.GroupVersionKind{in.GetObjectKind().GroupVersionKind()})
	return relabel(in.(*object.Object), gvk), nil
}

// Convert is not called by the field manager.
func (untypedScheme) Convert(_, _, _ any) error { return errors.ErrUnsupported }

// ConvertFieldLabel is not called by the field manager.
func (untypedScheme) ConvertFieldLabel(schema.GroupVersionKind, string, string) (string, string, error) {
	return "", "", errors.ErrUnsupported
}
