package guard_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/guard"
)

func TestJudgeRefresh(t *testing.T) {
	drops := func(evidence ...guard.Evidence) (all []guard.Drop) {
		for _, e := range evidence {
			all = append(all, guard.Drop{Evidence: e})
		}
		return all
	}
	expected := func(e guard.Evidence) []guard.Drop { return []guard.Drop{{Evidence: e, Expected: true}} }
	allowing := func(n int, all []guard.Drop) guard.Refresh {
		return guard.Refresh{Drops: all, MaxShrink: n, Explicit: true}
	}

	for name, c := range map[string]struct {
		refresh guard.Refresh
		reason  fault.Reason
		needed  int
	}{
		"nothing dropped":            {guard.Refresh{Doubt: "down"}, "", 0},
		"gone, within budget":        {guard.Refresh{Drops: drops(guard.Gone), MaxShrink: 1}, "", 0},
		"gone, over budget":          {guard.Refresh{Drops: drops(guard.Gone, guard.Gone), MaxShrink: 1}, fault.MaxShrink, 2},
		"a Job that removed itself":  {guard.Refresh{Drops: expected(guard.Gone)}, "", 0},
		"such a Job, still there":    {guard.Refresh{Drops: expected(guard.Alive)}, fault.Unconfirmed, 0},
		"alive, whatever the flag":   {allowing(9, drops(guard.Gone, guard.Alive)), fault.Unconfirmed, 0},
		"no evidence":                {allowing(9, []guard.Drop{{}}), fault.Unconfirmed, 0},
		"gone, on a doubted cluster": {guard.Refresh{Drops: drops(guard.Gone), MaxShrink: 9, Doubt: "other"}, fault.Unconfirmed, 0},
		"rebound, on one too":        {guard.Refresh{Rebound: 1, Doubt: "other"}, fault.Unconfirmed, 0},
		"another cloud's":            {guard.Refresh{Drops: drops(guard.Unwitnessed), MaxShrink: 9}, fault.Unconfirmed, 1},
		"another cloud's, allowed":   {allowing(1, drops(guard.Unwitnessed)), "", 0},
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
