package report_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/report"
	"github.com/belay/belay/orchestrator/result"
)

func TestMarkdownPutsDeletesOnTopAndCutsCleanly(t *testing.T) {
	stack := &result.Report{Name: "prod", Outcome: result.HasChanges, Summary: "5000 to update, 1 to delete"}
	for i := range 5000 {
		stack.Changes = append(stack.Changes, result.Change{Op: result.Update, Kind: "ConfigMap", Name: fmt.Sprint("é-", i),
			Fields: []result.Field{{Path: "data.a", New: json.RawMessage("\"```\"")}}})
	}
	stack.Changes = append(stack.Changes, result.Change{Op: result.Delete, Kind: "Secret", Name: "last"})
	page := report.Markdown(report.Document{Command: "plan", Stacks: []*result.Report{stack}})

	require.Less(t, len(page), 65536)
	require.Regexp(t, "(?s)^## belay plan: changes\n.*5000 to update.*delete  Secret/last.*<details>.*\n````\n\n</details>\n\n_Cut short by \\d+ lines", page)
}

func TestLongValuesAreShownWhereTheyDiffer(t *testing.T) {
	long := strings.Repeat("x", 5000)
	var b strings.Builder
	report.Text(&b, []*result.Report{{Changes: []result.Change{{Fields: []result.Field{
		{Old: json.RawMessage(`"` + long + "before" + long + `"`), New: json.RawMessage(`"` + long + "after" + long + `"`)}}}}}}, false)
	require.Regexp(t, `xbeforex.* -> .*xafterx`, b.String())
	require.Less(t, b.Len(), 800)
}

func FuzzOutputIsInert(f *testing.F) {
	for _, seed := range []string{"\x1b[2J", "a\n::error::b", "\r::add-mask::c", "##[group]", "###[[", "\u009b\u202e\x7f", " \u00a0::x", "```\n@all"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		value, _ := json.Marshal(s)
		d := report.Document{Stacks: []*result.Report{{Name: "prod", Warnings: []string{s}, Error: &result.Error{Message: s, Hint: s},
			Changes: []result.Change{{Name: s, Fields: []result.Field{{Path: s, New: value, Manager: s}}}}, Runs: []result.Run{{Who: s}}}}}
		var asText, asJSON strings.Builder
		report.Text(&asText, d.Stacks, false)
		require.NoError(t, report.JSON(&asJSON, d))
		require.NotRegexp(t, `(?m)[\x00-\x09\x0b-\x1f\x7f-\x9f\x{202e}]|##\[|^\s*::`, asText.String()+asJSON.String()+report.Markdown(d))

		var back report.Document
		require.NoError(t, json.Unmarshal([]byte(asJSON.String()), &back))
		require.Equal(t, string([]rune(s)), back.Stacks[0].Changes[0].Name)
	})
}
