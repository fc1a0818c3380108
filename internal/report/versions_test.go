package report_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/report"
	"github.com/belay/belay/orchestrator/result"
)

func TestStatusSetsVersionsSideBySide(t *testing.T) {
	status := func(name string, charts []string, images ...string) *result.Report {
		return &result.Report{Name: name, Command: "status", Outcome: result.OK, LiveImages: images, Charts: charts}
	}
	shown := textOf(report.Document{Stacks: []*result.Report{
		status("staging", []string{"my-db-2.0.0-rc.1"}, "example.com:5000/shop:2", "tool"),
		status("prod", []string{"my-db-1.9.0"}, "example.com:5000/shop:0", "example.com:5000/shop:1"),
	}}, report.Style{})

	require.Contains(t, shown, `IMAGE OR CHART         staging     prod
chart my-db            2.0.0-rc.1  1.9.0
example.com:5000/shop  2           0, 1
tool                   latest      -
`)
}

func TestMetricsTellOfAFreezeOnlyIfItIsKnown(t *testing.T) {
	metrics := report.Metrics(report.Document{Stacks: []*result.Report{
		{Name: "cold", Command: "drift", Freeze: &result.Freeze{Who: "ada", Time: time.Unix(60, 0), Reason: "the \"sale\"\nup 1"}},
		{Name: "warm", Command: "drift"},
		{Name: "unknown", Command: "drift", Error: &result.Error{}},
	}}, time.Now())

	require.Regexp(t, `belay_frozen\{.*"cold".*\} 1\nbelay_frozen\{.*"warm".*\} 0\n#`, metrics)
	require.Regexp(t, `belay_freeze_timestamp_seconds\{.*who="ada",reason="the \\"sale\\".*up 1"\} 60\n`, metrics)
}
