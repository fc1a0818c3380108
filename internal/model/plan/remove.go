package plan

import (
	"maps"
	"slices"

	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
)

// Removal returns what becomes of an entry that is no longer declared. For every verb and source, it is a delete only
// if the object is still the stack's own.
func Removal(entry checkpoint.Entry, inv inventory.Inventory) *Change {
	ref := entry.Ref
	c := &Change{Action: Drop, Ref: ref, Version: entry.Version, Live: inv.Live[ref], Owner: inv.Owner(ref)}
	if entry.IsPatch() {
		c.Origin.Role = Patched
	}
	if c.Live != nil {
		c.Version = c.Live.GroupVersionKind().Version // The entry's may no longer be served.
	}
	if ref.IsCloud() {
		c.Owner = inventory.Owner{Ownership: inventory.Ours} // There is only the state to go by.
	}

	isOwn := c.Owner.Ownership == inventory.Ours
	switch {
	case c.Owner.Ownership == inventory.Gone:
		c.Diff = Diff{Note: "it is already gone", Quiet: inv.Baseline.Expected(entry)}
	case entry.Protect && c.IsPatch(), entry.Protect && isOwn:
		c.Action = Delete
		c.Origin.Protected = true
	case entry.RetainOnDelete:
		c.Diff.Note = "it has retainOnDelete, and stays"
	case c.IsPatch():
		c.Action = Update
		c.Diff.Note = "takes a patch back"
	case entry.External || !isOwn:
		c.Diff.Note = "it is not this stack's to delete, and stays in the cluster"
	case checkpoint.IsInChart(entry.URN) && object.Kept(c.Live):
		c.Diff.Note = keptNote
	default:
		c.Action = Delete
	}
	return c
}

// Members returns what Helm deletes when it uninstalls a program's release: the objects in its records that are not
// declared, and are still its own.
func Members(release object.Ref, declared map[object.Ref]bool, inv inventory.Inventory) []*Change {
	var changes []*Change
	manifests := inv.Releases[release].Objects
	for _, ref := range object.Sorted(manifests) {
		c := memberRemoval(ref, release, inv)
		if c == nil || declared[ref] {
			continue
		}
		if !object.Kept(manifests[ref]) && !object.Kept(c.Live) {
			c.Origin.Role = InProgramRelease
			changes = append(changes, c)
		}
	}
	return changes
}

const keptNote = "it has helm.sh/resource-policy: keep, and stays"

// WhyRetained looks at an object just before its planned delete, and says why it must stay after all, or returns "".
// A hook, or anyone else, may have marked or taken it since the plan.
func (c *Change) WhyRetained(live *object.Object, inv inventory.Inventory) string {
	switch isCharts := c.InRelease() || checkpoint.IsInChart(c.Origin.URN); {
	case inventory.PresenceOf(live, object.UID(c.Live)).IsGone():
		return "" // The delete's precondition sees to that.
	case isCharts && object.Kept(live):
		return keptNote
	case inv.OwnerOf(c.Ref, live) != inv.OwnerOf(c.Ref, c.Live):
		return "it has changed hands since the plan, and stays"
	default:
		return ""
	}
}

// memberRemoval is for an object with no entry. It returns nil unless that is still its release's.
func memberRemoval(ref, release object.Ref, inv inventory.Inventory) *Change {
	live := inv.Live[ref]
	if object.ReleaseOf(live) != release || inv.Owner(ref).Ownership != inventory.Ours {
		return nil
	}
	c := &Change{Action: Delete, Ref: ref, Version: live.GroupVersionKind().Version, Live: live, Owner: inv.Owner(ref)}
	c.Origin.Release = release
	c.Secrets.Hidden = ConfidentialFields(live)
	return c
}

