package policy_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/checkpoint/checkpointtest"
	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/policy"
)

func permitFor(t *testing.T, set plan.Set) *policy.Permit {
	t.Helper()
	allow := policy.Allow{MaxDeletes: 9, Delete: []object.Ref{ot.Claim("named")}}
	permit, refusal := policy.Gate(set, emptyInventory(), allow)
	require.Nil(t, refusal)
	return permit
}

func only(op plan.Action, ref object.Ref) plan.Set {
	return plan.Set{Changes: []*plan.Change{planned(op, ref, own(plan.Change{}))}, Declared: refSet{ot.Job("declared"): true}}
}

func TestPermit(t *testing.T) {
	a, web := ot.ConfigMap("a"), ot.Release("web")
	live := func(ref object.Ref) ot.Builder { return ot.Live(ref, "uid") }
	record := func(suffix string) ot.Builder { return live(ot.Secret("sh.helm.release.v1." + suffix)) }

	upgrade, open, openUpgrade := only(plan.Update, web), plan.Set{Open: true}, only(plan.Update, web)
	openUpgrade.Open = true
	deferred, patch, unnamedPatch := only(plan.Delete, a), only(plan.Update, a), only(plan.Update, ot.Job(object.UnknownName))
	deferred.Changes[0].Deferred = true
	patch.Changes[0].Origin.Role = plan.Patched
	unnamedPatch.Changes[0].Origin.Role = plan.Patched

	for name, c := range map[string]struct {
		set      plan.Set
		verb     policy.Verb
		object   ot.Builder
		admitted bool
	}{
		"a planned update":            {only(plan.Update, a), policy.Update, live(a), true},
		"its object's delete":         {only(plan.Update, a), policy.Delete, live(a).Marked(ot.OwnMark()), false},
		"an update that is unplanned": {only(plan.Update, a), policy.Update, live(ot.Job("b")).Marked(ot.OwnMark()), false},
		"a create that is unplanned":  {only(plan.Update, a), policy.Create, live(ot.Job("b")), false},
		"a write of what is to go":    {only(plan.Delete, a), policy.Update, live(a), false},
		"a delete of what is dropped": {only(plan.Drop, a), policy.Delete, live(a), false},
		"a delete of a later round":   {deferred, policy.Delete, live(a), false},
		"a namespace that is needed":  {plan.Set{Namespaces: []string{"n"}}, policy.Create, live(object.NamespaceRef("n")), true},
		"taking a patch back":         {patch, policy.Update, live(a), true},
		"deleting its target":         {patch, policy.Delete, live(a), false},
		"a patch of an unknown name":  {unnamedPatch, policy.Update, live(ot.Job("b")), true},

		"a release's record":            {upgrade, policy.Create, record("web.v2"), true},
		"pruning its records":           {upgrade, policy.Delete, record("web.v1"), true},
		"another release's record":      {upgrade, policy.Create, record("db.v1"), false},
		"deleting that":                 {upgrade, policy.Delete, record("db.v1"), false},
		"a release's new object":        {openUpgrade, policy.Create, live(a).In(web), true},
		"an update of its object":       {openUpgrade, policy.Update, live(a).In(web), true},
		"one that a stack has taken":    {openUpgrade, policy.Update, live(a).In(web).Marked(ot.OtherMark()), false},
		"another release's object":      {openUpgrade, policy.Update, live(a).In(ot.Release("db")), false},
		"a workload's unplanned member": {upgrade, policy.Create, live(a).In(web), false},
		"its update":                    {upgrade, policy.Update, live(a).In(web), false},
		"its unplanned hook":            {upgrade, policy.Create, live(a).Hook(), false},
		"the delete of that":            {upgrade, policy.Delete, live(a).Hook(), false},
		"its unplanned delete":          {upgrade, policy.Delete, live(a).In(web), false},

		"a hook":                 {openUpgrade, policy.Create, live(a).Hook(), true},
		"a hook with no release": {only(plan.Update, a), policy.Delete, live(ot.Job("b")).Hook(), false},
		"a hook's delete":        {openUpgrade, policy.Delete, live(a).Hook(), true},
		"a hook that holds data": {openUpgrade, policy.Delete, live(ot.Claim("data")).Hook(), false},
		"one that is named":      {openUpgrade, policy.Delete, live(ot.Claim("named")).Hook(), true},
		"one that is declared":   {openUpgrade, policy.Delete, live(ot.Job("declared")).Hook(), false},
		"one that is a twin's":   {openUpgrade, policy.Delete, live(a).Hook().Marked(ot.OtherBackendMark()), false},

		"a program's unforeseen create": {open, policy.Create, live(a), true},
		"its update of its own":         {open, policy.Update, live(a).Marked(ot.OwnMark()), true},
		"of someone else's":             {open, policy.Update, live(a), false},
		"of another stack's":            {open, policy.Update, live(a).Marked(ot.OtherMark()), false},
		"its unforeseen delete":         {open, policy.Delete, live(a).Marked(ot.OwnMark()), false},
		"its new release":               {open, policy.Create, record("db.v1"), true},
		"its upgrade of a stranger's":   {open, policy.Create, record("db.v2"), false},
		"its release's ungated delete":  {openUpgrade, policy.Delete, live(a).In(web), false},
		"of what holds data":            {openUpgrade, policy.Delete, live(ot.Claim("data")).In(web), false},
	} {
		t.Run(name, func(t *testing.T) {
			o := c.object.Build()
			want := policy.Ruling{Decision: policy.Refuse}
			if c.admitted {
				want.Decision = policy.Admit
			}
			if c.admitted && c.verb == policy.Delete {
				want.UID = "uid"
			}
			if name == "a planned update" {
				want.UID = object.UID(c.set.Changes[0].Live) // Whatever has the name now, only the one that was seen is written.
			}

			require.Equal(t, want, rule(permitFor(t, c.set), policy.Write{Verb: c.verb, Ref: object.RefOf(o), Body: o}, o))
		})
	}
}

