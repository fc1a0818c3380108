package policy_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/policy"
)

func TestClustersShareOneBudget(t *testing.T) {
	ref := ot.ConfigMap("a")
	deleting := &plan.Part{Inventory: emptyInventory(),
		Set: plan.Set{Changes: []*plan.Change{planned(plan.Delete, ref, own(plan.Change{}))}}}
	declaring := &plan.Part{Inventory: emptyInventory(), Set: plan.Set{Declared: map[object.Ref]bool{ref: true}}}

	_, refusal := policy.GateParts([]*plan.Part{deleting, deleting}, policy.Allow{MaxDeletes: 1})
	require.NotNil(t, refusal, "one name on two clusters is two deletes")
	require.True(t, fault.Is(refusal.Err(), fault.MaxDeletes))

	permits, refusal := policy.GateParts([]*plan.Part{deleting, declaring}, policy.Allow{MaxDeletes: 1})
	require.Nil(t, refusal, "what one cluster declares does not bind another")
	require.Len(t, permits, 2)
}

func TestFinishedJobCostsNoBudget(t *testing.T) {
	for condition, costs := range map[string]bool{"Complete": false, "Failed": false, "Suspended": true} {
		c := planned(plan.Replace, ot.Job("migrate"), own(plan.Change{}))
		c.Live.Object["status"] = map[string]any{"conditions": []any{map[string]any{"type": condition, "status": "True"}}}

		part := &plan.Part{Inventory: emptyInventory(), Set: plan.Set{Changes: []*plan.Change{c}}}
		_, refusal := policy.GateParts([]*plan.Part{part}, policy.Allow{})
		require.Equal(t, costs, refusal != nil, condition)
	}
}
