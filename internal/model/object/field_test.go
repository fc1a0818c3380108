package object_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
)

func TestFieldsGoByTheNamesOfElements(t *testing.T) {
	var found []string
	o := ot.Parse(t, `{env: [{name: a, value: x}], args: [1, null], twins: [{name: b}, {name: b}], empty: {}}`)
	for field := range object.Fields(nil, o.Object) {
		found = append(found, fmt.Sprint(field.Path, "=", field.Value))
	}
	require.Equal(t, []string{"args[0]=1", "env[name=a].name=a", "env[name=a].value=x", "twins[0].name=b", "twins[1].name=b"}, found)
}

func TestOverwrite(t *testing.T) {
	for name, c := range map[string]struct{ kind, from, into, want string }{
		"an element that has moved": {"Pod", `{env: [{name: a, value: kept}]}`,
			`{env: [{name: b, value: x}, {name: a, value: y}]}`, `{env: [{name: b, value: x}, {name: a, value: kept}]}`},
		"no field is added": {"ConfigMap", `{data: {a: kept}, args: [a, b]}`, `{data: {b: x}, args: []}`,
			`{data: {b: x}, args: []}`},
		"a patch's null stays":      {"ConfigMap", `{data: {a: kept}}`, `{data: {a: null}}`, `{data: {a: null}}`},
		"a Secret's other spelling": {"Secret", `{data: {a: a2VwdA==}}`, `{stringData: {a: x}}`, `{stringData: {a: kept}}`},
	} {
		into := ot.Parse(t, c.into).Object
		object.Overwrite(into, object.Ref{Kind: c.kind}, slices.Collect(object.Fields(nil, ot.Parse(t, c.from).Object)))
		require.Equal(t, ot.Parse(t, c.want).Object, into, name)
	}
}
