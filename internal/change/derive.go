package change

import (
	"cmp"
	"maps"
	"slices"

	"github.com/belay/belay/internal/drift"
	"github.com/belay/belay/internal/inventory"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/redact"
)

// Declaration is all that a stack's workloads declare.
type Declaration struct {
	Objects  []Object
	Releases []Release
}

// Object is one declared object, in its namespace.
type Object struct {
	*object.Object
	Ref object.Ref
	// Digest identifies the object as it was declared.
	Digest   string
	Workload string
	// Release holds the object, if any does.
	Release object.Ref
	// Encrypted is set if the object came from an encrypted file.
	Encrypted bool
	// AsStored is set if the object is the baseline's, because its release has not changed and was not rendered.
	AsStored bool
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
	// Unchanged is set if the last revision is the baseline's, of the same chart and values.
	Unchanged bool
	// NamedByWorkload is set if the release has its name by default.
	NamedByWorkload bool
	// Masks holds the values to keep out of reports.
	Masks []string
}

// Derive returns the changes that would make the cluster as declared.
func Derive(declared Declaration, inv inventory.Inventory, rules drift.Rules) Set {
	releases := map[object.Ref]bool{}
	for _, r := range declared.Releases {
		releases[r.Ref] = true
	}
	inv = inv.Declaring(releases)

	d := deriver{declared: declared, inv: inv, rules: rules, held: heldObjects(inv), masks: masksOf(declared, inv)}
	set := Set{Declared: map[object.Ref]bool{}, Size: d.size()}

	changing := map[object.Ref]bool{}
	for _, o := range declared.Objects {
		set.Declared[o.Ref] = true
		if c := d.objectChange(o); c != nil {
			set.Changes = append(set.Changes, c)
			changing[o.Release] = true
		}
	}

	for _, r := range declared.Releases {
		set.Declared[r.Ref] = true
		if c := d.releaseChange(r, changing[r.Ref]); c != nil {
			set.Changes = append(set.Changes, c)
		}
	}

	set.Changes = append(set.Changes, d.removals(set.Declared)...)
	set.Sort()
	return set
}

type deriver struct {
	declared Declaration
	inv      inventory.Inventory
	rules    drift.Rules
	// held gives the release whose records hold an object now.
	held map[object.Ref]object.Ref
	// masks hides each release's values.
	masks map[object.Ref]*redact.Redactor
}

func heldObjects(inv inventory.Inventory) map[object.Ref]object.Ref {
	held := map[object.Ref]object.Ref{}
	for _, release := range object.Sorted(inv.Releases) {
		for ref := range inv.Releases[release].Objects {
			held[ref] = release
		}
	}
	return held
}

