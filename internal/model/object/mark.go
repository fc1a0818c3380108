package object

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// AnnotationBackend holds the Backend of a Mark.
	AnnotationBackend = "belay/backend"
	// AnnotationMadeFor holds the field manager of the stack for which belay made a namespace that nothing declared.
	AnnotationMadeFor = "belay/made-for"
	// AnnotationInstalledBy holds the field manager of the stack that made an object from a chart's crds folder.
	AnnotationInstalledBy = "belay/installed-by"
	// AnnotationChecksum is in a pod template, and changes with the ConfigMaps and Secrets that the pods use.
	AnnotationChecksum = "belay/config-checksum"
	// OwnManager is the field manager of what belay writes apart from any stack's objects.
	OwnManager = "belay"
	// UndoManager has the fields that an undo has brought back, and that the stack never declared.
	UndoManager = OwnManager + "-undo"

	managerPrefix = OwnManager + "/"
)

// Mark is what a stack leaves on its objects and releases.
type Mark struct {
	// Manager is the stack's field manager, which is made of its names.
	Manager string
	// Backend tells apart stacks of the same names. It is empty on what was last applied before there were such IDs.
	Backend string
}

// Annotations returns the annotations that carry m.
func (m Mark) Annotations() map[string]string {
	annotations := map[string]string{AnnotationManager: m.Manager}
	if m.Backend != "" {
		annotations[AnnotationBackend] = m.Backend
	}
	return annotations
}

// CRDManager is the field manager under which the stack writes what is in a chart's crds folder. It is no mark,
// since several stacks may bring one definition.
func (m Mark) CRDManager() string { return OwnManager + "-crds/" + StackOf(m.Manager) }

// Manager is the field manager under which a stack applies its objects.
func Manager(project, stack string) string { return managerPrefix + project + "/" + stack }

// StackOf returns the project/stack that a field manager stands for, or "" if it is not one of belay's.
func StackOf(manager string) string {
	if stack, ok := strings.CutPrefix(manager, managerPrefix); ok {
		return stack
	}
	return ""
}

// MarkOf returns the mark of the stack that applied o last, or the zero Mark. Annotations alone are no mark, since
// controllers and people copy them to other objects.
func MarkOf(o metav1.Object) Mark {
	annotations := o.GetAnnotations()
	if manager := annotations[AnnotationManager]; StackOf(manager) != "" && WrittenBy(o, manager) {
		return Mark{Manager: manager, Backend: annotations[AnnotationBackend]}
	}

	for _, entry := range o.GetManagedFields() {
		if StackOf(entry.Manager) != "" {
			return Mark{Manager: entry.Manager, Backend: annotations[AnnotationBackend]}
		}
	}
	return Mark{}
}

// MarkIn returns the mark in the description of a release's revision, or the zero Mark.
func MarkIn(description string) Mark {
	words := append(strings.Fields(description), "", "", "")
	if StackOf(words[0]) == "" {
		return Mark{}
	}
	return Mark{Manager: words[0], Backend: words[2]}
}

// WrittenBy reports whether manager owns any field of o.
func WrittenBy(o metav1.Object, manager string) bool {
	return slices.ContainsFunc(o.GetManagedFields(), func(f metav1.ManagedFieldsEntry) bool { return f.Manager == manager })
}

// IsPerson reports whether a field manager stands for someone at a command line or a console.
func IsPerson(manager string) bool {
	switch manager {
	case "before-first-apply", "oc", "k9s", "dashboard", "GoogleCloudConsole":
		return true
	case "Mozilla": // The server names a manager after the User-Agent, which is this for each console in a browser.
		return true
	default:
		return strings.HasPrefix(manager, "kubectl")
	}
}

// IsHelm reports whether a field manager is that of Helm's own command.
func IsHelm(manager string) bool { return manager == "helm" }

// IsProvider reports whether a field manager is one that Pulumi's Kubernetes provider uses, for Helm or by default.
func IsProvider(manager string) bool {
	return strings.HasPrefix(manager, "pulumi-kubernetes") || manager == "pulumi-resource-kubernetes"
}

// OwnsAnnotation reports whether a manager's fields include an annotation of the given name.
func OwnsAnnotation(entry metav1.ManagedFieldsEntry, name string) bool {
	return entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.Raw, []byte(strconv.Quote("f:"+name)))
}
