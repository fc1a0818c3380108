package compat_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestJSONFieldsOfTheReleaseRemain(t *testing.T) {
	released, current := trees(t)
	var was, is samples
	released.probe(t, "document", "internal/compatprobe", &was)
	current.probe(t, "document", "internal/compatprobe", &is)
	require.Equal(t, field{kind: "string", always: true}, was.fields()["$.stacks[].changes[].fields[].path"])

	requireCompatible(t, breaks(was.fields(), is.fields(), compareFields))
}

// samples are two reports with every object in them. In Full each value is set, and in Bare each is zero.
type samples struct{ Full, Bare any }

// field is one place in a report.
type field struct {
	kind string
	// always is set unless a zero value is left out.
	always bool
}

func (s samples) fields() map[string]field {
	full, bare := map[string]string{}, map[string]string{}
	addKinds(full, "$", s.Full)
	addKinds(bare, "$", s.Bare)

	fields := map[string]field{}
	for path, kind := range full {
		fields[path] = field{kind: kind, always: bare[path] != ""}
	}
	return fields
}

// addKinds adds the JSON type of a value, and of each one inside it, by path.
func addKinds(kinds map[string]string, path string, value any) {
	switch value := value.(type) {
	case map[string]any:
		kinds[path] = "object"
		for name, inner := range value {
			addKinds(kinds, path+"."+name, inner)
		}
	case []any:
		kinds[path] = "array"
		for _, inner := range value {
			addKinds(kinds, path+"[]", inner)
		}
	case string:
		kinds[path] = "string"
	case float64:
		kinds[path] = "number"
	case bool:
		kinds[path] = "boolean"
	default:
		kinds[path] = "null"
	}
}

func compareFields(was, is field) []string {
	var found []string
	if was.kind != is.kind {
		found = append(found, changed("type", was.kind, is.kind))
	}
	if was.always && !is.always {
		found = append(found, "now left out when empty")
	}
	return found
}

func TestCompareFields(t *testing.T) {
	fields := func(full, bare string) map[string]field {
		var s samples
		require.NoError(t, json.Unmarshal([]byte(`{"Full": `+full+`, "Bare": `+bare+`}`), &s))
		return s.fields()
	}
	was := fields(`[{"a": 1, "b": "x"}]`, `[{"a": 0}]`)

	for _, c := range []struct{ full, bare, want string }{
		{`[{"a": 1, "b": "x", "c": true}]`, `[{"a": 0, "b": ""}]`, ""},
		{`[{"a": 1, "B": "x"}]`, `[{"a": 0}]`, "$[].b: removed"},
		{`[{"a": 1, "b": ["x"]}]`, `[{"a": 0}]`, `$[].b: type changed from "string" to "array"`},
		{`[{"a": 1, "b": "x"}]`, `[{}]`, "$[].a: now left out when empty"},
	} {
		require.Equal(t, c.want, strings.Join(breaks(was, fields(c.full, c.bare), compareFields), "\n"), c.full)
	}
}
