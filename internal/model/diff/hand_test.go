package diff_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
)

func TestHandEdits(t *testing.T) {
	const b, replicas = `{"f:spec": {"f:b": {}}}`, `{"f:spec": {"f:replicas": {}}}`
	const added = `{"f:e": {'k:{"name":"b"}': {".": {}, "f:name": {}, "f:v": {}}}}`
	const account = `{"f:p": {"f:serviceAccountName": {}}}`
	pattern, err := object.ParsePattern("spec.m.ignored")
	require.NoError(t, err)
	rules := diff.Rules{Manager: "us", Ignore: []diff.Ignore{{Fields: []object.Pattern{pattern}}}}

	for name, c := range map[string]struct {
		// taken is the object as it was deployed, and reverted what is left once the edits are taken back.
		declared, taken, live string
		edits                 []string
		reverted              string
	}{
		"a field":           {"spec: {a: 1}", "", "spec: {a: 1, b: 2}" + owned("kubectl-patch", b), []string{"spec.b"}, "spec: {a: 1}"},
		"a declared one":    {declared: "spec: {b: 1}", live: "spec: {b: 2}" + owned("kubectl-patch", b)},
		"a controller's":    {declared: "spec: {}", live: "spec: {b: 2}" + owned("operator", b)},
		"one that both set": {declared: "spec: {}", live: "spec: {b: 2}" + owned("operator", b, "kubectl", b)},
		"there at adoption": {declared: "spec: {}", taken: "spec: {b: 2}" + owned("kubectl", b),
			live: "spec: {b: 2}" + owned("kubectl", b)},
		"changed since": {"spec: {}", "spec: {b: 2}" + owned("kubectl", b), "spec: {b: 3}" + owned("kubectl-edit", b),
			[]string{"spec.b"}, "spec: {b: 2}"},
		"a default": {"spec: {}", "spec: {b: 1}", "spec: {b: 2}" + owned("kubectl-patch", b),
			[]string{"spec.b"}, "spec: {b: 1}"},
		"one that is set back": {declared: "spec: {}", taken: "spec: {b: 1}", live: "spec: {b: 1}" + owned("kubectl-patch", b)},
		"one in an element": {declared: "spec: {e: [{name: b}]}",
			taken: "spec: {e: [{name: b, v: 1}]}" + owned("us", `{"f:spec": {"f:e": {'k:{"name":"b"}': {"f:name": {}}}}}`),
			live:  "spec: {e: [{name: b, v: 1}]}" + owned("kubectl-set", `{"f:spec": {"f:e": {'k:{"name":"b"}': {"f:v": {}}}}}`)},
		"one in a map that is declared empty": {"spec: {m: {}}", "",
			"spec: {m: {b: 1}}" + owned("us", `{"f:spec": {"f:m": {}}}`, "kubectl-set", `{"f:spec": {"f:m": {"f:b": {}}}}`),
			[]string{"spec.m.b"}, "spec: {m: {}}"},
		"a resumed job": {declared: "spec: {}", live: "spec: {suspend: false}" + owned("kubectl", `{"f:spec": {"f:suspend": {}}}`)},
		"an element": {"e: [{name: a}]", "", "e: [{name: a}, {name: b, v: 1}]" + owned("kubectl-set", added),
			[]string{"e[name=b]"}, "e: [{name: a}]"},
		"an adopted element": {"e: [{name: a}]", "e: [{name: b, v: 1}]" + owned("kubectl", added),
			"e: [{name: a}, {name: b, v: 2}]" + owned("kubectl-set", added), []string{"e[name=b].v"}, "e: [{name: a}, {name: b, v: 1}]"},
		"a member of a set": {"s: [a]", "", "s: [a, b]" + owned("us", `{"f:s": {'v:"a"': {}}}`, "kubectl", `{"f:s": {'v:"b"': {}}}`),
			[]string{"s[1]"}, "s: [a]"},
		"a whole probe": {"spec: {}", "", "spec: {probe: {get: {port: 1}}}" + owned("kubectl",
			`{"f:spec": {"f:probe": {"f:get": {"f:port": {}}}}}`),
			[]string{"spec.probe"}, "spec: {}"},
		"beside an ignored one": {"spec: {}", "", "spec: {m: {ignored: 1, b: 1}}" +
			owned("kubectl", `{"f:spec": {"f:m": {"f:ignored": {}, "f:b": {}}}}`), []string{"spec.m.b"}, "spec: {m: {ignored: 1}}"},
		"the other name of the declared account": {declared: "p: {serviceAccount: a}",
			live: "p: {serviceAccount: a, serviceAccountName: a}" + owned("kubectl", account)},
		"another account": {"p: {serviceAccount: a}", "", "p: {serviceAccount: a, serviceAccountName: b}" + owned("kubectl", account),
			[]string{"p.serviceAccountName"}, "p: {serviceAccount: a}"},
		"a seal": {declared: "data: {}", live: "immutable: true" + owned("kubectl", `{"f:immutable": {}}`)},
		"a restart": {declared: "t: {}", live: "t: {annotations: {kubectl.kubernetes.io/restartedAt: now}}" +
			owned("kubectl-rollout", `{"f:t": {"f:annotations": {"f:kubectl.kubernetes.io/restartedAt": {}}}}`)},
		"a scale with no manager": {"spec: {}", "spec: {replicas: 2}", "spec: {replicas: 0}", []string{"spec.replicas"},
			"spec: {replicas: 2}"},
		"a scale with one": {"spec: {}", "spec: {replicas: 2}", "spec: {replicas: 3}" + owned("kubectl", replicas),
			[]string{"spec.replicas"}, "spec: {replicas: 2}"},
		"an autoscaler's": {declared: "spec: {}", taken: "spec: {replicas: 2}", live: "spec: {replicas: 3}" + owned("hpa", replicas)},
	} {
		t.Run(name, func(t *testing.T) {
			parse := func(text string) *object.Object { return ot.Parse(t, "kind: Thing\n"+text) }
			declared, live := parse(c.declared), parse(c.live)
			known := rules.Undeclared(declared, parse(c.taken), nil)

			edits := rules.HandEdits(declared, live, known)
			var paths []string
			for _, edit := range edits {
				paths = append(paths, edit.Path.String())
			}
			require.Equal(t, c.edits, paths)
			require.Len(t, rules.HandEdits(declared, live, rules.Undeclared(declared, live, known)), len(edits), "a deploy hides none")

			if len(edits) > 0 {
				reverted := diff.Overlay(declared, live, edits)
				delete(reverted.Object, "metadata")
				want, _ := json.Marshal(parse(c.reverted).Object)
				got, _ := json.Marshal(reverted.Object)
				require.JSONEq(t, string(want), string(got))
			}
		})
	}
}

