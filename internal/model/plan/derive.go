package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/redact"
)

// Draft is the changes that a declaration calls for, before dry runs have worked on them and they are put in order.
type Draft struct {
	Set
	// Applies says how each object is written that is no hook, and Hooks what runs around each release.
	Applies map[*Change]*Apply
	Hooks   map[object.Ref]Hooks
	// Detached holds the entries of the objects that stay in the stack while their release goes. Each needs one of its own.
	Detached map[object.Ref]checkpoint.Entry
}

// Derive returns the changes that would make the cluster as declared.
func Derive(declared Declaration, inv inventory.Inventory, rules diff.Rules) Draft {
	releases := map[object.Ref]bool{}
	for _, r := range declared.Releases {
		releases[r.Ref] = true
	}
	inv = inv.Declaring(releases)

	d := deriver{declared: declared, inv: inv, rules: rules, held: heldObjects(inv), masks: masksOf(declared, inv),
		applies: map[*Change]*Apply{}, hooks: map[object.Ref]Hooks{}, detached: map[object.Ref]checkpoint.Entry{}}
	set := Set{Declared: maps.Clone(releases), Size: d.size(), Changes: d.objectChanges()}
	var objects []*object.Object
	for _, o := range declared.Objects {
		set.Declared[o.Ref] = true
		objects = append(objects, o.Object)
	}
	for _, r := range declared.Releases {
		set.Changes = append(set.Changes, d.releaseChanges(r, set.Changes)...)
		for _, ref := range r.CRDs {
			set.Declared[ref] = true
		}
	}

	set.Changes = append(set.Changes, d.removals(set)...)
	maps.Copy(set.Declared, declared.Untouched)
	set.Sort()
	set.ExemptSuperseded(objects)
	d.maskCharts(set)
	for _, c := range set.Changes {
		if c.Action == Create || c.IsHook() {
			c.Diff.Content = c.Desired
		}
		d.takeBack(c, set)
	}
	return Draft{Set: set, Applies: d.applies, Hooks: d.hooks, Detached: d.detached}
}

type deriver struct {
	declared Declaration
	inv      inventory.Inventory
	rules    diff.Rules
	// held gives the release that has an object now.
	held map[object.Ref]object.Ref
	// masks hides each release's values.
	masks map[object.Ref]*redact.Redactor

	// These are filled for the Draft.
	detached map[object.Ref]checkpoint.Entry
	applies  map[*Change]*Apply
	hooks    map[object.Ref]Hooks
}

// maskCharts keeps each release's values out of what is shown of its changes.
func (d deriver) maskCharts(set Set) {
	secrets := map[object.Ref]*redact.Redactor{}
	for _, r := range d.declared.Releases {
		secrets[r.Ref] = &redact.Redactor{}
		secrets[r.Ref].Add(r.Secrets...)
	}

	for _, c := range set.Changes {
		if known := secrets[c.Origin.Release]; known != nil {
			c.FindSecrets(c.Desired, known)
		}
		if mask := d.masks[c.Origin.Release]; mask != nil && len(c.Secrets.Masks) == 0 {
			c.Secrets.Masks = []*redact.Redactor{mask}
		}
	}
}

// heldObjects goes by the baseline, by the records of a release that has been changed since, and by the state.
func heldObjects(inv inventory.Inventory) map[object.Ref]object.Ref {
	held := map[object.Ref]object.Ref{}
	for ref, item := range inv.Baseline.Items {
		if _, lookedFor := inv.Releases[item.Release]; lookedFor && !item.InCRDs {
			held[ref] = item.Release
		}
	}
	for _, release := range object.Sorted(inv.Releases) {
		for ref := range inv.Releases[release].Objects {
			held[ref] = release
		}
	}
	for ref, entry := range inv.Entries {
		if !entry.Release.IsZero() {
			held[ref] = entry.Release
		}
	}
	return held
}

func masksOf(declared Declaration, inv inventory.Inventory) map[object.Ref]*redact.Redactor {
	masks := map[object.Ref]*redact.Redactor{}
	for ref, release := range inv.Releases {
		masks[ref] = &redact.Redactor{}
		masks[ref].Add(slices.Concat(release.Masks, inv.Baseline.Items[ref].Masks)...)
	}

	for _, release := range declared.Releases {
		earlier := slices.Clone(inv.Baseline.Items[release.Ref].Masks)
		// Helm's records do not say which of their values are secret. The baseline does, of the revision that it knows.
		if release.Plain == nil || !inv.InStep(release.Ref) {
			earlier = append(earlier, inv.Releases[release.Ref].Masks...)
		}
		earlier = slices.DeleteFunc(earlier, func(value string) bool { return slices.Contains(release.Plain, value) })

		masks[release.Ref] = &redact.Redactor{}
		masks[release.Ref].Add(slices.Concat(earlier, release.Masks)...)
	}
	return masks
}

