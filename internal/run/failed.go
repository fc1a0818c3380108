package run

import (
	"context"
	"maps"
	"slices"

	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/replay"
	"github.com/belay/belay/internal/store"
)

// failedVersions holds what a run has written in a version that has failed. A later run of other things records that as live in a
// good revision, and no undo is to choose it there.
type failedVersions map[object.Ref]bool

// addWorkloads takes all that was written of each that has failed, since a bad ConfigMap shows only in the pods that read it.
func (f failedVersions) addWorkloads(part *plan.PartOutcome) {
	hasFailed := map[string]bool{}
	for ref, item := range part.Inventory.Baseline.Items {
		if part.Failed[ref] {
			hasFailed[item.Workload] = true
		}
	}
	for _, c := range part.Made {
		// The first failure stops the other waits, which might have failed too.
		hasReadiness := c.Desired != nil && object.Has(c.Desired, "spec")
		mayBeUnready := hasReadiness && part.Unawaited[c.Ref]
		if part.Failed[c.Ref] || mayBeUnready {
			hasFailed[part.WorkloadOf(c)] = true
		}
	}

	for _, c := range part.Made {
		if hasFailed[part.WorkloadOf(c)] && part.Done[c.Ref] {
			f[c.Ref] = true
		}
	}
}

// addResources takes those too that may not have been written, since the engine does not say.
func (f failedVersions) addResources(part *plan.PartOutcome) {
	for _, c := range part.Made {
		if part.Failed[c.Ref] {
			f[c.Ref] = true
		}
	}
}

func (f failedVersions) addSteps(steps []store.Step) {
	for _, step := range steps {
		f[step.Ref] = true
	}
}

// ofProgram returns those of a program's revision, given those of the one before. Workloads have theirs in the content.
func (f failedVersions) ofProgram(entry store.Entry, before []object.Ref) []object.Ref {
	all := failedVersions(setOf(before))
	switch {
	case !entry.Program, entry.IsGood() && !entry.Targeted:
		return nil
	case entry.IsGood():
		for _, step := range entry.Steps {
			delete(all, step.Ref)
		}
	case entry.Outcome == store.Unfinished:
		all.addSteps(entry.Steps)
	default:
		maps.Copy(all, f)
	}
	return object.Sorted(all)
}

// withoutPassed leaves out of a program's good revision what is still as it has passed in the good one before.
func withoutPassed(ctx context.Context, failed []object.Ref, now *replay.Program, past *chronicle) []object.Ref {
	if len(failed) == 0 {
		return nil
	}
	earlier := past.lastProgram(ctx)()
	if earlier == nil {
		return failed
	}

	good, _ := past.entry(ctx, past.LastGood()) // It has been opened for its program.
	return slices.DeleteFunc(failed, func(ref object.Ref) bool {
		return !slices.Contains(good.Failed, ref) && !now.DiffersAt(*earlier, ref)
	})
}
