// Package object names Kubernetes objects and their fields.
package object

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

// Ref is an object's identity. It leaves out the API version, which can change while the object stays.
type Ref struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// UnknownName stands for a name, or any value, that a program's preview cannot know.
const UnknownName = "(known after apply)"

// ReleaseRef names a Helm release, which belay tracks like an object.
func ReleaseRef(namespace, name string) Ref { return Ref{"helm.sh", "Release", namespace, name} }

// NamespaceRef names a Namespace.
func NamespaceRef(name string) Ref { return Ref{Kind: "Namespace", Name: name} }

// Is reports whether r is of the given group and kind.
func (r Ref) Is(group, kind string) bool { return r.Group == group && r.Kind == kind }

// IsRelease reports whether r names a Helm release.
func (r Ref) IsRelease() bool { return r.Is("helm.sh", "Release") }

// IsNamespace reports whether r names a Namespace.
func (r Ref) IsNamespace() bool { return r.Is("", "Namespace") }

// IsCRD reports whether r names a CustomResourceDefinition.
func (r Ref) IsCRD() bool { return r.Is("apiextensions.k8s.io", "CustomResourceDefinition") }

// IsSecret reports whether r names a Secret.
func (r Ref) IsSecret() bool { return r.Is("", "Secret") }

// IsConfig reports whether r names a ConfigMap or a Secret.
func (r Ref) IsConfig() bool { return r.IsSecret() || r.Is("", "ConfigMap") }

// IsClaim reports whether r names a PersistentVolumeClaim.
func (r Ref) IsClaim() bool { return r.Is("", "PersistentVolumeClaim") }

// IsService reports whether r names a Service.
func (r Ref) IsService() bool { return r.Is("", "Service") }

// IsJob reports whether r names a Job.
func (r Ref) IsJob() bool { return r.Is("batch", "Job") }

// IsFixture reports whether r names an object that Kubernetes makes in each namespace.
func (r Ref) IsFixture() bool {
	if r.Is("", "ServiceAccount") {
		return r.Name == "default"
	}
	return r.Is("", "ConfigMap") && r.Name == "kube-root-ca.crt"
}

// IsCloud reports whether r names a resource of another provider than Kubernetes.
func (r Ref) IsCloud() bool { return strings.Contains(r.Group, ":") }

// IsObject reports whether r names an object that the API server can be asked about.
func (r Ref) IsObject() bool { return !r.IsCloud() && !r.IsRelease() && r.Name != UnknownName }

// IsZero reports whether r names nothing.
func (r Ref) IsZero() bool { return r == Ref{} }

// ID is [namespace/]name.
func (r Ref) ID() string {
	if r.Namespace == "" {
		return r.Name
	}
	return r.Namespace + "/" + r.Name
}

// String is Kind/[namespace/]name, the form that flags take.
func (r Ref) String() string { return r.Kind + "/" + r.ID() }

// Qualified is String with the package and module of another cloud's resource, as in aws:s3:Bucket/logs. Flags take that too.
func (r Ref) Qualified() string { return r.qualifiedKind() + "/" + r.ID() }

func (r Ref) qualifiedKind() string {
	if !r.IsCloud() || r.Group == ":" {
		return r.Kind
	}
	return strings.TrimSuffix(r.Group, ":index") + ":" + r.Kind
}

// ParseRef reads Kind/[namespace/]name. The result has no group; compare it with Named.
func ParseRef(s string) (Ref, error) {
	parts := strings.Split(s, "/")
	switch {
	case slices.Contains(parts, ""):
	case len(parts) == 2:
		return Ref{Kind: parts[0], Name: parts[1]}, nil
	case len(parts) > 2:
		return Ref{Kind: parts[0], Namespace: parts[1], Name: strings.Join(parts[2:], "/")}, nil
	}
	return Ref{}, fmt.Errorf("%q is not of the form Kind/name or Kind/namespace/name", s)
}

// Named reports whether r is one of the names that ParseRef gave.
func (r Ref) Named(names ...Ref) bool {
	return slices.ContainsFunc(names, func(n Ref) bool {
		isOfKind := strings.EqualFold(n.Kind, r.Kind) || strings.EqualFold(n.Kind, r.qualifiedKind())
		return isOfKind && n.ID() == r.ID() // A cloud resource's name may have slashes in it.
	})
}

// Matches is Named, with globs in the names. No star stands for a slash.
func (r Ref) Matches(names ...Ref) bool {
	return r.Named(names...) || slices.ContainsFunc(names, func(n Ref) bool {
		return r.hasKindLike(n.Kind) && Glob(n.ID(), r.ID())
	})
}

// IsOfKind reports whether a glob matches r's kind, alone or as Kind.group, in any case.
func (r Ref) IsOfKind(glob string) bool {
	return r.hasKindLike(glob) || Glob(strings.ToLower(glob), strings.ToLower(r.GroupKind().String()))
}

func (r Ref) hasKindLike(glob string) bool {
	glob = strings.ToLower(glob)
	return Glob(glob, strings.ToLower(r.Kind)) || Glob(glob, strings.ToLower(r.qualifiedKind()))
}

// Glob reports whether a text matches a pattern. One that is not valid matches nothing.
func Glob(pattern, text string) bool {
	matched, _ := path.Match(pattern, text)
	return matched
}

// Compare orders refs for reports.
func Compare(a, b Ref) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace),
		cmp.Compare(a.Name, b.Name), cmp.Compare(a.Group, b.Group))
}

// Sorted returns the keys of m in order.
func Sorted[V any](m map[Ref]V) []Ref { return slices.SortedFunc(maps.Keys(m), Compare) }
