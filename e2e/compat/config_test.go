package compat_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestConfigKeysOfTheReleaseRemain(t *testing.T) {
	released, current := trees(t)
	was := configKeys(t, released.run(t, released.path("bin/belay"), "schema"))
	is := configKeys(t, current.run(t, current.path("bin/belay"), "schema"))
	require.Equal(t, []string{"integer", "string"}, was["$.stacks.*.guards.maxShrink"].types, "references are followed")

	requireCompatible(t, breaks(was, is, compareKeys))
}

// schema is the part of JSON Schema that says which keys there are, and what they take.
type schema struct {
	Defs                          map[string]*schema `json:"$defs"`
	Ref                           string             `json:"$ref"`
	Type                          string
	Enum                          []any
	Required                      []string
	OneOf, AnyOf                  []*schema
	Properties, PatternProperties map[string]*schema
	AdditionalProperties, Items   *schema

	// forbidden is set for the schema `false`, which takes nothing.
	forbidden bool
}

func (s *schema) UnmarshalJSON(data []byte) error {
	if text := string(data); text == "true" || text == "false" {
		s.forbidden = text == "false"
		return nil
	}
	type plain schema
	return json.Unmarshal(data, (*plain)(s))
}

// key is what one place in the config takes. With no types or no values listed, it takes any.
type key struct{ types, values, required []string }

// configKeys returns the keys by path. In a path, * is any name and [] any item.
func configKeys(t *testing.T, text []byte) map[string]key {
	t.Helper()
	var root schema
	require.NoError(t, json.Unmarshal(text, &root))

	walk := schemaWalk{defs: root.Defs, keys: map[string]key{}}
	walk.visit("$", &root, nil)
	return walk.keys
}

type schemaWalk struct {
	defs map[string]*schema
	keys map[string]key
}

// visit adds the keys at and below path. inside holds the references that led there, so that a recursive one ends.
func (w schemaWalk) visit(path string, s *schema, inside []string) {
	if s == nil || s.forbidden {
		return
	}

	k := w.keys[path]
	if s.Type != "" {
		k.types = append(k.types, s.Type)
	}
	for _, value := range s.Enum {
		k.values = append(k.values, fmt.Sprint(value))
	}
	k.required = append(k.required, s.Required...)
	w.keys[path] = k

	if s.Ref != "" && !slices.Contains(inside, s.Ref) {
		w.visit(path, w.defs[strings.TrimPrefix(s.Ref, "#/$defs/")], append(inside, s.Ref))
	}
	for _, alternative := range slices.Concat(s.OneOf, s.AnyOf) {
		w.visit(path, alternative, inside)
	}
	for name, property := range s.Properties {
		w.visit(path+"."+name, property, inside)
	}
	for pattern, property := range s.PatternProperties {
		w.visit(path+"./"+pattern+"/", property, inside)
	}
	w.visit(path+".*", s.AdditionalProperties, inside)
	w.visit(path+"[]", s.Items, inside)
}

func compareKeys(was, is key) []string {
	var found []string
	if narrowed(was.types, is.types) {
		found = append(found, fmt.Sprintf("takes only the types %v", is.types))
	}
	if narrowed(was.values, is.values) {
		found = append(found, fmt.Sprintf("takes only the values %v", is.values))
	}
	for _, name := range is.required {
		if !slices.Contains(was.required, name) {
			found = append(found, "now requires "+name)
		}
	}
	return found
}

// narrowed reports whether a list of choices has lost any. An empty list allows all.
func narrowed(was, is []string) bool {
	if len(is) == 0 {
		return false
	}
	return len(was) == 0 || slices.ContainsFunc(was, func(choice string) bool { return !slices.Contains(is, choice) })
}

func TestCompareKeys(t *testing.T) {
	keys := func(stack string) map[string]key {
		return configKeys(t, []byte(`{"additionalProperties": {"$ref": "#/$defs/Stack"}, "$defs": {"Stack": `+stack+`}}`))
	}

	for _, c := range []struct{ was, is, want string }{
		{`{"properties": {"a": true}}`, `{"properties": {"a": true, "b": {"$ref": "#/$defs/Stack"}}}`, ""},
		{`{"type": "string"}`, `{"oneOf": [{"type": "integer"}, {"type": "string"}]}`, ""},
		{`{"enum": ["a"], "required": ["a"]}`, `{}`, ""},
		{`{"properties": {"a": true}}`, `{"properties": {"b": true}}`, "$.*.a: removed"},
		{`{"additionalProperties": true}`, `{"additionalProperties": false}`, "$.*.*: removed"},
		{`{"patternProperties": {"^x-": true}}`, `{}`, "$.*./^x-/: removed"},
		{`{"items": {"type": "string"}}`, `{"items": {"type": "object"}}`, "$.*[]: takes only the types [object]"},
		{`{"enum": ["a", "b"]}`, `{"enum": ["a", "c"]}`, "$.*: takes only the values [a c]"},
		{`{}`, `{"enum": ["a"]}`, "$.*: takes only the values [a]"},
		{`{}`, `{"required": ["a"]}`, "$.*: now requires a"},
	} {
		require.Equal(t, c.want, strings.Join(breaks(keys(c.was), keys(c.is), compareKeys), "\n"), c.is)
	}
}
