package report

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/text"
	"github.com/belay/belay/orchestrator/result"
)

// commentLimit is GitHub's limit on a comment, 65,536 characters, less room for the closing note and for a wrapper.
const commentLimit = 64_000

// Markdown words d for a pull request: the verdicts, then what is deleted, then the rest, folded. What comes from
// a cluster or a file stands only inside code blocks, where no markup, link or mention is live.
func Markdown(d Document) string {
	m := &page{}
	fmt.Fprintf(&m.Builder, "## belay %s: %s\n\n", Plain(d.Command), d.Outcome())
	if d.Error != nil {
		m.block("", errorLines(d.Error), "")
	}
	var verdicts []string
	if d.Summary != "" {
		verdicts = lines(plainLines(d.Summary, ""))
	}
	for _, r := range d.Stacks {
		verdicts = append(verdicts, Plain(verdict(r)))
	}
	m.block("", verdicts, "")
	// Each part is written for all stacks before the next, so that a cut takes the least important.
	for _, r := range d.Stacks {
		if r.Error != nil {
			m.block(fmt.Sprintf("### `%s`: %s\n\n", r.Name, r.Outcome), errorLines(r.Error), "")
		}
	}
	for _, r := range d.Stacks {
		if removed := changeLines(r, true); len(removed) > 0 {
			m.block(fmt.Sprintf("### `%s`: deleted, replaced or missing\n\n", r.Name), removed, "")
		}
	}
	for _, r := range d.Stacks {
		var b strings.Builder
		for _, warning := range r.Warnings {
			b.WriteString(plainLines("warning: "+warning, ""))
		}
		writeDetails(&b, r)
		m.block(fmt.Sprintf("### `%s`\n\n", r.Name), lines(b.String()), "")

		others := len(slices.DeleteFunc(slices.Clone(r.Changes), destructive))
		fold := fmt.Sprintf("<details><summary><code>%s</code>: %s</summary>\n\n", r.Name, text.Count(others, "change"))
		m.block(fold, changeLines(r, false), "</details>\n\n")
		m.block("", lines(plainLines(string(r.State), "")), "")
	}
	if m.cut > 0 {
		fmt.Fprintf(&m.Builder, "_Cut short by %s to fit in a comment. `--output json` has everything._\n", text.Count(m.cut, "line"))
	}
	return m.String()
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

func changeLines(r *result.Report, removed bool) []string {
	var b strings.Builder
	changes := slices.DeleteFunc(slices.Clone(r.Changes), func(c result.Change) bool { return destructive(c) != removed })
	writeChanges(&b, changes, r.Error != nil, false)
	return lines(b.String())
}

type page struct {
	strings.Builder
	cut int
}

var backticks = regexp.MustCompile("`{3,}")

// block writes as many of the lines as fit in a code block, and always closes what it opens.
func (m *page) block(open string, content []string, closing string) {
	fence := "```"
	for _, run := range backticks.FindAllString(strings.Join(content, "\n"), -1) {
		fence = strings.Repeat("`", max(len(fence), len(run)+1))
	}
	room, fit := commentLimit-m.Len()-len(open)-len(closing)-2*len(fence)-len("text\n\n\n"), 0
	for m.cut == 0 && fit < len(content) && len(content[fit]) < room {
		room -= len(content[fit]) + 1
		fit++
	}
	if m.cut += len(content) - fit; fit > 0 {
		m.WriteString(open + fence + "text\n" + strings.Join(content[:fit], "\n") + "\n" + fence + "\n\n" + closing)
	}
}
