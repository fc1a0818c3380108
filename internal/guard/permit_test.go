package guard_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/change"
	"github.com/belay/belay/internal/drift"
	"github.com/belay/belay/internal/guard"
	"github.com/belay/belay/internal/inventory"
	"github.com/belay/belay/internal/object"
	ot "github.com/belay/belay/internal/object/objecttest"
	"github.com/belay/belay/internal/state/statetest"
)

func permitFor(t *testing.T, set change.Set) *guard.Permit {
	t.Helper()
	allow := guard.Allow{MaxDeletes: 9, Delete: []object.Ref{ot.Claim("named")}}
	permit, objection := guard.Gate(set, emptyInventory(), allow)
	require.Nil(t, objection)
	return permit
}

func only(op change.Op, ref object.Ref) change.Set {
	return change.Set{Changes: []*change.Change{planned(op, ref, own(change.Risk{}))}, Declared: refSet{ot.Job("declared"): true}}
}

func TestPermit(t *testing.T) {
	a, web := ot.ConfigMap("a"), ot.Release("web")
	live := func(ref object.Ref) ot.Builder { return ot.Live(ref, "uid") }
	record := func(suffix string) ot.Builder { return live(ot.Secret("sh.helm.release.v1." + suffix)) }

	upgrade, open, openUpgrade := only(change.Update, web), change.Set{Open: true}, only(change.Update, web)
	openUpgrade.Open = true
	deferred, patch, unnamedPatch := only(change.Delete, a), only(change.Update, a), only(change.Update, ot.Job(object.UnknownName))
	deferred.Changes[0].Deferred, patch.Changes[0].Patch, unnamedPatch.Changes[0].Patch = true, true, true

	for name, c := range map[string]struct {
		set      change.Set
		verb     guard.Verb
		object   ot.Builder
		admitted bool
	}{
		"a planned update":            {only(change.Update, a), guard.Update, live(a), true},
		"its object's delete":         {only(change.Update, a), guard.Delete, live(a).Marked(ot.OwnMark()), false},
		"an update that is unplanned": {only(change.Update, a), guard.Update, live(ot.Job("b")).Marked(ot.OwnMark()), false},
		"a create that is unplanned":  {only(change.Update, a), guard.Create, live(ot.Job("b")), false},
		"a write of what is to go":    {only(change.Delete, a), guard.Update, live(a), false},
		"a delete of what is dropped": {only(change.Drop, a), guard.Delete, live(a), false},
		"a delete of a later round":   {deferred, guard.Delete, live(a), false},
		"a namespace that is needed":  {change.Set{Namespaces: []string{"n"}}, guard.Create, live(object.NamespaceRef("n")), true},
		"taking a patch back":         {patch, guard.Update, live(a), true},
		"deleting its target":         {patch, guard.Delete, live(a), false},
		"a patch of an unknown name":  {unnamedPatch, guard.Update, live(ot.Job("b")), true},

		"a release's record":            {upgrade, guard.Create, record("web.v2"), true},
		"pruning its records":           {upgrade, guard.Delete, record("web.v1"), true},
		"another release's record":      {upgrade, guard.Create, record("db.v1"), false},
		"deleting that":                 {upgrade, guard.Delete, record("db.v1"), false},
		"a release's new object":        {openUpgrade, guard.Create, live(a).In(web), true},
		"an update of its object":       {openUpgrade, guard.Update, live(a).In(web), true},
		"one that a stack has taken":    {openUpgrade, guard.Update, live(a).In(web).Marked(ot.OtherMark()), false},
		"another release's object":      {openUpgrade, guard.Update, live(a).In(ot.Release("db")), false},
		"a workload's unplanned member": {upgrade, guard.Create, live(a).In(web), false},
		"its update":                    {upgrade, guard.Update, live(a).In(web), false},
		"its unplanned hook":            {upgrade, guard.Create, live(a).Hook(), false},
		"the delete of that":            {upgrade, guard.Delete, live(a).Hook(), false},
		"its unplanned delete":          {upgrade, guard.Delete, live(a).In(web), false},

		"a hook":                 {openUpgrade, guard.Create, live(a).Hook(), true},
		"a hook with no release": {only(change.Update, a), guard.Delete, live(ot.Job("b")).Hook(), false},
		"a hook's delete":        {openUpgrade, guard.Delete, live(a).Hook(), true},
		"a hook that holds data": {openUpgrade, guard.Delete, live(ot.Claim("data")).Hook(), false},
		"one that is named":      {openUpgrade, guard.Delete, live(ot.Claim("named")).Hook(), true},
		"one that is declared":   {openUpgrade, guard.Delete, live(ot.Job("declared")).Hook(), false},
		"one that is a twin's":   {openUpgrade, guard.Delete, live(a).Hook().Marked(ot.TwinMark()), false},

		"a program's unforeseen create": {open, guard.Create, live(a), true},
		"its update of its own":         {open, guard.Update, live(a).Marked(ot.OwnMark()), true},
		"of someone else's":             {open, guard.Update, live(a), false},
		"of another stack's":            {open, guard.Update, live(a).Marked(ot.OtherMark()), false},
		"its unforeseen delete":         {open, guard.Delete, live(a).Marked(ot.OwnMark()), false},
		"its new release":               {open, guard.Create, record("db.v1"), true},
		"its upgrade of a stranger's":   {open, guard.Create, record("db.v2"), false},
		"its release's ungated delete":  {openUpgrade, guard.Delete, live(a).In(web), false},
		"of what holds data":            {openUpgrade, guard.Delete, live(ot.Claim("data")).In(web), false},
	} {
		t.Run(name, func(t *testing.T) {
			o := c.object.Build()
			want := guard.Ruling{Decision: guard.Refuse}
			if c.admitted {
				want.Decision = guard.Admit
			}
			if c.admitted && c.verb == guard.Delete {
				want.UID = "uid"
			}

			require.Equal(t, want, rule(permitFor(t, c.set), guard.Write{Verb: c.verb, Ref: object.RefOf(o), Body: o}, o))
		})
	}
}

