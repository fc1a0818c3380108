package plan_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/redact"
)

// definition has a version for each schema of its spec, and stores the last.
func definition(t *testing.T, specs ...string) *object.Object {
	t.Helper()
	versions := ""
	for i, spec := range specs {
		versions += fmt.Sprintf(`{name: v%d, served: true, storage: %t,
			schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, %s}}}}},`, i+1, i == len(specs)-1, spec)
	}
	return ot.Parse(t, `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: things.a.example},
		spec: {group: a.example, names: {kind: Thing}, versions: [`+versions+`]}}`)
}

func TestWhatANewSchemaErases(t *testing.T) {
	const (
		both     = `properties: {size: {type: integer}, tier: {type: string}}`
		onlySize = `properties: {size: {type: integer}}`
		onlyTier = `properties: {tier: {type: string}}`
		anything = `x-kubernetes-preserve-unknown-fields: true`
	)
	takenOut := &plan.Change{Action: plan.Update}
	takenOut.Diff.Removed = []diff.Diff{{Path: object.Path{{Field: "spec"}, {Field: "tier"}}}}

	for name, c := range map[string]struct {
		before string
		after  []string
		own    *plan.Change
		want   []string
	}{
		"a field that has a value":       {both, []string{onlySize}, nil, []string{"spec.tier"}},
		"one that has none":              {both, []string{onlyTier}, nil, nil},
		"one that is added":              {onlyTier, []string{both}, nil, nil},
		"unknown fields are now kept":    {both, []string{anything}, nil, nil},
		"they no longer are":             {anything, []string{onlySize}, nil, []string{"spec.tier"}},
		"a new stored version lacks one": {both, []string{both, onlySize}, nil, []string{"spec.tier"}},
		"the stack takes the value out":  {both, []string{onlySize}, takenOut, nil},
		"it deletes the object":          {both, []string{onlySize}, &plan.Change{Action: plan.Delete}, nil},
	} {
		update := &plan.Change{Action: plan.Update, Live: definition(t, c.before)}
		update.Ref = object.RefOf(update.Live)
		update.Desired = definition(t, c.after...)
		pruners, err := update.Pruners()
		require.NoError(t, err, name)

		var erased []string
		live := ot.Parse(t, `{apiVersion: a.example/v1, kind: Thing, metadata: {name: a}, spec: {tier: gold}}`)
		for _, pruner := range pruners {
			erased = append(erased, pruner.Erased(live, c.own)...)
		}
		require.Equal(t, c.want, erased, name)
		require.Equal(t, "gold", object.String(live, "spec", "tier"), name)
	}
}

func TestWhatIsSparedJustBeforeItsDelete(t *testing.T) {
	s, m, web := newStack(), ot.ConfigMap("m"), ot.Release("web")
	member := func(uid string) ot.Builder { return ot.Live(m, uid).In(web) }
	kept := func(uid string) ot.Builder { return member(uid).Annotated("helm.sh/resource-policy", "keep") }

	for name, c := range map[string]struct {
		now      ot.Builder
		retained bool
	}{
		"as it was":                {member("uid"), false},
		"marked to be kept":        {kept("uid"), true},
		"taken by another stack":   {member("uid").Marked(ot.OtherMark()), true},
		"taken by another release": {member("uid").In(ot.Release("db")), true},
		"a namesake":               {kept("other"), false},
	} {
		removal := &plan.Change{Action: plan.Delete, Ref: m, Origin: plan.Origin{Release: web}, Live: member("uid").Build()}
		require.Equal(t, c.retained, removal.WhyRetained(c.now.Build(), s.Inventory) != "", name)
	}
}

func TestAnObjectOfAnotherReleaseIsAdoptedAndNeverDeleted(t *testing.T) {
	s, m := newStack(), ot.ConfigMap("m")
	s.put(valued(m, "theirs").In(ot.Release("db")))
	require.Contains(t, steps(s.derive().Changes), "adopt:m")

	s.removeRelease()
	require.NotContains(t, steps(s.derive().Changes), "delete:m")
}

func TestAKeyThatAnotherManagerHasAddedConflictsWithAReplacement(t *testing.T) {
	a := ot.Secret("a")
	live := valued(a, "old").With("data.issued", "x").Written("operator", "data.issued", 1).Build()
	for op, want := range map[plan.Action][]plan.Conflict{
		plan.Update:  nil,
		plan.Replace: {{Path: "data.issued", Manager: "operator"}},
	} {
		c := &plan.Change{Action: op, Ref: a, Live: live}
		c.Desired = valued(a, "new").Build()
		c.NoteLostValues(diff.Rules{Manager: ot.OwnMark().Manager})
		require.Equal(t, want, c.Conflicts, op)
	}
}

func TestAFieldIsKnownToHaveHeldASecretFromAnyRecord(t *testing.T) {
	a, known := ot.ConfigMap("a"), &redact.Redactor{}
	known.Add("hunter22")
	key := object.Path{{Field: "data"}, {Field: "key"}}
	held := redact.PlacesIn(valued(a, "hunter22").Build(), known)

	for name, c := range map[string]struct {
		value             string
		baseline, journal redact.Places
		want              bool
	}{
		"never":                {value: "plain"},
		"now":                  {value: "hunter22", want: true},
		"in an earlier run":    {value: "plain", baseline: held, want: true},
		"in one that has died": {value: "plain", journal: held, want: true},
	} {
		inv := inventory.Inventory{Baseline: inventory.Baseline{Items: map[object.Ref]inventory.Item{a: {HeldSecret: c.baseline}}}}
		update := &plan.Change{Action: plan.Update, Ref: a}
		update.Desired = valued(a, c.value).Build()
		update.NoteSecrets(known, inv, diff.Rules{}, []plan.Pending{{Ref: a, HeldSecret: c.journal}})

		require.Equal(t, c.want, update.Secrets.Held.Has(key), name)
		require.Equal(t, plan.Desired, update.Secrets.Reach, name)
	}
}
