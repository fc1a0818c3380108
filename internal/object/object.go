package object

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	return RefOf(o).Is("batch", "Job") && Has(o, "spec", "ttlSecondsAfterFinished")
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
	plain, _ := o.Object["stringData"].(map[string]any)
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
	if len(plain) == 0 {
		delete(o.Object, "stringData")
	}
}

const managerPrefix = "belay/"

// Manager is the field manager under which a stack applies its objects.
func Manager(project, stack string) string { return managerPrefix + project + "/" + stack }

// StackOf returns the project/stack that a field manager stands for, or "" if it is not one of belay's.
func StackOf(manager string) string {
	if stack, ok := strings.CutPrefix(manager, managerPrefix); ok {
		return stack
	}
	return ""
}

// AppliedBy reports whether manager has applied o.
func AppliedBy(o *Object, manager string) bool {
	return slices.ContainsFunc(o.GetManagedFields(), func(f metav1.ManagedFieldsEntry) bool { return f.Manager == manager })
}

// OwningManager returns the manager of the belay stack that applied o last, or "".
func OwningManager(o *Object) string {
	if manager := o.GetAnnotations()[AnnotationManager]; StackOf(manager) != "" && AppliedBy(o, manager) {
		return manager
	}
	for _, f := range o.GetManagedFields() {
		if StackOf(f.Manager) != "" {
			return f.Manager
		}
	}
	return ""
}

// IsPerson reports whether a field manager stands for someone at a command line.
func IsPerson(manager string) bool {
	return strings.HasPrefix(manager, "kubectl") || manager == "before-first-apply"
}

// IsProvider reports whether a field manager is one that Pulumi's Kubernetes provider uses, for Helm or by default.
func IsProvider(manager string) bool {
	return strings.HasPrefix(manager, "pulumi-kubernetes") || manager == "pulumi-resource-kubernetes"
}
