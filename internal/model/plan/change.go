// Package plan says what a run is to do, as plain data: for each cluster its changes, and the operations that make them.
// It has the rules that derive those from what is declared and what is there. It does no I/O.
package plan

import (
	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
)

// Action is what happens to one object. The values are stored in the journal, and are those of orchestrator/result.
type Action string

// The actions.
const (
	Create  Action = "create"
	Update  Action = "update"
	Replace Action = "replace"
	Delete  Action = "delete"
	// Adopt updates an object that the state has no entry for, or that is another stack's.
	Adopt Action = "adopt"
	// Drop takes an entry out of the state, and leaves its object alone.
	Drop Action = "drop"
)

// Change is what is to happen to one object, Helm release or cloud resource. Nothing edits it after the gate: what turns out
// otherwise is in the Outcome.
type Change struct {
	Action  Action
	Ref     object.Ref
	Version string
	Origin  Origin
	// Live is the object as it was seen, and Desired as it is to be written, less the fields that others are left to set.
	// Either may be nil.
	Live, Desired *object.Object
	Owner         inventory.Owner
	Diff          Diff
	Conflicts     []Conflict
	Cascade       Cascade
	Exempt        Exemption
	Secrets       Secrets
	// Deferred marks a change that waits for a later round.
	Deferred bool
}

// Origin says where a change comes from.
type Origin struct {
	// ID is that of the entry which a program's change removes. Superseded is set if an earlier replacement has left that.
	ID         string
	Superseded bool
	Role       Role
	// Workload declares the object. It is empty for a removal, and in a program.
	Workload string
	// Release holds the object, or will.
	Release object.Ref
	Hook    Hook
	// Chart is set on a workload's release.
	Chart *Chart
	// URN is that of a program's resource, whose Ref may differ from one preview to the next.
	URN string
	// Successor is set if a program's replacement gets another identity than the object that it replaces.
	Successor object.Ref
	// Protected is set if the entry has Pulumi's protect, or has retainOnDelete and would be replaced.
	Protected bool
}

// Role says what an object is to the stack.
type Role int

// The roles.
const (
	// Declared is an object, a release or a hook that the stack has as a whole.
	Declared Role = iota
	// InProgramRelease is inside a program's Release. It has no entry, and Helm writes it.
	InProgramRelease
	// InCRDs is from a chart's crds folder. It gets no entry, and is never deleted.
	InCRDs
	// Patched is an object of which a program owns only some fields.
	Patched
	// InState is a program's resource of which only the entry changes.
	InState
)

// Hook is the zero value unless the object is one of Helm's hooks.
type Hook struct {
	// Events lists those at which the object is made in this run.
	Events string
	// AutoDelete is set if its delete policy may take it again in this run.
	AutoDelete bool
}

// Chart is a release's chart, with its versions before and after. One of them may be empty.
type Chart struct {
	Name, From, To string
	// RenamedTo is set on an uninstall. It is the workload that seems to be this release under a new name.
	RenamedTo string
	// Notes is set on an install. The chart's values are masked in it, as in the diffs.
	Notes string
}

// Diff is how an object changes.
type Diff struct {
	Fields []diff.Diff
	// Removed holds the fields that are no longer declared and still live, and the hand edits to take back.
	Removed []diff.Diff
	// Forcing holds the fields that cannot be changed in place.
	Forcing []string
	// Content is what to show of an object that is new.
	Content *object.Object
	Note    string
	// Quiet marks bookkeeping, which changes nothing in the cluster that a user would see.
	Quiet bool
}

// Cascade is what the cluster itself does because of a change.
type Cascade struct {
	// Contents lists what a Namespace or CRD that goes holds, and ContentsUnknown says why that may be incomplete.
	Contents        []object.Ref
	ContentsUnknown string
	// Deletes lists the objects that matter among those which the cluster would delete.
	Deletes []object.Ref
	// DependentsUnknown says why Deletes may be incomplete, for a custom resource, whose controller may have given it any.
	DependentsUnknown string
	// DeclaredBy names the other stack that declares one of those, or of the contents, if any does.
	DeclaredBy map[object.Ref]string
	// Prunes lists the values of live objects that an update of their CRD would erase, or says why that is not known.
	Prunes []string
	// Ownerless is set if the object is given owners of which none exists, so that the garbage collector would take it.
	Ownerless bool
}

// Exemption is a set of reasons for which the gate asks less of a change.
type Exemption int

// The exemptions.
const (
	// Uncounted costs no budget: a release whose objects are counted one by one, or a generated ConfigMap or Secret that gives
	// way to its successor.
	Uncounted Exemption = 1 << iota
	// Imported needs no flag to be adopted, since a program names the object.
	Imported
	// Forced has no conflicts, since a program asks to take fields from any manager.
	Forced
	// OwnHook is a hook that replaces only itself, and holds no data.
	OwnHook
	// GoneBeforeNamesake is a hook that has the name of an object of its release, and is gone before that is applied.
	GoneBeforeNamesake
)

// Is reports whether a change has an exemption.
func (c *Change) Is(exemption Exemption) bool { return c.Exempt&exemption != 0 }

// Removes reports whether the live object is deleted.
func (c *Change) Removes() bool { return c.Action == Delete || c.Action == Replace }

// Writes reports whether the object exists afterwards, as the stack has written it.
func (c *Change) Writes() bool { return c.Action != Delete && c.Action != Drop }

// Makes reports whether the object is to be made under a name that is free by then.
func (c *Change) Makes() bool {
	if c.Action == Replace {
		return c.Origin.Successor.IsZero()
	}
	return c.Action == Create
}

// IsHook reports whether the object is made as one of Helm's hooks.
func (c *Change) IsHook() bool { return c.Origin.Hook.Events != "" }

// IsPatch reports whether a program owns only some fields of the object.
func (c *Change) IsPatch() bool { return c.Origin.Role == Patched }

// InCRDs reports whether the object is from a chart's crds folder.
func (c *Change) InCRDs() bool { return c.Origin.Role == InCRDs }

// ByHelm reports whether the object is inside a program's Release.
func (c *Change) ByHelm() bool { return c.Origin.Role == InProgramRelease }

// InRelease reports whether the object comes from a chart.
func (c *Change) InRelease() bool { return !c.Origin.Release.IsZero() }

// IsMember reports whether the object is, or was, in a release's manifest.
func (c *Change) IsMember() bool {
	if c.IsHook() || c.InCRDs() {
		return false
	}
	return c.InRelease()
}

// ByEngine reports whether the engine writes or deletes the object itself.
func (c *Change) ByEngine() bool {
	switch {
	case c.Action == Drop, c.Ref.IsRelease():
		return false
	case c.ByHelm(), c.IsHook(), c.InCRDs():
		return false
	default:
		return true
	}
}

// RenamedTo returns the workload that seems to be an uninstalled release under a new name, or "".
func (c *Change) RenamedTo() string {
	if c.Origin.Chart == nil {
		return ""
	}
	return c.Origin.Chart.RenamedTo
}

// Dropped returns the drop that a delete has become, since its object is to stay after all.
func (c *Change) Dropped(why string) *Change {
	dropped := *c
	dropped.Action = Drop
	dropped.Cascade = Cascade{}
	dropped.Diff.Note = why
	return &dropped
}

// dropQuietly makes bookkeeping of a removal.
func (c *Change) dropQuietly() {
	c.drop(c.Diff.Note)
	c.Diff.Quiet = true
}

// drop has a removal leave its object alone.
func (c *Change) drop(why string) {
	c.Action = Drop
	c.Origin.Protected = false
	c.Diff.Note = why
}
