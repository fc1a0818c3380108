package object

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Object is a Kubernetes object of any kind.
type Object = unstructured.Unstructured

// RefOf returns o's identity.
func RefOf(o *Object) Ref {
	return Ref{o.GroupVersionKind().Group, o.GetKind(), o.GetNamespace(), o.GetName()}
}

// GroupKind returns r's group and kind.
func (r Ref) GroupKind() schema.GroupKind { return schema.GroupKind{Group: r.Group, Kind: r.Kind} }

// Stub returns an object that has nothing but an identity.
func Stub(r Ref, version string) *Object {
	o := &Object{}
	o.SetGroupVersionKind(r.GroupKind().WithVersion(version))
	o.SetNamespace(r.Namespace)
	o.SetName(r.Name)
	return o
}

// String returns the string at the given fields of o, or "".
func String(o *Object, fields ...string) string {
	s, _, _ := unstructured.NestedString(o.Object, fields...)
	return s
}

// Has reports whether o sets the given field.
func Has(o *Object, fields ...string) bool {
	v, _, _ := unstructured.NestedFieldNoCopy(o.Object, fields...)
	return v != nil
}

// SelfDeleting reports whether o is a Job that the cluster removes once it has finished.
func SelfDeleting(o *Object) bool {
	return RefOf(o).IsJob() && Has(o, "spec", "ttlSecondsAfterFinished")
}

// IsFinishedJob reports whether o is a Job that has completed, or failed for good.
func IsFinishedJob(o *Object) bool { return jobIs(o, "Complete") || IsFailedJob(o) }

// IsFailedJob reports whether o is a Job that has failed for good.
func IsFailedJob(o *Object) bool { return jobIs(o, "Failed") }

func jobIs(o *Object, state string) bool {
	if o == nil || !RefOf(o).IsJob() {
		return false
	}

	conditions, _, _ := unstructured.NestedSlice(o.Object, "status", "conditions")
	return slices.ContainsFunc(conditions, func(condition any) bool {
		fields, _ := condition.(map[string]any)
		return fields["status"] == "True" && fields["type"] == state
	})
}

// Terminating reports whether o exists, and is on its way out.
func Terminating(o *Object) bool { return o != nil && o.GetDeletionTimestamp() != nil }

// UID returns the UID of o, or "" if o is nil.
func UID(o *Object) string {
	if o == nil {
		return ""
	}
	return string(o.GetUID())
}

// Defines returns the kind that a CustomResourceDefinition brings.
func Defines(crd *Object) schema.GroupKind {
	return schema.GroupKind{Group: String(crd, "spec", "group"), Kind: String(crd, "spec", "names", "kind")}
}

// Digest identifies any value that JSON can hold.
func Digest(v any) string {
	h := sha256.New()
	if err := json.NewEncoder(h).Encode(v); err != nil {
		panic(err) // Callers pass only what was parsed from JSON, and structs of it.
	}
	return hex.EncodeToString(h.Sum(nil))
}

// Clean removes what only the server may write, so that the output of `kubectl get` can be applied, and folds a
// Secret's stringData into its data, as the server does.
func Clean(o *Object) {
	delete(o.Object, "status")
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp",
		"deletionGracePeriodSeconds", "managedFields", "selfLink"} {
		unstructured.RemoveNestedField(o.Object, "metadata", field)
	}
	for _, note := range []string{"kubectl.kubernetes.io/last-applied-configuration", "deployment.kubernetes.io/revision",
		"deprecated.daemonset.template.generation"} {
		unstructured.RemoveNestedField(o.Object, "metadata", "annotations", note)
	}
	if !RefOf(o).IsSecret() {
		return
	}

	for name, annotation := range o.GetAnnotations() {
		if IsCopy(annotation) {
			unstructured.RemoveNestedField(o.Object, "metadata", "annotations", name)
		}
	}
	plain, isMap := o.Object["stringData"].(map[string]any)
	data, _ := o.Object["data"].(map[string]any)
	for key, value := range plain {
		// Anything but a string stays, for the server to reject.
		if s, ok := value.(string); ok {
			if data == nil {
				data = map[string]any{}
				o.Object["data"] = data
			}
			data[key] = base64.StdEncoding.EncodeToString([]byte(s))
			delete(plain, key)
		}
	}
	if isMap && len(plain) == 0 {
		delete(o.Object, "stringData")
	}
}

// VersionsOf returns the versions that a CustomResourceDefinition lists, and whether each is served.
func VersionsOf(crd *Object) map[string]bool {
	versions := map[string]bool{}
	listed, _, _ := unstructured.NestedFieldNoCopy(crd.Object, "spec", "versions")
	list, _ := listed.([]any)
	for _, version := range list {
		fields, _ := version.(map[string]any)
		name, _ := fields["name"].(string)
		versions[name] = fields["served"] == true
	}
	return versions
}

// NodePorts returns those that a Service names.
func NodePorts(service *Object) []int64 {
	var numbers []int64
	ports, _, _ := unstructured.NestedSlice(service.Object, "spec", "ports")
	for _, port := range ports {
		fields, _ := port.(map[string]any)
		if number, _ := fields["nodePort"].(int64); number != 0 {
			numbers = append(numbers, number)
		}
	}
	return numbers
}
