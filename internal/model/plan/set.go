package plan

import (
	"cmp"
	"slices"

	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
)

// Set is everything that one round of a run would change on one cluster.
type Set struct {
	Changes []*Change
	// Declared holds every identity that must exist afterwards.
	Declared map[object.Ref]bool
	// Size is the number of objects that the stack has now, those inside releases included.
	Size int
	// Namespaces lists those that belay.yaml names, and that neither exist nor are declared.
	Namespaces []string
	// Unread names the workloads that a run with --only could not read. What it would delete may have moved there.
	Unread []string
	// Open is set if the source cannot foresee all that it will create or update, as a program's preview cannot.
	Open bool
}

// Sort puts the changes in the order of reports and digests.
func (s Set) Sort() {
	slices.SortStableFunc(s.Changes, func(a, b *Change) int {
		return cmp.Or(object.Compare(a.Origin.Release, b.Origin.Release), object.Compare(a.Ref, b.Ref))
	})
}

// Now returns the changes of this round.
func (s Set) Now() []*Change {
	return slices.DeleteFunc(slices.Clone(s.Changes), func(c *Change) bool { return c.Deferred })
}

// Visible returns the changes that a report shows.
func (s Set) Visible() []*Change {
	return slices.DeleteFunc(slices.Clone(s.Changes), func(c *Change) bool { return c.Diff.Quiet })
}

// DropsWhatIsGone reports whether any entry leaves the state only because its object was not found.
func (s Set) DropsWhatIsGone() bool {
	return slices.ContainsFunc(s.Visible(), func(c *Change) bool { return c.Action == Drop && c.Owner.Ownership == inventory.Gone })
}

// Empty reports whether there is nothing to do in this round.
func (s Set) Empty() bool { return len(s.Now())+len(s.Namespaces) == 0 }

// Deferred reports whether some changes must wait for what this round installs.
func (s Set) Deferred() bool { return len(s.Now()) < len(s.Changes) }

// Writes reports whether the set creates or updates an object, in any round.
func (s Set) Writes(ref object.Ref) bool {
	return slices.ContainsFunc(s.Changes, func(c *Change) bool { return c.Ref == ref && c.Writes() })
}

// Removals returns the UID of all that the set would delete, by any road. It is empty for what was not looked at.
func (s Set) Removals() map[object.Ref]string {
	removals := map[object.Ref]string{}
	for _, c := range s.Changes {
		for _, taken := range c.Cascade.Deletes {
			removals[taken] = ""
		}
	}
	for _, c := range s.Changes {
		if c.Removes() || c.Origin.Hook.AutoDelete {
			removals[c.Ref] = object.UID(c.Live)
		}
	}
	return removals
}
