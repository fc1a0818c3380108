package verify_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/verify"
)

func TestJudgeRefresh(t *testing.T) {
	const gone, there = inventory.Absent, inventory.Present
	drops := func(found ...inventory.Presence) (all []verify.Drop) {
		for _, e := range found {
			all = append(all, verify.Drop{Presence: e})
		}
		return all
	}
	expected := func(e inventory.Presence) []verify.Drop { return []verify.Drop{{Presence: e, Expected: true}} }
	allowing := func(n int, all []verify.Drop) verify.Refresh {
		return verify.Refresh{Drops: all, MaxShrink: n, Explicit: true}
	}

	for name, c := range map[string]struct {
		refresh verify.Refresh
		reason  fault.Reason
		needed  int
	}{
		"nothing dropped":            {verify.Refresh{Doubt: "down"}, "", 0},
		"gone, within budget":        {verify.Refresh{Drops: drops(gone), MaxShrink: 1}, "", 0},
		"gone, over budget":          {verify.Refresh{Drops: drops(gone, gone), MaxShrink: 1}, fault.MaxShrink, 2},
		"a Job that removed itself":  {verify.Refresh{Drops: expected(gone)}, "", 0},
		"such a Job, still there":    {verify.Refresh{Drops: expected(there)}, fault.Unconfirmed, 0},
		"alive, whatever the flag":   {allowing(9, drops(gone, there)), fault.Unconfirmed, 0},
		"no evidence":                {allowing(9, []verify.Drop{{}}), fault.Unconfirmed, 0},
		"gone, on a doubted cluster": {verify.Refresh{Drops: drops(gone), MaxShrink: 9, Doubt: "other"}, fault.Unconfirmed, 0},
		"rebound, on one too":        {verify.Refresh{Rebound: 1, Doubt: "other"}, fault.Unconfirmed, 0},
		"another cloud's":            {verify.Refresh{Drops: []verify.Drop{{Unwitnessed: true}}, MaxShrink: 9}, fault.Unconfirmed, 1},
		"another cloud's, allowed":   {allowing(1, []verify.Drop{{Unwitnessed: true}}), "", 0},
	} {
		verdict := verify.JudgeRefresh(c.refresh)
		if c.reason == "" {
			require.Nil(t, verdict, name)
			continue
		}
		require.NotNil(t, verdict, name)
		require.Equal(t, c.reason, verdict.Reason, name)
		require.Equal(t, c.needed, verdict.Needed, name)
	}
}
