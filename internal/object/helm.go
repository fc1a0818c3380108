package object

import (
	"regexp"
	"strings"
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
	if o == nil || o.GetAnnotations()[AnnotationRelease] == "" {
		return Ref{}
	}
	return ReleaseRef(o.GetAnnotations()[AnnotationReleaseNamespace], o.GetAnnotations()[AnnotationRelease])
}

// Kept reports whether Helm leaves an object in place when it goes out of its release.
func Kept(o *Object) bool {
	return strings.EqualFold(strings.TrimSpace(o.GetAnnotations()["helm.sh/resource-policy"]), "keep")
}

// HookEvents returns the events for which o is a Helm hook, as its annotation lists them, or "".
func HookEvents(o *Object) string {
	if o == nil {
		return ""
	}
	return o.GetAnnotations()[annotationHook]
}

var recordName = regexp.MustCompile(`^sh\.helm\.release\.v1\.(.+)\.v(\d+)$`)

// RecordOf returns the release and the revision that a Secret of this name records, or the zero Ref.
func RecordOf(secret Ref) (release Ref, revision string) {
	match := recordName.FindStringSubmatch(secret.Name)
	if match == nil || !secret.IsSecret() {
		return Ref{}, ""
	}
	return ReleaseRef(secret.Namespace, match[1]), match[2]
}
