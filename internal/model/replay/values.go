package replay

import (
	"iter"
	"maps"
	"slices"
	"strconv"

	"github.com/belay/belay/internal/model/checkpoint"
)

// Unknown is what the engine takes for a value that a preview cannot know.
const Unknown = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"

// unmarked returns what a secret holds, and any other value as it is.
func unmarked(value any) any {
	if inner, isSecret := checkpoint.InSecret(value); isSecret {
		return unmarked(inner)
	}
	return value
}

// Plain returns a copy of a value with no secret marked.
func Plain(value any) any {
	switch value := unmarked(value).(type) {
	case []any:
		plain := make([]any, len(value))
		for i, element := range value {
			plain[i] = Plain(element)
		}
		return plain
	case Properties:
		plain := make(Properties, len(value))
		for name, field := range value {
			plain[name] = Plain(field)
		}
		return plain
	default:
		return value
	}
}

// With returns a copy of some properties with a nested field set. What holds that stays as secret as it was.
func With(properties Properties, value any, path ...string) Properties {
	if inner, isSecret := checkpoint.InSecret(properties); isSecret {
		fields, _ := inner.(Properties)
		return checkpoint.Secret(With(fields, value, path...))
	}

	edited := Properties{}
	maps.Copy(edited, properties)
	if len(path) == 1 {
		edited[path[0]] = value
	} else {
		inner, _ := properties[path[0]].(Properties)
		edited[path[0]] = With(inner, value, path[1:]...)
	}
	return edited
}

// at returns the value at a path, or nil. It is Unknown if what would hold it is.
func at(value any, path []string) any {
	value = unmarked(value)
	if len(path) == 0 || value == Unknown {
		return value
	}

	switch value := value.(type) {
	case Properties:
		return at(value[path[0]], path[1:])
	case []any:
		if i, err := strconv.Atoi(path[0]); err == nil && i < len(value) {
			return at(value[i], path[1:])
		}
	}
	return nil
}

// scalars gives each text and number in a value, with a path that is good until the next.
func scalars(value any) iter.Seq2[[]string, any] {
	return func(yield func([]string, any) bool) { walk(value, nil, yield) }
}

func walk(value any, path []string, yield func([]string, any) bool) (goOn bool) {
	switch value := unmarked(value).(type) {
	case Properties:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			if !walk(value[name], append(path, name), yield) {
				return false
			}
		}
	case []any:
		for i, element := range value {
			if !walk(element, append(path, strconv.Itoa(i)), yield) {
				return false
			}
		}
	case string, float64:
		return yield(path, value)
	}
	return true
}

// MapScalars returns a copy of a value with each text and number replaced.
func MapScalars(value any, replace func(any) any) any {
	if inner, isSecret := checkpoint.InSecret(value); isSecret {
		return checkpoint.Secret(MapScalars(inner, replace))
	}

	switch value := value.(type) {
	case Properties:
		mapped := make(Properties, len(value))
		for name, field := range value {
			mapped[name] = MapScalars(field, replace)
		}
		return mapped
	case []any:
		mapped := make([]any, len(value))
		for i, element := range value {
			mapped[i] = MapScalars(element, replace)
		}
		return mapped
	case string, float64:
		return replace(value)
	default:
		return value
	}
}

func setOf(values []string) []string { return slices.Compact(slices.Sorted(slices.Values(values))) }
