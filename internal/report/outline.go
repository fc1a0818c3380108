package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/orchestrator/result"
)

// Style says how much of a report to show, and how.
type Style struct {
	Color bool
	// Full folds and cuts nothing.
	Full bool
	// Verbose adds the time of each phase.
	Verbose bool
	// Shown is left out.
	Shown Shown

	// foldable is set for a format that folds an object's content by itself.
	foldable bool
}

// outline is a report's changes in the order of a reviewer's questions. Every format is written from it.
type outline struct {
	Table                          table
	Failed, Goes, Restarts, Others []entry
	// Undo holds the changes of the undo that has followed a failure.
	Undo []entry
}

// entry is one change, or several that are folded into one line.
type entry struct {
	// Word is the operation, or for a routine hook, that word.
	Word            string
	Category        category
	Label, Workload string
	// IsBlamed is set if a refusal names it.
	IsBlamed bool
	// Result is set only after a run that failed.
	Result  result.Result
	Details []line

	changes []result.Change
}

// line is one that says more of a change. Its Text may hold anything.
type line struct {
	Text string
	Tone tone
	// Edit holds the parts of a Text that has a value before and after.
	Edit edit
}

type edit struct{ Path, Old, New, Remarks string }

type tone string

const added, removed, changed tone = "added", "removed", "changed"

// Tone has none for a hook, which is routine.
func (e entry) Tone() tone {
	switch op := result.Op(e.Word); {
	case destructive(op), op == result.Unready:
		return removed
	case op == result.Create:
		return added
	case e.Category == hook:
		return ""
	default:
		return changed
	}
}

func outlineOf(r *result.Report, style Style) outline {
	var o outline
	wasShown := func(c result.Change) bool { return style.Shown.hasChange(r, c) }
	changes := slices.DeleteFunc(slices.Concat(r.Changes, r.HandEdits), wasShown)
	if len(changes) >= len(r.Changes) {
		o.Table = tableOf(r, style)
	}

	var relabelled []result.Change
	named := blamed(r)
	for _, c := range changes {
		e := entryOf(r, c, style)
		e.IsBlamed = r.Outcome == result.Refused && named[refOf(c).String()]
		isFoldable := isRelabelled(c) && !e.IsBlamed
		switch {
		case c.Result == result.ResultFailed:
			o.Failed = append(o.Failed, e)
		case destructive(c.Op) && e.Category != hook:
			o.Goes = append(o.Goes, e)
		case c.Restarts:
			o.Restarts = append(o.Restarts, e)
		case isFoldable && !style.Full:
			relabelled = append(relabelled, c)
		default:
			o.Others = append(o.Others, e)
		}
	}

	slices.SortStableFunc(o.Goes, firstThose(func(e entry) bool { return e.IsBlamed }))
	o.Others = append(o.Others, foldRelabelled(r, relabelled)...)
	slices.SortStableFunc(o.Others, func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.Workload, b.Workload), cmp.Compare(a.changes[0].Hook, b.changes[0].Hook))
	})

	if r.Undo != nil {
		for _, c := range r.Undo.Changes {
			o.Undo = append(o.Undo, entryOf(&result.Report{Error: r.Undo.Error}, c, style))
		}
	}
	return o
}

// firstThose returns the order in which what passes a test comes before the rest.
func firstThose[T any](test func(T) bool) func(a, b T) int {
	rank := map[bool]int{true: -1}
	return func(a, b T) int { return rank[test(a)] - rank[test(b)] }
}

// undoHeading goes above an outline's Undo.
func undoHeading(r *result.Report) string {
	if r.Undo == nil {
		return ""
	}
	return fmt.Sprint("undo to revision ", r.Undo.To)
}

// UndoNote is what a headline says of the undo that has followed a failure, or "".
func UndoNote(r *result.Report) string {
	switch {
	case r.Undone:
		return fmt.Sprint("; undone, back at revision ", r.Undo.To)
	case r.Undo != nil:
		return "; the undo has failed too"
	default:
		return ""
	}
}

func destructive(op result.Op) bool {
	return slices.Contains([]result.Op{result.Delete, result.Replace, result.Missing, result.Lost}, op)
}

func entryOf(r *result.Report, c result.Change, style Style) entry {
	e := entry{Word: string(c.Op), Category: categoryOf(c), Label: label(c), Workload: groupOf(c), Result: resultIn(r, c),
		Details: detailsOf(c, style), changes: []result.Change{c}}
	if e.Category == hook {
		e.Word = string(hook)
	}
	return e
}

