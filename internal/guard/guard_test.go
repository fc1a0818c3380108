package guard_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/guard"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/orchestrator/result"
)

func TestJudgeRefresh(t *testing.T) {
	drops := func(evidence ...guard.Evidence) (all []guard.Drop) {
		for _, e := range evidence {
			all = append(all, guard.Drop{Evidence: e})
		}
		return all
	}
	for name, c := range map[string]struct {
		refresh guard.Refresh
		reason  result.Reason
		needed  int
	}{
		"nothing dropped":            {guard.Refresh{Doubt: "down"}, "", 0},
		"gone, within budget":        {guard.Refresh{Drops: drops(guard.Gone), MaxShrink: 1}, "", 0},
		"gone, over budget":          {guard.Refresh{Drops: drops(guard.Gone, guard.Gone), MaxShrink: 1}, result.ReasonMaxShrink, 2},
		"a Job that removed itself":  {guard.Refresh{Drops: []guard.Drop{{Evidence: guard.Gone, SelfDeleting: true}}}, "", 0},
		"such a Job, still there":    {guard.Refresh{Drops: []guard.Drop{{Evidence: guard.Alive, SelfDeleting: true}}}, result.ReasonUnconfirmed, 0},
		"alive, whatever the flag":   {guard.Refresh{Drops: drops(guard.Gone, guard.Alive), MaxShrink: 9, Explicit: true}, result.ReasonUnconfirmed, 0},
		"no evidence":                {guard.Refresh{Drops: []guard.Drop{{}}, MaxShrink: 9, Explicit: true}, result.ReasonUnconfirmed, 0},
		"gone, on a doubted cluster": {guard.Refresh{Drops: drops(guard.Gone), MaxShrink: 9, Doubt: "other"}, result.ReasonUnconfirmed, 0},
		"rebound, on one too":        {guard.Refresh{Rebound: 1, Doubt: "other"}, result.ReasonUnconfirmed, 0},
		"another cloud's":            {guard.Refresh{Drops: drops(guard.Unwitnessed), MaxShrink: 9}, result.ReasonUnconfirmed, 1},
		"another cloud's, allowed":   {guard.Refresh{Drops: drops(guard.Unwitnessed), MaxShrink: 1, Explicit: true}, "", 0},
	} {
		verdict := guard.JudgeRefresh(c.refresh)
		if c.reason == "" {
			require.Nil(t, verdict, name)
			continue
		}
		require.NotNil(t, verdict, name)
		require.Equal(t, c.reason, verdict.Reason, name)
		require.Equal(t, c.needed, verdict.Needed, name)
	}
}

// TestGateProperty plays each accepted plan on a model of a cluster, in which deletes come last and a Namespace
// takes its contents with it. Plans go by URN, as Pulumi's do, so a rename is a create and a delete of one object.
func TestGateProperty(t *testing.T) {
	universe := []object.Ref{object.NamespaceRef("a"), object.NamespaceRef("b")}
	for i := range 10 {
		universe = append(universe, object.Ref{Kind: []string{"ConfigMap", "ConfigMap", "PersistentVolumeClaim"}[i%3], Namespace: []string{"a", "b"}[i%2], Name: fmt.Sprint(i)})
	}
	accepted, refused := 0, 0
	for seed := range uint64(20000) {
		random := rand.New(rand.NewPCG(seed, 0))
		live, declared := map[object.Ref]bool{}, map[object.Ref]bool{}
		allow := guard.Allow{MaxDeletes: random.IntN(5)}
		for _, ref := range universe {
			live[ref], declared[ref] = random.IntN(5) > 0, random.IntN(6) > 0
			if random.IntN(2) == 0 {
				allow.Delete = append(allow.Delete, ref)
			}
		}
		changes := randomPlan(random, universe, live, declared)
		objection := guard.Gate(changes, declared, allow)
		if objection != nil {
			if refused++; !objection.Final {
				allow.MaxDeletes, allow.Delete = max(allow.MaxDeletes, objection.Needs.MaxDeletes), append(allow.Delete, objection.Needs.Delete...)
				require.Nil(t, guard.Gate(changes, declared, allow), "seed %d: the flags in the hint are enough", seed)
			}
			continue
		}
		accepted++
		removed := 0
		for _, c := range changes {
			if c.Op == result.Create {
				live[c.Ref] = true
			}
		}
		for _, c := range changes {
			if c.Op == result.Create {
				continue
			}
			removed++
			require.True(t, c.Ref.Kind == "ConfigMap" || c.Ref.Named(allow.Delete...), "seed %d: %s went unnamed", seed, c.Ref)
			for other := range live {
				live[other] = live[other] && (!c.Ref.IsNamespace() || other.Namespace != c.Ref.Name)
			}
			live[c.Ref] = c.Op == result.Replace
		}
		require.LessOrEqual(t, removed, allow.MaxDeletes, "seed %d", seed)
		for ref, wanted := range declared {
			require.True(t, !wanted || live[ref], "seed %d: %s is declared and gone", seed, ref)
		}
	}
	require.Greater(t, min(accepted, refused), 2000)
}

func randomPlan(random *rand.Rand, universe []object.Ref, live, declared map[object.Ref]bool) (changes []guard.Change) {
	for _, ref := range universe {
		removal := guard.Change{Op: result.Delete, Ref: ref}
		for _, other := range universe {
			if ref.IsNamespace() && other.Namespace == ref.Name && (live[other] || declared[other]) {
				removal.Takes = append(removal.Takes, other)
			}
		}
		switch dice := random.IntN(25); {
		case live[ref] && declared[ref] && dice == 0:
			changes = append(changes, guard.Change{Op: result.Create, Ref: ref}, removal)
		case live[ref] && declared[ref] && dice < 3:
			removal.Op = result.Replace
			fallthrough
		case live[ref] && !declared[ref]:
			changes = append(changes, removal)
		case !live[ref] && declared[ref]:
			changes = append(changes, guard.Change{Op: result.Create, Ref: ref})
		}
	}
	return changes
}
