package report

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/orchestrator/result"
)

const maxValue = 300

type palette bool

func (p palette) paint(code, s string) string {
	if !p || code == "" {
		return s
	}
	return "\x1b[" + code + "m" + s + "\x1b[0m"
}

const red, green, yellow = "31", "32", "33"

// Text writes reports for a terminal or a log. The verdict comes last, where the eye lands.
func Text(w io.Writer, reports []*result.Report, color bool) {
	var b strings.Builder
	p := palette(color)
	for i, r := range reports {
		if i > 0 {
			b.WriteString("\n")
		}
		writeChanges(&b, r.Changes, r.Error != nil, p)
		writeDetails(&b, r)
		for _, warning := range r.Warnings {
			b.WriteString(p.paint(yellow, "warning: ") + strings.TrimLeft(plainLines(warning, "  "), " "))
		}
		b.WriteString(p.paint(outcomeColor(r.Outcome), Plain(verdict(r))) + "\n")
		if r.Error != nil {
			writeError(&b, r.Error, "  ")
		}
	}
	if len(reports) > 1 {
		b.WriteString("\n" + totals(reports) + "\n")
	}
	_, _ = io.WriteString(w, b.String()) // There is nowhere left to report that to.
}

// TextError writes the failure of a command that got to no stack.
func TextError(w io.Writer, err *result.Error) {
	var b strings.Builder
	writeError(&b, err, "")
	_, _ = io.WriteString(w, "belay: "+b.String())
}

func writeError(b *strings.Builder, err *result.Error, indent string) {
	b.WriteString(plainLines(err.Message, indent))
	if err.Hint != "" {
		b.WriteString(plainLines(err.Hint, indent))
	}
}

func verdict(r *result.Report) string {
	return strings.TrimSuffix(outcomeOf(r)+": "+results(r), ": ")
}

func outcomeOf(r *result.Report) string {
	switch {
	case r.Error != nil && string(r.Error.Reason) != string(r.Outcome):
		return fmt.Sprintf("%s: %s (%s)", r.Name, strings.ReplaceAll(string(r.Outcome), "-", " "), r.Error.Reason)
	case r.Error != nil:
		return fmt.Sprintf("%s: %s", r.Name, r.Outcome)
	case r.Outcome == result.Skipped:
		return fmt.Sprintf("%s: skipped: %s", r.Name, r.Summary)
	default:
		return r.Name + ": " + cmp.Or(r.Summary, string(r.Outcome))
	}
}

func totals(reports []*result.Report) string {
	counts := map[result.Outcome]int{}
	for _, r := range reports {
		counts[r.Outcome]++
	}
	var parts []string
	for _, outcome := range byGravity() {
		if counts[outcome] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[outcome], outcome))
		}
	}
	return fmt.Sprintf("%d stacks: %s", len(reports), strings.Join(parts, ", "))
}

func outcomeColor(outcome result.Outcome) string {
	switch outcome {
	case result.OK:
		return green
	case result.HasChanges, result.Drifted, result.Skipped:
		return yellow
	default:
		return red
	}
}

func destructive(c result.Change) bool {
	return c.Op == result.Delete || c.Op == result.Replace || c.Op == result.Missing || c.Op == result.Lost
}

func label(c result.Change) string {
	line := object.Ref{Kind: c.Kind, Namespace: c.Namespace, Name: c.Name}.String()
	if c.Release != "" {
		line += " in the release " + c.Release
	}
	if c.Cluster != "" {
		line += " on " + c.Cluster
	}
	if c.Note != "" {
		line += " (" + c.Note + ")"
	}
	return Plain(line)
}

func writeChanges(b *strings.Builder, changes []result.Change, withResults bool, p palette) {
	for _, c := range changes {
		color := yellow
		if destructive(c) {
			color = red
		} else if c.Op == result.Create {
			color = green
		}
		fmt.Fprintf(b, "  %s %s%s\n", p.paint(color, fmt.Sprintf("%-7s", c.Op)), label(c), resultOf(c, withResults, p))
		for _, f := range c.Fields {
			b.WriteString("            " + fieldLine(f) + "\n")
		}
	}
}

// resultOf words what became of a change. After a run that succeeded, all of them were applied.
func resultOf(c result.Change, wanted bool, p palette) string {
	if !wanted || c.Result == "" {
		return ""
	}
	color := map[result.Result]string{result.ResultApplied: green, result.ResultFailed: red, result.ResultSkipped: yellow}[c.Result]
	return ": " + p.paint(color, Plain(string(c.Result)))
}

// results counts what became of the changes of a run that failed, as "2 applied, 1 failed", or returns "".
func results(r *result.Report) string {
	counts := countResults(r)
	var parts []string
	for _, outcome := range allResults() {
		if counts[outcome] > 0 && r.Error != nil {
			parts = append(parts, fmt.Sprintf("%d %s", counts[outcome], outcome))
		}
	}
	return strings.Join(parts, ", ")
}

func allResults() []result.Result {
	return []result.Result{result.ResultApplied, result.ResultFailed, result.ResultSkipped}
}

func countResults(r *result.Report) map[result.Result]int {
	counts := map[result.Result]int{}
	for _, c := range r.Changes {
		counts[c.Result]++
	}
	return counts
}

func fieldLine(f result.Field) string {
	line := f.Path
	if f.Secret {
		line += ": (secret value changed)"
	} else if f.Old != nil || f.New != nil {
		before, after := shorten(value(f.Old), value(f.New))
		line += ": " + before + " -> " + after
	}
	if f.ForcesReplace {
		line += " (forces replacement)"
	}
	if f.Manager != "" && object.StackOf(f.Manager) == "" && !object.IsProvider(f.Manager) {
		line += " (by " + f.Manager
		if !f.Time.IsZero() {
			line += " at " + f.Time.Format(time.RFC3339)
		}
		line += ")"
	}
	return Plain(line)
}

// value is JSON without the escapes that are only for HTML.
func value(raw json.RawMessage) string {
	var parsed any
	decoder := json.NewDecoder(bytes.NewReader(raw))
	if decoder.UseNumber(); decoder.Decode(&parsed) != nil {
		return "(none)"
	}
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(parsed) // It has just been decoded.
	return strings.TrimSpace(b.String())
}

// shorten cuts two long values down to where they start to differ.
func shorten(before, after string) (string, string) {
	a, b := []rune(before), []rune(after)
	if len(a) <= maxValue && len(b) <= maxValue {
		return before, after
	}
	same := 0
	for same < len(a) && same < len(b) && a[same] == b[same] {
		same++
	}
	start := max(same-40, 0)
	cut := func(runes []rune) string {
		s := string(runes[start:min(start+maxValue, len(runes))])
		if start > 0 {
			s = "..." + s
		}
		if start+maxValue < len(runes) {
			s += "..."
		}
		return s
	}
	return cut(a), cut(b)
}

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
