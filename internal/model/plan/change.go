// Package plan sets what is declared against the inventory, and gives an ordered set of changes. It does no I/O.
package plan

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/redact"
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
	// Site is the key of the object's cluster, in a project. It is empty for the one that the config names.
	Site string
	// Release holds the object, or will.
	Release object.Ref
	// ByHelm is set inside a program's Release, whose objects have no entries. Helm makes the change, unless it has Ahead.
	ByHelm bool
	// Folder marks what is from a chart's crds folder. It gets no entry, and is never deleted.
	Folder bool
	// Hook lists the events at which the object is made in this run, if it is a hook.
	Hook string
	// Hooks is set on the change of a workload's release.
	Hooks *Hooks
	// Workload declares the object. It is empty for a removal, and in a program.
	Workload string
	// URN is that of a program's resource, whose Ref may differ from one preview to the next.
	URN string
	// Successor is set if a program's replacement gets another identity than the object that it replaces.
	Successor object.Ref
	// Previewed is the Ref that the plan had, if the apply has corrected the change.
	Previewed object.Ref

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
	// Leaving holds the fields that are no longer declared, and still live, and the hand edits to take back.
	Leaving []diff.Diff
	// Force takes fields from other managers.
	Force bool
	// Ahead says what must be written before the apply, where that alone would not do.
	Ahead Ahead
	// Ceded holds the fields that the apply leaves out and that must stay: replicas that an autoscaler is to have,
	// and lists with a key twice, which no apply takes.
	Ceded []object.Path
	// Passed is set once the server has accepted a dry run.
	Passed bool
	// Hidden lists the top-level fields that the state must encrypt.
	Hidden []string
	// Former is the object that had the name until the stack deleted it, if an undo is to bring its content back.
	// Restores is set if the live object lacks any of that.
	Former   *object.Object
	Restores bool
	// Patch is set if a program owns only some fields of the object.
	Patch bool
}

// Ahead is a write that comes before an apply.
type Ahead int

// The writes.
const (
	Nothing Ahead = iota
	// Merge is a patch that does what the apply is meant to, or the create of the whole object.
	Merge
	// Overwrite is a patch that also puts each declared list in the place of one that a person has edited.
	Overwrite
)

// Target returns what the write ahead of the apply is to make of a live object.
func (a Apply) Target(live *object.Object) *object.Object {
	if a.Ahead == Overwrite {
		return diff.Overwritten(a.Sent, live, a.Leaving)
	}
	return diff.Overlay(a.Sent, live, a.Leaving)
}

// Applied returns the body of the server-side apply.
func (a Apply) Applied(mark object.Mark) *object.Object {
	return object.ForProvider(diff.Without(a.Sent, a.Ceded...), mark)
}

// Account is what a report says of a change.
type Account struct {
	Note string
	// Cluster names the object's cluster, if the stack has several.
	Cluster string
	// From is the workload that declared the object last, and Abandoned is set if the stack no longer has that.
	From      string
	Abandoned bool
	// Chart is set on a workload's release.
	Chart *Chart
	// Content is what to show of an object that is new.
	Content *object.Object
	// Shown is a program's object, with the mask in the place of what the program has marked as secret.
	Shown *object.Object
	Diffs []diff.Diff
	// Forcing holds the fields that cannot be changed in place.
	Forcing []string
	// Secret withholds all values but the metadata's, and Masks hides chart values inside the others.
	Secret bool
	Masks  []*redact.Redactor
	// ChartSecrets knows those among the chart's values that are surely secret, and what it makes of them.
	ChartSecrets *redact.Redactor
	// HeldSecret holds the fields that have a secret in them, or ever had. MasksKnowLive is set if the masks know those that
	// are live, too.
	HeldSecret    redact.Places
	MasksKnowLive bool
	// MasksLackDeployed is set if they do not even know those that were deployed, which only Helm has rendered.
	MasksLackDeployed bool
	// Quiet marks bookkeeping, which changes nothing in the cluster that a user would see.
	Quiet bool
}

// Chart is a release's chart, with its versions before and after. One of them may be empty.
type Chart struct{ Name, From, To string }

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
	// DeclaredBy names the other stack that declares one of those, or of the contents, if any does.
	DeclaredBy map[object.Ref]string
	// DependentsUnknown says why Takes may be incomplete, for a custom resource, whose controller may have given it any.
	DependentsUnknown string
	// Prunes lists the values of live objects that an update of their CRD would erase, or says why that is not known.
	Prunes []string
	// Ownerless is set if the object is given owners of which none exists, so that the garbage collector would take it.
	Ownerless bool
	// Imported is set if a program names the object that it adopts.
	Imported bool
	// Uncounted is set on a release whose objects are counted one by one, and on a ConfigMap or Secret that gives way
	// to a new one with a generated name.
	Uncounted bool
	// StandsIn is set on a hook that has the name of an object of its release, and is gone before that is applied.
	StandsIn bool
	// Routine is set on a hook that replaces only itself, and holds no data.
	Routine bool
	// Fleeting is set on a hook whose delete policy may take it again in this run.
	Fleeting bool
	// RenamedTo is the workload that seems to be this release under a new name.
	RenamedTo string
}

// Conflict is a field that another manager owns, and whose value would change.
type Conflict struct {
	Path, Manager string
	// Foreign is set if the object is not the stack's, so that any manager has as good a right.
	Foreign bool
}

// Counts reports whether it takes a flag to override the manager. A person's edit is drift, and what the provider or an undo
// has written is the stack's.
func (c Conflict) Counts() bool {
	return c.Foreign || !object.IsPerson(c.Manager) && !object.IsProvider(c.Manager) && c.Manager != object.UndoManager
}

// Removes reports whether the live object is deleted.
func (c *Change) Removes() bool { return c.Op == Delete || c.Op == Replace }

// Writes reports whether the object exists afterwards, as the stack has written it.
func (c *Change) Writes() bool { return c.Op != Delete && c.Op != Drop }

// Makes reports whether the object is to be made under a name that is free by then.
func (c *Change) Makes() bool {
	if c.Op == Replace {
		return c.Successor.IsZero()
	}
	return c.Op == Create
}

// IsMember reports whether the object is, or was, in a release's manifest.
func (c *Change) IsMember() bool { return c.InRelease() && c.Hook == "" && !c.Folder }

// ByEngine reports whether the engine writes or deletes the object itself.
func (c *Change) ByEngine() bool {
	return c.Op != Drop && !c.Ref.IsRelease() && !c.ByHelm && c.Hook == "" && !c.Folder
}

// InRelease reports whether the object comes from a chart.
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
		removed := func(d diff.Diff) bool { return d.Path.String() == "spec."+field }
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
	return slices.ContainsFunc(c.Forcing, func(field string) bool { return blames(field, path) })
}
