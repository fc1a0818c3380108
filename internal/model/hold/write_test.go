package hold_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/hold"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
)

// planOver returns the plan that takes live objects, which were deployed as one version, to another.
func planOver(t *testing.T, live map[object.Ref]*object.Object, deployed, wanted version) *plan.Plan {
	part := partOf(live, wanted.objects(t))
	part.Inventory.Live = live
	part.Inventory.Baseline.Items = map[object.Ref]inventory.Item{}
	for ref, o := range deployed.objects(t) {
		part.Inventory.Baseline.Items[ref] = inventory.Item{Ref: ref, Fields: o.Object}
	}
	return &plan.Plan{Parts: []*plan.Part{part}}
}

func TestAnUndoHoldsWhatWasDeployedAndNotWhatWasLive(t *testing.T) {
	const good, bad, fix version = "image=shop:1", "image=shop:2", "image=shop:3"
	for name, live := range map[string]map[object.Ref]*object.Object{
		"a hot fix":        version("image=shop:hot").objects(t),
		"set back by hand": good.objects(t),
		"other drift":      version("image=shop:2 a=hot").objects(t),
		"deleted":          nil,
	} {
		p := planOver(t, live, bad, good)
		undone := hold.Undone{}.AfterUndo(hold.WritesOfUndo(p, &plan.Undo{}), "ada", time.Time{})

		require.Len(t, undone, 1, name)
		require.Len(t, undone.Returns(writes(t, good, bad)), 1, name)
		require.Empty(t, undone.Returns(writes(t, good, fix)), name)
		require.Empty(t, undone.Returns(writes(t, good, "a=hot")), name)
	}
}

func TestDriftInWhatAnUndoLeavesAloneIsNotUndone(t *testing.T) {
	p := planOver(t, version("a=hot").objects(t), "", "a=hot")
	require.Len(t, hold.MadeByHand(p, &plan.Undo{}), 1)

	settings := hold.MadeByHand(p, &plan.Undo{})[0].Ref
	require.Empty(t, hold.MadeByHand(p, &plan.Undo{Retained: map[object.Ref]string{settings: "it stays"}}))
	p.Parts[0].Untouched = map[object.Ref]bool{settings: true}
	require.Empty(t, hold.MadeByHand(p, &plan.Undo{}))
}

func TestARunThatWasNotJudgedHidesNoBadVersion(t *testing.T) {
	const good, bad version = "image=shop:1", "image=shop:2"
	afterFailedDeploy := planOver(t, bad.objects(t), good, good)
	for ref, item := range afterFailedDeploy.Parts[0].Inventory.Baseline.Items {
		item.Tainted = true
		afterFailedDeploy.Parts[0].Inventory.Baseline.Items[ref] = item
	}
	undone := hold.Undone{}.AfterUndo(hold.WritesOfUndo(afterFailedDeploy, &plan.Undo{}), "ada", time.Time{})

	afterKilledUndo := planOver(t, good.objects(t), bad, bad)
	require.Len(t, undone.Returns(hold.WritesOf(afterKilledUndo)), 1)
}
