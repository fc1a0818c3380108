package object

import (
	"encoding/base64"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

var (
	// kubectl and kapp keep their copy as JSON.
	plainCopy = regexp.MustCompile(`(?s)^\s*\{.*"(data|stringData)"\s*:|(?m)^(data|stringData):`)
	// Rancher's and Banzai Cloud's tools keep theirs as gzip or zip, in base64.
	packedCopy = regexp.MustCompile(`^(H4sI|UEsDB)[A-Za-z0-9+/]+=*$`)
	// specCopy is a plain copy of an object that has a spec.
	specCopy = regexp.MustCompile(`(?s)^\s*\{.*"spec"\s*:|(?m)^spec:`)
)

// IsCopy reports whether an annotation's value is a copy of its whole object, as deploy tools keep one.
func IsCopy(annotation string) bool {
	return plainCopy.MatchString(annotation) || packedCopy.MatchString(annotation)
}

// shortestTelling is the length from which a value in an annotation is no coincidence.
const shortestTelling = 8

// DropCopies removes the annotations of a live object that may hold its secrets, or did once: those that are a copy of it, and
// those that repeat a Secret's data. It keeps those that declared reports, unless they copy a Secret. It returns whether it has
// removed any.
func DropCopies(o *Object, declared func(annotation string) bool) (dropped bool) {
	isSecret := RefOf(o).IsSecret()
	var values []string
	if isSecret {
		values = tellingValues(o)
	}

	for name, annotation := range o.GetAnnotations() {
		repeats := slices.ContainsFunc(values, func(value string) bool { return strings.Contains(annotation, value) })
		copies := IsCopy(annotation) || specCopy.MatchString(annotation)
		if !repeats && !copies {
			continue
		}
		copiesSecret := isSecret && IsCopy(annotation)
		if copiesSecret || !declared(name) {
			unstructured.RemoveNestedField(o.Object, "metadata", "annotations", name)
			dropped = true
		}
	}
	return dropped
}

func tellingValues(secret *Object) []string {
	var values []string
	data, _, _ := unstructured.NestedStringMap(secret.Object, "data")
	for _, encoded := range data {
		if plain, err := base64.StdEncoding.DecodeString(encoded); err == nil && len(plain) >= shortestTelling {
			values = append(values, encoded, string(plain))
		}
	}
	return values
}

// WithoutNotes returns a copy of o with no labels, and only those annotations that steer the provider or mark the stack.
// The state has metadata in clear, and a secret may be in any of the others.
func WithoutNotes(o *Object) *Object {
	out := o.DeepCopy()
	annotations := out.GetAnnotations()
	maps.DeleteFunc(annotations, func(name, _ string) bool {
		return !strings.HasPrefix(name, "pulumi.com/") && name != AnnotationBackend
	})
	out.SetAnnotations(annotations)
	out.SetLabels(nil)
	return out
}
