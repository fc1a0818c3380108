package report

import (
	"crypto/sha256"
	_ "embed" // For the page's files.
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/orchestrator/result"
)

var (
	//go:embed page/page.html
	pageTemplate string
	//go:embed page/page.css
	pageStyle string
	//go:embed page/page.js
	pageScript string
)

type htmlPage struct {
	Document
	Totals           string
	Errors, Versions []string
	Stacks           []*htmlStack
	// Fleet has a row for each stack, if there are several.
	Fleet table
	// These are what the filters offer.
	Workloads  []string
	Categories []category
	Results    []result.Result

	Style  template.CSS
	Script template.JS
	// Policy lets nothing run or load but those two.
	Policy string
}

type htmlStack struct {
	*result.Report
	Verdict                 string
	Facts                   []fact
	Errors, Warnings, Notes []string
	// Hints follow the errors, which may be cut off until they are scrolled.
	Hints    []string
	Table    table
	Sections []htmlSection
	// Open is set unless the stack is one of several, and nothing in it calls for a look.
	Open bool

	// ids holds those that its entries have.
	ids map[string]bool
}

type fact struct{ Name, Value string }

type htmlSection struct {
	Title   string
	Entries []htmlEntry
}

type htmlEntry struct {
	entry
	// ID is the same in each report that has the change. Object is what a filter by name goes by.
	ID, Object string
	Open       bool
	// All is the entry with nothing folded, if that says more. Members is set in its place if it stands for several changes.
	All     []line
	Members []htmlEntry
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
	failuresFirst := firstThose(func(r *result.Report) bool { return r.Error != nil })
	for _, r := range slices.SortedStableFunc(slices.Values(d.Stacks), failuresFirst) {
		page.Stacks = append(page.Stacks, htmlStackOf(r, len(d.Stacks) == 1))
	}
	if len(d.Stacks) > 1 {
		page.Fleet = fleetTable(page.Stacks)
	}
	page.offerFilters()

	functions := template.FuncMap{"plain": Plain, "view": viewOf,
		"plainLines": func(s string) string { return plainLines(s, "") },
		"join":       func(lines []string) string { return strings.Join(lines, "\n") }}
	return template.Must(template.New("").Funcs(functions).Parse(pageTemplate)).Execute(w, page)
}

// fleetTable has each stack's totals, and its outcome for a remark.
func fleetTable(stacks []*htmlStack) table {
	t := table{Total: row{Counts: map[category]int{}}}
	for _, stack := range stacks {
		t.Rows = append(t.Rows, row{Name: stack.Name, Counts: stack.Table.Total.Counts, Remarks: []string{string(stack.Outcome)}})
		for c, count := range stack.Table.Total.Counts {
			t.Total.Counts[c] += count
		}
	}
	t.Categories = t.Total.categories()
	return t
}

func hashOf(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// viewOf returns the address of the page with some filters set. Those that are "" are not.
func viewOf(stack, workload string, change category) template.URL {
	filters := url.Values{"stack": {Plain(stack)}, "workload": {Plain(workload)}, "change": {string(change)}}
	maps.DeleteFunc(filters, func(_ string, values []string) bool { return values[0] == "" })
	return template.URL("#" + filters.Encode()) //nolint:gosec // It is a fragment, and encoded.
}

func (p *htmlPage) offerFilters() {
	workloads, found, results := map[string]bool{}, map[category]bool{}, map[result.Result]bool{}
	for _, stack := range p.Stacks {
		for _, section := range stack.Sections {
			for _, e := range section.Entries {
				workloads[Plain(e.Workload)] = true
				found[e.Category] = true
				results[e.Result] = true
			}
		}
	}

	delete(workloads, "")
	p.Workloads = slices.Sorted(maps.Keys(workloads))
	p.Categories = slices.DeleteFunc(categories(), func(c category) bool { return !found[c] })
	p.Results = slices.DeleteFunc(allResults(), func(r result.Result) bool { return !results[r] })
}

func htmlStackOf(r *result.Report, alone bool) *htmlStack {
	style := Style{foldable: true}
	o := outlineOf(r, style)
	stack := &htmlStack{Report: r, Verdict: allowedVerdict(r), Facts: factsOf(r), Table: o.Table, Warnings: warningsOf(r, style),
		Notes: detailLines(r, style), ids: map[string]bool{}}
	callsForLook := r.Error != nil || len(o.Goes) > 0
	stack.Open = alone || callsForLook
	if r.Error != nil {
		stack.Errors = lines(plainLines(r.Error.Message, ""))
		stack.Hints = lines(plainLines(r.Error.Hint, ""))
	}

	var refused []entry
	for _, entries := range []*[]entry{&o.Goes, &o.Restarts, &o.Others} {
		refused = append(refused, slices.DeleteFunc(slices.Clone(*entries), func(e entry) bool { return !e.IsBlamed })...)
		*entries = slices.DeleteFunc(*entries, func(e entry) bool { return e.IsBlamed })
	}
	stack.add("Refused", refused, true)
	stack.add("Failed", o.Failed, true)
	stack.add("Deleted, replaced or missing", o.Goes, true)
	stack.add("Restarted", o.Restarts, false)
	for _, group := range byWorkload(o.Others) {
		stack.add(strings.TrimSuffix("Other changes in "+Plain(group[0].Workload), " in "), group, false)
	}
	stack.add("The "+undoHeading(r), o.Undo, false)
	return stack
}

func factsOf(r *result.Report) []fact {
	facts := []fact{{"Started", r.Started.UTC().Format("2006-01-02 15:04:05 UTC")}, {"Took", fmt.Sprintf("%.1f s", r.Seconds)},
		{"By", r.Who}, {"Commit", fmt.Sprintf("%.12s", r.Commit)}}
	if r.Cluster != nil {
		facts = append(facts, fact{"Cluster", strings.TrimSpace(r.Cluster.Server + " " + r.Cluster.Version)})
	}
	if r.Revision != 0 {
		facts = append(facts, fact{"Revision", strconv.Itoa(r.Revision)})
	}
	return slices.DeleteFunc(facts, func(f fact) bool { return f.Value == "" })
}

func (s *htmlStack) add(title string, entries []entry, open bool) {
	section := htmlSection{Title: title}
	for _, e := range entries {
		shown := s.entryOf(e)
		shown.Open = open
		section.Entries = append(section.Entries, shown)
	}
	if len(entries) > 0 {
		s.Sections = append(s.Sections, section)
	}
}

// entryOf also has the result of a change that has gone well, which the other formats leave to the verdict.
func (s *htmlStack) entryOf(e entry) htmlEntry {
	first := e.changes[0]
	e.Result = first.Result
	shown := htmlEntry{entry: e}
	if e.Label != label(first) {
		for _, c := range e.changes {
			shown.Members = append(shown.Members, s.entryOf(entryOf(s.Report, c, Style{Full: true})))
		}
		return shown
	}

	shown.Object = Plain(refOf(first).Qualified())
	shown.ID = s.Name + "/" + shown.Object
	for s.ids[shown.ID] {
		shown.ID += "+"
	}
	s.ids[shown.ID] = true

	if all := detailsOf(first, Style{Full: true}); !slices.Equal(all, e.Details) {
		shown.All = all
	}
	return shown
}
