package redact

import (
	"regexp"
	"slices"

	"github.com/belay/belay/internal/model/object"
)

var imageReference = regexp.MustCompile(`^[\w.-]+(:\d+)?(/[\w.-]+)*(:[\w.-]+)?(@\w+:[0-9a-f]{32,})?$`)

// isPublic reports whether a field is an image reference or a version label, which are shown although they come from a chart's
// values.
func isPublic(path object.Path, value any) bool {
	text, isText := value.(string)
	if !isText || len(path) < 2 {
		return false
	}
	if path[0].Field == "spec" && path[len(path)-1].Field == "image" {
		return imageReference.MatchString(text)
	}
	return object.IsVersionLabel(path)
}

// isName reports whether a field names an element of a list, which its path shows in any case.
func isName(path object.Path) bool {
	if len(path) < 2 {
		return false
	}
	return path[len(path)-1].Field == "name" && path[len(path)-2].Element
}

// Masks hides secrets in the fields of one object.
type Masks struct {
	// Known has what is surely secret, and Values the values of the object's chart.
	Known  *Redactor
	Values []*Redactor
	// passwords has what gives itself away. It is masked in values alone, since it may be a common word.
	passwords *Redactor
}

// WithPasswords returns masks that hide some more values, such as Passwords finds.
func (m Masks) WithPasswords(passwords []string) Masks {
	m.passwords = &Redactor{}
	m.passwords.AddWords(passwords...)
	return m
}

// PasswordsOf returns what gives itself away as a password in some versions of an object. Any of them may be nil.
func PasswordsOf(versions ...*object.Object) []string {
	var found []string
	for i, o := range versions {
		if o == nil || slices.Contains(versions[:i], o) {
			continue
		}
		if !object.RefOf(o).IsCRD() { // A schema only describes passwords.
			found = append(found, Passwords(nil, o.Object)...)
		}
	}
	return found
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
	if m.passwords != nil && !isName(path) {
		masked = m.passwords.RedactValue(masked)
	}
	for _, mask := range m.Values {
		masked = mask.RedactValue(masked)
	}
	return masked
}
