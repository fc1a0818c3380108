package object

import "maps"

// Annotations that steer Pulumi's Kubernetes provider.
const (
	AnnotationManager   = "pulumi.com/patchFieldManager"
	AnnotationSkipAwait = "pulumi.com/skipAwait"
)

// ForProvider returns a copy of o as it is handed to the provider. belay does the waiting, so the provider does not.
func ForProvider(o *Object, manager string) *Object {
	out := o.DeepCopy()
	Annotate(out, map[string]string{AnnotationManager: manager, AnnotationSkipAwait: "true"})
	return out
}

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
	return field != "apiVersion" && field != "kind" && field != "metadata" && field != "type" && field != "immutable"
}
