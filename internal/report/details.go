package report

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/orchestrator/result"
)

// writeDetails writes what a report has besides changes and warnings.
func writeDetails(b *strings.Builder, r *result.Report, style Style) {
	columns := tabwriter.NewWriter(b, 0, 0, 2, ' ', 0)
	row := func(cells ...string) {
		for i := range cells {
			cells[i] = Plain(cells[i])
		}
		_, _ = fmt.Fprintln(columns, "  "+strings.Join(cells, "\t")) // A strings.Builder does not fail.
	}

	if c := r.Cluster; c != nil && showsCluster(r) {
		row("cluster: " + strings.Join(strings.Fields(c.Server+" "+c.Version+" UID "+cmp.Or(c.UID, "not readable")), " "))
	}
	if lease := leaseLine(r); lease != "" {
		row(lease)
	}
	errorTellsOfFreeze := r.Error != nil && r.Error.Reason == result.ReasonFrozen
	if r.Freeze != nil && !errorTellsOfFreeze {
		row((*stored.Freeze)(r.Freeze).String())
	}

	for i, run := range r.Runs {
		if i == 0 {
			row("TIME", "COMMAND", "OUTCOME", "WHO", "COMMIT")
		}
		row(run.Time.Format(time.RFC3339), run.Command, string(run.Outcome), run.Who, cmp.Or(fmt.Sprintf("%.12s", run.Commit), "-"))
	}

	for _, cells := range revisionRows(r.Revisions) {
		row(cells...)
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

	lines := slices.Concat(versionLines(r.LiveImages, r.Charts), revisionLines(r.Revisions), outputLines(r), readerLines(r.Readers),
		checkLines(r.Checks), overrideLines(r.Overrides), volumeLines(r.Volumes), notesOf(r))
	for _, line := range lines {
		row(line)
	}
	if timing := timingLine(r); timing != "" && style.Verbose {
		row(timing)
	}
	_ = columns.Flush()
}

func showsCluster(r *result.Report) bool {
	isAboutCluster := r.Command == "preflight" || r.Command == "status"
	return r.Error == nil && isAboutCluster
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

// outputLines has the outputs as they are, or until they are known, how they change.
func outputLines(r *result.Report) (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(r.Outputs)) {
		shown := value(r.Outputs[name])
		if r.Command != "outputs" {
			shown = withoutPasswords(name, r.Outputs[name])
		}
		lines = append(lines, "output "+name+": "+shown)
	}
	if len(r.Outputs) > 0 {
		return lines
	}
	for _, change := range r.OutputChanges {
		lines = append(lines, "output "+change.Path+": "+value(change.Old)+" -> "+value(change.New))
	}
	return lines
}

// withoutPasswords is for an output that the program has not marked as a secret, in a log that nobody has asked to show it.
func withoutPasswords(name string, output json.RawMessage) string {
	var parsed any
	_ = json.Unmarshal(output, &parsed) // What does not parse is not shown.
	passwords := &redact.Redactor{}
	passwords.Add(redact.Passwords(object.Path{{Field: name}}, parsed)...)
	return passwords.Redact(value(output))
}

func readerLines(readers []result.Reader) (lines []string) {
	for _, reader := range readers {
		lines = append(lines, "the stack "+reader.Stack+" may read "+strings.Join(reader.Outputs, ", ")+", so deploy it afterwards")
	}
	return lines
}

func checkLines(checks []result.Check) (lines []string) {
	for _, check := range checks {
		lines = append(lines, strings.TrimSpace("verify."+check.Kind+" "+check.Subject)+": "+cmp.Or(check.Result, "follows the deploy"))
	}
	return lines
}

func overrideLines(overrides []result.Override) (lines []string) {
	for _, o := range overrides {
		line := "  --" + o.Flag + " " + o.Name + "=" + o.Value
		if len(o.Workloads) > 0 {
			line += ", for " + strings.Join(o.Workloads, ", ")
		}
		if len(o.Except) > 0 {
			line += ", but not for " + strings.Join(o.Except, ", ")
		}
		lines = append(lines, line)
	}
	if len(lines) == 0 {
		return nil
	}
	return append([]string{"set by flags, until the files' own value changes or a deploy has --reset:"}, lines...)
}

func volumeLines(volumes []result.KeptVolume) (lines []string) {
	for _, v := range volumes {
		lines = append(lines, fmt.Sprintf("  PersistentVolume/%s, of %s, since revision %d", v.Name, v.Claim, v.Revision))
	}
	if len(lines) == 0 {
		return nil
	}
	return append([]string{"kept volumes, which an undo binds again and only you can delete:"}, lines...)
}
