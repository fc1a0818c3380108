package run

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/readiness"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
)

// definitionTime bounds the wait for a CustomResourceDefinition to be established.
const definitionTime = time.Minute

// await waits for the objects of every source.
func await(ctx context.Context, g *gateway, step plan.Wait) error {
	rules, err := readiness.Compile(step.Rules)
	if err != nil {
		return err
	}

	waiting := readiness.Wait{Targets: cluster.Targets{}, Timeout: step.Timeout, FailFast: step.FailFast, Log: g.User}
	for ref, awaited := range step.Objects {
		waiting.Targets[ref] = awaited.Version
	}
	if step.Scanned {
		waiting.Known = g.part.Inventory.Live
	}
	waiting.Until = func(ref object.Ref, live *object.Object) (why string, final bool) {
		if why, final = whyAwaited(ctx, g, step, rules, ref, live); why != "" {
			g.waited.Store(true)
		}
		return why, final
	}
	if err := readiness.Await(ctx, g.client, waiting); err != nil {
		return withRerunHint(ctx, g, err)
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	for ref := range step.Objects {
		delete(g.unawaited, ref)
	}
	return nil
}

// awaitedBy returns the objects that some operations wait for.
func awaitedBy(operations plan.Graph) map[object.Ref]bool {
	awaited := map[object.Ref]bool{}
	for _, step := range operations.Steps() {
		if waiting, isWait := step.(plan.Wait); isWait {
			for ref := range waiting.Objects {
				awaited[ref] = true
			}
		}
	}
	return awaited
}

// whyAwaited returns "" once the wait for an object is over.
func whyAwaited(
	ctx context.Context, g *gateway, step plan.Wait, rules readiness.Rules, ref object.Ref, live *object.Object,
) (why string, final bool) {
	awaited := step.Objects[ref]
	mustEnd := step.Ready && awaited.Standstill != object.Suspended
	switch {
	case awaited.SelfDeleting && mustEnd:
		return g.jobCondition(ref, live)
	case awaited.SelfDeleting:
		return "", false
	case !step.Ready:
		return readiness.Exists(ref, live)
	}

	if why, final = readiness.WhyNotReady(ctx, g.client, live, awaited.Standstill, rules); why != "" {
		return why, final
	}
	if old := readiness.OldPods(ctx, g.client, live); old != "" {
		g.User.Warn("%s", old)
	}
	return "", false
}

func withRerunHint(ctx context.Context, g *gateway, err error) error {
	unready, isUnready := errors.AsType[*readiness.Unready](err)
	hasFailed := func(ref object.Ref) bool {
		if !ref.IsJob() {
			return false
		}
		live, err := g.client.Get(ctx, ref, "v1")
		return err == nil && object.IsFailedJob(live)
	}
	if !isUnready || !slices.ContainsFunc(unready.Refs, hasFailed) {
		return err
	}

	const stays = "A Job that has failed stays so until its spec changes. To make it again as it is, "
	if g.Traits.Previewed {
		return fault.Of(err).WithHint(stays+"delete it, then run %s.", fault.Retry())
	}
	return fault.Of(err).WithHint(stays+"run %s.", fault.Retry("--rerun-failed"))
}

// watchJobs follows the Jobs that delete themselves, until ctx ends.
func (g *gateway) watchJobs(ctx context.Context) {
	namespaces := map[string]bool{}
	for _, ref := range g.part.Jobs {
		namespaces[ref.Namespace] = true
	}
	g.jobs = readiness.WatchJobs(ctx, g.client, slices.Sorted(maps.Keys(namespaces)))
	for _, ref := range g.part.Jobs {
		if live := g.part.Inventory.Live[ref]; live != nil {
			g.jobs.See(live)
		}
	}
}

// sighting returns what was last seen of the Job that this run has applied, or else of the one that it found.
// It returns false if there has been none in this run, which is so for one that ran in an earlier deploy.
func (g *gateway) sighting(ref object.Ref) (readiness.Sighting, bool) {
	seen, known := g.jobs.Last(ref)
	applied := g.client.Traffic.Answer(ref)
	if applied != nil && seen.UID != object.UID(applied) {
		return readiness.Sighting{Why: "has not been seen to finish"}, true
	}
	return seen, known
}

// jobCondition is for a Job that deletes itself. That it is gone does not mean that it has succeeded.
func (g *gateway) jobCondition(ref object.Ref, live *object.Object) (why string, final bool) {
	if live != nil {
		g.jobs.See(live)
	}

	seen, there := g.sighting(ref)
	switch {
	case !there || seen.Why == "":
		return "", false
	case seen.Final || live != nil:
		return seen.Why, seen.Final
	default:
		return "is gone, and has not been seen to finish", false // The watch may be a moment behind.
	}
}
