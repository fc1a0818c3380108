package program

import (
	"slices"

	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/pulumi/engine"
)

// operationsOf makes way for the program on each cluster, runs it, and then repairs what Helm has left as it was.
func operationsOf(parts []*clusterWork) plan.Graph {
	var graph plan.Graph
	var prepared []int
	for _, w := range parts {
		steps := slices.Concat(w.fieldsToTake(), w.handOvers())
		prepared = append(prepared, graph.Then(plan.Operation{Cluster: w.part.Cluster}, steps...)...)
	}

	ran := graph.Then(plan.Operation{After: prepared}, plan.ProgramRun{})
	for _, w := range parts {
		if len(w.repairs) == 0 {
			continue
		}
		repairs := plan.Patches{Objects: w.repairs, Manager: w.mark.Manager}
		if w.Project {
			repairs.Manager = engine.ProviderRole // As the Helm inside the provider writes.
		}
		graph.Then(plan.Operation{Cluster: w.part.Cluster, After: ran}, repairs)
	}
	return graph
}

// managerOf returns the field manager that an object is applied under, or "" if a project has applied it in another way.
func (w *clusterWork) managerOf(ref object.Ref) string {
	if w.Project {
		return w.part.Inventory.Entries[ref].Manager
	}
	return w.mark.Manager
}

// fieldsToTake is for the fields that are to be removed, and that another manager has too.
func (w *clusterWork) fieldsToTake() []plan.Step {
	var steps []plan.Step
	for _, c := range w.part.Changes {
		isShared := func(removed diff.Diff) bool { return diff.Shared(c.Live, removed) }
		if manager := w.managerOf(c.Ref); manager != "" && slices.ContainsFunc(c.Diff.Removed, isShared) {
			steps = append(steps, plan.TakeFields{Change: c, Manager: manager})
		}
	}
	return steps
}

// handOvers is for the releases that Helm is to upgrade or uninstall.
func (w *clusterWork) handOvers() []plan.Step {
	inv := w.part.Inventory
	removals := w.part.Removals()
	records := map[object.Ref]plan.Record{}
	for _, c := range w.part.Changes {
		if !inv.Releases[c.Ref].Exists || c.Action == plan.Drop {
			continue
		}

		record := plan.RecordOf(plan.HandOver, c.Ref, inv)
		record.Staying = map[object.Ref]bool{}
		for ref := range inv.Releases[c.Ref].Objects {
			_, isDeleted := removals[ref]
			outlivesRelease := c.Removes() && !isDeleted
			switch {
			case w.part.Declared[ref], !inv.Owner(ref).Release.IsZero():
				record.Staying[ref] = true // It has moved into the program, or to another release.
			case outlivesRelease:
				record.Staying[ref] = inv.Exists(ref)
			}
		}
		records[c.Ref] = record
	}

	var steps []plan.Step
	for _, release := range object.Sorted(records) {
		steps = append(steps, records[release])
	}
	return steps
}
