package helm

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Int64 is a number among a chart's values that reaches the templates as an int64, as one from `helm --set` does. Any other
// reaches them as a float64, as one from `helm -f` does, which prints a million as 1e+06 and has only 53 bits.
type Int64 int64

// MapScalars returns a copy of values with each scalar replaced. A path reads like .a.b[0], and no two are the same.
func MapScalars(values Values, replace func(path string, scalar any) any) Values {
	return mapScalars("", values, replace).(Values)
}

func mapScalars(path string, value any, replace func(string, any) any) any {
	switch value := value.(type) {
	case Values:
		out := Values{}
		for _, name := range slices.Sorted(maps.Keys(value)) {
			out[name] = mapScalars(pathBelow(path, name), value[name], replace)
		}
		return out
	case []any:
		out := make([]any, len(value))
		for i, element := range value {
			out[i] = mapScalars(fmt.Sprintf("%s[%d]", path, i), element, replace)
		}
		return out
	default:
		return replace(path, value)
	}
}

func pathBelow(path, name string) string {
	if strings.ContainsAny(name, ".[") {
		return fmt.Sprintf("%s[%q]", path, name)
	}
	return path + "." + name
}

// forTemplates returns values, which from Go may hold any type, with the types that Helm gives a chart. It also returns the
// paths of the int64s.
func forTemplates(values Values) (_ Values, integers []string, _ error) {
	encoded, err := json.Marshal(values)
	if err != nil {
		return nil, nil, err
	}
	var decoded Values
	if err := json.Unmarshal(encoded, &decoded); err != nil {
		return nil, nil, err
	}

	marked := map[string]int64{}
	MapScalars(values, func(path string, scalar any) any {
		if number, isMarked := scalar.(Int64); isMarked {
			marked[path] = int64(number)
		}
		return scalar
	})
	return MapScalars(decoded, func(path string, scalar any) any {
		if number, isMarked := marked[path]; isMarked {
			return number
		}
		return scalar
	}), slices.Sorted(maps.Keys(marked)), nil
}
