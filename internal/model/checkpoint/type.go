package checkpoint

import (
	"strings"

	"github.com/belay/belay/internal/model/object"
)

// ResourceType is a Pulumi type, with what a resource's inputs say that its object is. The type alone does not tell: a custom
// kind may be called ProxyPatch, and the provider may serve one under a package name of the user's.
type ResourceType struct {
	token string
	// apiVersion and kind are empty if the inputs do not have them in clear.
	apiVersion, kind string
}

// TypeOf takes a type's token, and the inputs of one of its resources.
func TypeOf(token string, inputs map[string]any) ResourceType {
	t := ResourceType{token: token}
	t.apiVersion, _ = inputs["apiVersion"].(string)
	t.kind, _ = inputs["kind"].(string)
	return t
}

// IsKubernetes reports whether the Kubernetes provider serves the type.
func (t ResourceType) IsKubernetes() bool {
	pkg, rest, _ := strings.Cut(t.token, ":")
	named := t.apiVersion + ":" + t.kind
	isCalledAsItsKind := rest == named || rest == named+"Patch"
	return pkg == "kubernetes" || isCalledAsItsKind
}

// IsPatch reports whether the resource owns some fields of an object, not the object. Where the inputs do not tell, that goes
// only for the groups that the Kubernetes project names.
func (t ResourceType) IsPatch() bool {
	switch {
	case !t.IsKubernetes(), !strings.HasSuffix(t.token, "Patch"), strings.HasSuffix(t.token, ":"+t.kind):
		return false
	case strings.HasSuffix(t.token, ":"+t.kind+"Patch"):
		return true
	default:
		group, _, _ := strings.Cut(t.token, "/")
		return !strings.Contains(group, ".") || strings.HasSuffix(group, ".k8s.io")
	}
}

// Identify returns the identity and API version of the resource with a URN and an ID.
func (t ResourceType) Identify(urn, id string) (object.Ref, string) {
	parts := strings.Split(t.token, ":")
	if len(parts) != 3 {
		return object.Ref{Group: ":", Kind: t.token, Name: NameOf(urn)}, ""
	}
	group, version, _ := strings.Cut(parts[1], "/")
	if !t.IsKubernetes() {
		return object.Ref{Group: parts[0] + ":" + group, Kind: parts[2], Name: NameOf(urn)}, ""
	}
	if group == "core" {
		group = ""
	}
	ref := object.Ref{Group: group, Kind: parts[2], Name: id}
	if t.IsPatch() {
		ref.Kind = strings.TrimSuffix(ref.Kind, "Patch")
	}
	if namespace, name, ok := strings.Cut(id, "/"); ok {
		ref.Namespace = namespace
		ref.Name = name
	}
	return ref, version
}
