package redact

import (
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/model/object"
)

// Places is the fields of one object that have held a secret, sorted. Each is a digest, since the journal is not encrypted and
// a key may be a secret too.
type Places []string

func placeOf(path object.Path) string {
	names := make([]string, len(path))
	for i, step := range path {
		names[i] = step.Field + step.Name() // A list's order may change.
	}
	return object.Digest(names)[:12]
}

// PlacesIn returns the fields of an object, which may be nil, that have any of the secrets or the mask itself in them.
func PlacesIn(o *object.Object, secrets ...*Redactor) Places {
	if o == nil {
		return nil
	}

	var places Places
	for field := range object.Fields(nil, o.Object) {
		masked := field.Value
		for _, redactor := range secrets {
			masked = redactor.RedactValue(masked)
		}
		if text, _ := masked.(string); strings.Contains(text, Mask) && !isPublic(field.Path, field.Value) {
			places = append(places, placeOf(field.Path))
		}
	}
	return places.With(nil)
}

// With returns the places of both.
func (p Places) With(more Places) Places {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(p, more))))
}

// Has reports whether a field is one of them, or is inside one.
func (p Places) Has(path object.Path) bool {
	for end := range path {
		if _, found := slices.BinarySearch(p, placeOf(path[:end+1])); found {
			return true
		}
	}
	return false
}

var token = regexp.MustCompile(`\S+`)

// Hide returns a copy of a live value in which each of these fields shows only what the wanted value shows too. Nothing may say
// any more what the secret in it was. Both values have been masked as far as secrets are known.
func (p Places) Hide(at object.Path, live, wanted any) any {
	if len(p) == 0 {
		return live
	}
	shown := map[string]bool{}
	for _, scalar := range Scalars(wanted) {
		for _, t := range strings.Fields(scalar) {
			shown[t] = true
		}
	}

	return mapScalars(at, live, func(path object.Path, value any) any {
		text, isText := value.(string)
		switch {
		case !p.Has(path):
			return value
		case !isText:
			return Mask
		}
		return token.ReplaceAllStringFunc(text, func(t string) string {
			if shown[t] {
				return t
			}
			return Mask
		})
	})
}

func mapScalars(path object.Path, v any, replace func(object.Path, any) any) any {
	switch v := v.(type) {
	case nil:
		return nil
	case []any:
		out := make([]any, len(v))
		for i, step := range object.Elements(v) {
			out[i] = mapScalars(append(slices.Clip(path), step), v[i], replace)
		}
		return out
	case map[string]any:
		out := make(map[string]any, len(v))
		for name, value := range v {
			out[name] = mapScalars(append(slices.Clip(path), object.Step{Field: name}), value, replace)
		}
		return out
	default:
		return replace(path, v)
	}
}