func TestANilPermitAdmitsNothing(t *testing.T) {
	var permit *guard.Permit
	for _, verb := range []guard.Verb{guard.Create, guard.Update, guard.Delete} {
		require.Equal(t, guard.Refuse, permit.Rule(guard.Write{Verb: verb, Ref: ot.ConfigMap("a")}).Decision, verb)
	}
}

func TestADeleteCarriesTheUIDThatWasPlanned(t *testing.T) {
	a := ot.ConfigMap("a")
	permit := permitFor(t, only(change.Delete, a))
	write := guard.Write{Verb: guard.Delete, Ref: a, Looked: true, Live: ot.Live(a, "namesake").Build()}

	var requests sync.WaitGroup
	for range 4 {
		requests.Go(func() { assert.Equal(t, guard.Ruling{Decision: guard.Admit, UID: "a"}, permit.Rule(write)) })
	}
	requests.Wait()
}

func TestAReplacementIsNotDeletedOnceItIsWritten(t *testing.T) {
	a := ot.ConfigMap("a")
	permit := permitFor(t, only(change.Replace, a))
	remove := guard.Write{Verb: guard.Delete, Ref: a}

	require.Equal(t, guard.Admit, permit.Rule(remove).Decision)
	require.Equal(t, guard.Admit, permit.Rule(guard.Write{Verb: guard.Create, Ref: a}).Decision)
	require.Equal(t, guard.Refuse, rule(permit, remove, ot.Live(a, "new").Marked(ot.OwnMark()).Build()).Decision)
	require.Equal(t, guard.Absent, rule(permit, remove, nil).Decision)
}

