package plan

import (
	"maps"
	"slices"

	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
)

// LacksEntries reports whether an unchanged release, or one of its objects, is in the state only as a program had it.
func (p *Part) LacksEntries() bool {
	unchanged := map[object.Ref]bool{}
	for _, expected := range p.Expected {
		unchanged[expected.Ref] = expected.Unchanged
	}

	return slices.ContainsFunc(p.Expected, func(expected Expected) bool {
		if expected.Unchanged {
			return !p.Inventory.Entries[expected.Ref].IsRecord()
		}
		return unchanged[expected.Release] && p.lacksEntry(expected)
	})
}

// lacksEntry reports whether an object of a release is deployed, and the state has it only through the provider's Release.
func (p *Part) lacksEntry(member Expected) bool {
	inv := p.Inventory
	switch {
	case member.InCRDs, inv.Baseline.Items[member.Ref].Release != member.Release:
		return false
	case inv.Owner(member.Ref).Ownership != inventory.Ours:
		return false
	default:
		return inv.Entries[member.Ref].Release != member.Release
	}
}

// Applied returns the entries of a slice whose objects were seen done. What is done and has no entry, because the engine was
// killed, is left to be judged like what nobody saw end.
func (o *PartOutcome) Applied(slice *checkpoint.State) map[object.Ref]checkpoint.Entry {
	applied := slice.Resources()
	maps.DeleteFunc(applied, func(ref object.Ref, _ checkpoint.Entry) bool { return !o.Done[ref] })
	return applied
}

// Merged returns the stack's state without what was dropped, with the entries of what was applied, and with those that its
// releases lack. They are matched by object, not by URN, so no rename needs an alias.
func (o *PartOutcome) Merged(
	state *checkpoint.State, name checkpoint.Name, applied map[object.Ref]checkpoint.Entry,
) *checkpoint.State {
	plain := map[object.Ref]bool{}
	for _, expected := range o.Expected {
		if _, isApplied := applied[expected.Ref]; isApplied && expected.Release.IsZero() {
			plain[expected.Ref] = true
		}
	}
	var entries []checkpoint.Entry
	for _, ref := range object.Sorted(plain) {
		entries = append(entries, applied[ref].Portable().Inheriting(o.Inventory.Entries[ref]))
	}
	state = state.WithoutResources(o.Dropped()).WithoutResources(plain).With(entries...).Pin(name)

	members := o.newMembers(applied)
	for _, release := range object.Sorted(members) {
		state = state.Holding(name, release, members[release]...)
	}
	return state
}

// newMembers returns the objects that get a new entry, by release. It has each release that is in effect, even with none.
func (o *PartOutcome) newMembers(applied map[object.Ref]checkpoint.Entry) map[object.Ref][]checkpoint.Member {
	members := map[object.Ref][]checkpoint.Member{}
	add := func(release object.Ref, member *object.Object, uid string) {
		members[release] = append(members[release], checkpoint.Member{
			Ref: object.RefOf(member), Version: member.GroupVersionKind().Version, UID: uid, Hidden: ConfidentialFields(member),
		})
	}

	inEffect := map[object.Ref]bool{}
	for _, expected := range o.Expected {
		if expected.Ref.IsRelease() && (expected.Unchanged || o.Done[expected.Ref]) {
			inEffect[expected.Ref] = true
			members[expected.Ref] = nil
		}
	}
	for _, expected := range o.Expected {
		switch entry, isApplied := applied[expected.Ref]; {
		case expected.Release.IsZero():
		case isApplied:
			add(expected.Release, expected.Object(), entry.UID)
		case inEffect[expected.Release] && o.lacksEntry(expected):
			add(expected.Release, expected.Object(), object.UID(o.Inventory.Live[expected.Ref]))
		}
	}

	// The new revision no longer lists what a later round is to delete.
	for _, c := range o.Changes {
		deletedLater := c.Deferred && c.Action == Delete
		unlisted := inEffect[c.Origin.Release] && o.Done[c.Origin.Release]
		if deletedLater && unlisted && !o.Inventory.Tracks(c.Ref) {
			add(c.Origin.Release, c.Live, object.UID(c.Live))
		}
	}
	return members
}
