package program

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/observe"
	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/redact"
)

// trial is a write that the engine or Helm makes by force. So belay has the server try it without.
type trial struct {
	change *plan.Change
	// sent is as much of the object as is known, and not left to others.
	sent *object.Object
	// whole has nothing left out. It is set only where the provider has compared nothing, and all values are known.
	whole *object.Object
	// definition is that of the object's kind in its chart's crds folder, which Helm never updates.
	definition *object.Object
	// managers holds the stack's field managers of the object, the one that writes first.
	managers []string
}

// findConflicts gives each change of some trials its conflicts.
func (w *clusterWork) findConflicts(ctx context.Context, client *cluster.Client, trials ...trial) error {
	dryRun := observe.DryRun{Client: client, Inventory: w.part.Inventory}
	tries, ctx := errgroup.WithContext(ctx)
	tries.SetLimit(cluster.Workers)
	for _, t := range trials {
		kind := t.sent.GroupVersionKind()
		if t.change.Is(plan.Forced) || !client.API().Kinds[kind.GroupKind()].Serves(kind.Version) {
			continue
		}
		tries.Go(func() error { return dryRun.Conflicts(ctx, t.change, t.sent, t.definition, t.managers...) })
	}
	return tries.Wait()
}

// managersOf returns the stack's field managers of one of the program's own objects.
func managersOf(ref object.Ref, inv inventory.Inventory, rules diff.Rules) []string {
	return append([]string{inv.Mark.Manager, inv.Entries[ref].Manager}, rules.Patchers[ref]...)
}

func (t *translation) noteForce(c *plan.Change, r *resource) {
	if t.forced[r.urn] || asksForForce(r.new.known) {
		c.Exempt |= plan.Forced
	}
}

func asksForForce(o *object.Object) bool {
	return object.String(o, "metadata", "annotations", "pulumi.com/patchForce") == "true"
}

// revealed returns a resource's inputs with the secrets that the engine's events hide. Nothing of it may be shown.
func (t *translation) revealed(r *resource) *object.Object { return t.declared[r.urn].revealed(r.new) }

