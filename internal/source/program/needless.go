package program

import (
	"cmp"
	"context"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/belay/belay/internal/cluster/observe"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/object"
)

// The provider sees only those fields of a live object that its entry's inputs have, however recent the refresh. So it replaces
// an object for a field that is new to the entry, even if the object has that very value: because the state is an older one, or
// because the program now declares what the cluster had assigned.

// needless is a replacement that would change none of the fields that force it.
type needless struct {
	// key is that of the entry, and id its ID.
	key, id string
	// fields holds what the entry lacks.
	fields []object.Field
}

// findNeedless returns the replacements that the server would take as updates, by URN.
func (w *clusterWork) findNeedless(ctx context.Context) (map[string]needless, error) {
	found := map[string]needless{}
	inv := w.part.Inventory
	dryRun := observe.DryRun{Client: w.cluster.Client, Inventory: inv}
	for _, r := range w.resources {
		if !w.replacesInPlace(r) {
			continue
		}
		ref := r.old.ref
		fields := r.forcingThatIsLive(inv.Live[ref])
		if len(fields) == 0 {
			continue
		}

		// The live object may have more in such a field than the provider sees, or than the program has.
		whole := asSent(w.previewed.declared[r.urn].revealed(r.new), ref, r.new.version)
		forcing, err := dryRun.Immutable(ctx, whole, cmp.Or(w.managerOf(ref), w.mark.Manager))
		if err != nil {
			return nil, err
		}
		if len(forcing) == 0 {
			found[r.urn] = needless{key: r.old.key, id: inv.Entries[ref].ID, fields: fields}
		}
	}
	return found, nil
}

// replacesInPlace reports whether the engine would make a live object again, under its name and for values that are all known.
func (w *clusterWork) replacesInPlace(r *resource) bool {
	inputs := w.previewed.declared[r.urn].inputs
	switch {
	case r.op != apitype.OpReplace, r.isPatch():
		return false
	case slices.Contains(w.scope.Replace, r.urn), w.hints.replaces(r.urn):
		return false
	case inputs == nil, inputs.ContainsUnknowns():
		return false
	default:
		return r.new.ref == r.old.ref && w.part.Inventory.Live[r.old.ref] != nil
	}
}

// forcingThatIsLive returns the fields that force a replacement, if a live object has the declared value in each.
func (r *resource) forcingThatIsLive(live *object.Object) []object.Field {
	changed := diff.Between(r.old.shown, r.new.shown)
	notLive := diff.Compare(r.new.shown, live)

	var fields []object.Field
	for _, key := range r.keys {
		forcing := atKey(changed, key)
		if len(forcing) == 0 || len(atKey(notLive, key)) > 0 {
			return nil
		}
		for _, d := range forcing {
			if d.Want == nil {
				return nil // It is to be removed.
			}
			path := upToList(d.Path)
			fields = append(fields, object.Field{Path: path, Value: diff.At(r.new.shown, path)})
		}
	}
	return fields
}

// atKey takes each list whole, since the provider's keys go by index, and belay's paths by name.
func atKey(diffs []diff.Diff, key string) []diff.Diff {
	return slices.DeleteFunc(slices.Clone(diffs), func(d diff.Diff) bool { return !overlaps(key, upToList(d.Path)) })
}

func upToList(path object.Path) object.Path {
	if i := slices.IndexFunc(path, func(step object.Step) bool { return step.Element }); i >= 0 {
		return path[:i]
	}
	return path
}

// lacking returns the fields to give to each entry, by its key.
func (h hints) lacking() map[string][]object.Field {
	fields := map[string][]object.Field{}
	for _, n := range h.needless {
		fields[n.key] = n.fields
	}
	return fields
}

// inPlace returns the keys by which the engine asks a provider about those entries, which have the URNs of after a rename.
func (h hints) inPlace() map[string]bool {
	keys := map[string]bool{}
	for urn, n := range h.needless {
		keys[checkpoint.KeyOf(urn, n.id)] = true
	}
	return keys
}
