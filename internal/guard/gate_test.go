package guard_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/change"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/guard"
	"github.com/belay/belay/internal/inventory"
	"github.com/belay/belay/internal/object"
	ot "github.com/belay/belay/internal/object/objecttest"
	"github.com/belay/belay/internal/state/statetest"
)

// planned returns a change to an object that exists. Its UID is its name.
func planned(op change.Op, ref object.Ref, risk change.Risk) *change.Change {
	return &change.Change{Op: op, Ref: ref, Live: ot.Live(ref, ref.Name).Build(), Risk: risk}
}

func own(risk change.Risk) change.Risk {
	risk.Owner = inventory.Owner{Whose: inventory.Ours}
	return risk
}

func TestGate(t *testing.T) {
	plain, claim, space := ot.ConfigMap("a"), ot.Claim("data"), object.NamespaceRef("ns")
	declared, protected, retained := ot.ConfigMap("declared"), ot.ConfigMap("protected"), ot.ConfigMap("retained")
	named, inv := ot.ConfigMap("named"), emptyInventory()
	inv.Entries = statetest.ByRef(statetest.Entry(protected, "", "protect"), statetest.Entry(retained, "", "retainOnDelete"))

	ours, unowned := own(change.Risk{}), change.Risk{}
	twins := change.Risk{Owner: inventory.Owner{Whose: inventory.AnotherStacks, Stack: "shop/dev", Twin: true}}
	others := change.Risk{Owner: inventory.Owner{Whose: inventory.AnotherStacks, Stack: "shop/prod"}}
	inRelease := change.Risk{Owner: inventory.Owner{Release: ot.Release("db")}}
	takingOthers := own(change.Risk{Takes: []object.Ref{claim}, DeclaredBy: map[object.Ref]string{claim: "the stack shop/prod"}})
	holdingOthers := own(change.Risk{Contents: []object.Ref{plain}, DeclaredBy: map[object.Ref]string{plain: "shop/prod"}})
	blind, pruning := own(change.Risk{DependentsUnknown: "forbidden"}), own(change.Risk{Prunes: []string{"A/ns/a: spec.size"}})
	taking := func(refs ...object.Ref) change.Risk { return own(change.Risk{Takes: refs}) }
	holding := func(refs ...object.Ref) change.Risk { return own(change.Risk{Contents: refs}) }
	against := func(manager string) change.Risk {
		return own(change.Risk{Conflicts: []change.Conflict{{Path: "data.key", Manager: manager}}})
	}

	some := guard.Allow{MaxDeletes: 9}
	all := guard.Allow{MaxDeletes: 9, Adopt: true, ForceConflicts: true,
		Delete: []object.Ref{claim, space, declared, protected, retained, named}}
	approving := func(uid string) guard.Allow {
		return guard.Allow{MaxDeletes: 9, Approved: map[object.Ref]string{plain: uid}}
	}

	for name, c := range map[string]struct {
		change *change.Change
		allow  guard.Allow
		reason fault.Reason
		// says is part of the message or the hint.
		says string
	}{
		"a delete within the budget": {change: planned(change.Delete, plain, ours), allow: guard.Allow{MaxDeletes: 1}},
		"a delete over it":           {planned(change.Delete, plain, ours), guard.Allow{}, fault.MaxDeletes, "`--max-deletes 1`"},
		"a replacement over it":      {planned(change.Replace, plain, ours), guard.Allow{}, fault.MaxDeletes, "`--max-deletes 1`"},
		"a drop of anyone's":         {change: planned(change.Drop, claim, others)},

		"data, named": {change: planned(change.Delete, claim, ours), allow: all},
		"data, unnamed": {planned(change.Delete, claim, ours), some, fault.Protected,
			"`--allow-delete PersistentVolumeClaim/ns/data`"},
		"a namespace lists its contents": {planned(change.Delete, space, holding(plain)), some, fault.Protected, "takes 1 object"},
		"or says why it cannot": {planned(change.Delete, space, own(change.Risk{ContentsUnknown: "forbidden"})), some,
			fault.Protected, "could not list in full (forbidden)"},
		"another stack's contents": {planned(change.Delete, space, holdingOthers), all, fault.Protected,
			"ConfigMap/ns/a, which shop/prod"},
		"declared contents":  {planned(change.Delete, space, holding(declared)), all, fault.StillDeclared, "No flag"},
		"protected contents": {planned(change.Delete, space, holding(protected)), all, fault.Protected, "No flag"},

		"a dependent that holds data": {planned(change.Delete, plain, taking(claim)), some, fault.Protected, "would go with"},
		"a declared dependent":        {planned(change.Delete, plain, taking(declared)), all, fault.StillDeclared, "No flag"},
		"another stack's dependent":   {planned(change.Delete, plain, takingOthers), all, fault.StillDeclared, "shop/prod declares"},
		"dependents that are unknown": {planned(change.Delete, plain, blind), some, fault.Protected, "`--allow-delete ConfigMap/ns/a`"},
		"their owner, named":          {change: planned(change.Delete, named, blind), allow: all},
		"a schema that erases values": {planned(change.Update, plain, pruning), some, fault.Protected, "A/ns/a: spec.size"},
		"its definition, named":       {change: planned(change.Update, named, pruning), allow: all},
		"a scale-down that takes a claim": {planned(change.Update, ot.StatefulSet("db"), taking(claim)), some,
			fault.Protected, "retention policy"},
		"a dependent counts, once": {planned(change.Delete, plain, taking(claim, claim)),
			guard.Allow{MaxDeletes: 1, Delete: all.Delete}, fault.MaxDeletes, "`--max-deletes 2`"},

		"a delete of what is declared": {planned(change.Delete, declared, ours), all, fault.StillDeclared, "No flag"},
		"protect": {planned(change.Delete, protected, own(change.Risk{Protected: true})), all, fault.Protected,
			"`forget ConfigMap/ns/protected`"},
		"retainOnDelete": {planned(change.Replace, retained, own(change.Risk{Protected: true})), all, fault.Protected,
			"Pulumi's retainOnDelete"},
		"a renamed release": {planned(change.Delete, ot.Release("old"), own(change.Risk{RenamedTo: "new"})), some,
			fault.ReleaseRenamed, "set `release: old` in the workload new"},

		"a delete of someone else's":  {planned(change.Delete, plain, unowned), all, fault.NotOwned, "No flag"},
		"a delete of a twin's":        {planned(change.Delete, plain, twins), all, fault.NotOwned, "No flag"},
		"an adoption":                 {planned(change.Adopt, plain, unowned), some, fault.NotOwned, "`--adopt`"},
		"an update of a namesake":     {change: planned(change.Update, plain, unowned)},
		"its replacement":             {planned(change.Replace, plain, unowned), some, fault.NotOwned, "`--adopt`"},
		"taking from a twin":          {planned(change.Adopt, plain, twins), some, fault.NotOwned, "in another backend"},
		"with the flag":               {change: planned(change.Adopt, plain, twins), allow: guard.Allow{Adopt: true}},
		"taking from another release": {planned(change.Adopt, plain, inRelease), some, fault.NotOwned, "the Helm release ns/db"},
		"replacing a twin's":          {planned(change.Replace, plain, twins), some, fault.NotOwned, "`--adopt`"},
		"taking from another stack": {planned(change.Adopt, plain, others), guard.Allow{Adopt: true}, fault.OtherStack,
			"belongs to shop/prod"},
		"with both flags": {change: planned(change.Adopt, plain, others), allow: all},

		"an operator's field": {planned(change.Update, plain, against("operator")), some, fault.Conflict, "`--force-conflicts`"},
		"a person's field":    {change: planned(change.Update, plain, against("kubectl-edit"))},

		"a later round, as approved": {change: planned(change.Delete, plain, ours), allow: approving("a")},
		"with another UID":           {planned(change.Delete, plain, ours), approving("earlier"), fault.StalePlan, "`plan`"},
		"with one more dependent":    {planned(change.Delete, plain, taking(claim)), approving("a"), fault.StalePlan, "`plan`"},
	} {
		t.Run(name, func(t *testing.T) {
			set := change.Set{Changes: []*change.Change{c.change}, Declared: refSet{declared: true}}
			permit, objection := guard.Gate(set, inv, c.allow)
			if c.reason == "" {
				require.Nil(t, objection)
				require.NotNil(t, permit)
				return
			}

			require.Nil(t, permit)
			refusal := objection.Refusal()
			require.Equal(t, c.reason, refusal.Reason)
			require.Contains(t, refusal.Error()+refusal.Hint(word), c.says)
		})
	}
}

