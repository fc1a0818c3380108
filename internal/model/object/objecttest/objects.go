// Package objecttest makes objects for tests, and runs the seeds of a property.
package objecttest

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/belay/belay/internal/model/object"
)

// Namespace holds all that this package names.
const Namespace = "ns"

// ConfigMap names one.
func ConfigMap(name string) object.Ref { return named("", "ConfigMap", name) }

// Secret names one.
func Secret(name string) object.Ref { return named("", "Secret", name) }

// Claim names a PersistentVolumeClaim.
func Claim(name string) object.Ref { return named("", "PersistentVolumeClaim", name) }

// Job names one.
func Job(name string) object.Ref { return named("batch", "Job", name) }

// StatefulSet names one.
func StatefulSet(name string) object.Ref { return named("apps", "StatefulSet", name) }

// Release names a Helm release.
func Release(name string) object.Ref { return object.ReleaseRef(Namespace, name) }

func named(group, kind, name string) object.Ref {
	return object.Ref{Group: group, Kind: kind, Namespace: Namespace, Name: name}
}

// OwnMark is that of the stack under test.
func OwnMark() object.Mark { return object.Mark{Manager: "belay/shop/dev", Backend: "here"} }

// OldMark is what that stack left before there were backend IDs.
func OldMark() object.Mark { return object.Mark{Manager: "belay/shop/dev"} }

// OtherBackendMark is that of a stack of the same names in another backend.
func OtherBackendMark() object.Mark {
	return object.Mark{Manager: "belay/shop/dev", Backend: "elsewhere"}
}

// OtherMark is that of another stack in the same backend.
func OtherMark() object.Mark { return object.Mark{Manager: "belay/shop/prod", Backend: "here"} }

// Parse reads an object from YAML. It needs no kind.
func Parse(t *testing.T, text string) *object.Object {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte(text))
	require.NoError(t, err)

	o := &object.Object{}
	require.NoError(t, kjson.Unmarshal(data, &o.Object))
	return o
}

// Builder makes an object. Each method changes it in place.
type Builder struct{ o *object.Object }

// New starts an object as a file would declare it.
func New(ref object.Ref) Builder { return Builder{object.Stub(ref, "v1")} }

// Live starts an object as the server would return it.
func Live(ref object.Ref, uid string) Builder {
	b := New(ref)
	b.o.SetUID(types.UID(uid))
	return b
}

// Build returns the object.
func (b Builder) Build() *object.Object { return b.o }

// With sets the field at a path such as spec.replicas. A number must be an int64 or a float64.
func (b Builder) With(path string, value any) Builder {
	if err := unstructured.SetNestedField(b.o.Object, value, strings.Split(path, ".")...); err != nil {
		panic(err)
	}
	return b
}

// Annotated adds an annotation.
func (b Builder) Annotated(name, value string) Builder {
	object.Annotate(b.o, map[string]string{name: value})
	return b
}

// Written records that a manager wrote the field at a path, at the given Unix time.
func (b Builder) Written(manager, path string, second int64) Builder {
	fields := strings.Split(path, ".")
	raw := `{"f:` + strings.Join(fields, `":{"f:`) + `":{}` + strings.Repeat("}", len(fields))
	b.o.SetManagedFields(append(b.o.GetManagedFields(), metav1.ManagedFieldsEntry{
		Manager: manager, Operation: metav1.ManagedFieldsOperationApply,
		Time: &metav1.Time{Time: time.Unix(second, 0)}, FieldsV1: &metav1.FieldsV1{Raw: []byte(raw)},
	}))
	return b
}

// Marked leaves what a stack's apply at Unix time 100 would. The zero Mark leaves nothing.
func (b Builder) Marked(mark object.Mark) Builder {
	if mark.Manager == "" {
		return b
	}
	object.Annotate(b.o, mark.Annotations())
	return b.Written(mark.Manager, "metadata.annotations", 100)
}

// In leaves Helm's marks of a release.
func (b Builder) In(release object.Ref) Builder {
	b.o.SetLabels(map[string]string{object.LabelManagedBy: "Helm"})
	return b.Annotated(object.AnnotationRelease, release.Name).Annotated(object.AnnotationReleaseNamespace, release.Namespace)
}

// Hook makes the object one of Helm's hooks.
func (b Builder) Hook() Builder { return b.Annotated("helm.sh/hook", "pre-upgrade") }

// SelfDeleting has the cluster remove a Job once it has finished.
func (b Builder) SelfDeleting() Builder { return b.With("spec.ttlSecondsAfterFinished", int64(0)) }

// Terminating puts the object on its way out.
func (b Builder) Terminating(finalizers ...string) Builder {
	b.o.SetDeletionTimestamp(&metav1.Time{Time: time.Unix(1000, 0)})
	b.o.SetFinalizers(finalizers)
	return b
}
