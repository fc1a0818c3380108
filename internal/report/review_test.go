package report_test

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/report"
	"github.com/belay/belay/orchestrator/result"
)

func textOf(d report.Document, style report.Style) string {
	var b strings.Builder
	report.Text(&b, d.Stacks, style)
	return b.String()
}

func planOf(changes ...result.Change) report.Document {
	return report.Document{Command: "plan", Stacks: []*result.Report{
		{Name: "prod", Command: "plan", Outcome: result.HasChanges, Changes: changes}}}
}

func edit(workload, name, before, after string) result.Change {
	old, _ := json.Marshal(before)
	next, _ := json.Marshal(after)
	return result.Change{Op: result.Update, Kind: "ConfigMap", Name: name, Workload: workload,
		Fields: []result.Field{{Path: "data.a", Old: old, New: next}}}
}

// TestGoldenFiles rewrites them under `make generate`.
func TestGoldenFiles(t *testing.T) {
	data, err := os.ReadFile("testdata/plan.json")
	require.NoError(t, err)
	var d report.Document
	require.NoError(t, json.Unmarshal(data, &d))

	var asJSON, asHTML strings.Builder
	require.NoError(t, report.JSON(&asJSON, d))
	require.JSONEq(t, string(data), asJSON.String())
	require.NoError(t, report.HTML(&asHTML, d))
	require.NotContains(t, asHTML.String(), "<script>alert")
	require.NotRegexp(t, `src=|href="[^#]|url\(|@import`, asHTML.String())

	for name, got := range map[string]string{
		"plan.txt": textOf(d, report.Style{}), "plan.full.txt": textOf(d, report.Style{Full: true}),
		"plan.color.txt": textOf(d, report.Style{Color: true}), "plan.md": report.Markdown(d,
			report.Style{}), "plan.html": asHTML.String(),
	} {
		if os.Getenv("BELAY_GENERATE") != "" {
			require.NoError(t, os.WriteFile("testdata/"+name, []byte(got), 0o600))
		}
		want, err := os.ReadFile("testdata/" + name)
		require.NoError(t, err)
		require.Equal(t, string(want), got, name)
	}
}

func TestEachEditOfOneLongLineIsShown(t *testing.T) {
	filler := strings.Repeat(`"option":"an ordinary value",`, 100)
	shown := textOf(planOf(edit("", "a", `{"level":1,`+filler+`"auth":true}`, `{"level":2,`+filler+`"auth":false}`)), report.Style{})
	require.Regexp(t, `(?s)\+ \{"level":2.*\+ "auth":false`, shown)
	require.Less(t, len(shown), 600)
}

func TestCommentIsCutFairly(t *testing.T) {
	var changes []result.Change
	for workload, objects := range map[string]int{"a": 3000, "b": 40, "c": 1, "z": 3000} {
		for i := range objects {
			changes = append(changes, edit(workload, fmt.Sprint(workload, i), "", strings.Repeat("a line of "+workload+"\n", 200)))
		}
	}

	page := report.Markdown(planOf(changes...), report.Style{})
	require.Less(t, len(page), 65000)
	require.Equal(t, 200, strings.Count(page, "a line of c"), "what is small is whole")
	require.Equal(t, 40, strings.Count(page, "ConfigMap/b"), "each object is named before any is shown")
	require.InEpsilon(t, strings.Count(page, "ConfigMap/a"), strings.Count(page, "ConfigMap/z"), 0.1)
	require.Equal(t, 4, strings.Count(page, "</details>"))
}

func TestCommentNeverCutsADelete(t *testing.T) {
	for _, deletes := range []int{1500, 3000, 50_000} {
		var changes []result.Change
		for i := range deletes {
			changes = append(changes, edit("app", fmt.Sprint("kept-", i), "a", "b"),
				result.Change{Op: result.Delete, Kind: "ConfigMap", Name: fmt.Sprint("gone-", i)})
		}
		changes = append(changes, result.Change{Op: result.Delete, Kind: "PersistentVolumeClaim", Name: "precious"})

		page := report.Markdown(planOf(changes...), report.Style{})
		require.Less(t, len(page), 65000)
		require.Contains(t, page, "precious")
		if deletes < 50_000 {
			require.Equal(t, deletes, strings.Count(page, "gone-"))
		} else {
			require.Contains(t, page, "ConfigMap, 50000 in all")
		}
	}
}