func TestWhatAHookCosts(t *testing.T) {
	for name, c := range map[string]struct {
		op   change.Op
		ref  object.Ref
		risk change.Risk
		want []fault.Reason
	}{
		"it replaces itself":       {change.Replace, ot.Job("j"), own(change.Risk{Routine: true, Fleeting: true}), nil},
		"it is new, and cleans up": {change.Create, ot.Job("j"), own(change.Risk{Fleeting: true}), nil},
		"a new claim that stays":   {change.Create, ot.Claim("c"), own(change.Risk{}), nil},
		"one that goes again": {change.Create, ot.Claim("c"), own(change.Risk{Fleeting: true}),
			[]fault.Reason{fault.Protected, fault.MaxDeletes}},
		"one that is replaced":  {change.Replace, ot.Claim("c"), own(change.Risk{}), []fault.Reason{fault.Protected, fault.MaxDeletes}},
		"a stranger in its way": {change.Replace, ot.Job("j"), change.Risk{}, []fault.Reason{fault.NotOwned, fault.MaxDeletes}},
		"a declared namesake":   {change.Create, ot.Job("declared"), own(change.Risk{}), []fault.Reason{fault.StillDeclared}},
	} {
		hook := planned(c.op, c.ref, c.risk)
		hook.Hook = "pre-upgrade"
		set := change.Set{Changes: []*change.Change{hook}, Declared: refSet{ot.Job("declared"): true}}

		var reasons []fault.Reason
		if _, objection := guard.Gate(set, emptyInventory(), guard.Allow{}); objection != nil {
			for _, verdict := range objection.Verdicts {
				reasons = append(reasons, verdict.Reason)
			}
		}
		require.Equal(t, c.want, reasons, name)
	}
}

