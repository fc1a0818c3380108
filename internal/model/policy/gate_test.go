package policy_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/checkpoint/checkpointtest"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/policy"
)

// planned returns a change to an object that exists. Its UID is its name.
func planned(action plan.Action, ref object.Ref, c plan.Change) *plan.Change {
	c.Action = action
	c.Ref = ref
	c.Live = ot.Live(ref, ref.Name).Build()
	return &c
}

func cascading(cascade plan.Cascade) plan.Change { return own(plan.Change{Cascade: cascade}) }

func own(c plan.Change) plan.Change {
	c.Owner = inventory.Owner{Ownership: inventory.Ours}
	return c
}

func TestGate(t *testing.T) {
	plain, claim, space := ot.ConfigMap("a"), ot.Claim("data"), object.NamespaceRef("ns")
	declared, protected, retained := ot.ConfigMap("declared"), ot.ConfigMap("protected"), ot.ConfigMap("retained")
	named, inv := ot.ConfigMap("named"), emptyInventory()
	inv.Entries = checkpointtest.ByRef(checkpointtest.Entry(protected, "", "protect"),
		checkpointtest.Entry(retained, "", "retainOnDelete"))

	ours, unowned := own(plan.Change{}), plan.Change{}
	twins := plan.Change{Owner: inventory.Owner{Ownership: inventory.AnotherStacks, Stack: "shop/dev", OtherBackend: true}}
	others := plan.Change{Owner: inventory.Owner{Ownership: inventory.AnotherStacks, Stack: "shop/prod"}}
	inRelease := plan.Change{Owner: inventory.Owner{Release: ot.Release("db")}}
	takingOthers := cascading(plan.Cascade{Deletes: []object.Ref{claim},
		DeclaredBy: map[object.Ref]string{claim: "the stack shop/prod"}})
	holdingOthers := cascading(plan.Cascade{Contents: []object.Ref{plain}, DeclaredBy: map[object.Ref]string{plain: "shop/prod"}})
	blind := cascading(plan.Cascade{DependentsUnknown: "forbidden"})
	pruning := cascading(plan.Cascade{Prunes: []string{"A/ns/a: spec.size"}})
	taking := func(refs ...object.Ref) plan.Change { return cascading(plan.Cascade{Deletes: refs}) }
	holding := func(refs ...object.Ref) plan.Change { return cascading(plan.Cascade{Contents: refs}) }
	against := func(manager string) plan.Change {
		return own(plan.Change{Conflicts: []plan.Conflict{{Path: "data.key", Manager: manager}}})
	}

	guarded := own(plan.Change{Origin: plan.Origin{Protected: true}})
	renamed := own(plan.Change{Origin: plan.Origin{Chart: &plan.Chart{RenamedTo: "new"}}})

	some := policy.Allow{MaxDeletes: 9}
	all := policy.Allow{MaxDeletes: 9, Adopt: true, ForceConflicts: true,
		Delete: []object.Ref{claim, space, declared, protected, retained, named}}
	approving := func(uid string) policy.Allow {
		return policy.Allow{MaxDeletes: 9, Approved: map[object.Ref]string{plain: uid}}
	}

	for name, c := range map[string]struct {
		change *plan.Change
		allow  policy.Allow
		reason fault.Reason
		// says is part of the message or the hint.
		says string
	}{
		"a delete within the budget": {change: planned(plan.Delete, plain, ours), allow: policy.Allow{MaxDeletes: 1}},
		"a delete over it":           {planned(plan.Delete, plain, ours), policy.Allow{}, fault.MaxDeletes, "`--max-deletes 1`"},
		"a replacement over it":      {planned(plan.Replace, plain, ours), policy.Allow{}, fault.MaxDeletes, "`--max-deletes 1`"},
		"a drop of anyone's":         {change: planned(plan.Drop, claim, others)},

		"data, named": {change: planned(plan.Delete, claim, ours), allow: all},
		"data, unnamed": {planned(plan.Delete, claim, ours), some, fault.Protected,
			"`--allow-delete PersistentVolumeClaim/ns/data`"},
		"a namespace lists its contents": {planned(plan.Delete, space, holding(plain)), some, fault.Protected, "takes 1 object"},
		"or says why it cannot": {planned(plan.Delete, space, cascading(plan.Cascade{ContentsUnknown: "forbidden"})), some,
			fault.Protected, "could not list in full (forbidden)"},
		"another stack's contents": {planned(plan.Delete, space, holdingOthers), all, fault.Protected,
			"ConfigMap/ns/a, which shop/prod"},
		"declared contents":  {planned(plan.Delete, space, holding(declared)), all, fault.StillDeclared, "No flag"},
		"protected contents": {planned(plan.Delete, space, holding(protected)), all, fault.Protected, "No flag"},

		"a dependent that holds data": {planned(plan.Delete, plain, taking(claim)), some, fault.Protected, "would go with"},
		"a declared dependent":        {planned(plan.Delete, plain, taking(declared)), all, fault.StillDeclared, "No flag"},
		"another stack's dependent":   {planned(plan.Delete, plain, takingOthers), all, fault.StillDeclared, "shop/prod declares"},
		"dependents that are unknown": {planned(plan.Delete, plain, blind), some, fault.Protected, "`--allow-delete ConfigMap/ns/a`"},
		"their owner, named":          {change: planned(plan.Delete, named, blind), allow: all},
		"a schema that erases values": {planned(plan.Update, plain, pruning), some, fault.Protected, "A/ns/a: spec.size"},
		"its definition, named":       {change: planned(plan.Update, named, pruning), allow: all},
		"a scale-down that takes a claim": {planned(plan.Update, ot.StatefulSet("db"), taking(claim)), some,
			fault.Protected, "retention policy"},
		"a dependent counts, once": {planned(plan.Delete, plain, taking(claim, claim)),
			policy.Allow{MaxDeletes: 1, Delete: all.Delete}, fault.MaxDeletes, "`--max-deletes 2`"},

		"a delete of what is declared": {planned(plan.Delete, declared, ours), all, fault.StillDeclared, "No flag"},
		"protect": {planned(plan.Delete, protected, guarded), all, fault.Protected,
			"`forget ConfigMap/ns/protected`"},
		"retainOnDelete": {planned(plan.Replace, retained, guarded), all, fault.Protected,
			"Pulumi's retainOnDelete"},
		"a renamed release": {planned(plan.Delete, ot.Release("old"), renamed), some,
			fault.ReleaseRenamed, "set `release: old` in the workload new"},

		"a delete of someone else's":  {planned(plan.Delete, plain, unowned), all, fault.NotOwned, "No flag"},
		"a delete of a twin's":        {planned(plan.Delete, plain, twins), all, fault.NotOwned, "No flag"},
		"an adoption":                 {planned(plan.Adopt, plain, unowned), some, fault.NotOwned, "`--adopt`"},
		"an update of a namesake":     {change: planned(plan.Update, plain, unowned)},
		"its replacement":             {planned(plan.Replace, plain, unowned), some, fault.NotOwned, "`--adopt`"},
		"taking from a twin":          {planned(plan.Adopt, plain, twins), some, fault.NotOwned, "in another backend"},
		"with the flag":               {change: planned(plan.Adopt, plain, twins), allow: policy.Allow{Adopt: true}},
		"taking from another release": {planned(plan.Adopt, plain, inRelease), some, fault.NotOwned, "the Helm release ns/db"},
		"replacing a twin's":          {planned(plan.Replace, plain, twins), some, fault.NotOwned, "`--adopt`"},
		"taking from another stack": {planned(plan.Adopt, plain, others), policy.Allow{Adopt: true}, fault.OtherStack,
			"belongs to shop/prod"},
		"with both flags": {change: planned(plan.Adopt, plain, others), allow: all},

		"an operator's field": {planned(plan.Update, plain, against("operator")), some, fault.Conflict, "`--force-conflicts`"},
		"a person's field":    {change: planned(plan.Update, plain, against("kubectl-edit"))},

		"a later round, as approved": {change: planned(plan.Delete, plain, ours), allow: approving("a")},
		"with another UID":           {planned(plan.Delete, plain, ours), approving("earlier"), fault.StalePlan, "`plan`"},
		"with one more dependent":    {planned(plan.Delete, plain, taking(claim)), approving("a"), fault.StalePlan, "`plan`"},
	} {
		t.Run(name, func(t *testing.T) {
			set := plan.Set{Changes: []*plan.Change{c.change}, Declared: refSet{declared: true}}
			permit, refusal := policy.Gate(set, inv, c.allow)
			if c.reason == "" {
				require.Nil(t, refusal)
				require.NotNil(t, permit)
				return
			}

			require.Nil(t, permit)
			err := refusal.Err()
			require.Equal(t, c.reason, err.Reason)
			require.Contains(t, err.Error()+err.Hint(word), c.says)
		})
	}
}