func masksOf(declared Declaration, inv inventory.Inventory) map[object.Ref]*redact.Redactor {
	masks := map[object.Ref]*redact.Redactor{}
	add := func(release object.Ref, values []string) {
		if masks[release] == nil {
			masks[release] = &redact.Redactor{}
		}
		masks[release].Add(slices.Concat(values, inv.Baseline.Items[release].Masks)...)
	}

	for ref, release := range inv.Releases {
		add(ref, release.Masks)
	}
	for _, release := range declared.Releases {
		add(release.Ref, release.Masks)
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
	for _, o := range d.declared.Objects {
		if o.AsStored {
			counted[o.Ref] = true
			delete(counted, o.Release)
		}
	}
	return len(counted)
}

// objectChange returns nil for an object that is as it should be.
func (d deriver) objectChange(o Object) *Change {
	deployed := d.inv.Baseline.Items[o.Ref]
	same := deployed.Digest == o.Digest && !deployed.Unsure && deployed.Release == o.Release
	c := d.start(o)

	if c.Live == nil {
		if same && hasRun(o) {
			return nil
		}
		c.Op = Create
		return c
	}

	c.Sent = d.rules.Yield(o.Object, c.Live)
	Claim(c, d.inv)
	if c.Op == Update && same {
		drifted := d.inv.Drifted(o.Ref, d.rules)
		if len(drifted) == 0 && (c.Owner.Whose == inventory.Ours || c.InRelease()) {
			return nil
		}
		if c.InRelease() {
			// Helm patches a custom resource from its last manifest, and so would not see the drift.
			c.Diffs, c.Overwrite = drifted, o.Ref.IsCustom()
			return c
		}
	}

	d.describe(c, deployed)
	return c
}

// hasRun reports whether an unchanged object that is absent is a Job that has run, and runs again only when it changes.
func hasRun(o Object) bool {
	return object.SelfDeleting(o.Object) && (o.Release.IsZero() || o.AsStored)
}

func (d deriver) start(o Object) *Change {
	c := &Change{Op: Update, Ref: o.Ref, Version: o.Version(), Release: o.Release, Workload: o.Workload, Live: d.inv.Live[o.Ref]}
	c.Declared, c.Sent = o.Object, o.Object
	c.Secret = o.Secret() || d.inv.Baseline.Items[o.Ref].Secret
	c.Owner = d.inv.Owner(o.Ref)
	if o.Secret() {
		c.Hidden = confidentialFields(o.Object)
	}

	for _, release := range []object.Ref{o.Release, d.held[o.Ref]} {
		if mask := d.masks[release]; mask != nil {
			c.Masks = append(c.Masks, mask)
		}
	}
	return c
}

func confidentialFields(o *object.Object) []string {
	fields := slices.Sorted(maps.Keys(o.Object))
	return slices.DeleteFunc(fields, func(field string) bool { return !object.Confidential(field) })
}

// describe gives a change its diffs. For an object outside a release, a dry run then puts the server's word in their place.
func (d deriver) describe(c *Change, deployed inventory.Item) {
	c.Diffs = drift.WithoutZeros(drift.Compare(c.Sent, c.Live))

	old := deployed.Object()
	if release, held := d.held[c.Ref]; held {
		old = d.inv.Releases[release].Objects[c.Ref]
	}
	if old != nil {
		c.Diffs = append(c.Diffs, drift.Removed(old, c.Declared)...)
	}

	if c.InRelease() {
		c.Quiet = c.Op == Update && len(c.Diffs) == 0
	} else {
		c.Leaving = d.rules.Leaving(deployed.Object(), c.Declared, c.Live)
	}
}

// Claim applies the ownership rule to a write over an object that exists: it becomes an adoption unless the stack
// has the object already. What someone has deleted and made again under a name that the stack tracks is only drift.
func Claim(c *Change, inv inventory.Inventory) {
	c.Owner = inv.Owner(c.Ref)
	known := inv.Tracks(c.Ref) || !inv.Baseline.Items[c.Ref].Release.IsZero()

	switch {
	case c.Owner.Whose == inventory.AnotherStacks:
		c.Op = Adopt
	case c.Owner.Whose == inventory.SomeoneElses && c.Ref.IsRelease():
		c.Op = Adopt // An upgrade would delete whatever else that release has.
	case known:
	case c.Owner.Whose == inventory.SomeoneElses:
		c.Op = Adopt
	case !c.InRelease():
		c.Op, c.Note = Adopt, cmp.Or(c.Note, "this stack made it, and the state has no entry for it")
	}
}

func (d deriver) releaseChange(r Release, objectsChange bool) *Change {
	found := d.inv.Releases[r.Ref]
	c := &Change{Op: Update, Ref: r.Ref, Version: "v3", Workload: r.Workload, Revision: found.Revision}
	c.Note, c.Owner = r.Chart+" "+r.Version, d.inv.Owner(r.Ref)

	if !found.Exists {
		c.Op = Create
		return c
	}

	Claim(c, d.inv)
	switch {
	case c.Op == Adopt:
	case found.Trouble != "":
		c.Note += "; mends a release that is " + found.Trouble
	case r.Unchanged && !objectsChange:
		return nil
	}
	return c
}
