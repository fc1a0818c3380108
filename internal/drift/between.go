package drift

import (
	"maps"
	"reflect"
	"slices"

	"github.com/belay/belay/internal/object"
)

// Between returns every field on which two versions of an object differ: old's as Live and next's as Want.
func Between(old, next *object.Object) []Diff {
	old, next = old.DeepCopy(), next.DeepCopy()
	object.Clean(old)
	object.Clean(next)
	return between(old.Object, next.Object, nil)
}

func between(old, next any, path object.Path) []Diff {
	if sameScalar(old, next) {
		return nil
	}
	var diffs []Diff
	oldMap, oldIsMap := old.(map[string]any)
	nextMap, nextIsMap := next.(map[string]any)
	// An element that comes or goes is one change, not one for each of its fields.
	inList := len(path) > 0 && path[len(path)-1].Element
	if oldIsMap && nextIsMap || !inList && (oldIsMap && next == nil || old == nil && nextIsMap) {
		names := slices.AppendSeq(slices.Collect(maps.Keys(oldMap)), maps.Keys(nextMap))
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			diffs = append(diffs, between(oldMap[name], nextMap[name], extend(path, object.Step{Field: name}))...)
		}
		return diffs
	}
	oldList, _ := old.([]any)
	nextList, _ := next.([]any)
	if oldNames, nextNames := byName(oldList), byName(nextList); oldNames != nil && nextNames != nil {
		for i, element := range nextList {
			step := object.Step{Element: true, Index: i, Key: "name", Value: element}
			diffs = append(diffs, between(oldNames[nameOf(element)], element, extend(path, step))...)
		}
		for i, element := range oldList {
			if nextNames[nameOf(element)] == nil {
				step := object.Step{Element: true, Index: i, Key: "name", Value: element}
				diffs = append(diffs, between(element, nil, extend(path, step))...)
			}
		}
		if len(diffs) > 0 || reflect.DeepEqual(oldList, nextList) {
			return diffs
		}
	} else if len(oldList) == len(nextList) && !scalars(nextList) {
		for i, element := range nextList {
			diffs = append(diffs, between(oldList[i], element, extend(path, object.Step{Element: true, Index: i, Value: element}))...)
		}
		return diffs
	}
	return []Diff{{Path: path, Want: next, Live: old}}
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