func TestWhatAHookCosts(t *testing.T) {
	deletesItself := plan.Origin{Hook: plan.Hook{AutoDelete: true}}
	for name, c := range map[string]struct {
		op   plan.Action
		ref  object.Ref
		like plan.Change
		want []fault.Reason
	}{
		"it replaces itself":       {plan.Replace, ot.Job("j"), own(plan.Change{Exempt: plan.OwnHook, Origin: deletesItself}), nil},
		"it is new, and cleans up": {plan.Create, ot.Job("j"), own(plan.Change{Origin: deletesItself}), nil},
		"a new claim that stays":   {plan.Create, ot.Claim("c"), own(plan.Change{}), nil},
		"one that goes again": {plan.Create, ot.Claim("c"), own(plan.Change{Origin: deletesItself}),
			[]fault.Reason{fault.Protected, fault.MaxDeletes}},
		"one that is replaced":  {plan.Replace, ot.Claim("c"), own(plan.Change{}), []fault.Reason{fault.Protected, fault.MaxDeletes}},
		"a stranger in its way": {plan.Replace, ot.Job("j"), plan.Change{}, []fault.Reason{fault.NotOwned, fault.MaxDeletes}},
		"a declared namesake":   {plan.Create, ot.Job("declared"), own(plan.Change{}), []fault.Reason{fault.StillDeclared}},
	} {
		hook := planned(c.op, c.ref, c.like)
		hook.Origin.Hook.Events = "pre-upgrade"
		set := plan.Set{Changes: []*plan.Change{hook}, Declared: refSet{ot.Job("declared"): true}}

		var reasons []fault.Reason
		if _, refusal := policy.Gate(set, emptyInventory(), policy.Allow{}); refusal != nil {
			for _, verdict := range refusal.Violations {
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
	ours := own(plan.Change{})
	holding, taking := cascading(plan.Cascade{Contents: []object.Ref{kept}}), cascading(plan.Cascade{Deletes: []object.Ref{kept}})
	naming := func(refs ...object.Ref) policy.Allow { return policy.Allow{MaxDeletes: 9, Delete: refs} }
	within := func(globs ...string) policy.Allow { return policy.Allow{MaxDeletes: 9, Namespaces: globs} }

	for name, c := range map[string]struct {
		change *plan.Change
		allow  policy.Allow
		want   fault.Reason
	}{
		"an update":              {planned(plan.Update, kept, ours), naming(), ""},
		"a delete":               {planned(plan.Delete, kept, ours), naming(other), fault.Protected},
		"a replacement":          {planned(plan.Replace, kept, ours), naming(), fault.Protected},
		"named by a glob":        {planned(plan.Delete, kept, ours), naming(ot.ConfigMap("k*")), ""},
		"with its namespace":     {planned(plan.Delete, space, holding), naming(space), fault.Protected},
		"with its owner":         {planned(plan.Delete, other, taking), naming(), fault.Protected},
		"in a listed namespace":  {planned(plan.Update, other, ours), within("n*"), ""},
		"in another":             {planned(plan.Update, other, ours), within("shop"), fault.ForeignNamespace},
		"a delete there":         {planned(plan.Delete, other, ours), within("shop"), fault.ForeignNamespace},
		"that namespace itself":  {planned(plan.Update, space, ours), within("shop"), fault.ForeignNamespace},
		"a drop, which is quiet": {planned(plan.Drop, other, ours), within("shop"), ""},
	} {
		var got fault.Reason
		if _, refusal := policy.Gate(plan.Set{Changes: []*plan.Change{c.change}}, inv, c.allow); refusal != nil {
			got = refusal.Err().Reason
		}
		require.Equal(t, c.want, got, name)
	}
}
