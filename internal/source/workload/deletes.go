package workload

import (
	"cmp"
	"maps"
	"slices"

	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
)

// pass is one start of the engine, and the releases that are uninstalled around it.
type pass struct {
	// starting holds the releases whose pre-delete hooks run first, and ending those that are empty afterwards.
	starting, deletes, ending []*plan.Change
}

// passes orders the deletes: dependents first, and namespaces and definitions last, once no record or hook needs them.
// The first pass also applies. It is the only one, unless a hook or a record has to come between two deletes.
func (o order) passes() []*pass {
	levels := map[int][]*plan.Change{}
	for _, c := range o.now {
		if c.Action == plan.Delete {
			level := (o.waveOf(c) + plan.Tiers - 1) / plan.Tiers
			levels[level] = append(levels[level], c)
		}
	}
	hasHooksBefore := func(release *plan.Change) bool { return len(o.draft.Hooks[release.Ref].Before) > 0 }

	current := &pass{}
	passes := []*pass{current}
	for _, level := range slices.Backward(slices.Sorted(maps.Keys(levels))) {
		releases := slices.DeleteFunc(slices.Clone(levels[level]), func(c *plan.Change) bool { return !c.Ref.IsRelease() })
		mustEndFirst := func(release *plan.Change) bool { return level == 0 || len(o.draft.Hooks[release.Ref].After) > 0 }
		if slices.ContainsFunc(releases, hasHooksBefore) || slices.ContainsFunc(current.ending, mustEndFirst) {
			current = &pass{starting: releases}
			passes = append(passes, current)
		}

		byEngine := slices.DeleteFunc(levels[level], func(c *plan.Change) bool { return !c.ByEngine() })
		current.deletes = append(current.deletes, byEngine...)
		current.ending = append(current.ending, releases...)
	}
	return passes
}

// waveOf puts an object that the baseline does not have with the rest of its release.
func (o order) waveOf(c *plan.Change) int {
	items := o.part.Inventory.Baseline.Items
	return max(items[c.Ref].Wave, plan.Wave(c.Ref, items[c.Origin.Release].Wave/plan.Tiers))
}

// deletions gives each object a version at which it can be deleted once its definition is as declared.
func (o order) deletions(changes []*plan.Change) []plan.Deletion {
	var deletions []plan.Deletion
	for _, c := range changes {
		deletion := plan.Deletion{Ref: c.Ref, Version: c.Version, Wave: o.waveOf(c)}
		if crd := o.catalog.Defined[c.Ref.GroupKind()]; crd != nil && o.draft.Writes(object.RefOf(crd)) {
			deletion.Version = cmp.Or(servedVersion(crd, c.Version), c.Version)
		}
		deletions = append(deletions, deletion)
	}
	return deletions
}

func (o order) startUninstall(release object.Ref) []plan.Step {
	hooks := o.hookSteps(release, "pre-delete", o.draft.Hooks[release].Before, o.DeleteTimeout)
	return append(hooks, plan.Record{Action: plan.BeginUninstall, Release: release})
}

func (o order) endUninstall(release object.Ref) []plan.Step {
	hooks := o.hookSteps(release, "post-delete", o.draft.Hooks[release].After, o.DeleteTimeout)
	return append(hooks, plan.Record{Action: plan.Purge, Release: release})
}

// forEachRelease adds the steps of some releases, side by side. It returns what the next operation must come after.
func forEachRelease(graph *plan.Graph, after []int, releases []*plan.Change, stepsOf func(object.Ref) []plan.Step) []int {
	if len(releases) == 0 {
		return after
	}

	var ends []int
	for _, c := range releases {
		ends = append(ends, graph.Then(plan.Operation{After: after, Release: c.Ref}, stepsOf(c.Ref)...)...)
	}
	return ends
}
