package diff_test

import (
	"cmp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/object"
)

func TestWhatComesBackWithADeletedObject(t *testing.T) {
	const own, data = "belay/shop/dev", `{"f:data": {"f:b": {}}}`
	list := func(manager, below string) string {
		return owned(own, `{"f:l": {"k:{\"name\":\"a\"}": {"f:name": {}}}}`, manager, `{"f:l": {`+below+`}}`)
	}
	ignored, _ := object.ParsePattern("data.ignored")

	for name, c := range map[string]struct{ declared, deleted, successor, want string }{
		"added by an operator":    {"data: {a: x}", "data: {a: x, b: z}" + owned("operator", data), "", "data.b"},
		"declared then":           {"data: {a: x}", "data: {b: z}" + owned(own, data, "operator", data), "", ""},
		"sent by Helm":            {"data: {a: x}", "data: {b: z}" + owned("helm", data), "", ""},
		"by Kubernetes itself":    {"data: {a: x}", "data: {b: z}" + owned("kube-controller-manager", data), "", ""},
		"a default":               {"data: {a: x}", "spec: {b: z}", "", ""},
		"applied as stringData":   {"kind: Secret", "kind: Secret\ndata: {b: z}", "", "data.b"},
		"in a map declared empty": {"data: {}", "data: {b: z}" + owned(own, `{"f:data": {}}`, "operator", data), "", "data.b"},
		"declared, and edited":    {"data: {b: x}", "data: {b: z}" + owned("kubectl-edit", data), "", ""},
		"set again since":         {"data: {a: x}", "data: {b: z}" + owned("operator", data), "data: {b: new}", ""},
		"not yet restored":        {"data: {a: x}", "data: {b: z}" + owned("operator", data), "data: {a: x}", "data.b"},
		"left to others": {"data: {ignored: x}", "data: {ignored: z}" + owned("operator", `{"f:data": {"f:ignored": {}}}`),
			"data: {ignored: x}", "data.ignored"},
		"a finalizer": {"data: {a: x}", `metadata: {finalizers: [f], labels: {l: v}, managedFields: [{manager: operator,
			fieldsV1: {"f:metadata": {"f:finalizers": {"v:\"f\"": {}}, "f:labels": {"f:l": {}}}}}]}`, "", "metadata.labels.l"},
		"a claim's binding": {"kind: PersistentVolumeClaim", "kind: PersistentVolumeClaim\nspec: {volumeName: v}\n" + `metadata: {
			annotations: {pv.kubernetes.io/bind-completed: a, note: b},
  managedFields: [{manager: k3s, fieldsV1: {"f:spec": {"f:volumeName": {}},
			"f:metadata": {"f:annotations": {"f:pv.kubernetes.io/bind-completed": {}, "f:note": {}}}}}]}`,
			"", "metadata.annotations.note"},
		"an element": {"l: [{name: a}]", "l: [{name: a}, {name: b, v: 1}]" + list("operator", `"k:{\"name\":\"b\"}": {".": {}}`),
			"", "l[name=b]"},
		"in an element": {"l: [{name: a}]", "l: [{name: a, v: 1}]" + list("operator", `"k:{\"name\":\"a\"}": {"f:v": {}}`),
			"", "l[name=a].v"},
		"in an element that is gone": {"l: []", "l: [{name: a, v: 1}]" + list("operator", `"k:{\"name\":\"a\"}": {"f:v": {}}`), "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			rules := diff.Rules{Manager: own, Ignore: []diff.Ignore{{Fields: []object.Pattern{ignored}}}}
			declared, deleted := parse(t, c.declared), parse(t, strings.ReplaceAll(c.deleted, "\t", " "))
			var successor *object.Object
			if c.successor != "" {
				successor = parse(t, c.successor)
			}

			fields := rules.Restorable(declared, deleted, successor)
			require.Equal(t, c.want, strings.Join(paths(fields), " "))
			require.Empty(t, rules.Restorable(declared, deleted, diff.Restored(cmp.Or(successor, declared), fields)), "once is enough")
		})
	}
}
