package diff

import (
	"slices"

	"github.com/belay/belay/internal/model/object"
)

// listIndex narrows the search for an element of a list by its first key, or in a set, by its value.
type listIndex struct {
	elements []any
	keys     []string
	places   map[any][]int
	// open holds the places of the elements that lack the key, and so may be any.
	open []int
}

func indexOf(list any, keys []string) listIndex {
	elements, _ := list.([]any)
	x := listIndex{elements: elements, keys: keys, places: make(map[any][]int, len(elements))}
	for i, element := range elements {
		if key := x.keyOf(element); key != nil {
			x.places[key] = append(x.places[key], i)
		} else {
			x.open = append(x.open, i)
		}
	}
	return x
}

// keyOf returns nil unless the key is a scalar.
func (x listIndex) keyOf(element any) any {
	if x.keys != nil {
		element = fieldOf(element, x.keys[0])
	}
	switch key := element.(type) {
	case int64:
		return float64(key)
	case string, float64, bool:
		return key
	default:
		return nil
	}
}

// find returns the first place that passes a test, among those that may have an element's key, or -1.
func (x listIndex) find(element any, test func(place int) bool) int {
	key := x.keyOf(element)
	if key == nil {
		for place := range x.elements {
			if test(place) {
				return place
			}
		}
		return -1
	}

	places := slices.Concat(x.places[key], x.open)
	slices.Sort(places)
	if i := slices.IndexFunc(places, test); i >= 0 {
		return places[i]
	}
	return -1
}

// at returns the element that a step with Keys, or one into a set, leads to. It is nil if there is none.
func (x listIndex) at(step object.Step) any {
	if place := x.find(step.Value, func(place int) bool { return leadsTo(step, x.elements[place]) }); place >= 0 {
		return x.elements[place]
	}
	return nil
}
