package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/orchestrator/result"
)

// category is what a change means to a reviewer. Each has one. Most are the names of operations.
type category string

const (
	restart category = "restart"
	// hook is one that only runs, although that may replace what its last run has left.
	hook category = "hook"
	// release is a chart's as a whole. Its objects have changes of their own.
	release category = "release"
)

// categories returns them all, the gravest first.
func categories() []category {
	return []category{
		category(result.Delete), category(result.Replace), category(result.Missing), category(result.Lost), category(result.Unready),
		restart, category(result.Changed), category(result.Edited), category(result.Create), category(result.Adopt),
		category(result.Update), category(result.Drop), category(result.Restore), hook, release,
	}
}

func categoryOf(c result.Change) category {
	isRoutine := c.Hook != "" && c.Note == c.Hook+" hook" // That of any other has more to say.
	switch {
	case isRoutine:
		return hook
	case c.Chart != nil, isWorkloadsRelease(c):
		return release
	case c.Restarts && !destructive(c.Op):
		return restart
	default:
		return category(c.Op)
	}
}

// isWorkloadsRelease is for a change from the history, which has no chart.
func isWorkloadsRelease(c result.Change) bool {
	wasDeployed := c.Workload != "" && c.Result != ""
	return wasDeployed && refOf(c).IsRelease()
}

// IsGrave reports whether something is lost, or is not as it should be.
func (s category) IsGrave() bool { return destructive(result.Op(s)) || s == category(result.Unready) }

func refOf(c result.Change) object.Ref {
	return object.Ref{Group: c.Group, Kind: c.Kind, Namespace: c.Namespace, Name: c.Name}
}

// groupOf returns the workload, or in a program the release, or "".
func groupOf(c result.Change) string {
	if c.Chart != nil {
		return cmp.Or(c.Workload, refOf(c).ID())
	}
	return cmp.Or(c.Workload, c.Release)
}

// table counts a report's changes, with a row for each workload.
type table struct {
	// Categories has those that occur.
	Categories []category
	Rows       []row
	Total      row
}

type row struct {
	// Name is "" for what is in no workload.
	Name   string
	Counts map[category]int
	// Remarks tells of its chart, its images and its hooks.
	Remarks []string
}

// tableOf has the workloads that go whole come first.
func tableOf(r *result.Report, style Style) table {
	t := table{Total: row{Counts: map[category]int{}}}
	groups := map[string][]result.Change{}
	for _, c := range slices.Concat(r.Changes, r.HandEdits) {
		groups[groupOf(c)] = append(groups[groupOf(c)], c)
		t.Total.Counts[categoryOf(c)]++
	}
	t.Categories = t.Total.categories()

	var going, staying []row
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		summary := rowOf(name, groups[name], style)
		if r.Command == "drift" {
			summary.Remarks = nil
		}
		if slices.Contains(r.RemovedWorkloads, name) {
			summary.Remarks = slices.Insert(summary.Remarks, 0, "the whole workload goes")
			going = append(going, summary)
		} else {
			staying = append(staying, summary)
		}
	}
	t.Rows = append(going, staying...)
	return t
}

func rowOf(name string, changes []result.Change, style Style) row {
	summary := row{Name: name, Counts: map[category]int{}}
	for _, c := range changes {
		summary.Counts[categoryOf(c)]++
	}
	remarks := []string{chartOf(changes), imagesOf(changes, style), hooksOf(changes, style)}
	summary.Remarks = slices.DeleteFunc(remarks, func(remark string) bool { return remark == "" })
	return summary
}

// categories returns those that a row has any of.
func (r row) categories() []category {
	return slices.DeleteFunc(categories(), func(c category) bool { return r.Counts[c] == 0 })
}

// Label is for a row that may have no name.
func (r row) Label() string { return cmp.Or(Plain(r.Name), "(no workload)") }

// lines is empty unless the changes are in workloads or releases, since the verdict counts them all anyway.
func (t table) lines() []string {
	if !slices.ContainsFunc(t.Rows, func(r row) bool { return r.Name != "" }) {
		return nil
	}

	var b strings.Builder
	columns := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	write := func(label string, cell func(category) string, remarks []string) {
		cells := []string{label}
		for _, s := range t.Categories {
			cells = append(cells, cell(s))
		}
		// A strings.Builder does not fail.
		_, _ = fmt.Fprintf(columns, "%s\t%s\n", strings.Join(cells, "\t"), Plain(strings.Join(remarks, "; ")))
	}

	write("WORKLOAD", func(s category) string { return strings.ToUpper(string(s)) }, nil)
	for _, r := range t.Rows {
		write(r.Label(), r.cell, r.Remarks)
	}
	if len(t.Rows) > 1 {
		write("total", t.Total.cell, nil)
	}
	_ = columns.Flush()

	all := lines(b.String())
	for i := range all {
		all[i] = strings.TrimRight(all[i], " ")
	}
	return all
}

func (r row) cell(s category) string {
	if r.Counts[s] == 0 {
		return "-"
	}
	return strconv.Itoa(r.Counts[s])
}
