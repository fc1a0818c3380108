package redact

import (
	"regexp"
	"slices"

	"github.com/belay/belay/internal/object"
)

var imageReference = regexp.MustCompile(`^[\w.-]+(:\d+)?(/[\w.-]+)*(:[\w.-]+)?(@\w+:[0-9a-f]{32,})?$`)

// isPublic reports whether a field is an image reference or a version label, which are shown although they come from a chart's
// values.
func isPublic(path object.Path, value any) bool {
	text, isText := value.(string)
	if !isText || len(path) < 2 {
		return false
	}
	return object.IsVersionLabel(path) || path[0].Field == "spec" && path[len(path)-1].Field == "image" &&
		imageReference.MatchString(text)
}

// Masks hides secrets in the fields of one object.
type Masks struct {
	// Known has what is surely secret, and Values the values of the object's chart.
	Known  *Redactor
	Values []*Redactor
}

// Name masks a field's name or path.
func (m Masks) Name(name string) string {
	for _, mask := range append([]*Redactor{m.Known}, m.Values...) {
		name = mask.Redact(name)
	}
	return name
}

// Value returns a masked copy of the JSON value that an object has at a path.
func (m Masks) Value(path object.Path, v any) any {
	switch v := v.(type) {
	case []any:
		out := make([]any, len(v))
		for i, element := range v {
			out[i] = m.Value(append(slices.Clip(path), object.Step{Element: true, Index: i}), element)
		}
		return out
	case map[string]any:
		out := make(map[string]any, len(v))
		for name, value := range v {
			shown := m.Name(name)
			for _, taken := out[shown]; taken; _, taken = out[shown] {
				shown += "'"
			}
			out[shown] = m.Value(append(slices.Clip(path), object.Step{Field: name}), value)
		}
		return out
	}

	masked := m.Known.RedactValue(v)
	if isPublic(path, v) {
		return masked
	}
	for _, mask := range m.Values {
		masked = mask.RedactValue(masked)
	}
	return masked
}