func TestHandEditsWithNoRecordGoByTime(t *testing.T) {
	for _, c := range []struct {
		manager string
		second  int
		counts  bool
	}{{"kubectl-patch", 6, true}, {"kubectl-patch", 5, true}, {"kubectl-patch", 4, false}, {"kubectl-client-side-apply", 6, false}} {
		live := ot.Parse(t, fmt.Sprintf(`{kind: Thing, a: 1, b: 2, metadata: {managedFields: [
			{manager: us, time: "2026-01-01T00:00:05Z", fieldsV1: {"f:a": {}}},
			{manager: %s, time: "2026-01-01T00:00:0%dZ", fieldsV1: {"f:b": {}}}]}}`, c.manager, c.second))
		edits := diff.Rules{Manager: "us"}.HandEdits(ot.Parse(t, "{kind: Thing, a: 1}"), live, nil)
		require.Equal(t, c.counts, len(edits) == 1, c)
	}
}

func TestReplacing(t *testing.T) {
	one, other := ot.Parse(t, "{kind: Thing, a: 1, l: [{b: x}, {b: z}]}"), ot.Parse(t, "{kind: Thing, a: 1, l: [{b: w}]}")
	require.Equal(t, ot.Parse(t, "{kind: Thing, a: 1, l: [{b: drawn}, {b: z}]}"), diff.Replacing(one, other, "drawn"))
}

func TestIsNote(t *testing.T) {
	for text, want := range map[string]bool{
		"metadata: {labels: {a: b}}": true, "spec: {template: {metadata: {annotations: {a: b}}}}": true,
		"metadata: {finalizers: [a]}": false, "spec: {labels: {a: b}}": false,
	} {
		require.Equal(t, want, diff.IsNote(diff.Compare(parse(t, text), parse(t, ""))[0]), text)
	}
}
