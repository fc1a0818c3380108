package guard_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/change"
	"github.com/belay/belay/internal/guard"
	"github.com/belay/belay/internal/object"
	ot "github.com/belay/belay/internal/object/objecttest"
)

func TestAnUnforeseenReplacementGetsWhatIsLeftOfTheBudget(t *testing.T) {
	permit, objection := guard.Gate(only(change.Delete, ot.ConfigMap("planned")), emptyInventory(), guard.Allow{MaxDeletes: 2})
	require.Nil(t, objection)

	for _, c := range []struct {
		ref                 object.Ref
		generated, admitted bool
	}{
		{ot.Claim("holds-data"), false, false},
		{ot.Job("second"), false, true},
		{ot.Job("third"), false, false},
		{ot.ConfigMap("generated"), true, true},
	} {
		late := planned(change.Replace, c.ref, own(change.Risk{Uncounted: c.generated}))
		require.Equal(t, c.admitted, permit.Extend(late) == nil, c.ref)
		ruling := rule(permit, guard.Write{Verb: guard.Delete, Ref: c.ref}, late.Live)
		require.Equal(t, c.admitted, ruling.Decision == guard.Admit, c.ref)
	}
}

func TestASparedDeleteIsNoFault(t *testing.T) {
	a := ot.ConfigMap("a")
	apply := guard.Apply{Pending: []change.Pending{{Op: change.Delete, Ref: a, UID: "uid"}}, After: emptyInventory(),
		Claims: guard.Claims{Complete: true}}
	apply.After.Live[a] = ot.Live(a, "uid").Build()
	require.Error(t, guard.JudgeApply(apply).Err())

	apply.Spared = refSet{a: true}
	require.NoError(t, guard.JudgeApply(apply).Err())
}

func TestAnObjectIsDeletedAfterItsPatchIsTakenBackButNotAfterItsOwnApply(t *testing.T) {
	a := ot.ConfigMap("a")
	for manager, want := range map[string]guard.Decision{"patcher": guard.Admit, ot.OwnMark().Manager: guard.Refuse} {
		set := only(change.Delete, a)
		patch := &change.Change{Op: change.Update, Ref: a, Apply: change.Apply{Patch: true}}
		set.Changes = append(set.Changes, patch)
		permit, objection := guard.Gate(set, emptyInventory(), guard.Allow{MaxDeletes: 1})
		require.Nil(t, objection)

		sent := object.Stub(a, "v1")
		object.Annotate(sent, map[string]string{object.AnnotationManager: manager})
		live := set.Changes[0].Live
		require.Equal(t, guard.Admit, rule(permit, guard.Write{Verb: guard.Update, Ref: a, Body: sent}, live).Decision)
		require.Equal(t, want, rule(permit, guard.Write{Verb: guard.Delete, Ref: a}, live).Decision, manager)
	}
}
