package diff

import (
	"maps"
	"slices"

	"github.com/belay/belay/internal/model/object"
)

// Between returns every field on which two versions of an object differ: old's as Live and next's as Want.
func Between(old, next *object.Object) []Diff {
	old = old.DeepCopy()
	next = next.DeepCopy()
	object.Clean(old)
	object.Clean(next)
	markNulls(old)
	markNulls(next)
	return between(old.Object, next.Object, nil)
}

// markNulls tells an object's nulls from the fields that it lacks.
func markNulls(o *object.Object) {
	for _, path := range Nulls(o) {
		if fields, isMap := At(o, path[:len(path)-1]).(map[string]any); isMap && path[0].Field != "metadata" {
			fields[path[len(path)-1].Field] = Null{}
		}
	}
}

func between(old, next any, path object.Path) []Diff {
	if sameScalar(old, next) {
		return nil
	}
	if byField(old, next, path) {
		return betweenMaps(old, next, path)
	}

	oldList, _ := old.([]any)
	nextList, _ := next.([]any)
	if byName(oldList) != nil && byName(nextList) != nil {
		// With no element changed, it is their order that has.
		if diffs := betweenNamed(oldList, nextList, path); len(diffs) > 0 {
			return diffs
		}
	} else if len(oldList) == len(nextList) && !scalars(nextList) {
		var diffs []Diff
		for i, element := range nextList {
			step := object.Step{Element: true, Index: i, Value: element}
			diffs = append(diffs, between(oldList[i], element, extend(path, step))...)
		}
		return diffs
	}
	return []Diff{{Path: path, Want: next, Live: old}}
}

// byField reports whether two values are compared field by field. An element of a list that comes or goes is one
// change, not one for each of its fields.
func byField(old, next any, path object.Path) bool {
	oldMap, oldIsMap := old.(map[string]any)
	nextMap, nextIsMap := next.(map[string]any)
	if old != nil && next != nil {
		return oldIsMap && nextIsMap
	}

	inList := len(path) > 0 && path[len(path)-1].Element
	return !inList && len(oldMap)+len(nextMap) > 0
}

func betweenMaps(old, next any, path object.Path) []Diff {
	oldMap, _ := old.(map[string]any)
	nextMap, _ := next.(map[string]any)
	names := slices.AppendSeq(slices.Collect(maps.Keys(oldMap)), maps.Keys(nextMap))
	slices.Sort(names)

	var diffs []Diff
	for _, name := range slices.Compact(names) {
		diffs = append(diffs, between(oldMap[name], nextMap[name], extend(path, object.Step{Field: name}))...)
	}
	return diffs
}

func betweenNamed(old, next []any, path object.Path) []Diff {
	oldNames, nextNames := byName(old), byName(next)

	var diffs []Diff
	for i, element := range next {
		step := object.Step{Element: true, Index: i, Key: "name", Value: element}
		diffs = append(diffs, between(oldNames[nameOf(element)], element, extend(path, step))...)
	}
	for i, element := range old {
		if nextNames[nameOf(element)] == nil {
			step := object.Step{Element: true, Index: i, Key: "name", Value: element}
			diffs = append(diffs, between(element, nil, extend(path, step))...)
		}
	}
	return diffs
}

func nameOf(element any) string {
	fields, _ := element.(map[string]any)
	name, _ := fields["name"].(string)
	return name
}

// byName returns nil unless each element has a name of its own.
func byName(list []any) map[string]any {
	if len(list) == 0 {
		return nil
	}
	named := map[string]any{}
	for _, element := range list {
		name := nameOf(element)
		if name == "" || named[name] != nil {
			return nil
		}
		named[name] = element
	}
	return named
}

// Values returns the keys on which a ConfigMap or Secret differs from the live one, also those that only one of them has.
func Values(want, live *object.Object) []Diff {
	owners := claimsOf(live)
	var diffs []Diff
	for _, d := range Between(live, want) {
		isKey := len(d.Path) == 2 && slices.Contains([]string{"data", "binaryData"}, d.Path[0].Field)
		if isKey {
			d.Owners = owners.field(d.Path[0].Field).field(d.Path[1].Field).owners()
			diffs = append(diffs, d)
		}
	}
	return diffs
}
