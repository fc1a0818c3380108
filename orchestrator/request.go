package orchestrator

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/cluster/proof"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/source"
	"github.com/belay/belay/internal/store"
)

// request is what a plan, deploy or undo has been asked for.
type request struct {
	allow      Allow
	scope      Scope
	only       []string
	images     map[string]string
	regenerate []string

	rerunFailed, failFast, undoOnFailure bool

	// The rest is what settle makes of that.
	limits      limits
	saved       savedPlan
	regenerated []object.Ref
	timeout     time.Duration
	// vars holds the values for a saved plan to carry.
	vars map[string]string
	// cluster, if set, is the UID of the only one that will do.
	cluster string
	// findsOrphans is set where no plan is likely to have looked for them.
	findsOrphans bool
}

// typed returns the request as a command line.
func (q request) typed(verb string) commandLine {
	typed := commandLine{verb: verb, args: q.allow.flags(), scoped: !q.scope.isZero()}.withEach("--only", q.only)
	for _, name := range slices.Sorted(maps.Keys(q.images)) {
		typed = typed.with("--image", name+"="+q.images[name])
	}
	typed = typed.withEach("--regenerate", q.regenerate)
	return typed.withSwitch("--rerun-failed", q.rerunFailed).withSwitch("--fail-fast", q.failFast).
		withSwitch("--undo-on-failure", q.undoOnFailure)
}

// settle completes a request from the config and from the saved plan in a file, if one is named. It returns the orchestrator
// to go on with, which has that plan's variables.
func (o *Orchestrator) settle(ctx context.Context, r *session, q request, planFile string) (_ *Orchestrator, _ request, err error) {
	if q.saved, err = o.loadPlan(ctx, r, planFile); err != nil {
		return o, q, err
	}
	if len(q.saved.Vars) > 0 {
		if o, err = o.resolved(q.saved.Vars); err != nil {
			return o, q, fault.New(fault.Input, "%w", err)
		}
		o.learnSecretVars(r.redactor)
	}

	if len(q.only) == 0 {
		q.only = q.saved.Only
	}
	q.images, q.vars = overlaid(q.saved.Images, q.images), o.plannedVars()
	q.rerunFailed = q.rerunFailed || q.saved.RerunFailed
	q.failFast = q.failFast || o.stack.FailFast
	q.timeout = o.options.WaitTimeout

	if q.regenerated, err = parseRefs(slices.Concat(q.regenerate, q.saved.Regenerate)); err != nil {
		return o, q, err
	}

	q.allow = q.saved.widen(q.allow)
	q.limits, err = o.limits(q.allow)
	return o, q, err
}

// overlaid returns images with others over them. Two names may be spellings of one.
func overlaid(base, over map[string]string) map[string]string {
	images := map[string]string{}
	maps.Copy(images, base)
	for name, reference := range over {
		maps.DeleteFunc(images, func(other, _ string) bool { return object.ImageName(other) == object.ImageName(name) })
		images[name] = reference
	}
	return images
}

// check refuses a deploy that would not start from what it was asked to.
func (q request) check(from source.Source, loaded stored.Stack, cluster proof.Cluster) error {
	if !(store.Revision{Cluster: q.cluster}).IsOn(cluster.UID) {
		return fault.New(fault.NoRevision, "the last good revision was deployed to another cluster than this one").
			WithHint("To deploy it here all the same, name it with --to. %s lists the revisions.", fault.Run("history"))
	}
	return q.saved.checkInputs(from, loaded, cluster)
}
