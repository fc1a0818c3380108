package verify_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/checkpoint/checkpointtest"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/verify"
)

func appliedIn(claims verify.Claims) refSet {
	applied := refSet{}
	for _, declared := range claims.Declared {
		applied[declared.Ref] = declared.Applied
	}
	return applied
}

func TestAWorkloadsObjectIsAppliedOnlyWithAnEntryOfTheEngines(t *testing.T) {
	entered, unseen, web := ot.ConfigMap("entered"), ot.ConfigMap("unseen"), ot.Release("web")
	part := &plan.Part{Inventory: emptyInventory()}
	for _, ref := range []object.Ref{entered, unseen, web} {
		part.Expected = append(part.Expected, plan.Expected{Item: inventory.Item{Ref: ref}})
	}
	outcome := &plan.PartOutcome{Part: part, Done: refSet{entered: true, unseen: true, web: true}}
	entries := checkpointtest.ByRef(checkpointtest.Entry(entered, "uid"))

	claims := verify.Planned(outcome, true, entries)
	require.Equal(t, refSet{entered: true, unseen: false, web: true}, appliedIn(claims))
	require.True(t, claims.Whole)

	part.Changes = []*plan.Change{{Action: plan.Create, Deferred: true}}
	require.False(t, verify.Planned(outcome, true, entries).Whole, "a later round declares more")
}

func TestWhatAProgramIsTakenToHaveApplied(t *testing.T) {
	done, missed, same := ot.ConfigMap("done"), ot.ConfigMap("missed"), ot.ConfigMap("same")
	part := &plan.Part{Inventory: emptyInventory()}
	part.Inventory.Live[same] = ot.Live(same, "uid").Build()
	outcome := &plan.PartOutcome{Part: part, Done: refSet{done: true},
		Made: []*plan.Change{{Action: plan.Update, Ref: done}, {Action: plan.Update, Ref: missed}}}
	items := []inventory.Item{{Ref: done}, {Ref: missed}, {Ref: same}}

	for name, c := range map[string]struct {
		complete, partial bool
		want              refSet
	}{
		"a run that succeeded": {true, false, refSet{done: true, missed: false, same: true}},
		"one that failed":      {false, false, refSet{done: true, missed: false, same: false}},
		"one with targets":     {true, true, refSet{done: true}},
	} {
		claims := verify.Recorded(outcome, c.complete, c.partial, items, nil)
		require.Equal(t, c.want, appliedIn(claims), name)
		require.Equal(t, c.complete && !c.partial, claims.Whole, name)
	}

	claims := verify.Recorded(outcome, true, false, items, nil)
	require.Same(t, part.Inventory.Live[same], claims.Declared[2].Seen, "what changes after the plan is not taken for deployed")
}

func TestAnEditAfterThePlanIsNotTakenForWhatWasDeployed(t *testing.T) {
	a, r := ot.ConfigMap("a"), newRun()
	r.After.Entries[a] = checkpointtest.Entry(a, "a")
	declared := r.declare(a)
	declared.Applied = true // The engine has found it as declared, and there is no baseline yet.
	declared.Seen = asApplied(a, "new").Build()
	r.After.Live[a] = ot.Live(a, "a").Marked(ot.OwnMark()).With("data.other", "x").Build()

	judgement := verify.JudgeApply(r.Apply)

	require.Equal(t, "new", valueIn(judgement.Baseline, a))
	require.ErrorContains(t, judgement.Err(), "data.key")
}

func TestAReleaseIsTaintedUntilItsVanishingJobIsSeenToSucceed(t *testing.T) {
	web, job := ot.Release("web"), ot.Job("migrate")
	for _, succeeded := range []bool{false, true} {
		outcome := &plan.PartOutcome{
			Part:      &plan.Part{Inventory: emptyInventory(), Jobs: []object.Ref{job}},
			Made:      []*plan.Change{{Action: plan.Create, Ref: job, Origin: plan.Origin{Release: web}}},
			Done:      refSet{web: true},
			Succeeded: refSet{job: succeeded},
		}

		claims := verify.Recorded(outcome, false, false, []inventory.Item{{Ref: web}}, nil)
		require.Equal(t, !succeeded, claims.Declared[0].Tainted)
	}
}
