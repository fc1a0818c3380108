package orchestrator

import (
	"context"
	"time"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/ledger"
	"github.com/belay/belay/internal/proof"
	"github.com/belay/belay/internal/source"
)

// request is what a plan, deploy or undo has been asked for.
type request struct {
	allow Allow
	scope Scope
	only  []string

	rerunFailed, failFast, undoOnFailure bool

	// The rest is what settle makes of that.
	limits  limits
	saved   savedPlan
	timeout time.Duration
	// cluster, if set, is the UID of the only one that will do.
	cluster string
}

// typed returns the request as a command line.
func (q request) typed(verb string) commandLine {
	typed := commandLine{verb: verb, args: q.allow.flags(), scoped: !q.scope.isZero()}.withEach("--only", q.only)
	return typed.withSwitch("--rerun-failed", q.rerunFailed).withSwitch("--fail-fast", q.failFast).
		withSwitch("--undo-on-failure", q.undoOnFailure)
}

// settle completes a request from the config and from the saved plan in a file, if one is named.
func (o *Orchestrator) settle(ctx context.Context, r *run, q request, planFile string) (_ request, err error) {
	if q.saved, err = o.loadPlan(ctx, r, planFile); err != nil {
		return q, err
	}
	if len(q.only) == 0 {
		q.only = q.saved.Only
	}
	q.rerunFailed, q.failFast, q.timeout = q.rerunFailed || q.saved.RerunFailed, q.failFast || o.stack.FailFast, o.options.WaitTimeout

	q.allow = q.saved.widen(q.allow)
	q.limits, err = o.limits(q.allow)
	return q, err
}

// check refuses a deploy that would not start from what it was asked to.
func (q request) check(from source.Source, loaded ledger.Records, cluster proof.Cluster) error {
	if !(ledger.Revision{Cluster: q.cluster}).IsOn(cluster.UID) {
		return fault.New(fault.NoRevision, "the last good revision was deployed to another cluster than this one").
			WithHint("To deploy it here all the same, name it with --to. %s lists the revisions.", fault.Run("history"))
	}
	return q.saved.checkInputs(from, loaded, cluster)
}