// removals returns the changes for what the stack has and no longer declares.
func (d deriver) removals(set Set) []*Change {
	changes, emptying := d.uninstalls(set.Declared)
	hooks := map[object.Ref]bool{}
	for _, c := range slices.Concat(set.Changes, changes) {
		hooks[c.Ref] = hooks[c.Ref] || c.IsHook()
	}

	for ref, entry := range d.inv.Entries {
		switch {
		case ref.IsRelease() || !entry.IsKubernetes():
		case hooks[ref] || d.isInCRDs(ref):
			// It has become a hook, or has moved into a chart's crds folder.
			changes = append(changes, &Change{Action: Drop, Ref: ref, Diff: Diff{Quiet: true}})
		case set.Declared[ref]:
		case !d.declared.Untouched[ref]:
			changes = append(changes, d.asMember(d.removal(entry), entry.Release, emptying))
		case !d.loses(entry.Release, set.Declared):
		case !d.declared.Undo.leavesBehind(ref):
			d.detached[ref] = entry
		default:
			changes = append(changes, &Change{Action: Drop, Ref: ref, Origin: Origin{Release: entry.Release},
				Diff: Diff{Note: "it stays in the cluster, without its release"}})
		}
	}

	for ref, release := range d.held {
		switch {
		case set.Declared[ref], hooks[ref], d.retains(ref):
			continue
		case d.inv.Tracks(ref), !emptying[release]:
			continue
		}
		if c := memberRemoval(ref, release, d.inv); c != nil {
			changes = append(changes, d.asMember(c, release, emptying))
		}
	}
	return changes
}

// loses reports whether a release leaves the stack.
func (d deriver) loses(release object.Ref, declared map[object.Ref]bool) bool {
	stays := declared[release] || d.declared.Untouched[release]
	return d.inv.Tracks(release) && !stays
}

// uninstalls returns the changes for the releases that are no longer declared, and says of each release whether the
// objects that leave it are to be deleted.
func (d deriver) uninstalls(declared map[object.Ref]bool) (changes []*Change, emptying map[object.Ref]bool) {
	emptying = maps.Clone(declared)
	holding := map[object.Ref]bool{}
	for _, release := range d.held {
		holding[release] = true
	}

	for ref, entry := range d.inv.Entries {
		if !ref.IsRelease() || !d.loses(ref, declared) {
			continue
		}
		c := d.removal(entry)
		if name := d.inv.Baseline.Items[ref].Chart; name != "" {
			c.Origin.Chart = &Chart{Name: name, From: d.inv.Releases[ref].ChartVersion}
		}
		changes = append(changes, c)
		uninstalledByHand := c.Owner.Ownership == inventory.Gone && !entry.Borrowed()
		emptying[ref] = c.Action == Delete || uninstalledByHand
		if c.Action != Delete {
			continue
		}

		if c.Origin.Chart != nil {
			c.Origin.Chart.RenamedTo = d.renamedTo(ref)
		}
		if holding[ref] {
			c.Exempt |= Uncounted
		}
		d.hooks[ref] = uninstallHooks(d.inv.Releases[ref])
		changes = append(changes, d.hookChanges(c, d.hooks[ref])...)
	}
	return changes, emptying
}

func (d deriver) isInCRDs(ref object.Ref) bool {
	return slices.ContainsFunc(d.declared.Releases, func(r Release) bool { return slices.Contains(r.CRDs, ref) })
}

// asMember retains an object that its release asks to keep, or that stays with a release which is not the stack's to empty.
func (d deriver) asMember(c *Change, release object.Ref, emptying map[object.Ref]bool) *Change {
	if release.IsZero() {
		release = d.inv.Baseline.Items[c.Ref].Release // A refresh has dropped the release's entry.
	} else if !emptying[release] {
		c.dropQuietly()
	}
	c.Origin.Release = release
	if c.Action != Delete || release.IsZero() {
		return c
	}

	recorded := d.inv.Releases[d.held[c.Ref]].Objects[c.Ref]
	for _, version := range []*object.Object{c.Live, recorded, d.inv.Baseline.Items[c.Ref].Object()} {
		if version != nil && object.Kept(version) {
			c.drop(keptNote)
		}
	}
	return c
}

// renamedTo finds the workload that takes over from a release: same chart, same namespace, and a name by default.
func (d deriver) renamedTo(old object.Ref) string {
	if d.declared.Undo != nil {
		return "" // There is no workload to set a name in.
	}
	for _, r := range d.declared.Releases {
		sameChart := r.Chart == d.inv.Baseline.Items[old].Chart && r.Ref.Namespace == old.Namespace
		isNew := r.NamedByWorkload && !d.inv.Exists(r.Ref)
		if sameChart && isNew {
			return r.Workload
		}
	}
	return ""
}
