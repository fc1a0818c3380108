package diff

import (
	"slices"
	"time"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/belay/belay/internal/model/object"
)

// Owner is a field manager that the server lists for a field.
type Owner struct {
	Manager     string
	Subresource string
	Time        time.Time
}

// claim is what one manager owns at and below the current point of a walk.
type claim struct {
	Owner
	// below is nil if the manager owns this point as a whole.
	below *fieldpath.Set
	// inherited is set below a list or map that the manager owns as a whole.
	inherited bool
}

type claims []claim

func claimsOf(live *object.Object) claims {
	var all claims
	for _, entry := range live.GetManagedFields() {
		set, err := fieldsOf(entry)
		if err != nil || set.Empty() {
			continue
		}
		c := claim{Owner: Owner{Manager: entry.Manager, Subresource: entry.Subresource}, below: set}
		if entry.Time != nil {
			c.Time = entry.Time.UTC()
		}
		all = append(all, c)
	}
	return all
}

// descend returns the claims one step further down. find names that step in a manager's set, if the set has it.
func (cs claims) descend(find func(*fieldpath.Set) (fieldpath.PathElement, bool)) claims {
	// If anyone owns a part of it, this is no single value. Who has no part then only holds the map or list itself.
	isOneValue := !slices.ContainsFunc(cs, func(c claim) bool { return c.below != nil })

	var next claims
	for _, c := range cs {
		if isOneValue {
			next = append(next, claim{Owner: c.Owner, inherited: true})
		}
		if c.below == nil {
			continue
		}

		step, found := find(c.below)
		if !found {
			continue
		}
		below, hasChildren := c.below.Children.Get(step)
		if hasChildren || c.below.Members.Has(step) {
			next = append(next, claim{Owner: c.Owner, below: below})
		}
	}
	return next
}

func (cs claims) field(name string) claims {
	return cs.descend(func(*fieldpath.Set) (fieldpath.PathElement, bool) {
		return fieldpath.PathElement{FieldName: &name}, true
	})
}

func (cs claims) element(live any) claims {
	return cs.descend(func(set *fieldpath.Set) (fieldpath.PathElement, bool) {
		for _, step := range stepsIn(set) {
			if isElement(step, live) {
				return step, true
			}
		}
		return fieldpath.PathElement{}, false
	})
}

// at returns the claims on a field of the live object. Elements go by their index.
func (cs claims) at(live *object.Object, path object.Path) claims {
	for i, step := range path {
		if step.Element {
			cs = cs.element(At(live, path[:i+1]))
		} else {
			cs = cs.field(step.Field)
		}
	}
	return cs
}

// stepsIn returns the first step of each path in a set, which may be nil.
func stepsIn(set *fieldpath.Set) []fieldpath.PathElement {
	if set == nil {
		return nil
	}
	var steps []fieldpath.PathElement
	add := func(step fieldpath.PathElement) { steps = append(steps, step) }
	set.Children.Iterate(add)
	set.Members.Iterate(add)
	return steps
}

// isElement reports whether a step of managedFields leads to an element of a live list.
func isElement(step fieldpath.PathElement, live any) bool {
	if step.Key == nil {
		return step.Value != nil && sameScalar((*step.Value).Unstructured(), live)
	}
	names, key := keyOf(step)
	return sameKey(names, key, live)
}

// keyOf returns the fields by which a step finds an element, in the order of their names.
func keyOf(step fieldpath.PathElement) (names []string, values map[string]any) {
	values = map[string]any{}
	for _, field := range *step.Key {
		names = append(names, field.Name)
		values[field.Name] = field.Value.Unstructured()
	}
	return names, values
}

// listType says how the server merges the list here: by the fields in keys, as a set, or else as one value.
// Reading it from managedFields makes it right for custom resources too, with no schema to fetch.
func (cs claims) listType() (keys []string, set bool) {
	for _, c := range cs {
		for _, step := range stepsIn(c.below) {
			if step.Key != nil {
				keys, _ = keyOf(step)
				return keys, false
			}
			set = set || step.Value != nil
		}
	}
	return nil, set
}

func sameKey(keys []string, want, live any) bool {
	w, _ := want.(map[string]any)
	l, _ := live.(map[string]any)
	for _, key := range keys {
		value := w[key]
		if value == nil && key == "protocol" && l[key] != nil {
			value = "TCP"
		}
		if value != nil && !sameScalar(value, l[key]) {
			return false
		}
	}
	return true
}

// owners returns the latest writer first.
func (cs claims) owners() []Owner {
	var owners []Owner
	for _, c := range cs {
		owners = append(owners, c.Owner)
	}
	slices.SortStableFunc(owners, func(a, b Owner) int { return b.Time.Compare(a.Time) })
	return owners
}
