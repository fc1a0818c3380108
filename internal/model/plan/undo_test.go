package plan_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	st "github.com/belay/belay/internal/model/checkpoint/checkpointtest"
	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
	"github.com/belay/belay/internal/model/plan"
)

type refSet = map[object.Ref]bool

func TestWhatAnUndoOrANarrowedDeploySpares(t *testing.T) {
	a, m, web := ot.ConfigMap("a"), ot.ConfigMap("m"), ot.Release("web")
	for name, c := range map[string]struct {
		asked plan.Declaration
		want  string
	}{
		"nothing":            {plan.Declaration{}, "[delete:a delete:web delete:m]"},
		"an adopted object":  {plan.Declaration{Undo: &plan.Undo{Adopted: refSet{a: true}}}, "[drop:a delete:web delete:m]"},
		"an adopted release": {plan.Declaration{Undo: &plan.Undo{Adopted: refSet{web: true}}}, "[delete:a drop:web drop:m]"},
		"an adopted member":  {plan.Declaration{Undo: &plan.Undo{Adopted: refSet{m: true}}}, "[delete:a delete:web drop:m]"},
		"all untouched":      {plan.Declaration{Untouched: refSet{a: true, web: true, m: true}}, "[]"},
		"an untouched member of a release that goes": {
			plan.Declaration{Untouched: refSet{m: true}}, "[delete:a delete:web]"},
		"one that is another workload's in an undo": {
			plan.Declaration{Untouched: refSet{m: true}, Undo: &plan.Undo{}}, "[delete:a delete:web]"},
		"one that was made since, and that an undo has to leave": {
			plan.Declaration{Untouched: refSet{m: true},
				Undo: &plan.Undo{Made: refSet{m: true}, Retained: map[object.Ref]string{m: "it holds data"}}},
			"[delete:a delete:web drop:m]"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStack()
			member := st.Entry(m, "")
			member.Release, s.asked = web, c.asked
			s.Entries[m] = member
			s.removeRelease()
			delete(s.objects, a)

			set := s.derive()
			require.Equal(t, c.want, steps(set.Changes))
			for ref := range c.asked.Untouched {
				require.True(t, set.Declared[ref], "%s may not go with anything else", ref)
			}
			_, isDetached := set.Detached[m]
			require.Equal(t, c.want == "[delete:a delete:web]", isDetached, "what stays in the stack keeps an entry")
		})
	}
}

func TestOnlyAnAutomaticUndoDeletesWithoutABudget(t *testing.T) {
	a := ot.ConfigMap("a")
	for _, undo := range []plan.Undo{{Automatic: true, Made: refSet{a: true}}, {Automatic: true}, {Made: refSet{a: true}}} {
		s := newStack()
		s.asked.Undo = &undo
		delete(s.objects, a)
		part := &plan.Part{Set: s.derive().Set}
		undo.Exempt(part)
		require.Equal(t, undo.Automatic && undo.Made[a], part.Changes[0].Is(plan.Uncounted))
	}
}

func TestAnUndoFillsAnObjectThatItHasMadeAlready(t *testing.T) {
	a, s := ot.ConfigMap("a"), newStack()
	deleted := ot.Live(a, "earlier").With("data.issued", "x").Written("operator", "data.issued", 1).Build()
	s.asked.Undo = &plan.Undo{Deleted: map[object.Ref]*object.Object{a: deleted}}

	set := s.derive()
	require.Equal(t, "[update:a]", steps(set.Visible()))
	require.Contains(t, set.Changes[0].Diff.Note, "data.issued")

	deleted.SetUID("uid")
	require.Empty(t, s.derive().Changes, "its delete was skipped")
}

