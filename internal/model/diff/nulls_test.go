package diff_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
)

func widget(t *testing.T, fields string) *object.Object {
	t.Helper()
	return ot.Parse(t, "apiVersion: example.com/v1\nkind: Widget\n"+fields)
}

func TestANullThatTheServerHasKeptIsWatched(t *testing.T) {
	const declared = "spec: {a: null, l: [{b: null}]}"
	rules := diff.Rules{Manager: "us"}
	for name, c := range map[string]struct {
		stored, live string
		want         []string
	}{
		"as it was":              {declared, declared, nil},
		"taken out":              {declared, "spec: {l: [{b: null}]}", []string{"spec.a"}},
		"given a value":          {declared, "spec: {a: null, l: [{b: 1}]}", []string{"spec.l[0].b"}},
		"pruned from the start":  {"spec: {l: [{}]}", "spec: {l: [{}]}", nil},
		"defaulted from nothing": {"spec: {a: 1, l: [{}]}", "spec: {a: 2, l: [{}]}", nil},
	} {
		stored := rules.AsStored(widget(t, declared), widget(t, c.stored))
		require.Equal(t, c.want, paths(rules.Since(stored, widget(t, c.live))), name)
	}
}

func TestANullElementKeepsItsPlace(t *testing.T) {
	rules := diff.Rules{Manager: "us"}
	declared := widget(t, "spec: {l: [a, null]}")
	edited := widget(t, "spec: {l: [a, edited]}")
	require.False(t, diff.Contains(edited, declared))
	require.Equal(t, []string{"spec.l[1]"}, paths(rules.Since(rules.AsStored(declared, declared), edited)))
	require.Empty(t, rules.Since(rules.AsStored(declared, edited), edited), "the server has given it a default")

	declared = widget(t, "spec: {l: [{a: 1}, null], other: 1}")
	stored := rules.AsStored(declared, widget(t, "spec: {l: [{a: 2}, null], other: 1}"))
	require.Len(t, diff.At(stored.Object, object.Path{{Field: "spec"}, {Field: "l"}}), 2)
}

func TestOnlyACustomResourceHasNulls(t *testing.T) {
	require.Len(t, diff.Nulls(widget(t, "spec: {a: null, l: [null]}")), 1)
	require.Empty(t, diff.Nulls(ot.Parse(t, "{apiVersion: apps/v1, kind: Deployment, spec: {a: null}}")))
	require.False(t, diff.Contains(widget(t, "spec: {}"), widget(t, "spec: {a: null}")))
}

func TestANullGoesWithItsDeclaration(t *testing.T) {
	const former = "spec: {m: {a: null}}"
	for declared, want := range map[string][]string{
		former: nil, "spec: {m: {a: 1}}": nil, "spec: {m: {}}": {"spec.m.a"}, "spec: {}": {"spec.m"},
	} {
		live := widget(t, former)
		removed := diff.Rules{Manager: "us"}.RemovedFields(widget(t, declared), live, widget(t, former))
		require.Equal(t, want, paths(removed), declared)
		require.Equal(t, widget(t, declared), diff.Overlay(widget(t, declared), live, removed))
	}
}
