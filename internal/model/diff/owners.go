package diff

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v4/value"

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
	// isApply is set at the top of an object, if the manager has applied that itself, and no subresource.
	isApply bool
	// inherited is set below a list or map that the manager owns as a whole.
	inherited bool
	// keys names the fields by which the server merges the list here, and isSet is set if it merges scalars.
	keys  []string
	isSet bool
}

func claimOn(below *fieldpath.Set, owner Owner) claim {
	c := claim{Owner: owner, below: below}
	if below == nil {
		return c
	}

	note := func(step fieldpath.PathElement) {
		if step.Key != nil && c.keys == nil {
			c.keys, _ = keyOf(step)
		}
		c.isSet = c.isSet || step.Value != nil
	}
	below.Children.Iterate(note)
	below.Members.Iterate(note)
	return c
}

// stepTo finds the step to an element of a live list.
func (c claim) stepTo(live any) (fieldpath.PathElement, bool) {
	usual := fieldpath.PathElement{Value: new(value.NewValueInterface(live))}
	if c.keys != nil {
		usual = fieldpath.PathElement{Key: &value.FieldList{}}
		for _, name := range c.keys {
			*usual.Key = append(*usual.Key, value.Field{Name: name, Value: value.NewValueInterface(fieldOf(live, name))})
		}
	}
	if _, hasChildren := c.below.Children.Get(usual); hasChildren || c.below.Members.Has(usual) {
		return usual, true
	}

	// A step may lack a key that has a default.
	steps := stepsIn(c.below)
	if i := slices.IndexFunc(steps, func(step fieldpath.PathElement) bool { return isElement(step, live) }); i >= 0 {
		return steps[i], true
	}
	return usual, false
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
		c.isApply = entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == ""
		if entry.Time != nil {
			c.Time = entry.Time.UTC()
		}
		all = append(all, c)
	}
	return all
}

// descend returns the claims one step further down. find names that step in a manager's set, if the set has it.
func (cs claims) descend(find func(claim) (fieldpath.PathElement, bool)) claims {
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

		step, found := find(c)
		if !found {
			continue
		}
		below, hasChildren := c.below.Children.Get(step)
		if hasChildren || c.below.Members.Has(step) {
			next = append(next, claimOn(below, c.Owner))
		}
	}
	return next
}

func (cs claims) field(name string) claims {
	return cs.descend(func(claim) (fieldpath.PathElement, bool) {
		return fieldpath.PathElement{FieldName: &name}, true
	})
}

func (cs claims) element(live any) claims {
	return cs.descend(func(c claim) (fieldpath.PathElement, bool) { return c.stepTo(live) })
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
		if c.keys != nil {
			return c.keys, false
		}
		set = set || c.isSet
	}
	return nil, set
}

func sameKey(keys []string, want, live any) bool {
	w, _ := want.(map[string]any)
	l, _ := live.(map[string]any)
	for _, key := range keys {
		wanted := w[key]
		omitsProtocol := wanted == nil && key == "protocol"
		if omitsProtocol && l[key] != nil {
			wanted = "TCP"
		}
		if wanted != nil && !sameScalar(wanted, l[key]) {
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
