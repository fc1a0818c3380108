package plan

import (
	"cmp"

	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/redact"
)

// Pending is a change that the journal announces: names only, and enough to judge it by if the run dies.
type Pending struct {
	Action  Action
	Ref     object.Ref
	Version string
	// UID is that of the object that was seen, and Revision that of the release.
	UID      string
	Revision int
	// Workload declares the object, and Release holds it.
	Workload string
	Release  object.Ref
	// Marks is set on a release whose new revision has the stack's mark from the start.
	Marks bool
	// Hidden lists the top-level fields that hold secrets.
	Hidden []string
	// HeldSecret holds the fields that have one, or ever had.
	HeldSecret redact.Places
	// Edits is what others have done to a program's object.
	Edits inventory.Edits
	// Cluster is the key of its cluster.
	Cluster string
}

// Member returns the object as the state knows one of a release.
func (p Pending) Member() checkpoint.Member {
	return checkpoint.Member{Ref: p.Ref, Version: p.Version, UID: p.UID, Hidden: p.Hidden}
}

// Journaled returns those of some changes on the part's cluster that a look at it could judge.
func (p *Part) Journaled(changes []*Change) []Pending {
	var pending []Pending
	for _, c := range changes {
		if !isJournaled(c) {
			continue
		}

		action := c.Action
		if !c.Origin.Successor.IsZero() {
			action = Delete // Of the old identity, nothing is left.
		}
		uid := object.UID(c.Live)
		if c.Removes() {
			uid = cmp.Or(uid, p.Inventory.RecordedUID(c.Ref)) // If that has gone, a newcomer must not pass for it.
		}
		pending = append(pending, Pending{
			Action:     action,
			Ref:        c.Ref,
			Version:    c.Version,
			UID:        uid,
			Revision:   p.Inventory.Releases[c.Ref].Revision,
			Workload:   c.Origin.Workload,
			Release:    c.Origin.Release,
			Marks:      c.Ref.IsRelease() && c.Origin.URN == "",
			Hidden:     c.Secrets.Hidden,
			HeldSecret: c.Secrets.Held,
			Edits:      p.editsOf(c),
			Cluster:    p.Cluster,
		})
	}
	return pending
}

// editsOf has none for a workload's object, which the provider never updates: it only creates that, by an upsert.
func (p *Part) editsOf(c *Change) inventory.Edits {
	if c.Origin.URN == "" {
		return inventory.Edits{}
	}
	return p.Inventory.Baseline.Items[c.Ref].EditsOf(p.Rules, c.Live)
}

func isJournaled(c *Change) bool {
	switch {
	case c.Deferred, c.Action == Drop:
		return false
	case c.IsHook(), c.InCRDs(), c.ByHelm() && c.Writes():
		return false // These get no entry.
	case c.IsPatch(), c.Ref.IsCloud(), c.Ref.Name == object.UnknownName:
		return false // No object stands for these.
	default:
		return true
	}
}
