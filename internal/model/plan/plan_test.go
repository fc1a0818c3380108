package plan_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/checkpoint"
	st "github.com/belay/belay/internal/model/checkpoint/checkpointtest"
	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
	"github.com/belay/belay/internal/model/plan"
)

func planOf(set plan.Set) *plan.Plan { return &plan.Plan{Parts: []*plan.Part{{Set: set}}} }

// codeIn returns the paths of the fields of a type that hold a function or a channel.
func codeIn(of reflect.Type, path string, seen map[reflect.Type]bool) (found []string) {
	if seen[of] {
		return nil
	}
	seen[of] = true

	switch of.Kind() {
	case reflect.Func, reflect.Chan:
		return []string{path}
	case reflect.Pointer, reflect.Slice, reflect.Map:
		return codeIn(of.Elem(), path, seen)
	case reflect.Struct:
		for field := range of.Fields() {
			found = append(found, codeIn(field.Type, path+"."+field.Name, seen)...)
		}
	default:
	}
	return found
}

func TestAPlanIsPlainData(t *testing.T) {
	for _, part := range []any{
		plan.Plan{}, plan.CreateNamespaces{}, plan.EngineRun{}, plan.Applies{}, plan.ProgramRun{}, plan.Patches{},
		plan.TakeFields{}, plan.AwaitServed{}, plan.Wait{}, plan.RunHooks{}, plan.Record{},
	} {
		require.Empty(t, codeIn(reflect.TypeOf(part), reflect.TypeOf(part).Name(), map[reflect.Type]bool{}))
	}
	require.NotEmpty(t, codeIn(reflect.TypeFor[struct{ Later []func() }](), "", map[reflect.Type]bool{}))
}

func TestStepsOfAGraphFollowEachOther(t *testing.T) {
	a, b := &plan.Apply{}, &plan.Apply{Force: true}
	var inner, outer plan.Graph
	first := inner.Then(plan.Operation{}, plan.Applies{Objects: []*plan.Apply{a}}, plan.Wait{})
	inner.Then(plan.Operation{After: first}, plan.Applies{Objects: []*plan.Apply{b}})
	run := plan.EngineRun{Operations: inner}
	outer.Then(plan.Operation{}, run)

	require.Equal(t, [][]int{nil, {0}, {1}}, [][]int{inner[0].After, inner[1].After, inner[2].After})
	require.Equal(t, first, inner.Then(plan.Operation{After: first}), "no step leaves the order as it is")
	require.Equal(t, []*plan.Apply{a, b}, run.Objects())
	require.Len(t, outer.Steps(), 4)
	require.False(t, (&plan.Plan{Operations: outer}).RunsProgram())

	outer.Then(plan.Operation{}, plan.ProgramRun{})
	require.True(t, (&plan.Plan{Operations: outer}).RunsProgram())
}

func TestAPlanOverTwoClusters(t *testing.T) {
	create := func() plan.Set {
		change := &plan.Change{Action: plan.Create, Ref: ot.ConfigMap("a"), Origin: plan.Origin{Workload: "w"}}
		return plan.Set{Size: 1, Changes: []*plan.Change{change}}
	}
	p := &plan.Plan{Parts: []*plan.Part{{Set: create()}, {Cluster: "east", Set: create()}}}

	require.Equal(t, 2, p.Whole().Size)
	require.Same(t, p.Parts[1], p.Part("east"))
	require.Nil(t, p.Part("west"))
	require.Equal(t, plan.Pending{Action: plan.Create, Ref: ot.ConfigMap("a"), Workload: "w", Cluster: "east"}, p.Pending()[1])

	before := p.Digest()
	p.Parts[1].Cluster = "west"
	require.NotEqual(t, before, p.Digest())
}

func TestADigestBindsValuesUnlessAProgramMayDrawThem(t *testing.T) {
	digest := func(urn, value string) string {
		update := &plan.Change{Action: plan.Update, Ref: ot.ConfigMap("a"), Origin: plan.Origin{URN: urn}}
		update.Diff.Fields = []diff.Diff{{Path: object.Path{{Field: "data"}}, Want: value}}
		return planOf(plan.Set{Changes: []*plan.Change{update}}).Digest()
	}

	require.NotEqual(t, digest("", "a"), digest("", "b"))
	require.Equal(t, digest("urn", "conf-1a2b3c4d"), digest("urn", "conf-9f8e7d6c"))
}

