package plan

import (
	"cmp"
	"slices"

	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/redact"
)

// Set is everything that one round of a run would change.
type Set struct {
	Changes []*Change
	// Declared holds every identity that must exist afterwards.
	Declared map[object.Ref]bool
	// Size is the number of objects that the stack has now, those inside releases included.
	Size int
	// Namespaces lists those that belay.yaml names, and that neither exist nor are declared.
	Namespaces []string
	// Open is set if the source cannot foresee all that it will create or update, as a program's preview cannot.
	Open bool
}

// Sort puts the changes in the order of reports and digests.
func (s Set) Sort() {
	slices.SortStableFunc(s.Changes, func(a, b *Change) int {
		return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), object.Compare(a.Release, b.Release), object.Compare(a.Ref, b.Ref))
	})
}

// Now returns the changes of this round.
func (s Set) Now() []*Change {
	return slices.DeleteFunc(slices.Clone(s.Changes), func(c *Change) bool { return c.Deferred })
}

// Visible returns the changes that a report shows.
func (s Set) Visible() []*Change {
	return slices.DeleteFunc(slices.Clone(s.Changes), func(c *Change) bool { return c.Quiet })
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
		for _, taken := range c.Takes {
			removals[taken] = ""
		}
	}
	for _, c := range s.Changes {
		if c.Removes() || c.Fleeting {
			removals[c.Ref] = object.UID(c.Live)
		}
	}
	return removals
}

// Digest identifies the changes.
func (s Set) Digest() string {
	var parts []any
	for _, c := range s.Visible() {
		parts = append(parts, c.Op, cmp.Or(c.URN, c.Ref.String())+c.Site)
		for _, d := range c.Diffs {
			parts = append(parts, d.Path.String(), d.Want, d.Live)
		}
		for _, taken := range c.Takes {
			parts = append(parts, taken)
		}
	}
	return object.Digest(parts)
}

// Pending is a change that the journal announces: names only, and enough to judge it by if the run dies.
type Pending struct {
	Op      Op
	Ref     object.Ref
	Version string
	// UID is that of the object that was seen, and Revision that of the release.
	UID      string
	Revision int
	// Release holds the object.
	Release object.Ref
	// Marks is set on a release whose new revision has the stack's mark from the start.
	Marks bool
	// Hidden lists the top-level fields that hold secrets.
	Hidden []string
	// HeldSecret holds the fields that have one, or ever had.
	HeldSecret redact.Places
	Site       string
}

// Member returns the object as the state knows one of a release.
func (p Pending) Member() checkpoint.Member {
	return checkpoint.Member{Ref: p.Ref, Version: p.Version, UID: p.UID, Hidden: p.Hidden}
}

// journaled reports whether a look at the cluster could tell what became of c. Hooks, crds folders and what
// is written inside a program's Release get no entry.
func (c *Change) journaled() bool {
	if c.Hook != "" || c.Folder || c.ByHelm && c.Writes() {
		return false
	}
	return c.Op != Drop && !c.Patch && !c.Ref.IsCloud() && c.Ref.Name != object.UnknownName
}

// Pending returns this round's changes for the journal.
func (s Set) Pending() []Pending {
	var pending []Pending
	for _, c := range s.Now() {
		if !c.journaled() {
			continue
		}

		op := c.Op
		if !c.Successor.IsZero() {
			op = Delete // Of the old identity, nothing is left.
		}
		pending = append(pending, Pending{Op: op, Ref: c.Ref, Version: c.Version, UID: object.UID(c.Live),
			Revision: c.Revision, Release: c.Release, Marks: c.Hooks != nil, Hidden: c.Hidden, HeldSecret: c.HeldSecret, Site: c.Site})
	}
	return pending
}
