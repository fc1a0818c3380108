package plan

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay/belay/internal/model/object"
)

// Declaration is all that a stack's workloads declare.
type Declaration struct {
	Objects  []Object
	Releases []Release
	// Definitions holds the stack's own CustomResourceDefinitions, whether or not it may update the live ones.
	Definitions map[schema.GroupKind]*object.Object
	// Untouched holds the objects and releases that are to stay as they are, and the stack's. None of them is declared.
	Untouched map[object.Ref]bool
	// RerunFailed makes again each Job that has failed.
	RerunFailed bool
	// Undo is set if the rest is from an earlier revision.
	Undo *Undo
}

// Object is one declared object, in its namespace.
type Object struct {
	*object.Object
	Ref object.Ref
	// Digest identifies the object as the files or the chart have it.
	Digest   string
	Workload string
	// Release holds the object, if any does.
	Release object.Ref
	// Encrypted is set if the object came from an encrypted file.
	Encrypted bool
}

// Version returns the object's API version, without its group.
func (o Object) Version() string { return o.GroupVersionKind().Version }

// Secret reports whether the object's values are to be withheld.
func (o Object) Secret() bool { return o.Encrypted || o.Ref.IsSecret() }

// Release is one declared Helm release.
type Release struct {
	Ref      object.Ref
	Workload string
	// Chart and Version are the chart's name and version.
	Chart, Version string
	// Notes is what its NOTES.txt renders to.
	Notes string
	// Unchanged is set if the last revision is the baseline's, of the same rendering.
	Unchanged bool
	Hooks     []object.Hook
	// StaleHooks names those among them that are not live as they are declared.
	StaleHooks []object.Ref
	// CRDs names all that is in the chart's crds folder, and CRDWrites holds the writes of that.
	CRDs      []object.Ref
	CRDWrites []*Apply
	// NamedByWorkload is set if the release has its name by default.
	NamedByWorkload bool
	// Masks holds the values to keep out of reports. Plain is nil unless the workload says which of its values are secret,
	// and then holds the others.
	Masks, Plain []string
	// Secrets holds those among Masks that are surely secret.
	Secrets []string
}
