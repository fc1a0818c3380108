package object

import (
	"encoding/base64"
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
)

// IsCopy reports whether an annotation's value is a copy of its whole object, as deploy tools keep one.
func IsCopy(annotation string) bool {
	return plainCopy.MatchString(annotation) || packedCopy.MatchString(annotation)
}

// shortestTelling is the length from which a value in an annotation is no coincidence.
const shortestTelling = 8

// DropCopies removes the annotations of a live Secret that hold its data, or did once, but for those that declared
// reports. It returns whether there were any.
func DropCopies(secret *Object, declared func(annotation string) bool) (dropped bool) {
	var values []string
	data, _, _ := unstructured.NestedStringMap(secret.Object, "data")
	for _, encoded := range data {
		if plain, err := base64.StdEncoding.DecodeString(encoded); err == nil && len(plain) >= shortestTelling {
			values = append(values, encoded, string(plain))
		}
	}

	for name, annotation := range secret.GetAnnotations() {
		holds := func(value string) bool { return strings.Contains(annotation, value) }
		if IsCopy(annotation) || slices.ContainsFunc(values, holds) && !declared(name) {
			unstructured.RemoveNestedField(secret.Object, "metadata", "annotations", name)
			dropped = true
		}
	}
	return dropped
}