func TestRulesOfOnesOwn(t *testing.T) {
	kept, other, space := ot.ConfigMap("keep-a"), ot.ConfigMap("other"), object.NamespaceRef("ns")
	inv := emptyInventory()
	inv.Protections = []inventory.Protection{{Name: "keep-*"}}
	ours := own(change.Risk{})
	holding, taking := own(change.Risk{Contents: []object.Ref{kept}}), own(change.Risk{Takes: []object.Ref{kept}})
	naming := func(refs ...object.Ref) guard.Allow { return guard.Allow{MaxDeletes: 9, Delete: refs} }
	within := func(globs ...string) guard.Allow { return guard.Allow{MaxDeletes: 9, Namespaces: globs} }

	for name, c := range map[string]struct {
		change *change.Change
		allow  guard.Allow
		want   fault.Reason
	}{
		"an update":              {planned(change.Update, kept, ours), naming(), ""},
		"a delete":               {planned(change.Delete, kept, ours), naming(other), fault.Protected},
		"a replacement":          {planned(change.Replace, kept, ours), naming(), fault.Protected},
		"named by a glob":        {planned(change.Delete, kept, ours), naming(ot.ConfigMap("k*")), ""},
		"with its namespace":     {planned(change.Delete, space, holding), naming(space), fault.Protected},
		"with its owner":         {planned(change.Delete, other, taking), naming(), fault.Protected},
		"in a listed namespace":  {planned(change.Update, other, ours), within("n*"), ""},
		"in another":             {planned(change.Update, other, ours), within("shop"), fault.ForeignNamespace},
		"a delete there":         {planned(change.Delete, other, ours), within("shop"), fault.ForeignNamespace},
		"that namespace itself":  {planned(change.Update, space, ours), within("shop"), fault.ForeignNamespace},
		"a drop, which is quiet": {planned(change.Drop, other, ours), within("shop"), ""},
	} {
		var got fault.Reason
		if _, objection := guard.Gate(change.Set{Changes: []*change.Change{c.change}}, inv, c.allow); objection != nil {
			got = objection.Refusal().Reason
		}
		require.Equal(t, c.want, got, name)
	}
}
