package program

import (
	"cmp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/redact"
)

// The engine applies by force, so belay finds the conflicts itself, and the fields that others are left to set.

// revealed returns a resource's inputs with the secrets that the engine's events hide. Nothing of it may be shown.
func (t *translation) revealed(r *resource) *object.Object {
	declared := t.declared[r.urn]
	inClear := objectIn(declared.inputs)
	if r.new.ref.IsSecret() {
		inClear.SetGroupVersionKind(r.new.ref.GroupKind().WithVersion(r.new.version))
		object.Clean(inClear) // As the provider does, this folds stringData into data.
	}
	fields, _ := reveal(r.new.shown.Object, inClear.Object).(map[string]any)
	revealed := &object.Object{Object: fields}
	object.Clean(revealed)
	return revealed
}

// reveal has nil for what is not known.
func reveal(shown, inClear any) any {
	switch shown := shown.(type) {
	case map[string]any:
		fields, _ := inClear.(map[string]any)
		out := make(map[string]any, len(shown))
		for name, value := range shown {
			out[name] = reveal(value, fields[name])
		}
		return out
	case []any:
		elements, _ := inClear.([]any)
		out := make([]any, len(shown))
		copy(out, elements)
		for i := range shown {
			out[i] = reveal(shown[i], out[i])
		}
		return out
	case string:
		if strings.Contains(shown, redact.Mask) {
			return inClear
		}
		if shown == object.UnknownName {
			return nil
		}
	}
	return shown
}

// differences returns how a live object differs from the inputs, secret or not, but for what the program ignores. In a secret,
// the engine's events do not show that.
func (t *translation) differences(r *resource, live *object.Object) []diff.Diff {
	var ignored []object.Pattern
	for _, path := range t.declared[r.urn].ignored {
		if pattern, err := object.ParsePattern(strings.Replace(path, "stringData", "data", 1)); err == nil {
			ignored = append(ignored, pattern)
		}
	}
	return slices.DeleteFunc(diff.WithoutZeros(diff.Compare(t.revealed(r), live)), func(d diff.Diff) bool {
		return isIdentity(d) || slices.ContainsFunc(ignored, func(pattern object.Pattern) bool { return pattern.Covers(d.Path) })
	})
}

// comparePatch finds the conflicts as the server will: with every manager but the patch's own.
func (t *translation) comparePatch(c *plan.Change, r *resource) {
	own := object.String(r.new.known, "metadata", "annotations", object.AnnotationManager)
	if r.old != nil {
		own = cmp.Or(own, t.entries[r.old.key].Manager)
	}

	c.Diffs = slices.DeleteFunc(diff.WithoutZeros(diff.Compare(r.new.known, c.Live)), isIdentity)
	for _, d := range t.differences(r, c.Live) {
		for _, owner := range d.Owners {
			if owner.Manager != own && !c.Force {
				c.Conflicts = append(c.Conflicts, plan.Conflict{Path: d.Path.String(), Manager: owner.Manager, Foreign: true})
			}
		}
	}
}

// compare is for an update.
func (t *translation) compare(c *plan.Change, r *resource) {
	t.contend(c, r)

	// Against shown, a secret or unknown value does not pass for one that was removed.
	deployed := t.inv.Baseline.Items[c.Ref].Object()
	c.Leaving = slices.DeleteFunc(t.rules.Leaving(r.new.shown, c.Live, deployed), isIdentity)
}

// compareReplacement holds a replacement to the rules of an update, since it takes others' values just as well.
func (t *translation) compareReplacement(c *plan.Change, r *resource) {
	if c.Live == nil {
		return
	}
	c.Sent, c.Force = t.revealed(r), t.forced[r.urn] || asksForForce(r.new.known)
	t.contend(c, r)

	for _, d := range diff.Assigned(c.Sent, c.Live) {
		if object.Has(r.old.shown, "spec", d.Path[1].Field) {
			t.ignore(r, d)
		}
	}
}

func (t *translation) contend(c *plan.Change, r *resource) {
	// The state tells what the program used to ignore and patch, and not what it does now.
	rules := t.rules
	rules.IgnoreChanges, rules.Patchers = nil, nil
	patchers := t.rules.Patchers[c.Ref]
	ours := append([]string{t.inv.Mark.Manager, t.inv.Entries[c.Ref].Manager}, patchers...)

	for _, d := range t.differences(r, c.Live) {
		byPatch := slices.ContainsFunc(d.Owners, func(o diff.Owner) bool { return slices.Contains(patchers, o.Manager) })
		stillPatched := byPatch && t.uses.patchesField(c.Ref, d.Path)
		if rules.Yields(c.Live, d) || stillPatched {
			t.ignore(r, d)
			continue
		}
		for _, owner := range d.Owners {
			if !slices.Contains(ours, owner.Manager) && !c.Force {
				c.Conflicts = append(c.Conflicts, plan.Conflict{Path: d.Path.String(), Manager: owner.Manager})
			}
		}
	}
}

// ignore has the next preview leave a field as it is live.
func (t *translation) ignore(r *resource, d diff.Diff) {
	if r.new.ref.IsSecret() && d.Path[0].Field == "data" {
		if d.Live != nil {
			t.hints.live[r.urn] = append(t.hints.live[r.urn], object.Field{Path: d.Path, Value: d.Live})
		}
		return
	}

	path := slices.Clone(d.Path)
	for i := range path {
		path[i].Key = "" // The engine takes indexes only.
	}
	t.hints.ignore[r.urn] = append(t.hints.ignore[r.urn], path.String())
}
