package report

import (
	"fmt"
	"html"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/orchestrator/result"
)

// commentLimit is GitHub's limit on a comment, 65,536 characters, less room for the closing note and for a wrapper.
const commentLimit = 64_000

// Markdown words d for a pull request: the verdicts, what goes, what restarts, and then the rest, folded. What comes from
// a cluster or a file stands only inside code blocks, where no markup, link or mention is live.
func Markdown(d Document, style Style) string {
	style.Color = false
	style.foldable = true

	var verdicts, errs, summaries, removals, rest []*block
	verdicts = []*block{{items: verdictItems(d)}}
	summaries = []*block{{open: "### Images and charts\n\n", items: plainItems(sideBySide(d.Stacks))}}
	for _, r := range d.Stacks {
		o, title := outlineOf(r, style), "### <code>"+html.EscapeString(Plain(r.Name))+"</code>"
		if r.Error != nil {
			errs = append(errs, &block{open: fmt.Sprintf("%s: %s\n\n", title, r.Outcome), items: plainItems(errorLines(r.Error))})
		}
		summaries = append(summaries, &block{open: title + ": workloads\n\n", items: plainItems(o.Table.lines())})
		errs = append(errs, &block{open: title + ": failed changes\n\n", items: itemsOf(o.Failed)})
		removals = append(removals, &block{open: title + ": deleted, replaced or missing\n\n", items: itemsOf(o.Goes),
			removals: o.Goes})

		rest = append(rest, &block{open: title + ": restarted\n\n", items: itemsOf(o.Restarts)},
			&block{open: title + ": " + undoHeading(r) + "\n\n", items: itemsOf(o.Undo)},
			&block{open: title + ": warnings\n\n", items: plainItems(warningLines(r, style))})
		rest = append(rest, foldedBlocks(r, o.Others)...)
		rest = append(rest, &block{open: title + "\n\n", items: plainItems(detailLines(r, style))})
	}

	cut := 0
	if !style.Full {
		cut = fit(commentLimit, verdicts, removals, errs, summaries, rest)
	}

	var b strings.Builder
	fmt.Fprintf(&b, "## belay %s: %s\n\n", Plain(d.Command), d.Outcome())
	for _, part := range slices.Concat(verdicts, errs, summaries, removals, rest) {
		b.WriteString(part.String())
	}
	if cut > 0 {
		fmt.Fprintf(&b, "_Cut short by %s to fit in a comment. `--output html` has everything._\n", text.Count(cut, "line"))
	}
	return b.String()
}

func verdictItems(d Document) []item {
	var all []string
	if d.Error != nil {
		all = errorLines(d.Error)
	}
	all = append(all, lines(plainLines(d.Summary, ""))...)

	for _, r := range d.Stacks {
		all = append(all, allowedVerdict(r))
		if r.Revision != 0 {
			all = append(all, "  "+factsLine(r))
		}
	}
	return plainItems(all)
}

func factsLine(r *result.Report) string {
	var parts []string
	for _, f := range factsOf(r) {
		parts = append(parts, strings.ToLower(f.Name)+" "+Plain(f.Value))
	}
	return strings.Join(parts, ", ")
}

func warningLines(r *result.Report, style Style) (all []string) {
	for _, warning := range warningsOf(r, style) {
		all = append(all, lines(plainLines("warning: "+warning, ""))...)
	}
	return all
}

func detailLines(r *result.Report, style Style) []string {
	var b strings.Builder
	writeDetails(&b, r, style)
	return append(lines(b.String()), lines(plainLines(string(r.State)+r.Manifest, ""))...)
}

// foldedBlocks returns one for each workload, so that each gets its share of a comment.
func foldedBlocks(r *result.Report, entries []entry) []*block {
	var blocks []*block
	for _, group := range byWorkload(entries) {
		name := html.EscapeString(Plain(strings.TrimSuffix(r.Name+": "+group[0].Workload, ": ")))
		blocks = append(blocks, &block{items: itemsOf(group), closing: "</details>\n\n",
			open: fmt.Sprintf("<details><summary><code>%s</code>: %s</summary>\n\n", name, text.Count(len(group), "change"))})
	}
	return blocks
}

// byWorkload groups entries that are in that order.
func byWorkload(entries []entry) (groups [][]entry) {
	for i, e := range entries {
		if i == 0 || e.Workload != entries[i-1].Workload {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], e)
	}
	return groups
}

func itemsOf(entries []entry) []item {
	items := make([]item, len(entries))
	for i, e := range entries {
		items[i] = e.lines(false)
	}
	return items
}

func plainItems(lines []string) []item {
	items := make([]item, len(lines))
	for i, line := range lines {
		items[i] = item{line}
	}
	return items
}

func lines(s string) []string {
	if strings.TrimSpace(s) == "" {
		return nil
	}
	return strings.Split(strings.TrimRight(s, "\n"), "\n")
}

func errorLines(err *result.Error) []string {
	var b strings.Builder
	writeError(&b, err, "")
	return lines(b.String())
}
