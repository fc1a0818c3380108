package orchestrator

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/orchestrator/result"
)

func changeOf(op result.Op, ref, release object.Ref) result.Change {
	return result.Change{Op: op, Group: ref.Group, Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name,
		Release: release.ID(), Fields: []result.Field{}}
}

func refOf(c result.Change) object.Ref {
	return object.Ref{Group: c.Group, Kind: c.Kind, Namespace: c.Namespace, Name: c.Name}
}

// addEntryChange reports a change to the state alone.
func (r *reporter) addEntryChange(op result.Op, ref object.Ref, note string) {
	c := changeOf(op, ref, object.Ref{})
	c.Note = note
	r.report.Changes = append(r.report.Changes, c)
}

// addDropped reports the entries that a refresh has dropped. A release stands for the objects that have gone with it.
func (r *reporter) addDropped(entries []checkpoint.Entry) {
	for _, e := range entries {
		if !e.Release.IsZero() && slices.ContainsFunc(entries, func(other checkpoint.Entry) bool { return other.Ref == e.Release }) {
			continue
		}
		r.addEntryChange(result.Drop, e.Ref, "it is gone")
		r.report.Changes[len(r.report.Changes)-1].Result = result.ResultApplied
	}
}

func (r *reporter) clearChanges() {
	r.report.Changes, r.report.RemovedWorkloads = []result.Change{}, nil
}

// resolve gives a result to each change that has none.
func (r *reporter) resolve(with result.Result) {
	for i := range r.report.Changes {
		r.report.Changes[i].Result = cmp.Or(r.report.Changes[i].Result, with)
	}
}

// showPlan reports a change set, with no results yet.
func (r *reporter) showPlan(set plan.Set) {
	r.show(set, func(*plan.Change) result.Result { return "" })
	r.spare(slices.Concat(object.Sorted(set.Declared), object.Sorted(set.Removals()))...)
	for _, name := range set.Namespaces {
		r.Warn("the namespace %s is not declared; deploy creates it, and leaves it there for good", name)
	}
}

// showJudged reports what has become of a change set.
func (r *reporter) showJudged(set plan.Set, judgement run.Judged, outputs map[string]json.RawMessage) {
	r.report.Outputs = outputs
	r.show(set, func(c *plan.Change) result.Result { return result.Result(judgement.Result(c)) })
}

// show lets a later word on an object take the place of an earlier one, from the refresh or a round before.
func (r *reporter) show(set plan.Set, resultOf func(*plan.Change) result.Result) {
	var changes []result.Change
	shown := map[object.Ref]bool{}
	for _, c := range set.Changes {
		outcome := resultOf(c)
		shown[c.Previewed] = true
		if c.Quiet && outcome != result.ResultFailed {
			continue
		}
		for _, reported := range r.describe(c) {
			reported.Result, shown[refOf(reported)] = outcome, true
			changes = append(changes, reported)
		}
	}

	earlier := slices.DeleteFunc(r.report.Changes, func(c result.Change) bool { return shown[refOf(c)] })
	r.report.Changes = append(earlier, changes...)
}

// describe returns a change, and after it the deletes that the cluster makes because of it.
func (r *reporter) describe(c *plan.Change) []result.Change {
	reported := changeOf(result.Op(c.Op), c.Ref, c.Release)
	reported.Note, reported.Hook, reported.Cluster = c.Note, c.Hook, c.Cluster
	reported.Workload, reported.Restarts, reported.Object = cmp.Or(c.Workload, c.From), c.Restarts(), r.content(c)
	reported.Chart = (*result.Chart)(c.Chart)
	if !c.Secret {
		reported.Schema = (*result.Schema)(c.SchemaChange())
	}
	if c.Abandoned && !slices.Contains(r.report.RemovedWorkloads, c.From) {
		r.report.RemovedWorkloads = append(r.report.RemovedWorkloads, c.From)
	}

	reported.Fields = r.fields(c.Diffs, c.Account, c.Live, c.Declared, c.Sent)
	for i, d := range c.Diffs {
		reported.Fields[i].ForcesReplace = c.Forces(d.Path)
	}
	if !slices.ContainsFunc(reported.Fields, func(f result.Field) bool { return f.ForcesReplace }) {
		for _, path := range c.Forcing {
			reported.Fields = append(reported.Fields, result.Field{Path: path, ForcesReplace: true})
		}
	}

	all := []result.Change{reported}
	for _, ref := range c.Takes {
		taken := changeOf(result.Delete, ref, object.Ref{})
		taken.Note, taken.Cluster = "the cluster deletes it because of "+c.Ref.String(), c.Cluster
		taken.Workload = reported.Workload
		all = append(all, taken)
	}
	return all
}

// describeDrift reports each field from the deployed value to the live one.
func (r *reporter) describeDrift(op result.Op, findings []run.Finding) []result.Change {
	var changes []result.Change
	for _, finding := range findings {
		reported := changeOf(op, finding.Ref, finding.Release)
		reported.Note, reported.Cluster, reported.Workload = r.redact(finding.Note), finding.Cluster, finding.From
		if finding.Missing {
			reported.Op = result.Missing
		}

		for _, field := range r.fields(finding.Diffs, finding.Account, finding.Live, finding.Deployed) {
			field.Old, field.New = field.New, field.Old
			reported.Fields = append(reported.Fields, field)
		}
		changes = append(changes, reported)
	}
	return changes
}

// tally words the changes, as "2 to create, 1 to delete" or, once done, "2 created, 1 deleted".
func (r *reporter) tally(done bool) string {
	counts := map[result.Op]int{}
	hooks := 0
	for _, c := range r.report.Changes {
		if c.Hook == "" {
			counts[c.Op]++
		} else {
			hooks++
		}
	}

	var parts []string
	for _, words := range []struct {
		op   result.Op
		past string
	}{
		{result.Create, "created"}, {result.Adopt, "adopted"}, {result.Update, "updated"}, {result.Replace, "replaced"},
		{result.Delete, "deleted"}, {result.Drop, "dropped"}, {result.Restore, "restored"},
	} {
		if n := counts[words.op]; n > 0 && done {
			parts = append(parts, fmt.Sprintf("%d %s", n, words.past))
		} else if n > 0 {
			parts = append(parts, fmt.Sprintf("%d to %s", n, words.op))
		}
	}
	if hooks > 0 && done {
		parts = append(parts, text.Count(hooks, "hook")+" run")
	} else if hooks > 0 {
		parts = append(parts, text.Count(hooks, "hook")+" to run")
	}
	return cmp.Or(strings.Join(parts, ", "), "no changes")
}
