package drift

import (
	"bytes"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/belay/belay/internal/object"
)

// Leaving returns the fields that were deployed, are no longer declared, and are still live as they were deployed.
// One that someone has given a value of their own is theirs now, like any other addition.
func (r Rules) Leaving(deployed, declared, live *object.Object) []Diff {
	if deployed == nil || declared == nil || live == nil {
		return nil
	}

	removed := Removed(deployed, declared)
	if len(removed) == 0 {
		return nil
	}

	changed := Compare(deployed, live)
	return slices.DeleteFunc(removed, func(d Diff) bool {
		overlaps := func(other Diff) bool { return overlap(d.Path, other.Path) }
		return slices.ContainsFunc(changed, overlaps) || r.Yields(live, d) || object.IsBookkeeping(d.Path)
	})
}

// Removed returns the fields that old has and next lacks.
func Removed(old, next *object.Object) []Diff {
	return slices.DeleteFunc(Between(old, next), func(d Diff) bool { return d.Want != nil || isEmpty(d.Live) })
}

func isEmpty(v any) bool {
	list, isList := v.([]any)
	return v == nil || isList && len(list) == 0
}

// overlap reports whether one path is the other, or leads into it.
func overlap(a, b object.Path) bool {
	for i := range min(len(a), len(b)) {
		if a[i].Field != b[i].Field || a[i].Element && !sameElement(a[i], b[i]) {
			return false
		}
	}
	return true
}

// sameElement matches two versions of an element of a list by name, or else by place.
func sameElement(a, b object.Step) bool {
	if nameOf(a.Value) != "" {
		return nameOf(a.Value) == nameOf(b.Value)
	}
	return a.Index == b.Index
}

// TakeOver returns the managed fields of live with what is leaving, and all below it, moved from other managers to
// the one named. An apply removes only the fields that its manager alone owns. The result is nil if nothing moves.
func TakeOver(live *object.Object, leaving []Diff, manager string) ([]metav1.ManagedFieldsEntry, error) {
	var entries []metav1.ManagedFieldsEntry
	own := metav1.ManagedFieldsEntry{Manager: manager, Operation: metav1.ManagedFieldsOperationApply,
		APIVersion: live.GetAPIVersion(), FieldsType: "FieldsV1"}
	owned, moved := fieldpath.NewSet(), false

	for _, entry := range live.GetManagedFields() {
		set, err := fieldsOf(entry)
		if err != nil {
			return nil, err
		}
		if entry.Manager == manager && entry.Operation == own.Operation {
			own, owned = entry, owned.Union(set)
			continue
		}

		taken := under(set, leaving)
		owned, moved = owned.Union(taken), moved || !taken.Empty()
		if entries, err = appendEntry(entries, entry, set.Difference(taken)); err != nil {
			return nil, err
		}
	}

	if !moved {
		return nil, nil
	}
	return appendEntry(entries, own, owned)
}

// Shared reports whether a manager that is not a belay stack owns any of a leaving field.
func Shared(live *object.Object, leaving Diff) bool {
	return slices.ContainsFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		set, err := fieldsOf(entry)
		return err == nil && object.StackOf(entry.Manager) == "" && !under(set, []Diff{leaving}).Empty()
	})
}

func fieldsOf(entry metav1.ManagedFieldsEntry) (*fieldpath.Set, error) {
	set := fieldpath.NewSet()
	if entry.FieldsV1 == nil {
		return set, nil
	}
	if err := set.FromJSON(bytes.NewReader(entry.FieldsV1.Raw)); err != nil {
		return nil, fmt.Errorf("the fields of the manager %s do not parse: %w", entry.Manager, err)
	}
	return set, nil
}

func appendEntry(
	entries []metav1.ManagedFieldsEntry, entry metav1.ManagedFieldsEntry, set *fieldpath.Set,
) ([]metav1.ManagedFieldsEntry, error) {
	if set.Empty() {
		return entries, nil
	}
	raw, err := set.ToJSON()
	entry.FieldsV1 = &metav1.FieldsV1{Raw: raw}
	return append(entries, entry), err
}

// under returns the members of set that go with any of the leaving fields.
func under(set *fieldpath.Set, leaving []Diff) *fieldpath.Set {
	found := fieldpath.NewSet()
	set.Iterate(func(member fieldpath.Path) {
		if slices.ContainsFunc(leaving, func(d Diff) bool { return goesWith(d, member) }) {
			found.Insert(member.Copy())
		}
	})
	return found
}

func goesWith(leaving Diff, member fieldpath.Path) bool {
	depth := len(leaving.Path)
	if len(member) < depth || !slices.EqualFunc(leaving.Path, member[:depth], sameStep) {
		return false
	}

	// Of a list that leaves whole, the elements that others have added stay theirs.
	list, isList := leaving.Live.([]any)
	if !isList || len(member) == depth {
		return true
	}
	return slices.ContainsFunc(list, func(element any) bool {
		return sameStep(object.Step{Element: true, Value: element}, member[depth])
	})
}

func sameStep(step object.Step, element fieldpath.PathElement) bool {
	if !step.Element {
		return element.FieldName != nil && *element.FieldName == step.Field
	}
	if element.Key == nil {
		return element.Value != nil && sameScalar(step.Value, (*element.Value).Unstructured())
	}

	names, key := []string{}, map[string]any{}
	for _, field := range *element.Key {
		names, key[field.Name] = append(names, field.Name), field.Value.Unstructured()
	}
	return sameKey(names, step.Value, key)
}
