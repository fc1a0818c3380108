package run

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
)

// definitionTime bounds the wait for a CustomResourceDefinition to be established.
const definitionTime = time.Minute

// await is the rule of readiness, for the objects of every source.
func await(ctx context.Context, g *gateway, step plan.Wait) error {
	rules, err := cluster.Compile(step.Rules)
	if err != nil {
		return err
	}

	waiting := cluster.Wait{Targets: cluster.Targets{}, Timeout: step.Timeout, FailFast: step.FailFast, Log: g.User}
	for ref, awaited := range step.Objects {
		waiting.Targets[ref] = awaited.Version
	}
	if step.Scanned {
		waiting.Known = g.part.Inventory.Live
	}
	waiting.Until = func(ref object.Ref, live *object.Object) (why string, final bool) {
		why, final = conditionOf(g, step, ref, rules)(ref, live)
		isPendingClaim := why != "" && ref.IsClaim()
		if isPendingClaim && live != nil && g.client.AwaitsConsumer(ctx, live) {
			return "", false // It cannot be waited for before the pod that uses it, which waits for it in its turn.
		}
		if why != "" {
			g.waited.Store(true)
		}
		return why, final
	}
	return withRerunHint(ctx, g, g.client.Wait(ctx, waiting))
}

func conditionOf(g *gateway, step plan.Wait, ref object.Ref, rules cluster.Readiness) cluster.Condition {
	switch selfDeleting := step.Objects[ref].SelfDeleting; {
	case selfDeleting && step.Ready:
		return g.jobCondition
	case selfDeleting:
		return func(object.Ref, *object.Object) (string, bool) { return "", false }
	case step.Ready:
		return rules.Ready
	default:
		return cluster.Exists
	}
}

func withRerunHint(ctx context.Context, g *gateway, err error) error {
	unready, isUnready := errors.AsType[*cluster.Unready](err)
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
	if g.client == nil {
		return
	}

	namespaces := map[string]bool{}
	for _, ref := range g.part.Jobs {
		namespaces[ref.Namespace] = true
	}
	g.jobs = g.client.WatchJobs(ctx, slices.Sorted(maps.Keys(namespaces)))
	for _, ref := range g.part.Jobs {
		if live := g.part.Inventory.Live[ref]; live != nil {
			g.jobs.See(live)
		}
	}
}

// sighting returns what was last seen of the Job that this run has applied, or else of the one that it found.
// It returns false if there has been none in this run, which is so for one that ran in an earlier deploy.
func (g *gateway) sighting(ref object.Ref) (cluster.Sighting, bool) {
	seen, known := g.jobs.Last(ref)
	applied := g.client.Traffic.Answer(ref)
	if applied != nil && seen.UID != object.UID(applied) {
		return cluster.Sighting{Why: "has not been seen to finish"}, true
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
	case g.jobs.Blind(ref.Namespace):
		g.User.Warn("%s was gone before it was seen to succeed, and is taken to have: the account may not list and watch Jobs", ref)
		g.jobs.Assume(ref, cmp.Or(object.UID(g.client.Traffic.Answer(ref)), seen.UID))
		return "", false
	default:
		return "is gone, and has not been seen to finish", false // The watch may be a moment behind.
	}
}
