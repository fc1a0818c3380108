package diff_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
)

func TestWhichDifferencesCount(t *testing.T) {
	db, role := ot.StatefulSet("db"), object.Ref{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole", Name: "view"}
	spec, err := object.ParsePattern("spec")
	require.NoError(t, err)
	ignoring := func(kind, name string) diff.Rules {
		return diff.Rules{Ignore: []diff.Ignore{{Kind: kind, Name: name, Fields: []object.Pattern{spec}}}}
	}
	scaled, ours := diff.Rules{Autoscaled: map[object.Ref]bool{db: true}}, diff.Rules{Manager: "us"}
	program := diff.Rules{IgnoreChanges: map[object.Ref][]object.Pattern{db: {spec}}}

	for name, c := range map[string]struct {
		rules        diff.Rules
		live         ot.Builder
		path, writer string
		counts       bool
	}{
		"replicas":                    {ours, ot.New(db), "spec.replicas", "kubectl", true},
		"an autoscaler's":             {scaled, ot.New(db), "spec.replicas", "controller", false},
		"another field of its target": {scaled, ot.New(db), "spec.image", "controller", true},
		"ignored":                     {ignoring("statefulset", "d*"), ot.New(db), "spec.image", "kubectl", false},
		"ignored in another kind":     {ignoring("Job", ""), ot.New(db), "spec.image", "kubectl", true},
		"ignored under another name":  {ignoring("", "web"), ot.New(db), "spec.image", "kubectl", true},
		"a program's ignoreChanges":   {program, ot.New(db), "spec.image", "kubectl", false},
		"a role's rules":              {ours, ot.New(role), "rules", "controller", true},
		"aggregated ones":             {ours, ot.New(role).With("aggregationRule.a", "b"), "rules", "controller", false},
		"an injected CA":              {ours, ot.New(db), "spec.caBundle", "cainjector", false},
		"a CA put in by hand":         {ours, ot.New(db), "spec.caBundle", "kubectl-edit", true},
		"a CA that is the stack's":    {ours, ot.New(db), "spec.caBundle", "us", true},
	} {
		want := ot.New(object.RefOf(c.live.Build())).With(c.path, "declared").Build()
		live := c.live.With(c.path, "edited").Written(c.writer, c.path, 1).Build()
		require.Equal(t, c.counts, len(c.rules.Drift(want, live)) > 0, name)
	}
}

func randomValues(dice ot.Dice) ot.Builder {
	b := ot.New(ot.ConfigMap("a"))
	for _, path := range []string{"a", "b.c", "b.d.e", "b.d.f"} {
		if !dice.OneIn(3) {
			b.With(path, ot.Pick[any](dice, "x", "y", int64(1), true, []any{"x"}, []any{"x", "y"}))
		}
	}
	return b
}

func TestCompareAndBetweenAgree(t *testing.T) {
	ot.ForSeeds(t, 300, func(t *testing.T, dice ot.Dice) {
		want, live := randomValues(dice).Build(), randomValues(dice).Build()
		original, diffs := want.DeepCopy(), paths(diff.Compare(want, live))

		require.Empty(t, diff.Between(want, want))
		require.Equal(t, len(diffs) == 0, diff.Contains(live, want))
		require.ElementsMatch(t, paths(diff.Between(live, want)), slices.Compact(slices.Sorted(slices.Values(
			append(diffs, paths(diff.Compare(live, want))...)))))
		require.Empty(t, diff.Between(want, diff.Overlay(want, live, diff.Rules{}.RemovedFields(want, live, live))))

		require.Empty(t, diff.Compare(diff.Accept(want, live, func(diff.Diff) bool { return true }), live))
		require.Empty(t, diff.Between(want, diff.Accept(want, live, func(diff.Diff) bool { return false })))
		require.Equal(t, original, want)
	})
}

func TestZerosThatTheServerLeavesOutAreNoDifference(t *testing.T) {
	diffs := diff.Compare(parse(t, "a: false\nb: 0\nc: ''\nd: 0\ne: 1"), parse(t, "d: 2"))
	require.Equal(t, []string{"d", "e"}, paths(diff.WithoutZeros(diffs)))
}

func TestTakeOverMovesOnlyWhatIsLeaving(t *testing.T) {
	const manager = "belay/shop/dev"
	deployed := parse(t, "stays: 1\nenv: [{name: old}]\nset: [a]")
	live := parse(t, `stays: 1
env: [{name: old}, {name: theirs}]
set: [a]
metadata:
  managedFields:
  - {manager: belay/shop/dev, operation: Apply, fieldsV1: {"f:stays": {}}}
  - {manager: emptied, operation: Update, fieldsV1: {"f:set": {'v:"a"': {}}}}
  - manager: them
    operation: Update
    fieldsV1: {"f:stays": {}, "f:env": {'k:{"name":"old"}': {}, 'k:{"name":"theirs"}': {}}}`)
	leaving := diff.Rules{}.RemovedFields(parse(t, "stays: 1"), live, deployed)
	require.True(t, diff.Shared(live, leaving[0]))

	entries, err := diff.TakeOver(live, leaving, manager)
	require.NoError(t, err)
	require.Len(t, entries, 2)
	require.JSONEq(t, `{"f:stays":{},"f:env":{"k:{\"name\":\"theirs\"}":{}}}`, string(entries[0].FieldsV1.Raw))
	require.Equal(t, manager, entries[1].Manager)
	require.JSONEq(t, `{"f:stays":{},"f:env":{"k:{\"name\":\"old\"}":{}},"f:set":{"v:\"a\"":{}}}`, string(entries[1].FieldsV1.Raw))

	live.SetManagedFields(entries)
	require.False(t, diff.Shared(live, leaving[0]))
	entries, err = diff.TakeOver(live, leaving, manager)
	require.NoError(t, err)
	require.Nil(t, entries, "nothing is left to move")
}

func TestAZeroThatTheServerDoesNotStoreIsDriftOnlyOnceAPersonSetsIt(t *testing.T) {
	ref, rules := ot.ConfigMap("a"), diff.Rules{Manager: ot.OwnMark().Manager}
	declared := ot.New(ref).With("spec.paused", false).With("spec.selector", map[string]any{}).Build()
	applied := ot.Live(ref, "a").With("spec.mode", "a").Written("helm", "spec.paused", 100).Build()
	stored := rules.AsStored(declared, applied)
	require.Empty(t, rules.Since(stored, applied))

	for manager, want := range map[string][]string{"kubectl-edit": {"spec.paused"}, "helm": {"spec.paused"}, "operator": nil} {
		live := ot.Live(ref, "a").With("spec.paused", true).Written(manager, "spec.paused", 100).Build()
		require.Equal(t, want, paths(rules.Since(stored, live)), manager)
	}
}

func TestAManagerGivesUpFields(t *testing.T) {
	live := parse(t, `metadata:
  managedFields:
  - {manager: us, operation: Apply, fieldsV1: {"f:spec": {"f:replicas": {}, "f:image": {}}}}
  - {manager: us, operation: Update, fieldsV1: {"f:spec": {"f:ports": {}}}}
  - {manager: injector, operation: Update, fieldsV1: {"f:spec": {"f:conversion": {}}}}`)
	require.Equal(t, []string{"us", "us"}, diff.Writers(live))

	replicas := []object.Path{{{Field: "spec"}, {Field: "replicas"}}}
	entries, err := diff.ReleaseFields(live, replicas, "us")
	require.NoError(t, err)
	require.JSONEq(t, `{"f:spec":{"f:image":{}}}`, string(entries[2].FieldsV1.Raw))
	live.SetManagedFields(entries)
	entries, err = diff.ReleaseFields(live, replicas, "us")
	require.NoError(t, err)
	require.Nil(t, entries)

	require.True(t, diff.Patched(live, "us"))
	live.SetManagedFields(diff.WithoutPatches(live, "us"))
	require.False(t, diff.Patched(live, "us"))
	require.Len(t, live.GetManagedFields(), 2)
}

func TestAnOrderCountsWhereItHasAMeaning(t *testing.T) {
	for _, c := range []struct {
		list, value string
		counts      bool
	}{{"initContainers", "x", true}, {"env", "$(a)", true}, {"env", "x", false}, {"volumes", "x", false}} {
		a, b := "{name: a}", "{name: b, value: '"+c.value+"'}"
		keyed := owned("us", `{"f:`+c.list+`": {'k:{"name":"a"}': {".": {}}}}`)
		want := parse(t, c.list+": ["+a+", "+b+"]")
		require.Empty(t, diff.Compare(want, parse(t, c.list+": ["+a+", {name: injected}, "+b+"]"+keyed)), c)
		require.Equal(t, c.counts, len(diff.Compare(want, parse(t, c.list+": ["+b+", "+a+"]"+keyed))) > 0, c)
	}
}
