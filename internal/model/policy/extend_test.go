package policy_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/policy"
)

func TestAnUnforeseenReplacementGetsWhatIsLeftOfTheBudget(t *testing.T) {
	permit, refusal := policy.Gate(only(plan.Delete, ot.ConfigMap("planned")), emptyInventory(), policy.Allow{MaxDeletes: 2})
	require.Nil(t, refusal)

	for _, c := range []struct {
		ref                 object.Ref
		generated, admitted bool
	}{
		{ot.Claim("holds-data"), false, false},
		{ot.Job("second"), false, true},
		{ot.Job("third"), false, false},
		{ot.ConfigMap("generated"), true, true},
	} {
		late := planned(plan.Replace, c.ref, own(plan.Change{}))
		if c.generated {
			late.Exempt = plan.Uncounted
		}
		require.Equal(t, c.admitted, permit.Extend(late) == nil, c.ref)
		ruling := rule(permit, policy.Write{Verb: policy.Delete, Ref: c.ref}, late.Live)
		require.Equal(t, c.admitted, ruling.Decision == policy.Admit, c.ref)
	}
}

func TestAnObjectIsDeletedAfterItsPatchIsTakenBackButNotAfterItsOwnApply(t *testing.T) {
	a := ot.ConfigMap("a")
	for manager, want := range map[string]policy.Decision{"patcher": policy.Admit, ot.OwnMark().Manager: policy.Refuse} {
		set := only(plan.Delete, a)
		patch := &plan.Change{Action: plan.Update, Ref: a, Origin: plan.Origin{Role: plan.Patched}}
		set.Changes = append(set.Changes, patch)
		permit, refusal := policy.Gate(set, emptyInventory(), policy.Allow{MaxDeletes: 1})
		require.Nil(t, refusal)

		sent := object.Stub(a, "v1")
		object.Annotate(sent, map[string]string{object.AnnotationManager: manager})
		live := set.Changes[0].Live
		require.Equal(t, policy.Admit, rule(permit, policy.Write{Verb: policy.Update, Ref: a, Body: sent}, live).Decision)
		require.Equal(t, want, rule(permit, policy.Write{Verb: policy.Delete, Ref: a}, live).Decision, manager)
	}
}
