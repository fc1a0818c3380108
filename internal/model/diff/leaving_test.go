package diff_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/object"
)

// owned gives an object's managed fields, as pairs of manager and fields.
func owned(pairs ...string) string {
	var entries []string
	for pair := range slices.Chunk(pairs, 2) {
		entries = append(entries, "{manager: "+pair[0]+", fieldsV1: "+pair[1]+"}")
	}
	return "\nmetadata: {managedFields: [" + strings.Join(entries, ", ") + "]}"
}

// applied returns the metadata that a client-side apply of one field leaves on a container with a pull policy.
func applied(field string) string {
	return `
metadata:
  annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"c": {"` + field + `": "a"}}'}
  managedFields: [{manager: kubectl-client-side-apply, fieldsV1: {"f:c": {"f:imagePullPolicy": {}}}}]`
}

func TestLeaving(t *testing.T) {
	const marked, b = "metadata: {annotations: {belay/backend: x}}", `{"f:d": {"f:b": {}}}`
	named := owned("us", `{"f:e": {'k:{"name":"a"}': {".": {}}}}`)
	for name, c := range map[string]struct {
		former, declared, live string
		want                   []string
	}{
		"still as deployed":          {"d: {a: 1, b: 1}", "d: {a: 1}", "d: {a: 1, b: 1}" + owned("operator", b), []string{"d.b"}},
		"gone already":               {"d: {a: 1, b: 1}", "d: {a: 1}", "d: {a: 1}", nil},
		"given a value by hand":      {"d: {a: 1, b: 1}", "d: {a: 1}", "d: {a: 1, b: 2}" + owned("kubectl-edit", b), []string{"d.b"}},
		"taken over by a controller": {"d: {a: 1, b: 1}", "d: {a: 1}", "d: {a: 1, b: 2}" + owned("operator", b), nil},
		"never the stack's":          {"d: {a: 1}", "d: {a: 2}", "d: {a: 1, b: 1}", nil},
		"a map, with its defaults":   {"d: {a: 1}", "", "d: {a: 1, b: 1}" + owned("helm", b), []string{"d"}},
		"one that others add to":     {"d: {a: 1}", "", "d: {a: 1, b: 1}" + owned("kubectl-edit", b), []string{"d.a"}},
		"an empty map":               {"d: {a: {}}", "d: {}", "d: {a: {}}", []string{"d.a"}},
		"an element, however edited": {"e: [{name: a}, {name: b, v: 1}]", "e: [{name: a}]",
			"e: [{name: c}, {name: a}, {name: b, v: 2}]" + named, []string{"e[name=b]"}},
		"a whole list":           {"e: [{name: a}]", "", "e: [{name: a}]" + named, []string{"e"}},
		"one that others are in": {"e: [{name: a}]", "", "e: [{name: a}, {name: b}]" + named, []string{"e[name=a]"}},
		"one that went by patch": {"e: [{name: a}, {name: a}]", "e: [{name: b}]", "e: [{name: a}, {name: a}]", []string{"e"}},
		"a probe that was tuned": {"e: [{name: a, probe: {path: a}}]", "e: [{name: a}]", "e: [{name: a, probe: {path: a, time: 1}}]" +
			owned("kubectl-edit", `{"f:e": {'k:{"name":"a"}': {"f:probe": {"f:time": {}}}}}`), []string{"e[name=a].probe"}},
		"belay's own annotation": {marked, "", marked, nil},

		"the copy of an account": {"p: {serviceAccountName: a}", "p: {}", "p: {serviceAccountName: a, serviceAccount: a}",
			[]string{"p.serviceAccount", "p.serviceAccountName"}},
		"the copy that would win": {"p: {serviceAccount: a}", "p: {serviceAccount: b}", "p: {serviceAccountName: a, serviceAccount: a}",
			[]string{"p.serviceAccountName"}},
		"an account of someone else's": {"p: {}", "p: {}", "p: {serviceAccountName: a, serviceAccount: a}", nil},
		"a default in the way":         {"", "s: {type: Recreate}", "s: {rollingUpdate: {a: 1}}", []string{"s.rollingUpdate"}},
		"the policy of a latest image": {"", "c: {image: 'r:5000/a:1'}", "c: {image: 'r:5000/a', imagePullPolicy: Always}",
			[]string{"c.imagePullPolicy"}},
		"that of another tag": {"", "c: {image: 'a:2'}", "c: {image: 'a:1', imagePullPolicy: Always}", nil},
		"that of the image before an edit": {"c: {image: a}", "c: {image: 'a:2'}", "c: {image: 'by:hand', imagePullPolicy: Always}",
			[]string{"c.imagePullPolicy"}},
		"one that kubectl has not sent": {"", "c: {image: 'a:2'}", "c: {image: a, imagePullPolicy: Always}" + applied("image"),
			[]string{"c.imagePullPolicy"}},
		"one that it has": {"", "c: {image: 'a:2'}", "c: {image: a, imagePullPolicy: Always}" + applied("imagePullPolicy"), nil},
	} {
		declared, live := parse(t, c.declared), parse(t, c.live)
		leaving := diff.Rules{Manager: "us"}.RemovedFields(declared, live, parse(t, c.former), nil, parse(t, c.former))
		require.Equal(t, c.want, paths(leaving), name)

		overlaid := diff.Overlay(declared, live, leaving)
		require.Empty(t, diff.Compare(declared, overlaid), name)
		for _, d := range leaving {
			require.True(t, diff.Has(live, d.Path), name)
			require.Equal(t, diff.Has(declared, d.Path), diff.Has(overlaid, d.Path), name)
		}
	}
}

func TestOverlayKeepsWhatOthersHaveAdded(t *testing.T) {
	managed := owned("us", `{"f:e": {'k:{"name":"a"}': {".": {}}}, "f:set": {'v:"a"': {}}}`)
	live := parse(t, "e: [{name: theirs}, {name: a, default: 1}]\nset: [theirs, a]\nargs: [a]"+managed)
	want := parse(t, "e: [{name: a, v: 1}, {name: a, v: 2}]\nset: [a]\nargs: [b]")

	require.Equal(t, parse(t, "e: [{name: a, v: 1, default: 1}, {name: a, v: 2}, {name: theirs}]\n"+
		"set: [a, theirs]\nargs: [b]"+managed),
		diff.Overlay(want, live, nil))
	require.Empty(t, diff.Between(want, diff.Without(diff.Overwritten(want, live, nil), object.Path{{Field: "metadata"}})))
}