func (d declaration) revealed(s *side) *object.Object {
	inClear := objectIn(d.inputs)
	if s.ref.IsSecret() {
		inClear.SetGroupVersionKind(s.ref.GroupKind().WithVersion(s.version))
		object.Clean(inClear) // As the provider does, this folds stringData into data.
	}
	fields, _ := reveal(s.shown.Object, inClear.Object).(map[string]any)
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

// comparePatch is for a patch, which conflicts with every manager but its own.
func (t *translation) comparePatch(c *plan.Change, r *resource) {
	if c.Live == nil {
		return
	}

	manager := object.String(r.new.known, "metadata", "annotations", object.AnnotationManager)
	if r.old != nil {
		manager = cmp.Or(manager, t.entries[r.old.key].Manager)
	}
	c.Diff.Fields = slices.DeleteFunc(diff.WithoutZeros(diff.Compare(r.new.known, c.Live)), isIdentity)
	sent := t.known(c, r, func(diff.Diff) bool { return false })
	t.trials = append(t.trials, trial{change: c, sent: sent, managers: []string{cmp.Or(manager, newPatchManager)}})
}

// newPatchManager stands in for the name that the provider will draw.
const newPatchManager = "pulumi-kubernetes-new"

// compare is for an update.
func (t *translation) compare(c *plan.Change, r *resource) {
	t.contend(c, r)
	// Against shown, a secret or unknown value does not pass for one that was removed.
	deployed := t.inv.Baseline.Items[c.Ref].Object()
	c.Diff.Removed = slices.DeleteFunc(t.rules.RemovedFields(r.new.shown, c.Live, deployed), isIdentity)
	if r.op == apitype.OpSame {
		c.Diff.Removed = t.leftovers(r)
	}
	if r.op == apitype.OpCreate {
		// The engine has no old side to compare with.
		c.Diff.Fields = refined(t.overwritten(r, c.Live), t.behindMasks(c, r), r)
	}
}

// overwritten returns the fields of a live object to which a resource gives other values, as far as those may be shown.
func (t *translation) overwritten(r *resource, live *object.Object) []diff.Diff {
	isLeft := func(d diff.Diff) bool {
		isBelays := isIdentity(d) || object.IsBookkeeping(d.Path)
		return isBelays || t.declared[r.urn].ignores(d.Path)
	}
	return slices.DeleteFunc(diff.WithoutZeros(diff.Compare(r.new.known, live)), isLeft)
}

// compareReplacement holds a replacement to the rules of an update, since it takes others' values just as well.
func (t *translation) compareReplacement(c *plan.Change, r *resource) {
	if c.Live == nil {
		return
	}

	c.Desired = t.revealed(r)
	t.noteForce(c, r)
	t.contend(c, r)
	for _, d := range diff.Assigned(c.Desired, c.Live) {
		if object.Has(r.old.shown, "spec", d.Path[1].Field) {
			t.ignore(r, d)
		}
	}
}

// contend has the program leave to others the fields that they are to set, and the server try the rest.
func (t *translation) contend(c *plan.Change, r *resource) {
	rules := withoutProgramsOwn(t.rules)
	patchers := t.rules.Patchers[c.Ref]
	sent := t.known(c, r, func(d diff.Diff) bool {
		byPatch := slices.ContainsFunc(d.Owners, func(o diff.Owner) bool { return slices.Contains(patchers, o.Manager) })
		stillPatched := byPatch && t.uses.patchesField(c.Ref, d.Path)
		if !stillPatched && !rules.Yields(c.Live, d) {
			return false
		}
		t.ignore(r, d)
		return true
	})
	attempt := trial{change: c, sent: sent, managers: managersOf(c.Ref, t.inv, t.rules)}
	isBeyondTheEngine := r.op == apitype.OpCreate || r.op == apitype.OpSame
	if isBeyondTheEngine && !t.declared[r.urn].inputs.ContainsUnknowns() {
		attempt.whole = asSent(t.revealed(r), c.Ref, r.new.version)
	}
	t.trials = append(t.trials, attempt)
}

// withoutProgramsOwn leaves the config's rules. The state tells what the program used to ignore and patch, not what it does now.
func withoutProgramsOwn(rules diff.Rules) diff.Rules {
	rules.IgnoreChanges = nil
	rules.Patchers = nil
	return rules
}

// known returns a resource's inputs for a dry run on the live object of a change, secrets included. It leaves out what is not
// known yet, what the program ignores, and each other difference that is to yield.
func (t *translation) known(c *plan.Change, r *resource, yields func(diff.Diff) bool) *object.Object {
	inputs := t.revealed(r)
	var leftOut []object.Path
	for _, d := range diff.WithoutZeros(diff.Compare(inputs, c.Live)) {
		if isIdentity(d) {
			continue
		}
		if t.declared[r.urn].ignores(d.Path) || yields(d) {
			leftOut = append(leftOut, d.Path)
		}
	}

	return asSent(diff.Without(inputs, leftOut...), c.Ref, r.new.version)
}

// asSent completes some inputs as the provider would, and takes out what is not known.
func asSent(inputs *object.Object, ref object.Ref, version string) *object.Object {
	dropUnknown(inputs.Object)
	inputs.SetGroupVersionKind(ref.GroupKind().WithVersion(version))
	inputs.SetNamespace(ref.Namespace)
	inputs.SetName(ref.Name)
	return inputs
}

// ignores goes by the program's own ignoreChanges. In a secret, the engine's events do not show their effect.
func (d declaration) ignores(field object.Path) bool {
	return slices.ContainsFunc(d.ignored, func(path string) bool {
		pattern, err := object.ParsePattern(strings.Replace(path, "stringData", "data", 1))
		return err == nil && pattern.Covers(field)
	})
}

// dropUnknown takes out each field that is nil, and each list that has an element which is.
func dropUnknown(v any) {
	switch v := v.(type) {
	case map[string]any:
		for name, value := range v {
			if list, _ := value.([]any); value == nil || slices.ContainsFunc(list, func(element any) bool { return element == nil }) {
				delete(v, name)
			}
			dropUnknown(value)
		}
	case []any:
		for _, element := range v {
			dropUnknown(element)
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
