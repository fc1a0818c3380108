package adapter

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/model/checkpoint"
	st "github.com/belay/belay/internal/model/checkpoint/checkpointtest"
	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/stored"
)

func TestTheEngineGetsEntriesOnlyForWhatItDeletes(t *testing.T) {
	updated, replaced, early, late := ot.ConfigMap("updated"), ot.ConfigMap("replaced"), ot.Job("early"), ot.Secret("late")
	run := plan.EngineRun{Deletes: []plan.Deletion{{Ref: early, Version: "v1", Wave: 3}, {Ref: late, Version: "v1", Wave: 1}}}
	run.Operations.Then(plan.Operation{}, plan.Applies{Objects: []*plan.Apply{
		{Change: &plan.Change{Action: plan.Update, Ref: updated, Version: "v1"}},
		{Change: &plan.Change{Action: plan.Replace, Ref: replaced, Version: "v1"}},
	}})

	slice, replace, err := sliceOf(t.Context(), stored.Stack{Name: st.Name(), Key: &seal.Key{}}, run)
	require.NoError(t, err)
	require.NoError(t, slice.Verify())
	require.Equal(t, []string{slice.Resources()[replaced].URN}, replace)

	var order []object.Ref
	for _, entry := range slice.Only(checkpoint.Entry.IsResource).Entries {
		order = append(order, entry.Ref)
	}
	require.Equal(t, []object.Ref{replaced, late, early}, order, "the engine deletes the last first")
}

func TestTheProviderGetsNoMoreThanTheStateMayHave(t *testing.T) {
	ref := ot.ConfigMap("a")
	handed := func(edit func(*plan.Change)) string {
		declared := ot.New(ref).With("data.key", "value").Annotated("note", "remark").Build()
		c := &plan.Change{Action: plan.Create, Ref: ref, Version: "v1", Desired: declared}
		edit(c)
		return fmt.Sprint(resourceOf(&plan.Apply{Change: c, Declared: declared}, ot.OwnMark()).Object)
	}

	require.Regexp(t, "value.*remark", handed(func(*plan.Change) {}))
	require.NotContains(t, handed(func(c *plan.Change) { c.Secrets.Hidden = []string{"data"} }), "remark")
	require.NotRegexp(t, "value|remark", handed(func(c *plan.Change) { c.Origin.Release = ot.Release("web") }))
}
