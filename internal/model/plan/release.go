package plan

import (
	"slices"
	"strings"

	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
)

// Hooks is what runs around one operation on a release, in order.
type Hooks struct {
	// Operation is install, upgrade, rollback or delete.
	Operation     string
	Before, After []object.Hook
}

func hooksAround(operation string, all []object.Hook) *Hooks {
	return &Hooks{Operation: operation, Before: object.HooksAt(all, "pre-"+operation), After: object.HooksAt(all, "post-"+operation)}
}

// uninstallHooks leaves out those that an uninstall which did not finish has run: what they need may be gone.
func uninstallHooks(found inventory.Release) *Hooks {
	hooks := hooksAround("delete", found.Hooks)
	if found.Trouble == "uninstalling" {
		hooks.Before = nil
	}
	return hooks
}

// releaseChanges returns nothing for a release that is as it should be. Otherwise it gets a new revision, and the
// result has all that comes with one. others holds the changes to its objects, among the rest.
func (d deriver) releaseChanges(r Release, others []*Change) []*Change {
	changing := map[object.Ref]bool{}
	for _, c := range others {
		if c.Release == r.Ref {
			changing[c.Ref] = true
		}
	}
	c := d.releaseChange(r, len(changing) > 0)
	if c == nil {
		return nil
	}

	hooks := d.hookChanges(c)
	changes := append([]*Change{c}, hooks...)
	for _, o := range d.declared.Objects {
		// As with Helm, a Job that has deleted itself runs again, and what a hook deletes or changes is put back.
		if o.Release == r.Ref && !changing[o.Ref] && (len(hooks) > 0 || d.inv.Live[o.Ref] == nil) {
			changes = append(changes, d.write(o))
		}
	}
	return changes
}

func (d deriver) releaseChange(r Release, objectsChange bool) *Change {
	found := d.inv.Releases[r.Ref]
	c := &Change{Op: Update, Ref: r.Ref, Version: "v3", Workload: r.Workload, Revision: found.Revision}
	c.Note, c.Owner, c.Hooks = r.Chart+" "+r.Version, d.inv.Owner(r.Ref), hooksAround("install", r.Hooks)
	c.Chart = &Chart{Name: r.Chart, From: found.ChartVersion, To: r.Version}
	if found.Upgradable {
		c.Hooks = hooksAround("upgrade", r.Hooks)
	}
	if d.declared.Undo != nil {
		c.Hooks = hooksAround(Rollback, r.Hooks)
	}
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

// hookChanges returns one change for each object that the hooks of a release's change make.
func (d deriver) hookChanges(release *Change) []*Change {
	var changes []*Change
	add := func(hook object.Hook, event string) {
		ref := object.RefOf(hook.Object)
		if ref.IsCRD() && d.inv.Exists(ref) {
			return // A definition is never deleted, and so cannot be made again.
		}

		i := slices.IndexFunc(changes, func(c *Change) bool { return c.Ref == ref })
		if i < 0 {
			i, changes = len(changes), append(changes, d.hookChange(hook, release))
		}
		c := changes[i]
		again := c.Hook != ""
		c.Fleeting = !ref.IsCRD() && (c.Fleeting || again || hook.GoesOnSuccess || hook.GoesOnFailure)
		c.Hook = strings.TrimPrefix(c.Hook+","+event, ",")
		c.Note = c.Hook + " hook"
		c.StandsIn = strings.HasPrefix(event, "pre-") && hook.GoesOnSuccess && !ref.HoldsData() &&
			slices.ContainsFunc(d.declared.Objects, func(o Object) bool { return o.Ref == ref && o.Release == release.Ref })
	}

	for _, hook := range release.Hooks.Before {
		add(hook, "pre-"+release.Hooks.Operation)
	}
	for _, hook := range release.Hooks.After {
		add(hook, "post-"+release.Hooks.Operation)
	}
	return changes
}

func (d deriver) hookChange(hook object.Hook, release *Change) *Change {
	ref := object.RefOf(hook.Object)
	c := &Change{Op: Create, Ref: ref, Version: hook.GroupVersionKind().Version, Release: release.Ref, Workload: release.Workload}
	c.Declared, c.Live, c.Owner = hook.Object, d.inv.Live[ref], d.inv.Owner(ref)
	if c.Live == nil {
		return c
	}

	entry := d.inv.Entries[ref]
	c.Op, c.Protected = Replace, entry.Protect || entry.RetainOnDelete
	if d.inv.IsOwnHook(c.Live, release.Ref) && !d.inv.Tracks(ref) {
		c.Owner, c.Routine = inventory.Owner{Whose: inventory.Ours}, !ref.HoldsData()
	}
	return c
}
