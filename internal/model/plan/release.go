package plan

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/redact"
)

// Hooks is what runs around one operation on a release, in order.
type Hooks struct {
	// Operation is install, upgrade, rollback or delete.
	Operation     string
	Before, After []object.Hook
}

func hooksAround(operation string, all []object.Hook) Hooks {
	return Hooks{Operation: operation, Before: object.HooksAt(all, "pre-"+operation), After: object.HooksAt(all, "post-"+operation)}
}

// uninstallHooks leaves out those that an uninstall which did not finish has run: what they need may be gone.
func uninstallHooks(found inventory.Release) Hooks {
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
		if c.Origin.Release == r.Ref {
			changing[c.Ref] = true
		}
	}
	c := d.releaseChange(r, len(changing) > 0)
	if c == nil {
		return nil
	}

	d.hooks[r.Ref] = hooksAround(d.operationOn(r.Ref), r.Hooks)
	hooks := d.hookChanges(c, d.hooks[r.Ref])
	changes := append([]*Change{c}, hooks...)
	for _, o := range d.declared.Objects {
		if o.Release != r.Ref || changing[o.Ref] {
			continue
		}
		// As with Helm, a Job that has deleted itself runs again, and what a hook deletes or changes is put back.
		if len(hooks) > 0 || d.inv.Live[o.Ref] == nil {
			changes = append(changes, d.write(o))
		}
	}
	return changes
}

func (d deriver) releaseChange(r Release, objectsChange bool) *Change {
	found := d.inv.Releases[r.Ref]
	c := &Change{Action: Update, Ref: r.Ref, Version: "v3", Owner: d.inv.Owner(r.Ref)}
	c.Origin = Origin{Workload: r.Workload, Chart: &Chart{Name: r.Chart, From: found.ChartVersion, To: r.Version}}
	c.Diff.Note = r.Chart + " " + r.Version
	if !found.Upgradable {
		c.Origin.Chart.Notes = maskedNotes(r.Notes, slices.Concat(r.Masks, r.Secrets))
	}
	if !found.Exists {
		c.Action = Create
		return c
	}

	Claim(c, d.inv)
	switch {
	case c.Action == Adopt:
	case found.Trouble != "":
		c.Diff.Note += "; mends a release that is " + found.Trouble
	case len(r.StaleHooks) > 0:
		c.Diff.Note += fmt.Sprintf("; its hook %s is not as the chart has it", r.StaleHooks[0])
	case r.Unchanged && !objectsChange:
		return nil
	}
	return c
}

func maskedNotes(notes string, hidden []string) string {
	var mask redact.Redactor
	for _, value := range hidden {
		mask.AddWords(value, base64.StdEncoding.EncodeToString([]byte(value)))
	}
	mask.AddWords(redact.InText(notes)...)
	return mask.Redact(strings.TrimSpace(notes))
}

// operationOn returns Helm's word for the next revision of a release.
func (d deriver) operationOn(release object.Ref) string {
	switch {
	case d.declared.Undo != nil:
		return "rollback"
	case d.inv.Releases[release].Upgradable:
		return "upgrade"
	default:
		return "install"
	}
}

// hookChanges returns one change for each object that some hooks of a release make.
func (d deriver) hookChanges(release *Change, hooks Hooks) []*Change {
	var changes []*Change
	add := func(hook object.Hook, event string) {
		ref := object.RefOf(hook.Object)
		if ref.IsCRD() && d.inv.Exists(ref) {
			return // A definition is never deleted, and so cannot be made again.
		}

		i := slices.IndexFunc(changes, func(c *Change) bool { return c.Ref == ref })
		if i < 0 {
			i = len(changes)
			changes = append(changes, d.hookChange(hook, release))
		}
		d.runsAt(changes[i], hook, event)
	}

	for _, hook := range hooks.Before {
		add(hook, "pre-"+hooks.Operation)
	}
	for _, hook := range hooks.After {
		add(hook, "post-"+hooks.Operation)
	}
	return changes
}

// runsAt adds an event to the change of a hook.
func (d deriver) runsAt(c *Change, hook object.Hook, event string) {
	madeAgain := c.IsHook()
	hasDeletePolicy := hook.GoesOnSuccess || hook.GoesOnFailure
	if madeAgain || hasDeletePolicy {
		c.Origin.Hook.AutoDelete = !c.Ref.IsCRD()
	}
	c.Origin.Hook.Events = strings.TrimPrefix(c.Origin.Hook.Events+","+event, ",")
	c.Diff.Note = c.Origin.Hook.Events + " hook"
	if c.Action == Replace && !c.Is(OwnHook) {
		c.Diff.Note += ", in the place of a live object"
	}

	c.Exempt &^= GoneBeforeNamesake
	goneInTime := strings.HasPrefix(event, "pre-") && hook.GoesOnSuccess
	if !goneInTime || c.Ref.HoldsData() {
		return
	}
	if slices.ContainsFunc(d.declared.Objects, func(o Object) bool { return o.Ref == c.Ref && o.Release == c.Origin.Release }) {
		c.Exempt |= GoneBeforeNamesake
	}
}

func (d deriver) hookChange(hook object.Hook, release *Change) *Change {
	ref := object.RefOf(hook.Object)
	c := &Change{Action: Create, Ref: ref, Version: hook.GroupVersionKind().Version, Live: d.inv.Live[ref], Desired: hook.Object}
	c.Origin = Origin{Workload: release.Origin.Workload, Release: release.Ref}
	c.Owner = d.inv.Owner(ref)
	if c.Live == nil {
		return c
	}

	entry := d.inv.Entries[ref]
	c.Action = Replace
	c.Origin.Protected = entry.Protect || entry.RetainOnDelete
	if !d.inv.IsOwnHook(c.Live, release.Ref) || d.inv.Tracks(ref) {
		return c
	}

	c.Owner = inventory.Owner{Ownership: inventory.Ours}
	if !ref.HoldsData() {
		c.Exempt |= OwnHook
	}
	return c
}

// Tests returns the changes that a release's own tests make, and the step that runs them.
func Tests(release object.Ref, hooks []object.Hook, inv inventory.Inventory) ([]*Change, RunHooks) {
	const event = "test"

	d := deriver{inv: inv}
	var changes []*Change
	step := RunHooks{Release: release, Event: event}
	for _, hook := range object.HooksAt(hooks, event) {
		c := d.hookChange(hook, &Change{Ref: release})
		d.runsAt(c, hook, event)
		changes = append(changes, c)
		step.Hooks = append(step.Hooks, HookRun{Hook: hook, Change: c})
	}
	return changes, step
}
