package diff

import (
	"bytes"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/belay/belay/internal/model/object"
)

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
			own = entry
			owned = owned.Union(set)
			continue
		}

		taken := under(set, leaving)
		owned = owned.Union(taken)
		moved = moved || !taken.Empty()
		if entries, err = appendEntry(entries, entry, set.Difference(taken)); err != nil {
			return nil, err
		}
	}

	if !moved {
		return nil, nil
	}
	return appendEntry(entries, own, owned)
}

// ReleaseFields returns the managed fields of live with some fields taken from the manager named, so that its next apply
// leaves them as they are. The result is nil if it has none of them.
func ReleaseFields(live *object.Object, fields []object.Path, manager string) ([]metav1.ManagedFieldsEntry, error) {
	var released []Diff
	for _, path := range fields {
		released = append(released, Diff{Path: path})
	}

	entries := live.GetManagedFields()
	for i, entry := range entries {
		if entry.Manager != manager || entry.Operation != metav1.ManagedFieldsOperationApply {
			continue
		}
		set, err := fieldsOf(entry)
		if err != nil || under(set, released).Empty() {
			return nil, err
		}
		return appendEntry(slices.Delete(entries, i, i+1), entry, set.Difference(under(set, released)))
	}
	return nil, nil
}

// Patched reports whether a manager owns fields by any other write than an apply.
func Patched(live *object.Object, manager string) bool { return WithoutPatches(live, manager) != nil }

// WithoutPatches returns the managed fields of live without those, or nil if there are none.
func WithoutPatches(live *object.Object, manager string) []metav1.ManagedFieldsEntry {
	all := live.GetManagedFields()
	rest := slices.DeleteFunc(slices.Clone(all), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == manager && entry.Operation == metav1.ManagedFieldsOperationUpdate
	})
	if len(rest) == len(all) {
		return nil
	}
	return rest
}

// Shared reports whether a manager that is not a belay stack owns any of a leaving field.
func Shared(live *object.Object, leaving Diff) bool {
	return slices.ContainsFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		set, err := fieldsOf(entry)
		isOthers := err == nil && object.StackOf(entry.Manager) == ""
		return isOthers && !under(set, []Diff{leaving}).Empty()
	})
}

// Writers returns the managers that own any of an object's spec. A definition's conversion is left out, since a
// controller puts its certificate there.
func Writers(live *object.Object) []string {
	var managers []string
	counts := func(step fieldpath.PathElement) bool { return !sameStep(object.Step{Field: "conversion"}, step) }
	for _, c := range claimsOf(live).field("spec") {
		if slices.ContainsFunc(stepsIn(c.below), counts) {
			managers = append(managers, c.Manager)
		}
	}
	return managers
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

	names, key := keyOf(element)
	return sameKey(names, step.Value, key)
}
