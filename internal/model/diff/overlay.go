package diff

import (
	"slices"

	"github.com/belay/belay/internal/model/object"
)

// Overlay returns what an apply of want is meant to make of live, for the cases in which the server would not: the
// leaving fields are gone whoever owns them, and a list may have a key twice.
func Overlay(want, live *object.Object, leaving []Diff) *object.Object {
	base := live.DeepCopy()
	for _, d := range leaving {
		if d.Want == nil {
			remove(base.Object, d.Path)
		} else {
			put(base.Object, d.Path, d.Want) // It was edited by hand, and had this value before.
		}
	}
	merged, _ := overlay(want.DeepCopy().Object, base.Object, claimsOf(live)).(map[string]any)
	return &object.Object{Object: merged}
}

// Overwritten is Overlay, except that each declared list takes the place of the live one.
func Overwritten(want, live *object.Object, leaving []Diff) *object.Object {
	unmanaged := live.DeepCopy()
	unmanaged.SetManagedFields(nil)
	out := Overlay(want, unmanaged, leaving)
	out.SetManagedFields(live.GetManagedFields())
	return out
}

func overlay(want, live any, owners claims) any {
	switch want := want.(type) {
	case map[string]any:
		merged, isMap := live.(map[string]any)
		if !isMap {
			return want
		}
		for name, value := range want {
			merged[name] = overlay(value, merged[name], owners.field(name))
		}
		return merged
	case []any:
		list, _ := live.([]any)
		return overlayList(want, list, owners)
	default:
		return want
	}
}

// overlayList keeps the elements that others have added, after the declared ones.
func overlayList(want, live []any, owners claims) []any {
	keys, set := owners.listType()
	if keys == nil && !set {
		return want
	}

	merged, others := slices.Clone(want), slices.Clone(live)
	for i, element := range want {
		same := func(other any) bool { return leadsTo(object.Step{Keys: keys, Value: other}, element) }
		if at := slices.IndexFunc(others, same); at >= 0 {
			merged[i] = overlay(element, others[at], owners.element(others[at]))
			others = slices.DeleteFunc(others, same)
		}
	}
	return append(merged, others...)
}

// Without returns a copy of o that lacks some fields.
func Without(o *object.Object, fields ...object.Path) *object.Object {
	out := o.DeepCopy()
	for _, path := range fields {
		remove(out.Object, path)
	}
	return out
}

// remove edits v, and returns it.
func remove(v any, path object.Path) any {
	step, last := path[0], len(path) == 1
	switch v := v.(type) {
	case map[string]any:
		if last {
			delete(v, step.Field)
		} else if below, found := v[step.Field]; found {
			v[step.Field] = remove(below, path[1:])
		}
	case []any:
		if last {
			return slices.DeleteFunc(v, func(element any) bool { return leadsTo(step, element) })
		}
		for i := range v {
			if selects(step, i, v[i]) {
				v[i] = remove(v[i], path[1:])
			}
		}
	}
	return v
}

func selects(step object.Step, index int, element any) bool {
	if step.Keys == nil {
		return index == step.Index
	}
	return leadsTo(step, element)
}

// Has reports whether o has a field that Leaving has returned, with any value.
func Has(o *object.Object, path object.Path) bool {
	var at any = o.Object
	for _, step := range path {
		if step.Element {
			at = elementIn(at, step)
		} else {
			at = fieldOf(at, step.Field)
		}
	}
	return at != nil
}
