package orchestrator

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/change"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/guard"
	"github.com/belay/belay/internal/inventory"
	ot "github.com/belay/belay/internal/object/objecttest"
)

func TestALaterRoundRemovesOnlyWhatTheFirstHasShown(t *testing.T) {
	ref := ot.ConfigMap("a")
	deleting := change.Set{Changes: []*change.Change{{Op: change.Delete, Ref: ref, Live: ot.Live(ref, "uid").Build(),
		Risk: change.Risk{Owner: inventory.Owner{Whose: inventory.Ours}}}}}
	gateAfter := func(first change.Set) *guard.Objection {
		_, objection := guard.Gate(deleting, inventory.Inventory{}, limits{}.afterFirstRound(first).forGate(deleting))
		return objection
	}

	require.Nil(t, gateAfter(deleting))
	require.Equal(t, fault.StalePlan, gateAfter(change.Set{}).Refusal().Reason)
}
