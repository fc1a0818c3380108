package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/belay/belay/orchestrator/result"
)

// writeDetails writes what a report has besides changes and warnings.
func writeDetails(b *strings.Builder, r *result.Report) {
	table := tabwriter.NewWriter(b, 0, 0, 2, ' ', 0)
	row := func(cells ...string) {
		for i := range cells {
			cells[i] = Plain(cells[i])
		}
		_, _ = fmt.Fprintln(table, "  "+strings.Join(cells, "\t")) // A strings.Builder does not fail.
	}

	if c := r.Cluster; c != nil && showsCluster(r) {
		row("cluster: " + strings.Join(strings.Fields(c.Server+" "+c.Version+" UID "+cmp.Or(c.UID, "not readable")), " "))
	}
	if lease := leaseLine(r); lease != "" {
		row(lease)
	}

	for i, run := range r.Runs {
		if i == 0 {
			row("TIME", "COMMAND", "OUTCOME", "WHO", "COMMIT")
		}
		row(run.Time.Format(time.RFC3339), run.Command, string(run.Outcome), run.Who, cmp.Or(fmt.Sprintf("%.12s", run.Commit), "-"))
	}

	for i, s := range slices.Concat(r.Snapshots, r.Backups) {
		if i == 0 {
			row("ID", "TIME", "ENTRIES", "CHANGE", "REASON")
		}
		taken := "-" // Its description does not read.
		if !s.Time.IsZero() {
			taken = s.Time.Format(time.RFC3339)
		}
		row(s.ID, taken, fmt.Sprint(s.Entries), fmt.Sprintf("%+d", s.Change), s.Reason)
	}

	for _, name := range slices.Sorted(maps.Keys(r.Outputs)) {
		row("output " + name + ": " + value(r.Outputs[name]))
	}
	if timing := timingLine(r); timing != "" {
		row(timing)
	}
	_ = table.Flush()
}

func showsCluster(r *result.Report) bool {
	return r.Error == nil && (r.Command == "preflight" || r.Command == "status")
}

// leaseLine words who holds the stack, for status alone.
func leaseLine(r *result.Report) string {
	switch l := r.Lease; {
	case r.Command != "status":
		return ""
	case l != nil:
		return fmt.Sprintf("lease: %s (pid %d), running %s since %s, last heartbeat %s",
			l.Who, l.PID, l.Command, l.Since.Format(time.RFC3339), l.Heartbeat.Format(time.RFC3339))
	case r.Error == nil:
		return "lease: free"
	default:
		return ""
	}
}

// timingLine words how long the run and its longer phases took, or returns "".
func timingLine(r *result.Report) string {
	var phases []string
	for _, phase := range r.Phases {
		if phase.Seconds >= 0.05 {
			phases = append(phases, fmt.Sprintf("%s %.1fs", phase.Name, phase.Seconds))
		}
	}

	if r.Seconds <= 0 || len(phases) == 0 {
		return ""
	}
	return fmt.Sprintf("took %.1fs: %s", r.Seconds, strings.Join(phases, ", "))
}
