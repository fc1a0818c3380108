// Package summary words changes for people, with no secret in them. Reports and the history show its lines, and no rule reads
// them. It does no I/O.
package summary

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/model/verify"
)

// Line is one change. A revision stores the fields that have a name in JSON.
type Line struct {
	Action   Action     `json:"op"`
	Ref      object.Ref `json:"ref"`
	Cluster  string     `json:"cluster,omitempty"`
	Workload string     `json:"workload,omitempty"`
	Release  string     `json:"release,omitempty"`
	Hook     string     `json:"hook,omitempty"`
	Note     string     `json:"note,omitempty"`
	Restarts bool       `json:"restarts,omitempty"`
	Fields   []Field    `json:"fields,omitempty"`
	// Result is empty until a run has written anything.
	Result verify.Result `json:"result,omitempty"`

	// Object is what a new object holds besides its identity.
	Object json.RawMessage `json:"-"`
	Chart  *plan.Chart     `json:"-"`
	Schema *plan.Schema    `json:"-"`
}

// Action is one of a plan's, or one of those below. The values are those of orchestrator/result.
type Action = plan.Action

// What no plan does.
const (
	// Restore puts an entry back in the state.
	Restore Action = "restore"
	// The rest is what a check for drift finds.
	Changed Action = "changed"
	Missing Action = "missing"
	Lost    Action = "lost"
	Unready Action = "unready"
	Edited  Action = "edited"
)

// Field is one difference.
type Field struct {
	Path string          `json:"path"`
	Old  json.RawMessage `json:"old,omitempty"`
	New  json.RawMessage `json:"new,omitempty"`
	// Secret is set when both values are withheld.
	Secret        bool `json:"secret,omitempty"`
	ForcesReplace bool `json:"-"`
	// Manager and Time say who wrote the live value and when, where the server records it.
	Manager string    `json:"-"`
	Time    time.Time `json:"-"`
}

// Lines is the changes of a run.
type Lines []Line

// Describe returns the lines of some changes on a part's cluster. known has the run's secrets. resultOf is nil for a plan.
func Describe(
	part *plan.Part, changes []*plan.Change, known *redact.Redactor, resultOf func(*plan.Change) verify.Result,
) Lines {
	var lines Lines
	for _, c := range changes {
		var result verify.Result
		if resultOf != nil {
			result = resultOf(c)
		}
		if c.Diff.Quiet && result != verify.Failed {
			continue
		}

		line := lineOf(part, c, known)
		line.Result = result
		lines = append(lines, line)
		for _, ref := range c.Cascade.Deletes {
			lines = append(lines, Line{Action: plan.Delete, Ref: ref, Cluster: line.Cluster, Workload: line.Workload,
				Note: "the cluster deletes it because of " + c.Ref.String(), Result: result})
		}
	}

	for _, c := range part.InState {
		line := lineOf(part, c, known)
		if resultOf != nil {
			line.Result = resultOf(c)
		}
		lines = lines.merged(line)
	}
	return lines
}

// merged adds a line's fields to the line of the same object, or else the line itself.
func (l Lines) merged(line Line) Lines {
	i := slices.IndexFunc(l, func(other Line) bool { return other.Ref == line.Ref })
	if i < 0 {
		return append(l, line)
	}
	l[i].Fields = append(l[i].Fields, line.Fields...)
	return l
}

func lineOf(part *plan.Part, c *plan.Change, known *redact.Redactor) Line {
	line := Line{
		Action:   c.Action,
		Ref:      c.Ref,
		Workload: part.WorkloadOf(c),
		Release:  c.Origin.Release.ID(),
		Hook:     c.Origin.Hook.Events,
		Note:     c.Diff.Note,
		Restarts: c.Restarts(),
		Fields:   Fields(c.Diff.Fields, c.Secrets, known, c.Live, c.Desired),
		Object:   content(c, known),
	}
	if c.Origin.Chart != nil {
		line.Chart = new(*c.Origin.Chart)
		line.Chart.Notes = known.Redact(line.Chart.Notes)
	}
	if !c.Ref.IsCloud() {
		line.Cluster = part.Label
	}
	if !c.Secrets.Withheld {
		line.Schema = c.SchemaChange()
	}

	for i, d := range c.Diff.Fields {
		line.Fields[i].ForcesReplace = c.Diff.Forces(d.Path)
	}
	if !slices.ContainsFunc(line.Fields, func(f Field) bool { return f.ForcesReplace }) {
		for _, path := range c.Diff.Forcing {
			line.Fields = append(line.Fields, Field{Path: path, ForcesReplace: true})
		}
	}
	return line
}

// Then returns the lines and some later ones. A later word on an object takes the place of an earlier one, from the refresh or
// a round before.
func (l Lines) Then(later Lines) Lines {
	spokenOf := map[object.Ref]bool{}
	for _, line := range later {
		spokenOf[line.Ref] = true
	}
	earlier := slices.DeleteFunc(slices.Clone(l), func(line Line) bool { return spokenOf[line.Ref] })
	return append(earlier, later...)
}

// Resolved returns the lines with a result for each that has none.
func (l Lines) Resolved(result verify.Result) Lines {
	resolved := slices.Clone(l)
	for i := range resolved {
		resolved[i].Result = cmp.Or(resolved[i].Result, result)
	}
	return resolved
}

// Closed takes each line that has no result for skipped, if any other has one.
func (l Lines) Closed() Lines {
	if slices.ContainsFunc(l, func(line Line) bool { return line.Result != "" }) {
		return l.Resolved(verify.Skipped)
	}
	return l
}

// Tally counts the lines, as "2 to create, 1 to delete" or, once done, "2 created, 1 deleted".
func (l Lines) Tally(done bool) string {
	counts := map[Action]int{}
	hooks := 0
	for _, line := range l {
		if line.Hook == "" {
			counts[line.Action]++
		} else {
			hooks++
		}
	}

	var parts []string
	for _, words := range []struct {
		action Action
		past   string
	}{
		{plan.Create, "created"}, {plan.Adopt, "adopted"}, {plan.Update, "updated"}, {plan.Replace, "replaced"},
		{plan.Delete, "deleted"}, {plan.Drop, "dropped"}, {Restore, "restored"},
	} {
		if n := counts[words.action]; n > 0 && done {
			parts = append(parts, fmt.Sprintf("%d %s", n, words.past))
		} else if n > 0 {
			parts = append(parts, fmt.Sprintf("%d to %s", n, words.action))
		}
	}
	if hooks > 0 && done {
		parts = append(parts, text.Count(hooks, "hook")+" run")
	} else if hooks > 0 {
		parts = append(parts, text.Count(hooks, "hook")+" to run")
	}
	return cmp.Or(strings.Join(parts, ", "), "no changes")
}
