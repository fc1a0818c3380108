package report

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/belay/belay/orchestrator/result"
)

type palette bool

func (p palette) paint(code, s string) string {
	if !p || code == "" {
		return s
	}
	return "\x1b[" + code + "m" + s + "\x1b[0m"
}

const red, green, yellow = "31", "32", "33"

// Text writes reports for a terminal or a log. The verdict comes last, where the eye lands, and a plan has it first too.
func Text(w io.Writer, reports []*result.Report, style Style) {
	var b strings.Builder
	p := palette(style.Color)
	for i, r := range reports {
		if i > 0 {
			b.WriteString("\n")
		}
		body := textBody(r, style)
		if answer := allowance(r); answer != "" {
			b.WriteString(p.paint(outcomeColor(r.Outcome), answer) + "\n")
		} else if len(reports) > 1 && body != "" {
			b.WriteString(Plain(r.Name) + ":\n")
		}
		b.WriteString(body)
		b.WriteString(p.paint(outcomeColor(r.Outcome), Plain(verdict(r))) + "\n")
		if r.Error != nil {
			writeError(&b, r.Error, "  ")
		}
	}
	if table := sideBySide(reports); len(table) > 0 {
		b.WriteString("\n" + strings.Join(table, "\n") + "\n")
	}
	if len(reports) > 1 {
		b.WriteString("\n" + totals(reports) + "\n")
	}
	_, _ = io.WriteString(w, b.String()) // There is nowhere left to report that to.
}

// textBody is all that comes before a stack's verdict.
func textBody(r *result.Report, style Style) string {
	var b strings.Builder
	p := palette(style.Color)
	writeOutline(&b, outlineOf(r, style), undoHeading(r), p)
	writeDetails(&b, r, style)
	for _, warning := range warningsOf(r, style) {
		b.WriteString(p.paint(yellow, "warning: ") + strings.TrimLeft(plainLines(warning, "  "), " "))
	}
	return b.String()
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
	return strings.TrimSuffix(outcomeOf(r)+": "+results(r), ": ") + UndoNote(r)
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

// allowedVerdict is the verdict of a format that has it only once.
func allowedVerdict(r *result.Report) string {
	switch {
	case r.Error != nil, allowance(r) == "":
		return Plain(verdict(r))
	case r.Freeze != nil:
		return Plain(verdict(r) + "; " + frozenRemark)
	default:
		return Plain(verdict(r) + "; the guards allow it")
	}
}

// writeOutline needs no heading if all changes are of one plain sort.
func writeOutline(b *strings.Builder, o outline, undo string, p palette) {
	summaries := o.Table.lines()
	for _, summary := range summaries {
		b.WriteString("  " + summary + "\n")
	}

	headed := len(summaries)+len(o.Failed)+len(o.Restarts)+len(o.Undo) > 0
	section := func(heading string, entries []entry) {
		if headed && len(entries) > 0 {
			b.WriteString(heading + ":\n")
		}
		for _, e := range entries {
			b.WriteString(strings.Join(e.lines(p), "\n") + "\n")
		}
	}

	section("failed", o.Failed)
	section("deleted or replaced", o.Goes)
	section("restarted", o.Restarts)
	if len(o.Failed)+len(o.Goes)+len(o.Restarts) > 0 {
		section("other changes", o.Others)
	} else {
		section("changes", o.Others)
	}
	section(undo, o.Undo)
}

func (e entry) lines(p palette) []string {
	color := map[tone]string{removed: red, added: green, changed: yellow}[e.Tone()]
	head := "  " + p.paint(color, fmt.Sprintf("%-7s", e.Word)) + " " + e.Label
	if e.IsBlamed {
		head += ": " + p.paint(red, "refused")
	}
	if e.Result != "" {
		color := map[result.Result]string{result.ResultApplied: green, result.ResultFailed: red, result.ResultSkipped: yellow}[e.Result]
		head += ": " + p.paint(color, Plain(string(e.Result)))
	}

	all := []string{head}
	for _, detail := range e.Details {
		all = append(all, "            "+p.paint(map[tone]string{added: green, removed: red}[detail.Tone], Plain(detail.Text)))
	}
	return all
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