func TestLinesThatDifferLookDifferent(t *testing.T) {
	shown := textOf(planOf(edit("", "a", "a\nb c\nd\n", "a \nb\u00a0c\nd\u200b\n")), report.Style{})
	for _, line := range []string{`+ a\x20`, `+ b\u00a0c`, `+ d\u200b`} {
		require.Contains(t, shown, line+"\n")
	}
}

func TestARepeatedWarningIsSaidOnce(t *testing.T) {
	d := planOf()
	for i := range 20 {
		d.Stacks[0].Warnings = append(d.Stacks[0].Warnings, fmt.Sprintf("Service/shop/s%d has the field spec.x, which is left out", i))
	}
	d.Stacks[0].Warnings = append(d.Stacks[0].Warnings, "Service/shop/s0 has the field spec.y, which is left out")

	shown := textOf(d, report.Style{})
	require.Equal(t, 2, strings.Count(shown, "warning:"))
	require.Contains(t, shown, "The same for Service/shop/s1, Service/shop/s2, Service/shop/s3 and 16 more.")
	require.Contains(t, textOf(d, report.Style{Full: true}), "Service/shop/s19.")
}

func TestImagesAreShortenedAndStillDiffer(t *testing.T) {
	one, two := "@sha256:"+strings.Repeat("1", 64), "@sha256:"+strings.Repeat("2", 64)
	for images, want := range map[[2]string]string{
		{"a.example/team/web:1" + one, "a.example/team/web:2" + two}: "web:1 -> web:2",
		{"a.example/team/web:1" + one, "a.example/team/web:1" + two}: "web:1@111111111111 -> web:1@222222222222",
		{"a.example/web" + one, "a.example/web" + two}:               "web@111111111111 -> web@222222222222",
		{"a.example/web:1", "b.example/web:1"}:                       "a.example/web:1 -> b.example/web:1",
	} {
		change := edit("app", "web", images[0], images[1])
		change.Kind = "Deployment"
		change.Fields[0].Path = "spec.image"
		require.Regexp(t, `app +1 +`+regexp.QuoteMeta(want)+"\n", textOf(planOf(change), report.Style{}))
	}
}

func TestOnlyARoutineHookIsNoReplacement(t *testing.T) {
	hook := result.Change{Op: result.Replace, Kind: "Job", Name: "a", Workload: "app", Hook: "pre-upgrade", Note: "pre-upgrade hook"}
	require.NotContains(t, strings.ToLower(textOf(planOf(hook), report.Style{})), "replace")

	hook.Note += ", in the place of a live object"
	require.Contains(t, textOf(planOf(hook), report.Style{}), "deleted or replaced:\n  replace Job/a")
}

func TestOnlyWhatARefusalIsAboutIsMarked(t *testing.T) {
	d := planOf(result.Change{Op: result.Delete, Kind: "Namespace", Name: "shop"},
		result.Change{Op: result.Delete, Kind: "ConfigMap", Namespace: "shop", Name: "a"})
	d.Stacks[0].Outcome = result.Refused
	d.Stacks[0].Error = &result.Error{Reason: result.ReasonProtected,
		Message: "it holds data:\n  - Namespace/shop, with ConfigMap/shop/a"}

	require.Contains(t, textOf(d, report.Style{}), "  delete  Namespace/shop: refused\n  delete  ConfigMap/shop/a\n")
}

func TestEachStackOfAFleetStartsWithItsName(t *testing.T) {
	deployed := func(name string) *result.Report {
		return &result.Report{Name: name, Command: "deploy", Outcome: result.OK, Revision: 7, Commit: "c0ffee",
			Changes: []result.Change{edit("web", "a", "1", "2")}}
	}
	d := report.Document{Command: "deploy", Stacks: []*result.Report{deployed("eu"), deployed("us")}}

	require.Regexp(t, `(?s)^eu:\n  WORKLOAD.*\nus:\n  WORKLOAD`, textOf(d, report.Style{}))
	require.Contains(t, report.Markdown(d, report.Style{}), "commit c0ffee, revision 7")
}