func TestHelmMayDeleteTheVeryClaimThatItsHookMade(t *testing.T) {
	scratch := ot.Claim("scratch")
	upgrade := only(change.Update, ot.Release("web"))
	upgrade.Open = true
	permit := permitFor(t, upgrade)
	permit.Created(scratch, "made")

	remove := guard.Write{Verb: guard.Delete, Ref: scratch}
	require.Equal(t, guard.Admit, rule(permit, remove, ot.Live(scratch, "made").Hook().Build()).Decision)
	require.Equal(t, guard.Refuse, rule(permit, remove, ot.Live(scratch, "namesake").Hook().Build()).Decision)
}

func TestAnObjectOfAnotherStacksReleaseIsNotDeleted(t *testing.T) {
	a, web, inv := ot.ConfigMap("a"), ot.Release("web"), emptyInventory()
	inv.Entries = statetest.ByRef(statetest.Entry(a, "ours"), statetest.Entry(web, ""))
	inv.Releases[web] = inventory.Release{Exists: true, Mark: ot.OtherMark()}
	inv.Live[a] = ot.Live(a, "theirs").In(web).Build()

	permit, _ := guard.Gate(change.Derive(change.Declaration{}, inv, drift.Rules{}), inv, guard.Allow{MaxDeletes: 9})
	require.Equal(t, guard.Ruling{}, rule(permit, guard.Write{Verb: guard.Delete, Ref: a}, inv.Live[a]))
}

func TestAHookOfAnotherReleaseIsNotDeleted(t *testing.T) {
	upgrade := only(change.Update, ot.Release("web"))
	upgrade.Open = true
	job, permit := ot.Job("migrate"), permitFor(t, upgrade)
	theirs := ot.Live(job, "theirs").Hook().In(ot.Release("db")).Build()

	require.Equal(t, guard.Ruling{}, rule(permit, guard.Write{Verb: guard.Delete, Ref: job}, theirs))
}

func TestAPlannedHookMayDeleteOnlyWhatItHasMade(t *testing.T) {
	job := ot.Job("migrate")
	set := only(change.Create, job)
	set.Changes[0].Hook, set.Changes[0].Live = "pre-upgrade", nil
	permit, remove := permitFor(t, set), guard.Write{Verb: guard.Delete, Ref: job}

	require.Equal(t, guard.Refuse, rule(permit, remove, ot.Live(job, "made").Hook().Build()).Decision)
	require.Equal(t, guard.Admit, permit.Rule(guard.Write{Verb: guard.Create, Ref: job}).Decision)
	permit.Created(job, "made")
	require.Equal(t, guard.Ruling{Decision: guard.Admit, UID: "made"}, rule(permit, remove, ot.Live(job, "made").Build()))
	require.Equal(t, guard.Refuse, rule(permit, remove, ot.Live(job, "namesake").Hook().Build()).Decision)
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
		"a twin's":               {newcomer: ot.Live(a, "uid").Marked(ot.TwinMark())},
		"the stack's own":        {newcomer: ot.Live(a, "uid").Marked(ot.OwnMark()), admitted: true},
		"made by an earlier try": {newcomer: ot.Live(a, "uid").Written("applier", "data", 1), admitted: true},
		"made by Kubernetes":     {newcomer: ot.Live(account, "uid"), admitted: true},
	} {
		live := c.newcomer.Build()
		set := change.Set{Changes: []*change.Change{{Op: change.Create, Ref: object.RefOf(live)}}}
		permit, objection := guard.Gate(set, emptyInventory(), guard.Allow{Adopt: c.adopt})
		require.Nil(t, objection)

		apply := guard.Write{Verb: guard.Update, Ref: object.RefOf(live), Manager: "applier"}
		require.Equal(t, guard.Ruling{Decision: guard.Admit, IfAbsent: true}, permit.Rule(apply), name)

		apply.Looked = true
		apply.Live = live
		ruling := permit.Rule(apply)
		require.Equal(t, c.admitted, ruling.Decision == guard.Admit, name)
		require.False(t, ruling.IfAbsent, name)
	}
}