func TestANilPermitAdmitsNothing(t *testing.T) {
	var permit *policy.Permit
	for _, verb := range []policy.Verb{policy.Create, policy.Update, policy.Delete} {
		require.Equal(t, policy.Refuse, permit.Rule(policy.Write{Verb: verb, Ref: ot.ConfigMap("a")}).Decision, verb)
	}
}

func TestADeleteCarriesTheUIDThatWasPlanned(t *testing.T) {
	a := ot.ConfigMap("a")
	permit := permitFor(t, only(plan.Delete, a))
	write := policy.Write{Verb: policy.Delete, Ref: a, Looked: true, Live: ot.Live(a, "namesake").Build()}

	var requests sync.WaitGroup
	for range 4 {
		requests.Go(func() { assert.Equal(t, policy.Ruling{Decision: policy.Admit, UID: "a"}, permit.Rule(write)) })
	}
	requests.Wait()
}

func TestAReplacementIsNotDeletedOnceItIsWritten(t *testing.T) {
	a := ot.ConfigMap("a")
	permit := permitFor(t, only(plan.Replace, a))
	remove := policy.Write{Verb: policy.Delete, Ref: a}

	require.Equal(t, policy.Admit, permit.Rule(remove).Decision)
	require.Equal(t, policy.Admit, permit.Rule(policy.Write{Verb: policy.Create, Ref: a}).Decision)
	require.Equal(t, policy.Refuse, rule(permit, remove, ot.Live(a, "new").Marked(ot.OwnMark()).Build()).Decision)
	require.Equal(t, policy.Absent, rule(permit, remove, nil).Decision)
}

func TestHelmMayDeleteTheVeryClaimThatItsHookMade(t *testing.T) {
	scratch := ot.Claim("scratch")
	upgrade := only(plan.Update, ot.Release("web"))
	upgrade.Open = true
	permit := permitFor(t, upgrade)
	permit.Created(scratch, "made")

	remove := policy.Write{Verb: policy.Delete, Ref: scratch}
	require.Equal(t, policy.Admit, rule(permit, remove, ot.Live(scratch, "made").Hook().Build()).Decision)
	require.Equal(t, policy.Refuse, rule(permit, remove, ot.Live(scratch, "namesake").Hook().Build()).Decision)
}

func TestAnObjectOfAnotherStacksReleaseIsNotDeleted(t *testing.T) {
	a, web, inv := ot.ConfigMap("a"), ot.Release("web"), emptyInventory()
	inv.Entries = checkpointtest.ByRef(checkpointtest.Entry(a, "ours"), checkpointtest.Entry(web, ""))
	inv.Releases[web] = inventory.Release{Exists: true, Mark: ot.OtherMark()}
	inv.Live[a] = ot.Live(a, "theirs").In(web).Build()

	permit, _ := policy.Gate(plan.Derive(plan.Declaration{}, inv, diff.Rules{}).Set, inv, policy.Allow{MaxDeletes: 9})
	require.Equal(t, policy.Ruling{}, rule(permit, policy.Write{Verb: policy.Delete, Ref: a}, inv.Live[a]))
}

func TestAHookOfAnotherReleaseIsNotDeleted(t *testing.T) {
	upgrade := only(plan.Update, ot.Release("web"))
	upgrade.Open = true
	job, permit := ot.Job("migrate"), permitFor(t, upgrade)
	theirs := ot.Live(job, "theirs").Hook().In(ot.Release("db")).Build()

	require.Equal(t, policy.Ruling{}, rule(permit, policy.Write{Verb: policy.Delete, Ref: job}, theirs))
}

