// Package diff compares declared objects with live ones. It does no I/O.
package diff

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/belay/belay/internal/model/object"
)

// Diff is one field on which an object differs from the live one. A nil value is an absent field.
type Diff struct {
	Path       object.Path
	Want, Live any
	Owners     []Owner
	// whole is set if the field is part of a list or map that is written as one value.
	whole bool
}

// Compare returns the fields of want that live does not match. What only live has is no difference.
func Compare(want, live *object.Object) []Diff {
	var diffs []Diff
	rewrite(want, live, func(d Diff) choice {
		diffs = append(diffs, d)
		return keepWant
	})
	return diffs
}

type choice int

const (
	keepWant choice = iota
	takeLive
	leaveOut
)

// rewrite returns want with each difference from live settled as choose says. It may share parts with both.
func rewrite(want, live *object.Object, choose func(Diff) choice) *object.Object {
	if contains(live.Object, want.Object) {
		return want
	}
	out, _ := walker(choose).walk(want.Object, live.Object, nil, claimsOf(live)).(map[string]any)
	return &object.Object{Object: out}
}

type walker func(Diff) choice

func (w walker) walk(want, live any, path object.Path, owners claims) any {
	if contains(live, want) {
		return want
	}
	if isQuantity(path) && sameQuantity(want, live) {
		return want
	}
	switch want := want.(type) {
	case map[string]any:
		liveMap, isMap := live.(map[string]any)
		isMissing := live == nil && len(want) > 0
		if isMap || isMissing {
			return w.walkMap(want, liveMap, path, owners)
		}
	case []any:
		liveList, _ := live.([]any)
		keys, set := owners.listType()
		if set && hasAll(liveList, want) {
			return want
		}
		pairsByIndex := len(want) == len(liveList) && !scalars(want)
		if keys != nil || pairsByIndex {
			return w.walkList(want, liveList, keys, path, owners)
		}
	}
	return w.differ(want, live, path, owners)
}

func hasAll(set, wanted []any) bool {
	index := indexOf(set, nil)
	return !slices.ContainsFunc(wanted, func(element any) bool {
		return index.find(element, func(place int) bool { return sameScalar(element, set[place]) }) < 0
	})
}

func (w walker) walkMap(want, live map[string]any, path object.Path, owners claims) any {
	out := make(map[string]any, len(want))
	for _, name := range slices.Sorted(maps.Keys(want)) {
		if len(path) == 0 && name == "apiVersion" {
			out[name] = want[name] // One object is served under several versions.
			continue
		}
		value := w.walk(want[name], live[name], extend(path, object.Step{Field: name}), owners.field(name))
		if value != nil || want[name] == nil {
			out[name] = value
		}
	}
	if live == nil && len(out) == 0 {
		return nil // An empty map is a value, and neither side has that one.
	}
	return out
}

func (w walker) walkList(want, live []any, keys []string, path object.Path, owners claims) any {
	places := placesIn(live, want, keys)
	order := make([]int, len(want))
	for i := range order {
		order[i] = i
	}
	if isReordered(path, want, places) && w(Diff{Path: path, Want: want, Live: live, Owners: owners.owners()}) != keepWant {
		slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(places[a], places[b]) })
	}

	out := make([]any, 0, len(want))
	for _, i := range order {
		element := want[i]
		step := object.Step{Element: true, Index: i, Value: element}
		if keys != nil {
			step.Key = keys[0]
		}

		if at := places[i]; at < 0 {
			element = w.differ(element, nil, extend(path, step), nil)
		} else {
			element = w.walk(element, live[at], extend(path, step), owners.element(live[at]))
		}
		if element != nil || want[i] == nil {
			out = append(out, element)
		}
	}
	return out
}

// placesIn returns the index in a live list of each wanted element, or -1. With no keys, elements go by their places.
func placesIn(live, want []any, keys []string) []int {
	places := make([]int, len(want))
	matched := make([]bool, len(live))
	index := indexOf(live, keys)
	for i, element := range want {
		if keys == nil {
			places[i] = i
			continue
		}
		places[i] = index.find(element, func(j int) bool { return !matched[j] && sameKey(keys, element, live[j]) })
		if places[i] >= 0 {
			matched[places[i]] = true
		}
	}
	return places
}

// isReordered reports whether the wanted elements of a list whose order has a meaning are live in another.
func isReordered(list object.Path, want []any, places []int) bool {
	found := slices.DeleteFunc(slices.Clone(places), func(at int) bool { return at < 0 })
	return !slices.IsSorted(found) && isOrdered(list, want)
}

// isOrdered is for the lists that the server merges by key. Any other is one value, with its order.
func isOrdered(list object.Path, elements []any) bool {
	switch list[len(list)-1].Field {
	case "initContainers", "containers", "webhooks":
		return true // They start, or are called, one after the other.
	case "env":
		refers := func(variable any) bool { return strings.Contains(textOf(variable, "value"), "$(") }
		return slices.ContainsFunc(elements, refers) // A reference expands only to a variable before it.
	default:
		return false
	}
}

func (w walker) differ(want, live any, path object.Path, owners claims) any {
	whole := slices.ContainsFunc(owners, func(c claim) bool { return c.inherited })
	switch w(Diff{Path: path, Want: want, Live: live, Owners: owners.owners(), whole: whole}) {
	case takeLive:
		return live
	case leaveOut:
		return nil
	default:
		return want
	}
}

func extend(path object.Path, step object.Step) object.Path { return append(slices.Clip(path), step) }

// contains is the quick test that spares most objects the walk, and the parsing of their managedFields.
func contains(live, want any) bool {
	switch want := want.(type) {
	case nil:
		return true
	case map[string]any:
		liveMap, isMap := live.(map[string]any)
		for name, value := range want {
			if !contains(liveMap[name], value) {
				return false
			}
		}
		return isMap || len(want) > 0 // An empty map is a value, as in selfSigned: {}.
	case []any:
		liveList, _ := live.([]any)
		return slices.EqualFunc(liveList, want, contains)
	default:
		return sameScalar(want, live)
	}
}

func sameScalar(a, b any) bool {
	switch a := a.(type) {
	case int64:
		if f, ok := b.(float64); ok {
			return float64(a) == f
		}
	case float64:
		if i, ok := b.(int64); ok {
			return a == float64(i)
		}
	}
	return reflect.DeepEqual(a, b)
}

func scalars(list []any) bool {
	return !slices.ContainsFunc(list, func(v any) bool { _, isMap := v.(map[string]any); return isMap })
}

// isQuantity goes by place, since in a ConfigMap "1000m" and "1" are different texts.
func isQuantity(path object.Path) bool {
	return len(path) > 2 && slices.Contains([]string{"limits", "requests", "hard", "capacity"}, path[len(path)-2].Field)
}

func sameQuantity(a, b any) bool {
	qa, errA := resource.ParseQuantity(fmt.Sprint(a))
	qb, errB := resource.ParseQuantity(fmt.Sprint(b))
	areQuantities := errA == nil && errB == nil
	return areQuantities && qa.Cmp(qb) == 0
}
