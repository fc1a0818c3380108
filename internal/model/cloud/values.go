package cloud

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/redact"
)

// A provider may give a value back in another form than it was given: a list in another order, JSON laid out anew, a number as
// text, or nothing as something empty.

// differences returns the places at which live lacks what was deployed, and with added set, those at which it has more.
func differences(at object.Path, deployed, live any, added bool) []diff.Diff {
	deployedFields, isMap := deployed.(map[string]any)
	liveFields, isLiveMap := live.(map[string]any)
	if !isMap || !isLiveMap {
		if isAlike(deployed, live, added) {
			return nil
		}
		return []diff.Diff{{Path: at, Want: deployed, Live: live}}
	}

	var diffs []diff.Diff
	for _, name := range sortedSet(slices.Collect(maps.Keys(deployedFields)), slices.Collect(maps.Keys(liveFields))) {
		if !isBookkeeping(name) {
			inner := slices.Concat(at, object.Path{{Field: name}})
			diffs = append(diffs, differences(inner, deployedFields[name], liveFields[name], added)...)
		}
	}
	return diffs
}

func isAlike(deployed, live any, added bool) bool {
	switch {
	case deployed == nil && !added:
		return true
	case isEmpty(deployed) && isEmpty(live):
		return true
	}

	switch deployed := deployed.(type) {
	case map[string]any:
		return false
	case []any:
		elements, _ := live.([]any)
		return hasAlike(deployed, elements, added)
	case string:
		text, _ := live.(string)
		if deployedJSON, liveJSON := parsed(deployed), parsed(text); deployedJSON != nil && liveJSON != nil {
			return len(differences(nil, deployedJSON, liveJSON, true)) == 0
		}
	}
	return live != nil && asText(deployed) == asText(live)
}

// hasAlike reports whether two lists have the same elements, in any order.
func hasAlike(deployed, live []any, added bool) bool {
	unmatched := slices.Clone(live)
	for _, wanted := range deployed {
		i := slices.IndexFunc(unmatched, func(element any) bool { return len(differences(nil, wanted, element, added)) == 0 })
		if i < 0 {
			return false
		}
		unmatched = slices.Delete(unmatched, i, i+1)
	}
	return len(unmatched) == 0
}

// parsed returns nil for a text that is not an object or a list in JSON.
func parsed(text string) (value any) {
	if trimmed := strings.TrimSpace(text); strings.HasPrefix(trimmed, "{") || strings.HasPrefix(trimmed, "[") {
		_ = json.Unmarshal([]byte(trimmed), &value) // It is left nil.
	}
	return value
}

func asText(value any) string {
	if text, isText := value.(string); isText {
		return text
	}
	encoded, _ := json.Marshal(value) // It was parsed from JSON.
	return string(encoded)
}

func isEmpty(value any) bool {
	return slices.Contains([]string{"null", "", "false", "0", "[]", "{}"}, asText(value))
}

func isBookkeeping(name string) bool { return strings.HasPrefix(name, "__") }

func hasMask(value any) bool { return strings.Contains(fmt.Sprint(value), redact.Mask) }
