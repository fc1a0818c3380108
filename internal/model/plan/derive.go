package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/redact"
)

// Declaration is all that a stack's workloads declare.
type Declaration struct {
	Workloads []string
	Objects   []Object
	Releases  []Release
	// Untouched holds the objects and releases that are to stay as they are, and the stack's. None of them is declared.
	Untouched map[object.Ref]bool
	// RerunFailed makes again each Job that has failed.
	RerunFailed bool
	// Undo is set if the rest is from an earlier revision.
	Undo *Undo
}

// Object is one declared object, in its namespace.
type Object struct {
	*object.Object
	Ref object.Ref
	// Digest identifies the object as the files or the chart have it.
	Digest   string
	Workload string
	// Release holds the object, if any does.
	Release object.Ref
	// Encrypted is set if the object came from an encrypted file.
	Encrypted bool
}

// Version returns the object's API version, without its group.
func (o Object) Version() string { return o.GroupVersionKind().Version }

// Secret reports whether the object's values are to be withheld.
func (o Object) Secret() bool { return o.Encrypted || o.Ref.IsSecret() }

// Release is one declared Helm release.
type Release struct {
	Ref      object.Ref
	Workload string
	// Chart and Version are the chart's name and version.
	Chart, Version string
	// Unchanged is set if the last revision is the baseline's, of the same rendering.
	Unchanged bool
	Hooks     []object.Hook
	// Folder holds the changes to what is in the chart's crds folder, and Brought all that is there.
	Folder  []*Change
	Brought []object.Ref
	// NamedByWorkload is set if the release has its name by default.
	NamedByWorkload bool
	// Masks holds the values to keep out of reports. Plain is nil unless the workload says which of its values are secret,
	// and then holds the others.
	Masks, Plain []string
	// Secrets holds those among Masks that are surely secret.
	Secrets []string
}

// Derive returns the changes that would make the cluster as declared.
func Derive(declared Declaration, inv inventory.Inventory, rules diff.Rules) Set {
	releases := map[object.Ref]bool{}
	for _, r := range declared.Releases {
		releases[r.Ref] = true
	}
	inv = inv.Declaring(releases)

	d := deriver{declared: declared, inv: inv, rules: rules, held: heldObjects(inv), masks: masksOf(declared, inv)}
	set := Set{Declared: maps.Clone(releases), Size: d.size()}
	set.Changes = d.objectChanges()
	for _, o := range declared.Objects {
		set.Declared[o.Ref] = true
	}
	for _, r := range declared.Releases {
		set.Changes = append(set.Changes, d.releaseChanges(r, set.Changes)...)
		for _, ref := range r.Brought {
			set.Declared[ref] = true
		}
	}

	set.Changes = append(set.Changes, d.removals(set)...)
	maps.Copy(set.Declared, declared.Untouched)
	set.Sort()
	set.spareSuperseded(declared.Objects)
	secrets := map[object.Ref]*redact.Redactor{}
	for _, r := range declared.Releases {
		secrets[r.Ref] = &redact.Redactor{}
		secrets[r.Ref].Add(r.Secrets...)
	}
	for _, c := range set.Changes {
		c.ChartSecrets = secrets[c.Release]
		d.attribute(c)
		d.takeBack(c, set)
	}
	return set
}

// attribute tells a report where a change comes from.
func (d deriver) attribute(c *Change) {
	if c.Op == Create || c.Hook != "" {
		c.Content = c.Declared
	}
	if c.Workload == "" {
		c.From = cmp.Or(d.inv.Baseline.Items[c.Ref].Workload, d.inv.Baseline.Items[c.Release].Workload)
		c.Abandoned = c.From != "" && !slices.Contains(d.declared.Workloads, c.From)
	}
	if mask := d.masks[c.Release]; mask != nil && len(c.Masks) == 0 {
		c.Masks = []*redact.Redactor{mask}
	}
}

type deriver struct {
	declared Declaration
	inv      inventory.Inventory
	rules    diff.Rules
	// held gives the release that has an object now.
	held map[object.Ref]object.Ref
	// masks hides each release's values.
	masks map[object.Ref]*redact.Redactor
}

