package hold_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/hold"
	ot "github.com/belay/belay/internal/model/object/objecttest"
)

func commit(id string, day int, parents ...string) hold.Commit {
	c := hold.Commit{ID: id, Parents: parents}
	if day > 0 {
		c.Time = time.Date(2026, 1, day, 0, 0, 0, 0, time.UTC)
	}
	return c
}

func TestWhichCommitIsOlder(t *testing.T) {
	for name, c := range map[string]struct {
		own, deployed hold.Commit
		inGit, want   hold.Order
	}{
		"the same":                        {commit("a", 1), commit("a", 2), hold.Older, hold.NotOlder},
		"a child, by a clock that is off": {commit("b", 1, "a"), commit("a", 2), hold.Unknown, hold.NotOlder},
		"a parent, in the same second":    {commit("a", 1), commit("b", 1, "x", "a"), hold.Unknown, hold.Older},
		"an ancestor, says git":           {commit("a", 2), commit("c", 1), hold.Older, hold.Older},
		"an earlier one of a branch":      {commit("x", 1), commit("c", 2), hold.NotOlder, hold.NotOlder},
		"earlier, in a shallow clone":     {commit("a", 1), commit("c", 2), hold.Unknown, hold.Older},
		"later, in a shallow clone":       {commit("c", 2), commit("a", 1), hold.Unknown, hold.NotOlder},
		"of the same second":              {commit("a", 1), commit("c", 1), hold.Unknown, hold.Tied},
		"with no git":                     {commit("a", 0), commit("c", 2), hold.Unknown, hold.Unknown},
	} {
		require.Equal(t, c.want, c.own.Against(c.deployed, c.inGit), name)
	}
}

func TestNoWorkloadsCommitGoesBack(t *testing.T) {
	workloads := []string{"api", "db", "web"}
	ot.ForSeeds(t, 200, func(t *testing.T, dice ot.Dice) {
		var record hold.Commits
		newest := map[string]int{}
		for range 8 {
			day := 1 + dice.IntN(9)
			own := commit(strconv.Itoa(day), day)
			only := ot.Pick(dice, nil, workloads[:1], workloads[1:], workloads[:2])

			next := record.After(own, only, func(deployed hold.Commit) bool { return own.Against(deployed, hold.Unknown) == hold.Older })
			isSame := true
			for _, name := range workloads {
				if only == nil || slices.Contains(only, name) {
					newest[name] = max(newest[name], day)
				}
				require.Equal(t, strings.TrimPrefix(strconv.Itoa(newest[name]), "0"), next.Of(name).ID, name)
				isSame = isSame && next.Of(name).ID == record.Of(name).ID
			}
			require.True(t, isSame || !next.Equal(record))
			record = next
		}
	})
}