func TestARemovalBelongsToTheWorkloadThatDeclaredItLast(t *testing.T) {
	s := newStack()
	s.Baseline.Items[ot.ConfigMap("gone")] = inventory.Item{Workload: "old"}
	part := &plan.Part{Inventory: s.Inventory}

	require.Equal(t, "old", part.WorkloadOf(&plan.Change{Ref: ot.ConfigMap("gone")}))
	require.Equal(t, "new", part.WorkloadOf(&plan.Change{Ref: ot.ConfigMap("gone"), Origin: plan.Origin{Workload: "new"}}))
	require.Empty(t, part.WorkloadOf(&plan.Change{Ref: ot.ConfigMap("gone"), Origin: plan.Origin{URN: "urn"}}))
}

func TestAnEditTouchesOnlyTheEntriesThatItNames(t *testing.T) {
	kept, dropped := st.Entry(ot.ConfigMap("kept"), "1"), st.Entry(ot.ConfigMap("dropped"), "2")
	added := st.Entry(ot.ConfigMap("added"), "3")
	state := st.New().With(kept, dropped)
	require.Same(t, state, plan.Edit{}.Of(state))

	edited := plan.Edit{Dropped: map[string]bool{dropped.Key(): true}, Added: []checkpoint.Entry{added}}.Of(state)
	require.Equal(t, []object.Ref{added.Ref, kept.Ref}, object.Sorted(edited.Resources()))
	require.Len(t, state.Resources(), 2)
}

func TestAPendingRevisionIsTakenOverOnlyIfItIsOursOrOld(t *testing.T) {
	web, now := ot.Release("web"), time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct {
		deployed     inventory.Item
		age, timeout time.Duration
		action       plan.Action
		refused      bool
	}{
		"Helm has begun it since the deploy":   {deployed: inventory.Item{Revision: 1}, refused: true},
		"a baseline from the state has it":     {deployed: inventory.Item{Revision: 2}, refused: true},
		"a run of the stack has died in it":    {deployed: inventory.Item{Revision: 2, Tainted: true}},
		"it has died in an earlier one":        {deployed: inventory.Item{Revision: 1, Tainted: true}, refused: true},
		"it is old":                            {deployed: inventory.Item{Revision: 1}, age: 11 * time.Minute},
		"but not older than a deploy may take": {inventory.Item{Revision: 1}, 11 * time.Minute, time.Hour, plan.Update, true},
		"the release is to be deleted":         {deployed: inventory.Item{Revision: 1}, action: plan.Delete, refused: true},
		"or only dropped":                      {deployed: inventory.Item{Revision: 1}, action: plan.Drop},
	} {
		inv := programRelease()
		inv.Baseline.Items[web] = c.deployed
		inv.Releases[web] = inventory.Release{Exists: true, Revision: 2, Trouble: "pending-upgrade", BusySince: now.Add(-c.age)}
		part := plan.Part{Inventory: inv, Set: plan.Set{Changes: []*plan.Change{{Action: c.action, Ref: web}}}}

		require.Equal(t, c.refused, fault.Is(part.RefuseBusy(now, c.timeout), fault.Lease), name)
	}
}

func TestTheStateTakesOnlyTheEntriesOfWhatWasSeenDone(t *testing.T) {
	s, web := newStack(), ot.Release("web")
	done, unseen, member, dropped := ot.ConfigMap("done"), ot.ConfigMap("unseen"), ot.ConfigMap("member"), ot.ConfigMap("dropped")
	expect := func(ref, release object.Ref) plan.Expected {
		return plan.Expected{Item: inventory.Item{Ref: ref, Release: release, Fields: ot.New(ref).Build().Object}}
	}
	part := &plan.Part{Inventory: s.Inventory, Expected: []plan.Expected{
		expect(done, object.Ref{}), expect(unseen, object.Ref{}), expect(member, web), {Item: inventory.Item{Ref: web}},
	}}
	outcome := plan.PartOutcome{Part: part, Done: refSet{done: true, member: true, web: true},
		Made: []*plan.Change{{Action: plan.Drop, Ref: dropped}}}

	slice := st.New().With(st.Entry(done, "1"), st.Entry(unseen, "2"), st.Entry(member, "3"))
	merged := outcome.Merged(st.New().With(st.Entry(dropped, "4")), st.Name(), outcome.Applied(slice)).Resources()

	require.ElementsMatch(t, []object.Ref{done, member, web}, object.Sorted(merged))
	require.Equal(t, web, merged[member].Release)
	require.Equal(t, "3", merged[member].UID)
}

func TestAReleaseThatAProgramHasDeployedLacksEntries(t *testing.T) {
	web := ot.Release("web")
	unchanged := []plan.Expected{{Item: inventory.Item{Ref: web}, Unchanged: true}}

	require.True(t, (&plan.Part{Inventory: programRelease(), Expected: unchanged}).LacksEntries())

	inv := programRelease()
	inv.Entries = st.New().Holding(st.Name(), web).Resources()
	require.False(t, (&plan.Part{Inventory: inv, Expected: unchanged}).LacksEntries())
}
