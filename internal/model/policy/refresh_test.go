package policy_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/policy"
)

func TestJudgeRefresh(t *testing.T) {
	drops := func(evidence ...policy.Evidence) (all []policy.Drop) {
		for _, e := range evidence {
			all = append(all, policy.Drop{Evidence: e})
		}
		return all
	}
	expected := func(e policy.Evidence) []policy.Drop { return []policy.Drop{{Evidence: e, Expected: true}} }
	allowing := func(n int, all []policy.Drop) policy.Refresh {
		return policy.Refresh{Drops: all, MaxShrink: n, Explicit: true}
	}

	for name, c := range map[string]struct {
		refresh policy.Refresh
		reason  fault.Reason
		needed  int
	}{
		"nothing dropped":            {policy.Refresh{Doubt: "down"}, "", 0},
		"gone, within budget":        {policy.Refresh{Drops: drops(policy.Gone), MaxShrink: 1}, "", 0},
		"gone, over budget":          {policy.Refresh{Drops: drops(policy.Gone, policy.Gone), MaxShrink: 1}, fault.MaxShrink, 2},
		"a Job that removed itself":  {policy.Refresh{Drops: expected(policy.Gone)}, "", 0},
		"such a Job, still there":    {policy.Refresh{Drops: expected(policy.Alive)}, fault.Unconfirmed, 0},
		"alive, whatever the flag":   {allowing(9, drops(policy.Gone, policy.Alive)), fault.Unconfirmed, 0},
		"no evidence":                {allowing(9, []policy.Drop{{}}), fault.Unconfirmed, 0},
		"gone, on a doubted cluster": {policy.Refresh{Drops: drops(policy.Gone), MaxShrink: 9, Doubt: "other"}, fault.Unconfirmed, 0},
		"rebound, on one too":        {policy.Refresh{Rebound: 1, Doubt: "other"}, fault.Unconfirmed, 0},
		"another cloud's":            {policy.Refresh{Drops: drops(policy.Unwitnessed), MaxShrink: 9}, fault.Unconfirmed, 1},
		"another cloud's, allowed":   {allowing(1, drops(policy.Unwitnessed)), "", 0},
	} {
		verdict := policy.JudgeRefresh(c.refresh)
		if c.reason == "" {
			require.Nil(t, verdict, name)
			continue
		}
		require.NotNil(t, verdict, name)
		require.Equal(t, c.reason, verdict.Reason, name)
		require.Equal(t, c.needed, verdict.Needed, name)
	}
}
