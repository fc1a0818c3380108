package override_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/utils/ptr"

	ot "github.com/belay/belay/internal/model/object/objecttest"
	"github.com/belay/belay/internal/model/override"
	"github.com/belay/belay/internal/model/redact"
)

// running returns a run of the workloads a and b, whose files have one variable.
func running(own override.Own, flag string, only ...string) override.Run {
	run := override.Run{Own: map[string]override.Own{"v": own}, Workloads: []string{"a", "b"}, Only: only}
	if flag != "" {
		run.Vars = map[string]string{"v": flag}
	}
	return run
}

func valuesOf(r override.Record) []string {
	return []string{r.Of("a").Vars["v"].Value, r.Of("b").Vars["v"].Value}
}

func TestHowLongAVariableStays(t *testing.T) {
	own := override.Own{Default: ptr.To("files"), Env: "env"}
	reset := running(own, "")
	reset.Reset = true

	for name, c := range map[string]struct {
		next override.Run
		want []string
	}{
		"a plain run":         {running(own, ""), []string{"flag", "flag"}},
		"another flag":        {running(own, "new"), []string{"new", "new"}},
		"one for a workload":  {running(own, "new", "a"), []string{"new", "flag"}},
		"a reset":             {reset, []string{"", ""}},
		"another default":     {running(override.Own{Default: ptr.To("new"), Env: "env"}, ""), []string{"", ""}},
		"that, for one":       {running(override.Own{Default: ptr.To("new"), Env: "env"}, "", "b"), []string{"flag", ""}},
		"another environment": {running(override.Own{Default: own.Default, Env: "new"}, ""), []string{"", ""}},
		"no environment":      {running(override.Own{Default: own.Default}, ""), []string{"flag", "flag"}},
		"no use for it":       {override.Run{Workloads: []string{"a", "b"}}, []string{"", ""}},
	} {
		first := override.Record{}.After(running(own, "flag"))
		require.Equal(t, c.want, valuesOf(first.After(c.next)), name)
	}
}

func TestOtherWorkloadsGetAFlagOnlyIfTheyHaveNoValue(t *testing.T) {
	require.Equal(t, []string{"flag", "flag"}, valuesOf(override.Record{}.After(running(override.Own{}, "flag", "a"))))

	withDefault := override.Own{Default: ptr.To("files")}
	require.Equal(t, []string{"flag", ""}, valuesOf(override.Record{}.After(running(withDefault, "flag", "a"))))
}

func TestAnImageStandsInForWhatItHasMet(t *testing.T) {
	seeing := func(references ...string) override.Seen {
		seen := override.Seen{}
		seen.Add("shop", references...)
		return seen
	}
	record := override.Record{}.After(override.Run{Images: map[string]string{"shop": "shop:9"}})
	require.True(t, record.All.Images["shop"].Replaces("shop:anything"))

	record = record.Settled(seeing("shop:2", "shop:1", "shop:2"))
	require.Equal(t, []string{"shop:1", "shop:2"}, record.All.Images["shop"].Over)

	record = record.After(override.Run{}).Settled(seeing("shop:1", "shop:3"))
	require.True(t, record.All.Images["shop"].Replaces("shop:1"))
	require.False(t, record.All.Images["shop"].Replaces("shop:2"), "to go back to it is a change of the files too")
	require.False(t, record.All.Images["shop"].Replaces("shop:3"))

	require.True(t, record.Settled(seeing("shop:3")).Equal(override.Record{}))
}

func TestLinesSayWhatIsForWhom(t *testing.T) {
	own := override.Own{Default: ptr.To("files")}
	first := running(own, "all")
	first.Images = map[string]string{"shop": "shop:9"}
	record := override.Record{}.After(first).After(running(own, "one", "a"))

	require.Equal(t, []override.Line{
		{Flag: "image", Name: "shop", Value: "shop:9"},
		{Flag: "var", Name: "v", Value: "all", Except: []string{"a"}},
		{Flag: "var", Name: "v", Value: "one", Workloads: []string{"a"}},
	}, record.Lines())
}

func TestASecretStaysOneForRunsThatCannotTell(t *testing.T) {
	knowing := &redact.Redactor{}
	knowing.Add("in-a-secret")

	for value, want := range map[string]string{
		"in-a-secret": redact.Mask, "postgres://shop:s3cretpw99@db/shop": redact.Mask, "plain": "plain",
	} {
		record := override.Record{}.After(running(override.Own{}, value)).WithSecrets(knowing)
		record = record.After(running(override.Own{}, "")).WithSecrets(&redact.Redactor{})
		require.Equal(t, []override.Line{{Flag: "var", Name: "v", Value: want}}, record.Lines())
		require.Equal(t, []string{value, value}, valuesOf(record))
	}
}

func TestARunOrAnUndoLeavesTheOtherWorkloadsAlone(t *testing.T) {
	own := override.Own{Default: ptr.To("files")}
	ot.ForSeeds(t, 200, func(t *testing.T, dice ot.Dice) {
		records := []override.Record{{}}
		for step := range 12 {
			before := records[len(records)-1]
			only := ot.Pick(dice, nil, []string{"a"}, []string{"b"})

			run := running(own, ot.Pick(dice, "", fmt.Sprint(step)), only...)
			run.Reset = dice.OneIn(4)
			after := before.After(run)
			chosen := func(workload string) string {
				if run.Vars == nil && !run.Reset {
					return before.Of(workload).Vars["v"].Value
				}
				return run.Vars["v"]
			}
			if dice.OneIn(4) {
				earlier := ot.Pick(dice, records...)
				after = before.Restored(earlier, only)
				chosen = func(workload string) string { return earlier.Of(workload).Vars["v"].Value }
			}

			want := valuesOf(before)
			for i, workload := range run.Workloads {
				if only == nil || slices.Contains(only, workload) {
					want[i] = chosen(workload)
				}
			}
			require.Equal(t, want, valuesOf(after))

			var reread override.Record
			data, err := json.Marshal(after)
			require.NoError(t, err)
			require.NoError(t, json.Unmarshal(data, &reread))
			require.True(t, reread.Equal(after))
			records = append(records, reread)
		}
	})
}
