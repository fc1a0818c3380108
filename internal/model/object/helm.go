package object

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// The marks by which Helm knows a release's objects.
const (
	AnnotationRelease          = "meta.helm.sh/release-name"
	AnnotationReleaseNamespace = "meta.helm.sh/release-namespace"
	LabelManagedBy             = "app.kubernetes.io/managed-by"

	annotationHook = "helm.sh/hook"
)

// ReleaseOf returns the release that Helm has marked a live object with, or the zero Ref.
func ReleaseOf(live *Object) Ref {
	if live == nil || live.GetLabels()[LabelManagedBy] != "Helm" {
		return Ref{}
	}
	return ReleaseNamedIn(live)
}

// ReleaseNamedIn goes by the annotations alone, which may be all that a patch has.
func ReleaseNamedIn(o *Object) Ref {
	if o == nil {
		return Ref{}
	}
	return ReleaseInAnnotations(o.GetAnnotations())
}

// ReleaseInAnnotations returns the zero Ref if they name none.
func ReleaseInAnnotations(annotations map[string]string) Ref {
	if annotations[AnnotationRelease] == "" {
		return Ref{}
	}
	return ReleaseRef(annotations[AnnotationReleaseNamespace], annotations[AnnotationRelease])
}

// Stamped returns a copy of o with the marks of a release, as Helm would send it.
func Stamped(o *Object, release Ref) *Object {
	out := NamingRelease(o, release)
	labels := map[string]string{}
	maps.Copy(labels, out.GetLabels())
	labels[LabelManagedBy] = "Helm"
	out.SetLabels(labels)
	return out
}

// NamingRelease returns a copy of o with a release's annotations. Without the label, Helm does not take it for a member.
func NamingRelease(o *Object, release Ref) *Object {
	out := o.DeepCopy()
	Annotate(out, map[string]string{AnnotationRelease: release.Name, AnnotationReleaseNamespace: release.Namespace})
	return out
}

// Kept reports whether an object stays in the cluster when it goes out of its release.
func Kept(o metav1.Object) bool {
	return strings.EqualFold(strings.TrimSpace(o.GetAnnotations()["helm.sh/resource-policy"]), "keep")
}

// HookEvents returns the events for which o is a Helm hook, as its annotation lists them, or "".
func HookEvents(o *Object) string {
	if o == nil {
		return ""
	}
	return o.GetAnnotations()[annotationHook]
}

// IsHook reports whether o is a Helm hook.
func IsHook(o metav1.Object) bool { return o.GetAnnotations()[annotationHook] != "" }

// Hook is an object that a chart makes at some events in the life of its release.
type Hook struct {
	*Object
	Events []string
	Weight int
	// GoesOnSuccess and GoesOnFailure are its delete policies. Whatever they are, it goes before it is made again.
	GoesOnSuccess, GoesOnFailure bool
}

// HooksAt returns the hooks of one event, in the order in which they run.
func HooksAt(hooks []Hook, event string) []Hook {
	at := slices.DeleteFunc(slices.Clone(hooks), func(h Hook) bool { return !slices.Contains(h.Events, event) })
	slices.SortStableFunc(at, func(a, b Hook) int {
		return cmp.Or(cmp.Compare(a.Weight, b.Weight), cmp.Compare(a.GetName(), b.GetName()))
	})
	return at
}

var recordName = regexp.MustCompile(`^sh\.helm\.release\.v1\.(.+)\.v(\d+)$`)

// RecordOf returns the release and the revision that a Secret or ConfigMap of this name records, or the zero Ref.
func RecordOf(record Ref) (release Ref, revision string) {
	match := recordName.FindStringSubmatch(record.Name)
	if match == nil || !record.IsConfig() {
		return Ref{}, ""
	}
	return ReleaseRef(record.Namespace, match[1]), match[2]
}

// AccountOf returns the service account that a Job's or a Pod's containers have a token of. It is the zero Ref if they have none,
// and for any other kind.
func AccountOf(o *Object) Ref {
	pod := []string{"spec"}
	if RefOf(o).IsJob() {
		pod = []string{"spec", "template", "spec"}
	} else if !RefOf(o).Is("", "Pod") {
		return Ref{}
	}

	mounts, isSaid, _ := unstructured.NestedBool(o.Object, append(pod, "automountServiceAccountToken")...)
	volumes, _, _ := unstructured.NestedFieldNoCopy(o.Object, append(pod, "volumes")...)
	isProjected := strings.Contains(fmt.Sprint(volumes), "serviceAccountToken")
	hasToken := mounts || isProjected
	if isSaid && !hasToken {
		return Ref{}
	}

	name := cmp.Or(String(o, append(pod, "serviceAccountName")...), String(o, append(pod, "serviceAccount")...), "default")
	return Ref{Kind: "ServiceAccount", Namespace: o.GetNamespace(), Name: name}
}

// HasOwnAccount reports whether a Job or Pod runs with another account than the default one, which has no rights unless
// someone has given it some.
func HasOwnAccount(o *Object) bool { return !AccountOf(o).IsZero() && AccountOf(o).Name != "default" }

// Binds reports whether an object is a binding of a role to a service account.
func Binds(binding *Object, account Ref) bool {
	subjects, _, _ := unstructured.NestedSlice(binding.Object, "subjects")
	return strings.HasSuffix(binding.GetKind(), "RoleBinding") && slices.ContainsFunc(subjects, func(subject any) bool {
		fields, _ := subject.(map[string]any)
		return fields["kind"] == account.Kind && fields["name"] == account.Name
	})
}