func TestAPlannedHookMayDeleteOnlyWhatItHasMade(t *testing.T) {
	job := ot.Job("migrate")
	set := only(plan.Create, job)
	set.Changes[0].Origin.Hook.Events, set.Changes[0].Live = "pre-upgrade", nil
	permit, remove := permitFor(t, set), policy.Write{Verb: policy.Delete, Ref: job}

	require.Equal(t, policy.Refuse, rule(permit, remove, ot.Live(job, "made").Hook().Build()).Decision)
	require.Equal(t, policy.Admit, permit.Rule(policy.Write{Verb: policy.Create, Ref: job}).Decision)
	permit.Created(job, "made")
	require.Equal(t, policy.Ruling{Decision: policy.Admit, UID: "made"}, rule(permit, remove, ot.Live(job, "made").Build()))
	require.Equal(t, policy.Refuse, rule(permit, remove, ot.Live(job, "namesake").Hook().Build()).Decision)
}

func TestAPlannedCreateMustFindTheNameFree(t *testing.T) {
	a, account := ot.ConfigMap("a"), object.Ref{Kind: "ServiceAccount", Namespace: ot.Namespace, Name: "default"}
	for name, c := range map[string]struct {
		newcomer        ot.Builder
		adopt, admitted bool
	}{
		"someone's":              {newcomer: ot.Live(a, "uid").Written("kubectl-create", "data", 1)},
		"someone's, adopted":     {newcomer: ot.Live(a, "uid"), adopt: true, admitted: true},
		"another stack's":        {newcomer: ot.Live(a, "uid").Marked(ot.OtherMark()), adopt: true},
		"a twin's":               {newcomer: ot.Live(a, "uid").Marked(ot.OtherBackendMark())},
		"the stack's own":        {newcomer: ot.Live(a, "uid").Marked(ot.OwnMark()), admitted: true},
		"made by an earlier try": {newcomer: ot.Live(a, "uid").Written("applier", "data", 1), admitted: true},
		"made by Kubernetes":     {newcomer: ot.Live(account, "uid"), admitted: true},
	} {
		live := c.newcomer.Build()
		set := plan.Set{Changes: []*plan.Change{{Action: plan.Create, Ref: object.RefOf(live)}}}
		permit, refusal := policy.Gate(set, emptyInventory(), policy.Allow{Adopt: c.adopt})
		require.Nil(t, refusal)

		apply := policy.Write{Verb: policy.Update, Ref: object.RefOf(live), Manager: "applier"}
		require.Equal(t, policy.Ruling{Decision: policy.Admit, IfAbsent: true}, permit.Rule(apply), name)

		apply.Looked = true
		apply.Live = live
		ruling := permit.Rule(apply)
		require.Equal(t, c.admitted, ruling.Decision == policy.Admit, name)
		require.False(t, ruling.IfAbsent, name)
	}
}

func TestWhatTheRunHasMadeMayBeAppliedByAnotherManager(t *testing.T) {
	a := ot.ConfigMap("a")
	for _, set := range []plan.Set{{Open: true}, {Changes: []*plan.Change{{Action: plan.Create, Ref: a}}}} {
		permit := permitFor(t, set)
		permit.Created(a, "made")
		for uid, want := range map[string]policy.Decision{"made": policy.Admit, "another": policy.Refuse} {
			live := ot.Live(a, uid).Written("first", "data", 1).Build()
			second := policy.Write{Verb: policy.Update, Ref: a, Manager: "second", Body: object.Stub(a, "v1"), Looked: true, Live: live}
			require.Equal(t, want, permit.Rule(second).Decision, uid)
		}
	}
}

func TestAnUnforeseenCreateMayBeTriedAgainOnlyOverItsOwnObject(t *testing.T) {
	a := ot.ConfigMap("generated")
	for writer, want := range map[string]policy.Decision{"applier": policy.Admit, "someone": policy.Refuse} {
		permit := permitFor(t, plan.Set{Open: true})
		apply := policy.Write{Verb: policy.Update, Ref: a, Manager: "applier", Body: object.Stub(a, "v1")}
		require.Equal(t, policy.Admit, rule(permit, apply, nil).Decision)

		require.Equal(t, want, rule(permit, apply, ot.Live(a, "uid").Written(writer, "data", 1).Build()).Decision, writer)
	}
}

func TestAWriteThatHasNotArrivedMayBeSentAgain(t *testing.T) {
	permit := permitFor(t, plan.Set{Open: true})
	write := policy.Write{Verb: policy.Update, Ref: ot.ConfigMap("a"), Body: ot.New(ot.ConfigMap("a")).Build()}
	for range 2 {
		require.Equal(t, policy.Admit, rule(permit, write, nil).Decision)
	}
}
