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

func TestAccountOf(t *testing.T) {
	const pod, noToken = "apiVersion: v1\nkind: Pod\nspec: ", "serviceAccountName: a, automountServiceAccountToken: false"
	for text, want := range map[string]string{
		pod + "{}":                  "default",
		pod + "{serviceAccount: a}": "a",
		pod + "{" + noToken + "}":   "",
		pod + "{" + noToken + ", volumes: [{projected: {sources: [{serviceAccountToken: {}}]}}]}": "a",
		"{apiVersion: batch/v1, kind: Job, spec: {template: {spec: {serviceAccountName: a}}}}":    "a",
		"{apiVersion: v1, kind: ConfigMap}":                                                       "",
	} {
		require.Equal(t, want, object.AccountOf(ot.Parse(t, text)).Name, text)
		require.Equal(t, want == "a", object.HasOwnAccount(ot.Parse(t, text)), text)
	}
}

func TestBinds(t *testing.T) {
	for text, want := range map[string]bool{
		"{kind: ClusterRoleBinding, subjects: [{kind: ServiceAccount, name: a}]}": true,
		"{kind: RoleBinding, subjects: [{kind: ServiceAccount, name: b}]}":        false,
		"{kind: RoleBinding, subjects: [{kind: User, name: a}]}":                  false,
		"{kind: Widget, subjects: [{kind: ServiceAccount, name: a}]}":             false,
	} {
		require.Equal(t, want, object.Binds(ot.Parse(t, text), object.Ref{Kind: "ServiceAccount", Name: "a"}), text)
	}
}
