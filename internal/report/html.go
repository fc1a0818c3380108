package report

import (
	"crypto/sha256"
	_ "embed" // For the page's files.
	"encoding/base64"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/belay/belay/orchestrator/result"
)

var (
	//go:embed page/page.html
	pageTemplate string
	//go:embed page/page.css
	pageStyle string
	//go:embed page/filter.js
	pageScript string
)

type htmlPage struct {
	Document
	Totals           string
	Errors, Versions []string
	Stacks           []htmlStack

	Style  template.CSS
	Script template.JS
	// Policy lets nothing run or load but those two.
	Policy string
}

type htmlStack struct {
	*result.Report
	Verdict                  string
	Errors, Workloads, Notes []string
	Sections                 []htmlSection
	// Open is set unless the stack is one of several, and nothing in it calls for a look.
	Open bool
}

type htmlSection struct {
	Title   string
	Entries []htmlEntry
}

type htmlEntry struct {
	entry
	Open bool
	// All is the entry with nothing folded, if that says more.
	All []line
}

// HTML writes d as one page that needs nothing else. What the other formats fold or cut is a click away.
func HTML(w io.Writer, d Document) error {
	page := htmlPage{Document: d, Style: template.CSS(pageStyle), Script: template.JS(pageScript),
		Policy: "default-src 'none'; style-src " + hashOf(pageStyle) + "; script-src " + hashOf(pageScript)}
	if d.Error != nil {
		page.Errors = errorLines(d.Error)
	}
	if len(d.Stacks) > 1 {
		page.Totals = totals(d.Stacks)
		page.Versions = sideBySide(d.Stacks)
	}
	for _, r := range d.Stacks {
		page.Stacks = append(page.Stacks, htmlStackOf(r, len(d.Stacks) == 1))
	}

	functions := template.FuncMap{"plain": Plain, "join": func(lines []string) string { return strings.Join(lines, "\n") }}
	return template.Must(template.New("").Funcs(functions).Parse(pageTemplate)).Execute(w, page)
}

func hashOf(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

func htmlStackOf(r *result.Report, alone bool) htmlStack {
	o := outlineOf(r, Style{foldable: true})
	stack := htmlStack{Report: r, Verdict: allowedVerdict(r), Workloads: o.Workloads, Open: alone || r.Error != nil ||
		len(o.Goes) > 0,
		Notes: append(warningLines(r), detailLines(r)...)}
	if r.Error != nil {
		stack.Errors = errorLines(r.Error)
	}

	add := func(title string, entries []entry, open bool) {
		section := htmlSection{Title: title}
		for _, e := range entries {
			shown := htmlEntry{entry: e, Open: open}
			if all := e.unfolded(); !slices.Equal(all, e.Details) {
				shown.All = all
			}
			section.Entries = append(section.Entries, shown)
		}
		if len(entries) > 0 {
			stack.Sections = append(stack.Sections, section)
		}
	}

	add("Deleted, replaced or missing", o.Goes, true)
	add("Restarted", o.Restarts, true)
	for _, group := range byWorkload(o.Others) {
		add(strings.TrimSuffix("Changed in "+Plain(group[0].Workload), " in "), group, false)
	}
	add("The "+undoHeading(r), o.Undo, false)
	return stack
}

// unfolded returns all the details of an entry's changes.
func (e entry) unfolded() (all []line) {
	for _, c := range e.changes {
		if e.Label != label(c) {
			all = append(all, line{Text: label(c)})
		}
		all = append(all, detailsOf(c, Style{Full: true})...)
	}
	return all
}
