package object

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

// Annotations that steer Pulumi's Kubernetes provider.
const (
	AnnotationManager   = "pulumi.com/patchFieldManager"
	AnnotationSkipAwait = "pulumi.com/skipAwait"
	AnnotationAutoNamed = "pulumi.com/autonamed"

	annotationPropagation = "pulumi.com/deletionPropagationPolicy"
)

// ForProvider returns a copy of o as it is handed to the provider. belay does the waiting, so the provider does not.
func ForProvider(o *Object, mark Mark) *Object {
	out := o.DeepCopy()
	Annotate(out, mark.Annotations())
	Annotate(out, map[string]string{AnnotationSkipAwait: "true"})
	return out
}

// Bare returns all that the provider gets to know of an object whose content is to stay out of the state.
func Bare(ref Ref, version, uid string) *Object {
	o := Stub(ref, version)
	o.SetUID(types.UID(uid))
	// In the background, as kubectl deletes: a foreground delete hangs on a dependent that does not go.
	Annotate(o, map[string]string{annotationPropagation: "background", AnnotationSkipAwait: "true"})
	return o
}

// IsBookkeeping reports whether a field is one of the annotations that belay itself adds.
func IsBookkeeping(path Path) bool {
	return len(path) == 3 && slices.Contains([]string{AnnotationManager, AnnotationSkipAwait, AnnotationBackend}, path[2].Field)
}

// IsPropagation reports whether a field is the annotation that says how the provider deletes, which Bare adds.
func IsPropagation(path Path) bool { return len(path) == 3 && path[2].Field == annotationPropagation }

// Annotate adds annotations to o.
func Annotate(o *Object, annotations map[string]string) {
	all := map[string]string{}
	maps.Copy(all, o.GetAnnotations())
	maps.Copy(all, annotations)
	o.SetAnnotations(all)
}

// TypeToken is the Pulumi type of objects of r's kind.
func TypeToken(r Ref, version string) string {
	group := r.Group
	if group == "" {
		group = "core"
	}
	return "kubernetes:" + group + "/" + version + ":" + r.Kind
}

// Confidential reports whether a top-level field of an object that holds secrets is to be hidden.
func Confidential(field string) bool {
	return !slices.Contains([]string{"apiVersion", "kind", "metadata", "type", "immutable"}, field)
}
