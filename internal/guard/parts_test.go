package guard_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/change"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/guard"
	"github.com/belay/belay/internal/object"
	ot "github.com/belay/belay/internal/object/objecttest"
)

func TestClustersShareOneBudget(t *testing.T) {
	ref := ot.ConfigMap("a")
	deleting := guard.Part{Inventory: emptyInventory(),
		Set: change.Set{Changes: []*change.Change{planned(change.Delete, ref, own(change.Risk{}))}}}
	declaring := guard.Part{Inventory: emptyInventory(), Set: change.Set{Declared: map[object.Ref]bool{ref: true}}}

	_, objection := guard.GateParts([]guard.Part{deleting, deleting}, guard.Allow{MaxDeletes: 1})
	require.NotNil(t, objection, "one name on two clusters is two deletes")
	require.True(t, fault.Is(objection.Refusal(), fault.MaxDeletes))

	permits, objection := guard.GateParts([]guard.Part{deleting, declaring}, guard.Allow{MaxDeletes: 1})
	require.Nil(t, objection, "what one cluster declares does not bind another")
	require.Len(t, permits, 2)
}

func TestFinishedJobCostsNoBudget(t *testing.T) {
	for condition, costs := range map[string]bool{"Complete": false, "Failed": false, "Suspended": true} {
		c := planned(change.Replace, ot.Job("migrate"), own(change.Risk{}))
		c.Live.Object["status"] = map[string]any{"conditions": []any{map[string]any{"type": condition, "status": "True"}}}

		part := guard.Part{Inventory: emptyInventory(), Set: change.Set{Changes: []*change.Change{c}}}
		_, objection := guard.GateParts([]guard.Part{part}, guard.Allow{})
		require.Equal(t, costs, objection != nil, condition)
	}
}