// size counts a release's objects in place of the release.
func (d deriver) size() int {
	counted := map[object.Ref]bool{}
	for ref := range d.inv.Entries {
		counted[ref] = true
	}

	for ref, release := range d.held {
		if d.inv.Tracks(release) {
			counted[ref] = true
			delete(counted, release)
		}
	}
	return len(counted)
}

func (d deriver) objectChanges() []*Change {
	var changes []*Change
	redefined := map[schema.GroupKind]bool{}
	add := func(c *Change) {
		changes = append(changes, c)
		if c.Ref.IsCRD() {
			redefined[object.Defines(c.Desired)] = true
		}
	}
	for _, r := range d.declared.Releases {
		for _, write := range r.CRDWrites {
			d.applies[write.Change] = write
			add(write.Change)
		}
	}

	var settled []Object
	for _, o := range d.declared.Objects {
		if d.isSettled(o) {
			settled = append(settled, o)
		} else {
			add(d.write(o))
		}
	}

	// A new definition may know the fields that the old one made the server drop.
	for _, o := range settled {
		if !redefined[o.Ref.GroupKind()] || o.Release.IsZero() {
			continue
		}
		if len(d.rules.Drift(o.Object, d.inv.Live[o.Ref])) > 0 {
			changes = append(changes, d.write(o))
		}
	}
	return changes
}

// isSettled reports whether an object is as it should be.
func (d deriver) isSettled(o Object) bool {
	deployed, live := d.inv.Baseline.Items[o.Ref], d.inv.Live[o.Ref]
	if deployed.Digest != o.Digest || deployed.Tainted {
		return false
	}
	if deployed.Release != o.Release || deployed.InCRDs {
		return false // It has moved.
	}
	if live == nil {
		return object.SelfDeleting(o.Object) // It has run.
	}
	if d.reruns(live) || len(d.restorable(o.Ref, o.Object)) > 0 {
		return false
	}
	lacksEntry := o.Release.IsZero() && !d.inv.Tracks(o.Ref)
	if lacksEntry || d.inv.Owner(o.Ref).Ownership != inventory.Ours {
		return false
	}

	// A revision that failed, or was made by hand, may have added fields.
	recorded := d.recorded(o.Ref)
	if len(recorded) > 0 && len(d.rules.RemovedFields(o.Object, live, recorded...)) > 0 {
		return false
	}
	if d.isAppliedSince(o, live) || d.lacksDefinedFields(o, live) {
		return false
	}
	return len(d.inv.Drifted(o.Ref, d.rules)) == 0
}

// isAppliedSince reports whether the stack's own manager has applied something that the baseline does not know, as it has if
// the backend is an older copy. Inside a list or map that is one value, only the time tells.
func (d deriver) isAppliedSince(o Object, live *object.Object) bool {
	recorded := d.inv.Baseline.Items[o.Ref].AppliedAt
	applied := diff.AppliedAt(live, d.inv.Mark.Manager)
	if !recorded.IsZero() && applied.After(recorded) {
		return true
	}
	return len(d.rules.Leftovers(o.Object, live, d.inv.Mark.Manager)) > 0
}

// lacksDefinedFields reports whether an earlier deploy has left out a field that the chart's own definition has.
func (d deriver) lacksDefinedFields(o Object, live *object.Object) bool {
	definition := d.declared.Definitions[o.Ref.GroupKind()]
	if definition == nil || o.Release.IsZero() {
		return false
	}
	return slices.ContainsFunc(diff.WithoutZeros(d.rules.Drift(o.Object, live)), func(field diff.Diff) bool {
		wasNeverSent := field.Live == nil && len(field.Owners) == 0
		return wasNeverSent && defines(definition, o.Version(), field.Path)
	})
}

// write returns the change that applies an object.
func (d deriver) write(o Object) *Change {
	c := d.start(o)
	apply := &Apply{Change: c, Declared: o.Object, Definition: d.declared.Definitions[o.Ref.GroupKind()]}
	d.applies[c] = apply
	if c.Live == nil {
		c.Action = Create
		return c
	}

	c.Desired = d.rules.Yield(o.Object, c.Live)
	Claim(c, d.inv)
	d.describe(apply)
	if d.reruns(c.Live) {
		apply.MustReplace(nil, d.inv.Entries[c.Ref], d.rules)
		c.Diff.Note = "it has failed, and runs again"
	}
	return c
}