// heldObjects goes by the baseline, by the records of a release that has been changed since, and by the state.
func heldObjects(inv inventory.Inventory) map[object.Ref]object.Ref {
	held := map[object.Ref]object.Ref{}
	for ref, item := range inv.Baseline.Items {
		if _, lookedFor := inv.Releases[item.Release]; lookedFor && !item.Folder {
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
			redefined[object.Defines(c.Declared)] = true
		}
	}
	for _, r := range d.declared.Releases {
		for _, c := range r.Folder {
			add(c)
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
		live := d.inv.Live[o.Ref]
		if redefined[o.Ref.GroupKind()] && !o.Release.IsZero() && len(d.rules.Drift(o.Object, live)) > 0 {
			changes = append(changes, d.write(o))
		}
	}
	return changes
}

// isSettled reports whether an object is as it should be.
func (d deriver) isSettled(o Object) bool {
	deployed, live := d.inv.Baseline.Items[o.Ref], d.inv.Live[o.Ref]
	if deployed.Digest != o.Digest || deployed.Unsure || deployed.Release != o.Release || deployed.Folder {
		return false
	}
	if live == nil {
		return object.SelfDeleting(o.Object) // It has run.
	}
	if d.reruns(live) || len(d.restorable(o.Ref, o.Object)) > 0 {
		return false
	}
	if d.inv.Owner(o.Ref).Whose != inventory.Ours || o.Release.IsZero() && !d.inv.Tracks(o.Ref) {
		return false
	}

	// A revision that failed, or was made by hand, may have added fields.
	recorded := d.recorded(o.Ref)
	if len(recorded) > 0 && len(d.rules.Leaving(o.Object, live, recorded...)) > 0 {
		return false
	}
	return len(d.inv.Drifted(o.Ref, d.rules)) == 0
}

// write returns the change that applies an object.
func (d deriver) write(o Object) *Change {
	c := d.start(o)
	if c.Live == nil {
		c.Op = Create
		return c
	}

	c.Sent = d.rules.Yield(o.Object, c.Live)
	Claim(c, d.inv)
	d.describe(c)
	if d.reruns(c.Live) {
		c.MustReplace(nil, d.inv.Entries[c.Ref], d.rules)
		c.Note = "it has failed, and runs again"
	}
	return c
}

func (d deriver) reruns(live *object.Object) bool {
	return d.declared.RerunFailed && object.IsFailedJob(live)
}

func (d deriver) start(o Object) *Change {
	c := &Change{Op: Update, Ref: o.Ref, Version: o.Version(), Release: o.Release, Workload: o.Workload, Live: d.inv.Live[o.Ref]}
	c.Declared, c.Sent = o.Object, o.Object
	c.Secret = o.Secret() || d.inv.Baseline.Items[o.Ref].Secret
	c.Owner = d.inv.Owner(o.Ref)
	if o.Secret() || !o.Release.IsZero() {
		c.Hidden = ConfidentialFields(o.Object)
	}

	for _, release := range []object.Ref{o.Release, d.held[o.Ref]} {
		if mask := d.masks[release]; mask != nil {
			c.Masks = append(c.Masks, mask)
		}
	}
	return c
}

// ConfidentialFields returns the top-level fields of an object that are hidden if it holds secrets.
func ConfidentialFields(o *object.Object) []string {
	fields := slices.Sorted(maps.Keys(o.Object))
	return slices.DeleteFunc(fields, func(field string) bool { return !object.Confidential(field) })
}

// describe gives a change its diffs. A dry run then puts the server's word in their place.
func (d deriver) describe(c *Change) {
	deployed := d.inv.Baseline.Items[c.Ref]
	former := deployed.Object()
	if former != nil && !deployed.Release.IsZero() {
		former = object.Stamped(former, deployed.Release) // The first version of the baseline left the marks out.
	}

	c.Leaving = d.rules.Leaving(c.Declared, c.Live, append(d.recorded(c.Ref), former, formerHook(c.Live))...)
	if d.rules.Revert {
		c.Leaving = append(c.Leaving, slices.DeleteFunc(deployed.HandEdits(d.rules, c.Declared, c.Live), func(edit diff.Diff) bool {
			return slices.ContainsFunc(c.Leaving, func(leaving diff.Diff) bool { return diff.Overlap(edit.Path, leaving.Path) })
		})...)
	}

	c.Diffs = append(diff.WithoutZeros(diff.Compare(c.Sent, c.Live)), c.Leaving...)
	c.Quiet = c.Op == Update && c.InRelease() && len(c.Diffs) == 0
	if d.rules.Autoscaled[c.Ref] && !object.Has(c.Sent, "spec", "replicas") {
		c.Ceded = []object.Path{{{Field: "spec"}, {Field: "replicas"}}}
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
	case c.Owner.Whose == inventory.AnotherStacks, !c.Owner.Release.IsZero():
		c.Op = Adopt
	case c.Owner.Whose == inventory.SomeoneElses && c.Ref.IsRelease():
		c.Op = Adopt // An upgrade would delete whatever else that release has.
	case known:
	case c.Owner.Whose == inventory.SomeoneElses:
		c.Op = Adopt
	case !c.InRelease():
		c.Op, c.Note = Adopt, cmp.Or(c.Note, "this stack applied it last, and the state has no entry for it")
	}
}
