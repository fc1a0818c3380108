package object

import (
	"encoding/base64"
	"fmt"
	"iter"
	"maps"
	"slices"
)

// Field is one scalar of an object, and its place.
type Field struct {
	Path  Path
	Value any
}

// Fields goes through the scalars in a JSON value that is at a path, in order. An element of a list goes by its name, if it has
// one of its own, so that a field keeps its path when others come or go.
func Fields(at Path, v any) iter.Seq[Field] {
	return func(yield func(Field) bool) { walk(at, v, yield) }
}

// FieldsByPath returns the scalars in a JSON value by their paths, as those are printed.
func FieldsByPath(v any) map[string]Field {
	fields := map[string]Field{}
	for field := range Fields(nil, v) {
		fields[field.Path.String()] = field
	}
	return fields
}

func walk(path Path, v any, yield func(Field) bool) bool {
	switch v := v.(type) {
	case nil:
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			if !walk(append(slices.Clip(path), Step{Field: name}), v[name], yield) {
				return false
			}
		}
	case []any:
		for i, step := range Elements(v) {
			if !walk(append(slices.Clip(path), step), v[i], yield) {
				return false
			}
		}
	default:
		return yield(Field{Path: path, Value: v})
	}
	return true
}

// Elements returns the step into each element of a list.
func Elements(list []any) []Step {
	steps, named := make([]Step, len(list)), map[string]int{}
	for i, element := range list {
		steps[i] = Step{Element: true, Index: i, Value: element}
		named[steps[i].Name()]++
	}
	for i, step := range steps {
		if step.Name() != "" && named[step.Name()] == 1 {
			steps[i].Key = "name"
		}
	}
	return steps
}

// Name returns that of the element which a step leads to, or "".
func (s Step) Name() string {
	name, _ := s.get("name").(string)
	return name
}

// IndexIn returns the place in a list of the element that a step leads to, or -1.
func (s Step) IndexIn(list []any) int {
	if s.Key != "" {
		return slices.IndexFunc(list, func(element any) bool {
			return fmt.Sprint(Step{Value: element}.get(s.Key)) == fmt.Sprint(s.get(s.Key))
		})
	}
	if s.Index >= len(list) {
		return -1
	}
	return s.Index
}

// Spellings returns the ways in which an object may write a field. A Secret may have a key of its data in stringData.
func (f Field) Spellings(of Ref) []Field {
	inData := len(f.Path) == 2 && f.Path[0].Field == "data"
	if !of.IsSecret() || !inData {
		return []Field{f}
	}

	encoded, _ := f.Value.(string)
	plain, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return []Field{f}
	}
	return []Field{f, {Path: Path{{Field: "stringData"}, f.Path[1]}, Value: string(plain)}}
}

// Overwrite gives new values to those of some fields that an object, or a patch of it, has. It adds none.
func Overwrite(content map[string]any, of Ref, fields []Field) {
	for _, field := range fields {
		for _, spelling := range field.Spellings(of) {
			overwrite(content, spelling.Path, spelling.Value)
		}
	}
}

func overwrite(v any, path Path, value any) any {
	if v == nil {
		return nil
	}
	if len(path) == 0 {
		return value
	}

	switch v := v.(type) {
	case map[string]any:
		if below, has := v[path[0].Field]; has {
			v[path[0].Field] = overwrite(below, path[1:], value)
		}
	case []any:
		if i := path[0].IndexIn(v); path[0].Element && i >= 0 {
			v[i] = overwrite(v[i], path[1:], value)
		}
	}
	return v
}