func (d deriver) reruns(live *object.Object) bool {
	return d.declared.RerunFailed && object.IsFailedJob(live)
}

func (d deriver) start(o Object) *Change {
	c := &Change{Action: Update, Ref: o.Ref, Version: o.Version(), Live: d.inv.Live[o.Ref], Desired: o.Object}
	c.Origin = Origin{Workload: o.Workload, Release: o.Release}
	c.Secrets.Withheld = o.Secret() || d.inv.Baseline.Items[o.Ref].Secret
	c.Owner = d.inv.Owner(o.Ref)
	if o.Secret() || !o.Release.IsZero() {
		c.Secrets.Hidden = ConfidentialFields(o.Object)
	}

	for _, release := range []object.Ref{o.Release, d.held[o.Ref]} {
		if mask := d.masks[release]; mask != nil {
			c.Secrets.Masks = append(c.Secrets.Masks, mask)
		}
	}
	return c
}

// ConfidentialFields returns the top-level fields of an object that are hidden if it holds secrets.
func ConfidentialFields(o *object.Object) []string {
	fields := slices.Sorted(maps.Keys(o.Object))
	return slices.DeleteFunc(fields, func(field string) bool { return !object.Confidential(field) })
}

// describe gives a change its diff. A dry run then puts the server's word in its place.
func (d deriver) describe(a *Apply) {
	deployed := d.inv.Baseline.Items[a.Ref]
	former := deployed.Object()
	if former != nil && !deployed.Release.IsZero() {
		former = object.Stamped(former, deployed.Release) // A program's are as its release's manifest has them, without the marks.
	}

	versions := append(d.recorded(a.Ref), former, formerHook(a.Live), diff.Applied(a.Live, d.inv.Mark.Manager))
	removed := d.rules.RemovedFields(a.Declared, a.Live, versions...)
	if d.rules.Revert {
		edits := slices.DeleteFunc(deployed.HandEdits(d.rules, a.Declared, a.Live), func(edit diff.Diff) bool {
			return slices.ContainsFunc(removed, func(field diff.Diff) bool { return diff.Overlap(edit.Path, field.Path) })
		})
		removed = append(removed, edits...)
	}
	a.Diff.Removed = removed
	a.Diff.Fields = append(diff.WithoutZeros(diff.Compare(a.Desired, a.Live)), removed...)

	updatesMember := a.Action == Update && a.InRelease()
	a.Diff.Quiet = updatesMember && len(a.Diff.Fields) == 0
	if d.rules.Autoscaled[a.Ref] && !object.Has(a.Desired, "spec", "replicas") {
		a.Released = []object.Path{{{Field: "spec"}, {Field: "replicas"}}}
	}
}

// recorded returns an object as Helm may have sent it by a release's records. It is known only of a release that has
// been changed since the stack last deployed it.
func (d deriver) recorded(ref object.Ref) []*object.Object {
	var versions []*object.Object
	release := d.held[ref]
	for _, manifest := range d.inv.Releases[release].Versions[ref] {
		versions = append(versions, object.Stamped(manifest, release))
	}
	return versions
}

// formerHook returns what a live hook is known to have declared, or nil for any other object.
func formerHook(live *object.Object) *object.Object {
	if !object.IsHook(live) {
		return nil
	}
	former := object.Stub(object.RefOf(live), live.GroupVersionKind().Version)
	annotations := live.GetAnnotations()
	maps.DeleteFunc(annotations, func(name, _ string) bool { return !strings.Contains(name, "helm.sh/") })
	former.SetAnnotations(annotations)
	if data := live.Object["data"]; data != nil {
		former.Object["data"] = data
	}
	return former
}

// Claim applies the ownership rule to a write over an object that exists: it becomes an adoption unless the stack
// has the object already. What someone has deleted and made again under a name that the stack tracks is only drift.
func Claim(c *Change, inv inventory.Inventory) {
	c.Owner = inv.Owner(c.Ref)
	known := inv.Entries[c.Ref].Claims() || !inv.Baseline.Items[c.Ref].Release.IsZero()

	switch {
	case c.Owner.Ownership == inventory.AnotherStacks, !c.Owner.Release.IsZero():
		c.Action = Adopt
	case c.Owner.Ownership == inventory.Unmanaged && c.Ref.IsRelease():
		c.Action = Adopt // An upgrade would delete whatever else that release has.
	case known:
	case c.Owner.Ownership == inventory.Unmanaged:
		c.Action = Adopt
	case !c.InRelease():
		c.Action = Adopt
		c.Diff.Note = cmp.Or(c.Diff.Note, "this stack applied it last, and the state has no entry for it")
	}
}
