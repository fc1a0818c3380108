package guard_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/change"
	"github.com/belay/belay/internal/drift"
	"github.com/belay/belay/internal/guard"
	"github.com/belay/belay/internal/inventory"
	"github.com/belay/belay/internal/object"
	ot "github.com/belay/belay/internal/object/objecttest"
	"github.com/belay/belay/internal/state/statetest"
)

func TestAnObjectOfAnotherStacksReleaseIsNotDeleted(t *testing.T) {
	a, web, inv := ot.ConfigMap("a"), ot.Release("web"), emptyInventory()
	inv.Entries = statetest.ByRef(statetest.Entry(a, "ours"), statetest.Entry(web, ""))
	inv.Releases[web] = inventory.Release{Exists: true, Mark: ot.OtherMark()}
	inv.Live[a] = ot.Live(a, "theirs").In(web).Build()

	permit, _ := guard.Gate(change.Derive(change.Declaration{}, inv, drift.Rules{}), inv, guard.Allow{MaxDeletes: 9})
	require.Equal(t, guard.Ruling{}, rule(permit, guard.Write{Verb: guard.Delete, Ref: a}, inv.Live[a]))
}

func TestANamespaceThatIsCollectedTakesNothingDeclared(t *testing.T) {
	tenant, space := object.Ref{Group: "example.com", Kind: "Tenant", Name: "t"}, object.NamespaceRef(ot.Namespace)
	removal := planned(change.Delete, tenant, own(change.Risk{Takes: []object.Ref{space}}))
	set := change.Set{Changes: []*change.Change{removal}, Declared: refSet{ot.Claim("data"): true}}

	_, objection := guard.Gate(set, emptyInventory(), guard.Allow{MaxDeletes: 2, Delete: []object.Ref{space}})
	require.NotNil(t, objection)
}

func TestAHookOfAnotherReleaseIsNotDeleted(t *testing.T) {
	job, permit := ot.Job("migrate"), permitFor(t, only(change.Update, ot.Release("web")))
	theirs := ot.Live(job, "theirs").Hook().In(ot.Release("db")).Build()

	require.Equal(t, guard.Ruling{}, rule(permit, guard.Write{Verb: guard.Delete, Ref: job}, theirs))
}

func TestNoClaimIsBelievedWithoutALook(t *testing.T) {
	a := ot.ConfigMap("a")

	for name, claim := range map[string]func(*run){
		"complete, with an object never made": func(r *run) {
			r.announce(change.Create, a)
			r.declare(a)
		},
		"applied, with no request and the old value live": func(r *run) {
			r.had(a, "old")
			r.announce(change.Update, a)
			r.declare(a).Applied = true
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRun()
			claim(r)

			judgement := guard.JudgeApply(r.Apply)
			require.Error(t, judgement.Err(), "the baseline has %+v", judgement.Baseline.Items[a])
		})
	}
}
