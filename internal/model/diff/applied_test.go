package diff_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/diff"
)

// appliedBy gives an object's managed fields: what "us" has applied, and what an operator has written.
func appliedBy(ours, operators string) string {
	return `
metadata:
  managedFields:
    - {manager: us, operation: Apply, time: "2026-01-01T00:00:05Z", fieldsV1: ` + ours + `}
    - {manager: operator, operation: Update, time: "2026-01-01T00:00:09Z", fieldsV1: ` + operators + `}`
}

func TestLeftovers(t *testing.T) {
	const both = `{"f:d": {"f:a": {}, "f:b": {}}}`
	const elements = `{"f:e": {'k:{"name":"a"}': {".": {}, "f:v": {}}, 'k:{"name":"b"}': {".": {}}}}`
	for name, c := range map[string]struct {
		declared, live string
		want           []string
	}{
		"all is declared":    {"d: {a: 1, b: 1}", "d: {a: 1, b: 1}" + appliedBy(both, "{}"), nil},
		"a field":            {"d: {a: 1}", "d: {a: 1, b: 1}" + appliedBy(both, "{}"), []string{"d.b"}},
		"an operator's":      {"d: {a: 1}", "d: {a: 1, b: 1}" + appliedBy(`{"f:d": {"f:a": {}}}`, `{"f:d": {"f:b": {}}}`), nil},
		"a default":          {"d: {a: 1}", "d: {a: 1, b: 1}" + appliedBy(`{"f:d": {"f:a": {}}}`, "{}"), nil},
		"one inside a value": {"d: {a: 1}", "d: {a: 1, b: 1}" + appliedBy(`{"f:d": {}}`, "{}"), nil},
		"a whole list":       {"d: {}", "d: {a: [1]}" + appliedBy(`{"f:d": {"f:a": {}}}`, "{}"), []string{"d.a"}},
		"in and of a list": {"e: [{name: a}]", "e: [{name: a, v: 1}, {name: b}, {name: c}]" + appliedBy(elements, "{}"),
			[]string{"e[name=b]", "e[name=a].v"}},
		"never applied": {"d: {a: 1}", "d: {a: 1, b: 1}" + owned("us", both), nil},
	} {
		require.Equal(t, c.want, paths(diff.Rules{Manager: "us"}.Leftovers(parse(t, c.declared), parse(t, c.live), "us")), name)
	}
}

func TestAppliedAt(t *testing.T) {
	live := parse(t, appliedBy("{}", "{}"))
	require.Equal(t, time.Date(2026, 1, 1, 0, 0, 5, 0, time.UTC), diff.AppliedAt(live, "us"))
	require.Zero(t, diff.AppliedAt(live, "operator"))
	require.Zero(t, diff.AppliedAt(nil, "us"))
}