func TestWhatAnUndoDoesNotTakeBack(t *testing.T) {
	sized := func(size string) ot.Builder {
		return ot.New(ot.Claim("c")).With("spec.resources.requests.storage", size)
	}
	job := func() ot.Builder { return ot.New(ot.Job("j")) }
	crd := func() ot.Builder {
		return ot.New(object.Ref{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition", Name: "w"})
	}

	for name, c := range map[string]struct {
		declared, deployed ot.Builder
		left, told         bool
	}{
		"the same Job":           {job(), job(), true, false},
		"another Job":            {job(), job().With("spec.a", "b"), true, true},
		"a missing Job":          {job(), sized("1"), true, true},
		"the same definition":    {crd(), crd(), true, false},
		"a missing definition":   {crd(), job(), false, false},
		"a claim that has grown": {sized("1Gi"), sized("2Gi"), true, true},
		"a claim of its size":    {sized("1Gi"), sized("1024Mi"), false, false},
	} {
		s, ref := newStack(), object.RefOf(c.declared.Build())
		s.declare(c.declared, object.Ref{})
		declared := s.objects[ref]
		s.deploy(c.deployed)

		left, why := plan.Irreversible(declared, s.Inventory)
		require.Equal(t, []bool{c.left, c.told}, []bool{left, why != ""}, name)
	}

	bound := sized("1Gi").With("spec.volumeName", "pv-1").Build()
	bound.SetUID("deleted")
	undo := plan.Undo{Deleted: map[object.Ref]*object.Object{ot.Claim("c"): bound}}
	require.Contains(t, undo.Lost(&plan.Change{Action: plan.Create, Ref: ot.Claim("c")}), "pv-1")
	require.Empty(t, undo.Lost(&plan.Change{Action: plan.Update, Ref: ot.Claim("c")}))
	require.Empty(t, undo.Lost(&plan.Change{Action: plan.Create, Ref: ot.ConfigMap("a")}))
}

func TestAFailedJobRunsAgainOnlyIfAsked(t *testing.T) {
	for _, ended := range []string{"Failed", "Complete"} {
		s := newStack()
		s.deploy(ot.New(ot.Job("j")))
		s.Live[ot.Job("j")].Object["status"] = map[string]any{"conditions": []any{map[string]any{"type": ended, "status": "True"}}}
		require.Empty(t, s.derive().Changes)

		s.asked.RerunFailed = true
		require.Equal(t, map[string]string{"Failed": "[replace:j]", "Complete": "[]"}[ended], steps(s.derive().Changes))
	}
}

func TestWhatCountsAsTakenOver(t *testing.T) {
	s, web := newStack(), ot.Release("web")
	tracked, kept := ot.ConfigMap("a"), ot.ConfigMap("kept")
	member := func(op plan.Action, ref object.Ref, live *object.Object) *plan.Change {
		return &plan.Change{Action: op, Ref: ref, Origin: plan.Origin{Release: web}, Live: live}
	}

	require.True(t, plan.TakesOver(&plan.Change{Action: plan.Adopt, Ref: kept}, s.Inventory))
	require.True(t, plan.TakesOver(member(plan.Update, kept, ot.New(kept).Build()), s.Inventory))
	require.False(t, plan.TakesOver(member(plan.Create, kept, nil), s.Inventory))
	require.False(t, plan.TakesOver(member(plan.Update, tracked, ot.New(tracked).Build()), s.Inventory))
}

func TestAnUndoSaysWhatItOnlyForgets(t *testing.T) {
	a, m, web := ot.ConfigMap("a"), ot.ConfigMap("m"), ot.Release("web")
	undo := plan.Undo{Adopted: refSet{a: true, m: true, web: true}}

	require.Contains(t, undo.GivenBack(&plan.Change{Action: plan.Drop, Ref: a}), "stays as the deploy left it")
	require.Contains(t, undo.GivenBack(&plan.Change{Action: plan.Drop, Ref: web}), "helm rollback")
	require.Empty(t, undo.GivenBack(&plan.Change{Action: plan.Drop, Ref: m, Origin: plan.Origin{Release: web}}),
		"its release speaks for it")
	require.Empty(t, undo.GivenBack(&plan.Change{Action: plan.Update, Ref: a}))
}

func TestAStatefulSetGoesBackAtItsLiveScale(t *testing.T) {
	db := object.Ref{Group: "apps", Kind: "StatefulSet", Namespace: "default", Name: "db"}
	declared := plan.Object{Object: ot.New(db).With("spec.replicas", "1").With("spec.ordinals.start", "4").Build(), Digest: "d"}

	held := plan.AtLiveScale(declared, ot.New(db).With("spec.replicas", "3").Build())
	require.Equal(t, map[string]any{"replicas": "3"}, held.Object.Object["spec"])
	require.NotEqual(t, declared.Digest, held.Digest, "a deploy of the same files must find it changed")
	require.Equal(t, "1", object.String(declared.Object, "spec", "replicas"))
}
