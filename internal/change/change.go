// Package change sets what is declared against the inventory, and gives an ordered set of changes. It does no I/O.
package change

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/belay/belay/internal/drift"
	"github.com/belay/belay/internal/inventory"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/redact"
)

// Op is what happens to one object. The values are stored in the journal, and are those of orchestrator/result.
type Op string

// The operations.
const (
	Create  Op = "create"
	Update  Op = "update"
	Replace Op = "replace"
	Delete  Op = "delete"
	// Adopt updates an object that the state has no entry for, or that is another stack's.
	Adopt Op = "adopt"
	// Drop takes an entry out of the state, and leaves its object alone.
	Drop Op = "drop"
)

// Change is what is to happen to one object, Helm release or cloud resource.
type Change struct {
	Op      Op
	Ref     object.Ref
	Version string
	// Release holds the object, or will.
	Release object.Ref
	// Workload declares the object. It is empty for a removal, and in a program.
	Workload string
	// URN is that of a program's resource, whose Ref may differ from one preview to the next.
	URN string
	// Successor is set if a program's replacement gets another identity than the object that it replaces.
	Successor object.Ref

	// Live is the object as it was seen, or nil.
	Live *object.Object
	// Revision is a release's, as it was seen.
	Revision int

	Apply
	Account
	Risk

	// Deferred marks a change that waits for a later round.
	Deferred bool
}

// Apply is how a declared object is sent.
type Apply struct {
	// Declared is the object as the files have it. Sent is that less the fields which others are left to set.
	Declared, Sent *object.Object
	// Leaving holds the fields that are no longer declared, and still live.
	Leaving []drift.Diff
	// Force takes fields from other managers.
	Force bool
	// Overwrite is set if the live object has been edited so that the usual patch would not mend it.
	Overwrite bool
	// Hidden lists the top-level fields that the state must encrypt.
	Hidden []string
	// Patch is set if a program owns only some fields of the object.
	Patch bool
}

// Account is what a report says of a change.
type Account struct {
	Note  string
	Diffs []drift.Diff
	// Forcing holds the fields that cannot be changed in place.
	Forcing []string
	// Secret withholds all values but the metadata's, and Masks hides chart values inside the others.
	Secret bool
	Masks  []*redact.Redactor
	// Quiet marks bookkeeping, which changes nothing in the cluster that a user would see.
	Quiet bool
}

// Risk is what the gate judges a change by.
type Risk struct {
	Owner inventory.Owner
	// Protected is set if the entry has Pulumi's protect, or has retainOnDelete and would be replaced.
	Protected bool
	Conflicts []Conflict
	// Contents lists what a Namespace or CRD that goes holds, and ContentsUnknown says why that may be incomplete.
	Contents        []object.Ref
	ContentsUnknown string
	// Takes lists the objects that matter among those which the cluster would delete because of this change.
	Takes []object.Ref
	// Ownerless is set if the object is given owners of which none exists, so that the garbage collector would take it.
	Ownerless bool
	// Uncounted is set on a release whose objects are counted one by one.
	Uncounted bool
	// RenamedTo is the workload that seems to be this release under a new name.
	RenamedTo string
}

// Conflict is a field that another manager owns, and whose value would change.
type Conflict struct{ Path, Manager string }

// Removes reports whether the live object is deleted.
func (c *Change) Removes() bool { return c.Op == Delete || c.Op == Replace }

// Writes reports whether the object exists afterwards, as the stack has written it.
func (c *Change) Writes() bool { return c.Op != Delete && c.Op != Drop }

// InRelease reports whether Helm makes the change.
func (c *Change) InRelease() bool { return !c.Release.IsZero() }

// Retention returns the change as a StatefulSet's retention policy sees it.
func (c *Change) Retention() inventory.Retention {
	if c.Removes() || c.Live == nil {
		return inventory.Retention{Live: c.Live}
	}
	if c.Sent == nil || !c.Ref.Is("apps", "StatefulSet") {
		return inventory.Retention{}
	}

	next := c.Live.DeepCopy()
	for _, field := range []string{"replicas", "ordinals.start", "persistentVolumeClaimRetentionPolicy.whenScaled"} {
		path := strings.Split("spec."+field, ".")
		removed := func(d drift.Diff) bool { return d.Path.String() == "spec."+field }
		if value, _, _ := unstructured.NestedFieldNoCopy(c.Sent.Object, path...); value != nil {
			_ = unstructured.SetNestedField(next.Object, value, path...) // The server's spec is a map.
		} else if slices.ContainsFunc(c.Diffs, removed) {
			unstructured.RemoveNestedField(next.Object, path...)
		}
	}
	return inventory.Retention{Live: c.Live, Next: next}
}

// Forces reports whether a field is one of those that cannot be changed in place.
func (c *Change) Forces(path object.Path) bool {
	return slices.ContainsFunc(c.Forcing, func(field string) bool {
		// For a StatefulSet the server blames all of spec, and lists in prose the fields that may change.
		if field == "spec" && len(path) > 1 && mutableInStatefulSet(path[1].Field) {
			return false
		}
		rest, ok := strings.CutPrefix(path.String(), field)
		return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
	})
}

func mutableInStatefulSet(field string) bool {
	return slices.Contains([]string{"replicas", "template", "updateStrategy", "minReadySeconds", "ordinals",
		"revisionHistoryLimit", "persistentVolumeClaimRetentionPolicy"}, field)
}
