package diff

import (
	"maps"
	"slices"

	"github.com/belay/belay/internal/model/object"
)

// Null stands in a Diff for a field that is there, and has the value null. In a custom resource's free-form values that is not
// the same as no field: it may unset a default.
type Null struct{}

// MarshalJSON writes null.
func (Null) MarshalJSON() ([]byte, error) { return []byte("null"), nil }

// Nulls returns the fields of a custom resource whose value is null.
func Nulls(o *object.Object) []object.Path {
	return slices.DeleteFunc(allNulls(o), endsInElement)
}

func endsInElement(path object.Path) bool { return path[len(path)-1].Element }

// allNulls has the elements of lists too.
func allNulls(o *object.Object) []object.Path {
	if !object.RefOf(o).IsCustom() {
		return nil
	}
	return nullsIn(o.Object, nil)
}

func nullsIn(v any, path object.Path) (found []object.Path) {
	switch v := v.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			below := extend(path, object.Step{Field: name})
			if v[name] == nil {
				found = append(found, below)
			}
			found = append(found, nullsIn(v[name], below)...)
		}
	case []any:
		for i, element := range v {
			below := extend(path, object.Step{Element: true, Index: i, Value: element})
			if element == nil {
				found = append(found, below)
			}
			found = append(found, nullsIn(element, below)...)
		}
	}
	return found
}

// IsNull reports whether an object has a field, with the value null.
func IsNull(o *object.Object, path object.Path) bool { return At(o, path) == Null{} }

// At returns a field of an object: Null if it has that value, and nil if there is no such field. Elements go by their index.
func At(o *object.Object, path object.Path) any {
	var at any = o.Object
	for _, step := range path {
		fields, _ := at.(map[string]any)
		elements, _ := at.([]any)
		value, isThere := fields[step.Field]
		switch {
		case step.Element && step.Index < len(elements):
			at = elements[step.Index]
		case step.Element, !isThere:
			return nil
		case value == nil:
			at = Null{}
		default:
			at = value
		}
	}
	return at
}

// lostNulls returns the nulls of want that live lacks, or has a value for. Compare takes a null for a field that is left open.
func lostNulls(want, live *object.Object) []Diff {
	var diffs []Diff
	for _, path := range allNulls(want) {
		isKept := IsNull(live, path)
		if endsInElement(path) {
			isKept = At(live, path) == nil // Compare sees a list that has become shorter.
		}
		if !isKept {
			diffs = append(diffs, Diff{Path: path, Want: Null{}, Live: At(live, path), Owners: claimsOf(live).at(live, path).owners()})
		}
	}
	return diffs
}

// withoutNulls returns want without those of its lost nulls that are chosen.
func withoutNulls(want, live *object.Object, chosen func(Diff) bool) *object.Object {
	for _, d := range lostNulls(want, live) {
		switch {
		case !chosen(d):
		case endsInElement(d.Path):
			// An element cannot be left open, since the next would take its place.
			want = want.DeepCopy()
			list, _ := At(want, d.Path[:len(d.Path)-1]).([]any)
			list[d.Path[len(d.Path)-1].Index] = d.Live
		default:
			want = Without(want, d.Path)
		}
	}
	return want
}
