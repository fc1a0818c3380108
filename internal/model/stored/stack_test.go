package stored_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/checkpoint"
	st "github.com/belay/belay/internal/model/checkpoint/checkpointtest"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/stored"
)

func stackOf(state *checkpoint.State, items ...inventory.Item) stored.Stack {
	stack := stored.Stack{Name: st.Name(), State: state, Baseline: inventory.Baseline{}.Clone()}
	for _, item := range items {
		stack.Baseline.Items[item.Ref] = item
	}
	return stack
}

func TestOnlyTwoUIDsTellClustersApart(t *testing.T) {
	require.Equal(t, stored.Same, stored.MatchCluster("a", "a"))
	require.Equal(t, stored.Other, stored.MatchCluster("a", "b"))
	require.Equal(t, stored.Unproved, stored.MatchCluster("a", ""))
	require.Equal(t, stored.Unproved, stored.MatchCluster("", "a"))
	require.Equal(t, stored.Unproved, stored.MatchCluster("", ""))
}

func TestAnUnboundStackKeepsItsMark(t *testing.T) {
	stack := stackOf(st.New())
	stack.Identity = stored.Identity{UID: "a", Anchors: map[string]string{"b": "c"}, Backend: ot.OwnMark().Backend}
	bound := stack.Identity
	stack.Identity = bound.Unbound()

	require.Equal(t, ot.OwnMark(), stack.Mark())
	require.False(t, bound.Equal(stack.Identity))
	require.True(t, stack.Identity.Equal(stored.Identity{Backend: bound.Backend, Anchors: map[string]string{}}))
}

func TestAReleaseIsForgottenWithItsObjectsEverywhere(t *testing.T) {
	web, member, other := ot.Release("web"), ot.ConfigMap("member"), ot.ConfigMap("other")
	state := st.New(st.Entry(other, "1")).Holding(st.Name(), web, checkpoint.Member{Ref: member, Version: "v1"})
	stack := stackOf(state, inventory.Item{Ref: web}, inventory.Item{Ref: member, Release: web}, inventory.Item{Ref: other})
	stack.Journal = &stored.Journal{Pending: []plan.Pending{{Ref: member, Release: web}, {Ref: other}}}

	left := stack.Without(map[object.Ref]bool{web: true})

	require.Equal(t, []object.Ref{other}, object.Sorted(left.State.Resources()))
	require.Equal(t, []object.Ref{other}, object.Sorted(left.Baseline.Items))
	require.Equal(t, []plan.Pending{{Ref: other}}, left.Journal.Pending)
	require.Len(t, stack.Baseline.Items, 3, "the stack itself is left as it was")
	require.Len(t, stack.Journal.Pending, 2)
}

func TestWhatIsStoredTellsWhetherWorkloadsHaveDeployed(t *testing.T) {
	a := ot.ConfigMap("a")
	require.False(t, stackOf(st.New(st.Entry(a, "1")), inventory.Item{Ref: a}).HasWorkloads())
	require.True(t, stackOf(st.New(), inventory.Item{Ref: a, Workload: "app"}).HasWorkloads())
	require.True(t, stackOf(st.New().Holding(st.Name(), ot.Release("web"))).HasWorkloads())
}

func TestAProgramsIgnoreChangesAreAmongTheRules(t *testing.T) {
	a := ot.ConfigMap("a")
	stack := stackOf(st.New(st.With(st.Entry(a, "1"), "ignoreChanges", `["data.key", "not a path"]`)))

	patterns := stack.Rules(stored.Guards{}).IgnoreChanges[a]
	require.Len(t, patterns, 1)
	require.True(t, patterns[0].Covers(object.Path{{Field: "data"}, {Field: "key"}}))
	require.True(t, stack.Inventory(stored.Guards{}).Tracks(a))
}

func TestAStackWithNoStateSaysHowToStart(t *testing.T) {
	require.NoError(t, stackOf(st.New()).RequireState())
	require.True(t, fault.Is(stackOf(nil).RequireState(), fault.Input))
}

func TestWhatAJournalIsOf(t *testing.T) {
	kinds := func(j *stored.Journal) []bool { return []bool{j.IsApply(), j.IsRefresh(), j.IsDamaged()} }

	require.Equal(t, []bool{false, false, false}, kinds(nil))
	require.Equal(t, []bool{true, false, false}, kinds(&stored.Journal{}))
	require.Equal(t, []bool{false, true, false}, kinds(&stored.Journal{Refresh: &stored.Refresh{}}))
	require.Equal(t, []bool{true, false, true}, kinds(&stored.Journal{Damaged: true}))
}
