package report_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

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
	page := report.Markdown(report.Document{Command: "plan", Stacks: []*result.Report{stack}}, report.Style{})

	require.Less(t, len(page), 65536)
	require.Regexp(t, "(?s)^## belay plan: changes\n.*5000 to update.*delete  Secret/last.*<details>"+
		".*more\n```\n\n</details>\n\n_Cut short by \\d+ lines", page)
}

func TestLongValuesAreShownWhereTheyDiffer(t *testing.T) {
	long := strings.Repeat("x", 5000)
	var b strings.Builder
	report.Text(&b, []*result.Report{{Changes: []result.Change{{Fields: []result.Field{
		{Old: json.RawMessage(`"` + long + "before" + long + `"`),
			New: json.RawMessage(`"` + long + "after" + long + `"`)}}}}}}, report.Style{})
	require.Regexp(t, `xbeforex.* -> .*xafterx`, b.String())
	require.Less(t, b.Len(), 800)
}

// failedDeploy has a different number of changes for each result, so that no count can stand in for another.
func failedDeploy() report.Document {
	return report.Document{Command: "deploy", Project: "shop", ExitCode: 1, Stacks: []*result.Report{{
		Name: "prod", Outcome: result.Failed,
		Error: &result.Error{Reason: result.ReasonNotReady, Message: "the Job failed", Hint: "Read its log."},
		Changes: []result.Change{
			{Op: result.Create, Kind: "ConfigMap", Name: "a", Result: result.ResultApplied},
			{Op: result.Update, Kind: "ConfigMap", Name: "b", Result: result.ResultApplied},
			{Op: result.Replace, Kind: "Job", Name: "migrate", Result: result.ResultFailed},
			{Op: result.Update, Kind: "Deployment", Name: "web", Result: result.ResultSkipped},
			{Op: result.Create, Kind: "Service", Name: "web", Result: result.ResultSkipped},
			{Op: result.Delete, Kind: "Secret", Name: "old", Result: result.ResultSkipped},
		},
	}}}
}

func TestTextAndMarkdownOfAFailedRunGiveEachChangeItsResult(t *testing.T) {
	d := failedDeploy()
	var asText strings.Builder
	report.Text(&asText, d.Stacks, report.Style{})

	for format, shown := range map[string]string{"text": asText.String(), "markdown": report.Markdown(d, report.Style{})} {
		for _, line := range []string{
			"create  ConfigMap/a: applied", "update  ConfigMap/b: applied", "replace Job/migrate: failed",
			"update  Deployment/web: skipped", "create  Service/web: skipped", "delete  Secret/old: skipped",
			"prod: failed (not-ready): 2 applied, 1 failed, 3 skipped",
		} {
			require.Contains(t, shown, line+"\n", format)
		}
	}
}

func TestMetricsOfAFailedRunCountEachResult(t *testing.T) {
	metrics := report.Metrics(failedDeploy(), time.Now())

	for outcome, count := range map[string]int{"applied": 2, "failed": 1, "skipped": 3} {
		require.Contains(t, metrics,
			fmt.Sprintf(`belay_changes{project="shop",stack="prod",command="deploy",result=%q} %d`+"\n", outcome, count))
	}
}

func TestAnnotationsOfAFailedRunCountEachResult(t *testing.T) {
	env := map[string]string{"GITHUB_ACTIONS": "true"}
	var log strings.Builder
	require.NoError(t, report.GitHub(failedDeploy(), func(name string) string { return env[name] }, &log))

	require.Equal(t, "::error title=belay deploy prod::the Job failed%0ARead its log.\n"+
		"::notice title=belay deploy prod::2 applied, 1 failed, 3 skipped\n", log.String())
}

func TestARunThatWroteNothingClaimsNoResults(t *testing.T) {
	d := failedDeploy()
	for i := range d.Stacks[0].Changes {
		d.Stacks[0].Changes[i].Result = ""
	}

	var asText strings.Builder
	report.Text(&asText, d.Stacks, report.Style{})
	require.NotRegexp(t, "applied|skipped", asText.String()+report.Markdown(d, report.Style{}))
	require.NotContains(t, report.Metrics(d, time.Now()), "belay_changes{")
}

func FuzzOutputIsInert(f *testing.F) {
	for _, seed := range []string{
		"\x1b[2J", "a\n::error::b", "\r::add-mask::c", "##[group]", "###[[", "\u009b\u202e\x7f", " \u00a0::x", "```\n@all",
		"</pre><script>",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		value, _ := json.Marshal(s)
		d := report.Document{Stacks: []*result.Report{{Name: "prod", Warnings: []string{s}, Error: &result.Error{Message: s, Hint: s},
			Changes: []result.Change{{Name: s, Fields: []result.Field{{Path: s, New: value, Manager: s}}}}, Runs: []result.Run{{Who: s}}}}}
		var asText, asJSON strings.Builder
		report.Text(&asText, d.Stacks, report.Style{})
		require.NoError(t, report.JSON(&asJSON, d))
		var asHTML strings.Builder
		require.NoError(t, report.HTML(&asHTML, d))
		require.Equal(t, 1, strings.Count(asHTML.String(), "<script"))
		everything := asText.String() + asJSON.String() + report.Markdown(d, report.Style{})
		require.NotRegexp(t, `(?m)[\x00-\x09\x0b-\x1f\x7f-\x9f\x{202e}]|##\[|^\s*::`, everything)

		var back report.Document
		require.NoError(t, json.Unmarshal([]byte(asJSON.String()), &back))
		require.Equal(t, string([]rune(s)), back.Stacks[0].Changes[0].Name)
	})
}

func TestTheGravestOutcomeOfAFleetCounts(t *testing.T) {
	var document report.Document
	for _, outcome := range []result.Outcome{result.Skipped, result.OK, result.HasChanges, result.Locked, result.Invalid,
		result.PreflightFailed, result.Refused, result.Failed, result.RolledBack, result.Interrupted} {
		document.Stacks = append(document.Stacks, &result.Report{Outcome: outcome})
		require.Equal(t, outcome, document.Outcome())
	}
}

func TestAPasswordInAnOutputIsShownOnlyOnRequest(t *testing.T) {
	outputs := map[string]json.RawMessage{"dsn": json.RawMessage(`"postgres://shop:s3cretpw99@db/shop"`)}
	for command, want := range map[string]string{"deploy": `dsn: "[secret]"`, "outputs": "shop:s3cretpw99@db"} {
		var b strings.Builder
		report.Text(&b, []*result.Report{{Command: command, Outputs: outputs}}, report.Style{})
		require.Contains(t, b.String(), want)
	}
}
