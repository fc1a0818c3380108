package diff_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/object"
)

func parse(t *testing.T, text string) *object.Object {
	o := &object.Object{}
	require.NoError(t, yaml.Unmarshal([]byte("apiVersion: v1\nkind: Thing\n"+text), o))
	return o
}

func paths(diffs []diff.Diff) (all []string) {
	for _, d := range diffs {
		all = append(all, d.Path.String())
	}
	return all
}

const keyed = `metadata: {managedFields: [{manager: m, fieldsV1:
  {"f:ports": {'k:{"port":53,"protocol":"UDP"}': {}}, "f:set": {'v:"a"': {}}}}]}` + "\n"

func TestCompare(t *testing.T) {
	for _, c := range []struct {
		name, want, live string
		diffs            []string
	}{
		{"what only live has", "a: {b: 1}", "a: {b: 1, c: 2}\nd: 3", nil},
		{"a removed field", "a: {b: 1, c: {}}", "", []string{"a.b", "a.c"}},
		{"a quantity", "r: {limits: {cpu: 0.5}}", "r: {limits: {cpu: 500m}}", nil},
		{"text that looks like one", "data: {cpu: '0.5'}", "data: {cpu: 500m}", []string{"data.cpu"}},
		{"a keyed list, reordered and added to", "ports: [{port: 53, name: t}]",
			keyed + "ports: [{port: 53, protocol: UDP, name: u}, {port: 53, protocol: TCP, name: t}]", nil},
		{"an element removed from it", "ports: [{port: 80}]",
			keyed + "ports: [{port: 53, protocol: UDP}]", []string{"ports[port=80]"}},
		{"a set, added to", "set: [a]", keyed + "set: [b, a]", nil},
		{"one more subject in a binding", "subjects: [{name: a}]",
			"subjects: [{name: a}, {name: intruder}]", []string{"subjects"}},
		{"a rule added to none", "rules: []", "rules: [{verbs: [get]}]", []string{"rules"}},
		{"arguments in another order", "args: [a, b]", "args: [b, a]", []string{"args"}},
		{"another type", "a: {b: 1}", "a: text", []string{"a"}},
	} {
		require.Equal(t, c.diffs, paths(diff.Compare(parse(t, c.want), parse(t, c.live))), c.name)
	}
}

func TestBetween(t *testing.T) {
	old := parse(t, "env: [{name: a, value: '1'}, {name: b}]\ngone: {x: 1}\norder: [{name: a}, {name: b}]\nstatus: {x: 1}")
	next := parse(t, "env: [{name: c}, {name: a, value: '2'}]\norder: [{name: b}, {name: a}]")
	require.Equal(t, []string{"a.b"}, paths(diff.Between(parse(t, "a: {c: 1}"), parse(t, "a: {b: {}, c: 1}"))))
	require.Equal(t, []string{"env[name=c]", "env[name=a].value", "env[name=b]", "gone.x", "order"}, paths(diff.Between(old, next)))
}

func TestYieldLeavesOutOnlyWhatOthersOwn(t *testing.T) {
	pattern, err := object.ParsePattern("data")
	require.NoError(t, err)
	rules := diff.Rules{Manager: "us", Ignore: []diff.Ignore{{Fields: []object.Pattern{pattern}}}}
	live := parse(t, `metadata: {managedFields: [{manager: us, fieldsV1: {"f:data": {"f:ours": {}}}},
  {manager: them, fieldsV1: {"f:data": {"f:theirs": {}}}}]}
data: {ours: live, theirs: live}
other: live`)
	require.Equal(t, parse(t, "data: {ours: live}\nother: new"),
		rules.Yield(parse(t, "data: {ours: new, theirs: new}\nother: new"), live))
	require.Equal(t, parse(t, "data: {theirs: new}"),
		diff.Rules{Manager: "us"}.AsStored(parse(t, "data: {theirs: new, dropped: pruned}"), live).Object,
		"someone else's change just after an apply is drift")
}
