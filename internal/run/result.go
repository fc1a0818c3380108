package run

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/override"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/model/summary"
	"github.com/belay/belay/internal/model/verify"
)

// Result is what a verb has found and done. No step goes by it.
type Result struct {
	// Summary is one sentence for people.
	Summary string
	// HasChanges is set by a verb that only shows them, and Drifted by a check for drift.
	HasChanges, Drifted bool
	Attempt
	HandEdits summary.Lines
	// Outputs holds a program's stack outputs, with secrets masked.
	Outputs map[string]json.RawMessage

	// Overrides holds what flags have set, and stays so.
	Overrides []override.Line
	// Freeze is nil unless the stack is frozen.
	Freeze *stored.Freeze
	// Unseen holds the Secrets and releases that the account may not read.
	Unseen []object.Ref
	// Wrote is set once a change may have reached a cluster or a cloud.
	Wrote bool
	// WayBack is the revision that an undo would go back to, once a deploy has failed, or 0.
	WayBack int
	// Undone is set if a failed run has been taken back at once, or that was tried.
	Undone *Undone
}

// Attempt is what each of two deploys in one run has to itself.
type Attempt struct {
	Changes summary.Lines
	// OutputChanges holds those of a program's stack outputs.
	OutputChanges []summary.Field
	// Readers holds the stacks that read any of those.
	Readers []Reader
	// Checks holds those that follow a deploy.
	Checks []Check
	// RemovedWorkloads names those that the config no longer has, and whose objects go.
	RemovedWorkloads []string
	// Revision is the one that it has stored, if it has changed anything.
	Revision int
}

// Undone is the undo that has followed a failed run at once.
type Undone struct {
	To      int
	Changes summary.Lines
	Err     error
	// Partly is set if it has left some of the run's changes.
	Partly bool
}

// Summarize sets the summary.
func (r *Result) Summarize(format string, args ...any) { r.Summary = fmt.Sprintf(format, args...) }

// tally counts the changes, as planned or as done.
func (r *Result) tally(done bool) string {
	outputs := text.Count(len(r.OutputChanges), "output") + " to change"
	if done {
		outputs = text.Count(len(r.OutputChanges), "output") + " changed"
	}

	switch {
	case len(r.Changes) == 0 && len(r.OutputChanges) > 0:
		return outputs
	case len(r.OutputChanges) == 0, done:
		return r.Changes.Tally(done) // Beside other changes, a plan only foresees which outputs follow.
	default:
		return r.Changes.Tally(done) + ", " + outputs
	}
}

// addEntry adds a change to the state alone.
func (r *Result) addEntry(action summary.Action, ref object.Ref, note string) {
	r.Changes = append(r.Changes, summary.Line{Action: action, Ref: ref, Note: note})
}

// addDropped adds the entries that a refresh has dropped. A release stands for the objects that have gone with it.
func (r *Result) addDropped(entries []checkpoint.Entry) {
	dropped := map[object.Ref]bool{}
	for _, e := range entries {
		dropped[e.Ref] = true
	}
	for _, e := range entries {
		if !dropped[e.Release] {
			r.Changes = append(r.Changes, summary.Line{Action: plan.Drop, Ref: e.Ref, Note: "it is gone", Result: verify.Applied})
		}
	}
}

// showPlan adds a plan's changes, which have no results yet.
func (r *Run) showPlan(p *plan.Plan) {
	var lines summary.Lines
	for _, part := range p.Parts {
		described := summary.Describe(part, part.Changes, r.Redactor, nil)
		lines = append(lines, described...)
		r.User.Unmask(slices.Concat(object.Sorted(part.Declared), object.Sorted(part.Removals()))...)
		for _, name := range part.Namespaces {
			r.User.Warn("the namespace %s is not declared; deploy creates it, and only `destroy --remove` deletes it", name)
		}
	}

	for _, line := range lines {
		isRemoved := line.Workload != "" && !slices.Contains(p.Workloads, line.Workload)
		if isRemoved && !slices.Contains(r.Result.RemovedWorkloads, line.Workload) {
			r.Result.RemovedWorkloads = append(r.Result.RemovedWorkloads, line.Workload)
		}
	}
	r.Result.Changes = r.Result.Changes.Then(byCluster(lines))
	r.Result.OutputChanges = summary.Fields(p.Outputs, plan.Secrets{}, r.Redactor)
}

// showOutcome puts what has become of a plan's changes in their place. earlier holds the lines from before that plan.
func (r *Run) showOutcome(earlier summary.Lines, outcome plan.Outcome, judged judgements) {
	var lines summary.Lines
	for _, part := range outcome.Parts {
		lines = append(lines, summary.Describe(part.Part, part.Made, r.Redactor, judged[part.Cluster].Result)...)
	}
	r.Result.Changes = earlier.Then(byCluster(lines))
}

func byCluster(lines summary.Lines) summary.Lines {
	slices.SortStableFunc(lines, func(a, b summary.Line) int { return strings.Compare(a.Cluster, b.Cluster) })
	return lines
}
