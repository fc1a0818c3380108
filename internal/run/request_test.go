package run

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/store"
)

func deleting(size int, refs ...object.Ref) *plan.Plan {
	part := &plan.Part{Set: plan.Set{Size: size}}
	for _, ref := range refs {
		part.Changes = append(part.Changes, &plan.Change{Action: plan.Delete, Ref: ref, Live: ot.Live(ref, "uid").Build(),
			Owner: inventory.Owner{Ownership: inventory.Ours}})
	}
	return &plan.Plan{Parts: []*plan.Part{part}}
}

func TestABudgetGoesByTheSizeOfTheStack(t *testing.T) {
	a, b := ot.ConfigMap("a"), ot.ConfigMap("b")

	_, err := gate(deleting(10, a, b), Limits{})
	require.NoError(t, err)
	_, err = gate(deleting(5, a, b), Limits{})
	require.True(t, fault.Is(err, fault.MaxDeletes))
	_, err = gate(deleting(2, a, b), Limits{Deletes: unlimited})
	require.NoError(t, err)
}

func TestALaterRoundRemovesOnlyWhatTheFirstHasShown(t *testing.T) {
	later := deleting(1, ot.ConfigMap("a"))
	limits := Limits{Deletes: "0"}

	_, err := gate(later, limits.after(later))
	require.NoError(t, err)
	_, err = gate(later, limits.after(deleting(1)))
	require.True(t, fault.Is(err, fault.StalePlan))
}

func TestAnUndoKnowsWhatTheLaterRevisionsHaveDone(t *testing.T) {
	made, back := ot.ConfigMap("made"), ot.ConfigMap("back")
	to := earlier{undo: &plan.Undo{Deleted: map[object.Ref]*object.Object{}, Dropped: map[object.Ref]bool{},
		Made: map[object.Ref]bool{}, Changed: map[object.Ref]bool{}}}

	to.takeIn(store.Entry{Steps: []store.Step{{Action: plan.Create, Ref: made}, {Action: plan.Drop, Ref: back}}}, nil)
	require.True(t, to.undo.Dropped[back])

	gone := ot.New(ot.Claim("gone")).Build()
	later := store.Entry{Steps: []store.Step{{Action: plan.Update, Ref: made}, {Action: plan.Adopt, Ref: back}}}
	to.takeIn(later, []*object.Object{gone})
	require.Equal(t, map[object.Ref]bool{made: true}, to.undo.Made)
	require.False(t, to.undo.Dropped[back], "the stack has taken it back since")
	require.Same(t, gone, to.undo.Deleted[ot.Claim("gone")])
}
