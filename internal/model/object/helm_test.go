package object_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
)

func TestTheLastVariableCounts(t *testing.T) {
	pod := func(apiVersion, env string) *object.Object {
		return ot.Parse(t, "{apiVersion: "+apiVersion+", kind: A, spec: {template: {spec: {initContainers: [{env: "+env+"}]}}}}")
	}
	const twice, referred = "[{name: A, value: '1'}, {name: B}, {name: A}]", "[{name: A}, {name: A, value: $(A)x}]"

	original := pod("apps/v1", twice)
	require.Equal(t, pod("apps/v1", "[{name: B}, {name: A}]"), object.WithLastVariables(original))
	require.Equal(t, pod("apps/v1", twice), original)
	require.Equal(t, pod("apps/v1", referred), object.WithLastVariables(pod("apps/v1", referred)))
	require.Equal(t, pod("a.example/v1", twice), object.WithLastVariables(pod("a.example/v1", twice)))
}

func TestHelmKnowsAStampedObject(t *testing.T) {
	web, o := ot.Release("web"), ot.New(ot.ConfigMap("a")).Build()
	require.Equal(t, web, object.ReleaseOf(object.Stamped(o, web)))
	require.Zero(t, object.ReleaseOf(object.NamingRelease(o, web)))
	require.Empty(t, o.GetAnnotations())
}

func TestHooksRunByWeightAndName(t *testing.T) {
	hook := func(name string, weight int, event string) object.Hook {
		return object.Hook{Object: ot.New(ot.Job(name)).Hook().Build(), Weight: weight, Events: []string{event}}
	}
	a, b, first := hook("a", 0, "pre"), hook("b", 0, "pre"), hook("z", -1, "pre")
	require.Equal(t, []object.Hook{first, a, b}, object.HooksAt([]object.Hook{b, hook("c", -2, "post"), a, first}, "pre"))
	require.True(t, object.IsHook(a))
}

func TestWhatADefinitionAndAServiceName(t *testing.T) {
	o := ot.Parse(t, "{kind: A, spec: {versions: [{name: v1, served: true}, {name: v0}], ports: [{port: 1}, {nodePort: 30001}]}}")
	require.Equal(t, map[string]bool{"v1": true, "v0": false}, object.VersionsOf(o))
	require.Equal(t, []int64{30001}, object.NodePorts(o))
}
