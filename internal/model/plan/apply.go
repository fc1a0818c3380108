package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/object"
)

// Apply is how the object of a change is written. Dry runs work that out.
type Apply struct {
	*Change
	// Declared is the object as the files have it, with the fields that others are left to set.
	Declared *object.Object
	// Definition is the stack's own copy of the one of its kind, if it has any.
	Definition *object.Object
	// Force takes fields from other managers.
	Force bool
	// Ahead says what must be written before the apply, where that alone would not do.
	Ahead Ahead
	// Released holds the fields that the apply leaves out and that must stay: replicas that an autoscaler is to have,
	// and lists with a key twice, which no apply takes.
	Released []object.Path
	// Passed is set once the server has accepted a dry run.
	Passed bool
	// Former is the object that had the name until the stack deleted it, if an undo is to bring its content back.
	// Restores is set if the live object lacks any of that.
	Former   *object.Object
	Restores bool
	// Needs holds the ConfigMaps and Secrets of other workloads that must be applied first, since its pods roll for them.
	Needs []object.Ref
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

// Clone returns an apply of a copy of the change, for dry runs that come after the gate.
func (a *Apply) Clone() *Apply {
	change := *a.Change
	clone := *a
	clone.Change = &change
	clone.Released = slices.Clip(a.Released)
	return &clone
}

// Target returns what the write ahead of the apply is to make of a live object.
func (a *Apply) Target(live *object.Object) *object.Object {
	if a.Ahead == Overwrite {
		return diff.Overwritten(a.Desired, live, a.Diff.Removed)
	}
	return diff.Overlay(a.Desired, live, a.Diff.Removed)
}

// Body returns that of the server-side apply.
func (a *Apply) Body(mark object.Mark) *object.Object {
	return object.ForProvider(diff.Without(a.Desired, a.Released...), mark)
}

// Lingers reports whether what a dry run made of the object still has a field that is to be removed.
func (a *Apply) Lingers(outcome *object.Object) bool {
	return slices.ContainsFunc(a.Diff.Removed, func(d diff.Diff) bool { return diff.Has(outcome, d.Path) })
}

// Hollows reports whether a dry run has lost a map that is declared empty. An apply takes a map out with its last field.
func (a *Apply) Hollows(outcome *object.Object) bool {
	return slices.ContainsFunc(diff.Compare(a.Desired, outcome), func(lost diff.Diff) bool {
		if _, isMap := lost.Want.(map[string]any); !isMap || !diff.IsUnstored(lost) {
			return false
		}
		return slices.ContainsFunc(a.Diff.Removed, func(d diff.Diff) bool {
			return strings.HasPrefix(d.Path.String(), lost.Path.String())
		})
	})
}

// StaysHeadless reports whether a Service that is to have an address would keep having none. The server does not refuse
// that, or only because the new type needs one, and then there is no outcome.
func (c *Change) StaysHeadless(outcome *object.Object) bool {
	if !c.Ref.IsService() || c.Live == nil {
		return false
	}
	if object.String(cmp.Or(outcome, c.Live), "spec", "clusterIP") != "None" {
		return false
	}

	isAddress := func(d diff.Diff) bool { return d.Path.String() == "spec.clusterIP" }
	emptied := object.Has(c.Desired, "spec", "clusterIP") && object.String(c.Desired, "spec", "clusterIP") == ""
	return emptied || slices.ContainsFunc(c.Diff.Removed, isAddress)
}

// Differences returns those between two versions of an object that a user would see.
func Differences(old, next *object.Object) []diff.Diff {
	return slices.DeleteFunc(diff.Between(old, next), func(d diff.Diff) bool { return object.IsBookkeeping(d.Path) })
}

// TakeDiff takes the diff from what a dry run made of the object, which has defaults and admission in it.
func (a *Apply) TakeDiff(outcome *object.Object) {
	fields := slices.DeleteFunc(Differences(a.Live, outcome), func(d diff.Diff) bool {
		// A dry run cannot release a field first, and so shows it going.
		isIt := func(path object.Path) bool { return path.String() == d.Path.String() }
		return diff.IsReplicas(d) && slices.ContainsFunc(a.Released, isIt)
	})
	owners := map[string][]diff.Owner{}
	for _, d := range slices.Backward(a.Diff.Fields) {
		owners[d.Path.String()] = d.Owners
	}
	for i := range fields {
		fields[i].Owners = owners[fields[i].Path.String()]
	}

	changesNothing := len(fields) == 0 && !a.Restores
	a.Diff.Fields = fields
	a.Diff.Quiet = a.Action == Update && changesNothing
}

// MustReplace makes a replacement of a change that cannot be made in place. Its conflicts stay: a value that goes with its
// object is as lost as one that is overwritten.
func (a *Apply) MustReplace(forcing []string, entry checkpoint.Entry, rules diff.Rules) {
	a.Action = Replace
	a.Desired = rules.Carried(a.Declared, a.Live)
	a.Origin.Protected = entry.Protect || entry.RetainOnDelete
	a.Diff.Forcing = forcing
	a.Diff.Removed = nil
	a.Diff.Quiet = false
	a.Ahead = Nothing
	a.Released = nil
}
