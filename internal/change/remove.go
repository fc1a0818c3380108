package change

import (
	"slices"

	"github.com/belay/belay/internal/inventory"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/state"
)

// Removal returns what becomes of an entry that is no longer declared. For every verb and source, it is a delete only
// if the object is still the stack's own.
func Removal(entry state.Entry, inv inventory.Inventory) *Change {
	ref := entry.Ref
	c := &Change{Op: Drop, Ref: ref, Version: entry.Version, Live: inv.Live[ref], Revision: inv.Releases[ref].Revision}
	c.Owner, c.Patch = inv.Owner(ref), state.IsPatch(entry.Type)
	if c.Live != nil {
		c.Version = c.Live.GroupVersionKind().Version // The entry's may no longer be served.
	}
	if ref.IsCloud() {
		c.Owner = inventory.Owner{Whose: inventory.Ours} // There is only the state to go by.
	}

	switch {
	case c.Owner.Whose == inventory.Gone:
		c.Note, c.Quiet = "it is already gone", inv.Baseline.Expected(entry)
	case c.Patch:
	case entry.Protect && c.Owner.Whose == inventory.Ours:
		c.Op, c.Protected = Delete, true
	case entry.RetainOnDelete:
		c.Note = "it has retainOnDelete, and stays"
	case entry.External || c.Owner.Whose != inventory.Ours:
		c.Note = "it is not this stack's to delete, and stays in the cluster"
	default:
		c.Op = Delete
	}
	return c
}

// Members returns the deletes of those objects in a release's records that are not declared, and are still its own.
// uninstall says whether the release itself goes.
func Members(release object.Ref, uninstall bool, declared map[object.Ref]bool, inv inventory.Inventory) []*Change {
	var changes []*Change
	manifests := inv.Releases[release].Objects
	for _, ref := range object.Sorted(manifests) {
		live := inv.Live[ref]
		if declared[ref] || object.ReleaseOf(live) != release || inv.Owner(ref).Whose != inventory.Ours {
			continue
		}

		// Helm spares an object with the policy keep: by its manifest on an uninstall, by the live one on an upgrade.
		if uninstall && object.Kept(manifests[ref]) || !uninstall && object.Kept(live) {
			continue
		}

		c := &Change{Op: Delete, Ref: ref, Version: live.GroupVersionKind().Version, Release: release, Live: live}
		c.Owner, c.Hidden = inv.Owner(ref), confidentialFields(manifests[ref])
		changes = append(changes, c)
	}
	return changes
}

// removals returns the changes for what the stack has and no longer declares.
func (d deriver) removals(declared map[object.Ref]bool) []*Change {
	var changes []*Change
	for _, r := range d.declared.Releases {
		changes = append(changes, Members(r.Ref, false, declared, d.inv)...)
	}

	for _, o := range d.declared.Objects {
		if !o.Release.IsZero() && d.inv.Tracks(o.Ref) {
			changes = append(changes, &Change{Op: Drop, Ref: o.Ref, Account: Account{Quiet: true}}) // It moves into the release.
		}
	}

	for ref, entry := range d.inv.Entries {
		if declared[ref] || !entry.IsKubernetes() {
			continue
		}

		c := Removal(entry, d.inv)
		if c.Op == Delete && ref.IsRelease() {
			c.RenamedTo, c.Uncounted = d.renamedTo(ref), len(d.inv.Releases[ref].Objects) > 0
			changes = append(changes, Members(ref, true, declared, d.inv)...)
		}
		changes = append(changes, c)
	}

	// An object that has an entry of its own goes by that, even if a release's records still list it.
	return slices.DeleteFunc(changes, func(c *Change) bool { return c.InRelease() && d.inv.Tracks(c.Ref) })
}

// renamedTo finds the workload that takes over from a release: same chart, same namespace, and a name by default.
func (d deriver) renamedTo(old object.Ref) string {
	for _, r := range d.declared.Releases {
		sameChart := r.Chart == d.inv.Baseline.Items[old].Chart && r.Ref.Namespace == old.Namespace
		if sameChart && r.NamedByWorkload && !d.inv.Exists(r.Ref) {
			return r.Workload
		}
	}
	return ""
}
