package orchestrator

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/inventory"
	ot "github.com/belay/belay/internal/model/object/objecttest"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/policy"
)

func TestALaterRoundRemovesOnlyWhatTheFirstHasShown(t *testing.T) {
	ref := ot.ConfigMap("a")
	deleting := plan.Set{Changes: []*plan.Change{{Op: plan.Delete, Ref: ref, Live: ot.Live(ref, "uid").Build(),
		Risk: plan.Risk{Owner: inventory.Owner{Whose: inventory.Ours}}}}}
	gateAfter := func(first plan.Set) *policy.Objection {
		_, objection := policy.Gate(deleting, inventory.Inventory{}, limits{}.afterFirstRound(first).forGate(deleting))
		return objection
	}

	require.Nil(t, gateAfter(deleting))
	require.Equal(t, fault.StalePlan, gateAfter(plan.Set{}).Refusal().Reason)
}