func detailsOf(c result.Change, style Style) (details []line) {
	fields := slices.Clone(c.Fields)
	isEdit := c.Op == result.Update || c.Op == result.Replace
	if !style.Full && isEdit {
		fields = slices.DeleteFunc(fields, func(f result.Field) bool { return isVersionLabel(f) && !matters(c, f) })
	}
	changesSchema := c.Schema != nil && slices.ContainsFunc(fields, isSchema)
	if !style.Full && changesSchema {
		details = []line{schemaLine(c)}
		fields = slices.DeleteFunc(fields, isSchema)
	}

	for _, f := range fields {
		details = append(details, fieldLines(f, style)...)
	}
	return append(details, contentLines(c, style)...)
}

// resultIn is empty after a run that succeeded, when all changes were applied.
func resultIn(r *result.Report, c result.Change) result.Result {
	if r.Error == nil && len(r.Revisions) == 0 {
		return ""
	}
	return c.Result
}

func label(c result.Change) string {
	line := refOf(c).Qualified()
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

func isVersionLabel(f result.Field) bool {
	return slices.ContainsFunc(object.VersionLabels(), func(name string) bool {
		return strings.HasSuffix(f.Path, object.Path{{Field: "metadata"}, {Field: "labels"}, {Field: name}}.String())
	})
}

func inTemplate(f result.Field) bool { return strings.HasPrefix(f.Path, "spec.template.") }

// matters reports whether a version label is why an object is replaced, or all that changes in pods which restart.
func matters(c result.Change, label result.Field) bool {
	restartsPods := c.Restarts && inTemplate(label)
	hasEffect := label.ForcesReplace || restartsPods
	return hasEffect &&
		!slices.ContainsFunc(c.Fields, func(other result.Field) bool { return inTemplate(other) && !isVersionLabel(other) })
}

// isRelabelled reports whether a change is of version labels alone.
func isRelabelled(c result.Change) bool {
	isPlainUpdate := c.Op == result.Update && c.Note == ""
	return isPlainUpdate && len(c.Fields) > 0 &&
		!slices.ContainsFunc(c.Fields, func(f result.Field) bool { return !isVersionLabel(f) })
}

// foldRelabelled returns a line for each workload, and after a failure for each result.
func foldRelabelled(r *result.Report, changes []result.Change) []entry {
	var entries []entry
	for _, c := range changes {
		i := slices.IndexFunc(entries, func(e entry) bool { return e.Workload == groupOf(c) && e.Result == resultIn(r, c) })
		if i < 0 {
			i = len(entries)
			entries = append(entries, entry{Word: string(c.Op), Category: categoryOf(c), Workload: groupOf(c), Result: resultIn(r, c)})
		}
		entries[i].changes = append(entries[i].changes, c)
	}

	for i, e := range entries {
		entries[i].Label = "only the version labels of " + text.Count(len(e.changes), "object")
		if e.Workload != "" {
			entries[i].Label += " in " + Plain(e.Workload)
		}
	}
	return entries
}

func isSchema(f result.Field) bool {
	inValue := strings.Contains(string(f.Old)+string(f.New), `"openAPIV3Schema"`)
	isWholeVersion := inValue && strings.HasPrefix(f.Path, "spec.versions[")
	return strings.Contains(f.Path, ".openAPIV3Schema") || isWholeVersion
}

// schemaLine names what is removed first, since that is what breaks.
func schemaLine(c result.Change) line {
	var parts []string
	if names := c.Schema.Removed; len(names) > 0 {
		parts = append(parts, fmt.Sprintf("%d removed (%s)", len(names), some(names, 8)))
	}
	if names := c.Schema.Changed; len(names) > 0 {
		parts = append(parts, fmt.Sprintf("%d changed (%s)", len(names), some(names, 8)))
	}
	if names := c.Schema.Added; len(names) > 0 {
		parts = append(parts, fmt.Sprintf("%d added (%s)", len(names), some(names, 4)))
	}
	if len(parts) == 0 {
		parts = []string{"only descriptions change"}
	}
	return line{Text: "schema: " + strings.Join(parts, ", ")}
}

// some lists the first of some names.
func some(names []string, most int) string {
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}

const frozenRemark = "the stack is frozen, so a deploy is refused"

// allowance answers a reviewer's first question, for a plan that has changes. It is "" for any other report.
func allowance(r *result.Report) string {
	switch {
	case r.Command != "plan" || len(r.Changes) == 0:
		return ""
	case r.Error == nil && r.Freeze != nil:
		return Plain(r.Name + ": " + frozenRemark + "; the other guards allow this plan")
	case r.Error == nil:
		return Plain(r.Name + ": the guards allow this plan")
	default:
		cause, _, _ := strings.Cut(r.Error.Message, "\n")
		return Plain(outcomeOf(r) + ": " + strings.TrimSuffix(cause, ":"))
	}
}
