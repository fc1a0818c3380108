package report

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/text"
)

// InertYAML returns an object as YAML that a terminal or a CI runner only shows, and that means the same to a parser. The encoder
// has no way to ask for escapes, so each text that needs some is put in afterwards, as JSON.
func InertYAML(fields map[string]any) ([]byte, error) {
	e := escaper{prefix: "text-" + rand.Text() + "-"}
	encoded, err := text.ToYAML(e.replace(fields))
	if len(e.pairs) > 0 {
		encoded = []byte(strings.NewReplacer(e.pairs...).Replace(string(encoded)))
	}
	return encoded, err
}

// ciCommand matches what a CI runner would act on. The encoder may break a line at any space.
var ciCommand = regexp.MustCompile(runnerCommand.String() + `|(^|[\s\pZ])::`)

type escaper struct {
	prefix string
	// pairs holds each placeholder, and what is to take its place.
	pairs []string
}

func (e *escaper) replace(value any) any {
	switch value := value.(type) {
	case map[string]any:
		fields := make(map[string]any, len(value))
		for _, name := range slices.Sorted(maps.Keys(value)) {
			fields[e.placeholder(name)] = e.replace(value[name])
		}
		return fields
	case []any:
		elements := make([]any, len(value))
		for i := range value {
			elements[i] = e.replace(value[i])
		}
		return elements
	case string:
		return e.placeholder(value)
	default:
		return value
	}
}

// placeholder returns a text that is harmless as it is.
func (e *escaper) placeholder(s string) string {
	acts := func(r rune) bool { return r != '\n' && r != '\t' && hidden(r) }
	if !strings.ContainsFunc(s, acts) && !ciCommand.MatchString(s) {
		return s
	}

	quoted, _ := json.Marshal(s) // It is a string.
	placeholder := fmt.Sprint(e.prefix, len(e.pairs), "-end")
	e.pairs = append(e.pairs, placeholder, string(text.EscapeForYAML(inertJSON(quoted))))
	return placeholder
}
