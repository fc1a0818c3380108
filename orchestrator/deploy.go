package orchestrator

import (
	"cmp"
	"context"
	"time"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/grace"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/internal/source"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/orchestrator/result"
)

// kindTime is how long an operator gets to install a kind that a later workload uses.
const kindTime = time.Minute

// DeployOptions tunes Deploy.
type DeployOptions struct {
	Allow Allow
	// Plan, if set, is a file that Plan saved. The deploy is refused unless it would do just that.
	// What the plan was allowed, the deploy is allowed.
	Plan string
	// Scope is for a program. A saved plan does not carry it.
	Scope Scope

	// Only, if set, names the workloads to deploy. The others are neither changed nor pruned.
	Only []string
	// Images gives the reference to use for each image of a name, over the stack's own.
	Images map[string]string
	// RerunFailed makes again each Job that has failed.
	RerunFailed bool
	// Regenerate names the objects and releases whose charts are to draw their generated values anew, each as
	// Kind/[namespace/]name, with globs if need be.
	Regenerate []string
	// FailFast stops once a pod has been stuck for 20 seconds on a cause that seldom mends itself.
	FailFast bool
	// UndoOnFailure goes back to the last good revision if the deploy fails. The error stays, and the report has Undone.
	UndoOnFailure bool
}

// Deploy makes the cluster match the stack. A nil error means that belay has looked at the cluster afterwards, and found
// each declared value live, each deleted object gone and, unless its workload says not to wait, each object ready.
// An apply that fails is not taken back unless that is asked for: the state records what it did.
func (o *Orchestrator) Deploy(ctx context.Context, options DeployOptions) (*result.Report, error) {
	asked := request{allow: options.Allow, scope: options.Scope, only: options.Only, images: options.Images,
		rerunFailed: options.RerunFailed, regenerate: options.Regenerate, failFast: options.FailFast,
		undoOnFailure: options.UndoOnFailure}
	return o.do(ctx, asked.typed("deploy").withFlag("--plan", options.Plan), func(ctx context.Context, r *session) error {
		return o.deploy(ctx, r, asked, options.Plan)
	})
}

func (o *Orchestrator) deploy(ctx context.Context, r *session, asked request, planFile string) error {
	o, asked, err := o.settle(ctx, r, asked, planFile)
	if err != nil {
		return err
	}
	asked.undoOnFailure = asked.undoOnFailure || o.stack.OnFailure == "undo"
	from, steps, err := o.toDeploy(ctx, r, asked)
	if err != nil {
		return err
	}

	stack, loaded, err := o.acquire(ctx, r, steps)
	if err != nil {
		return err
	}
	stack = stack.recording(o.revisionOf(ctx, r, asked))
	return o.afterwards(ctx, stack, asked, stack.deploy(ctx, from, loaded, asked))
}

// deploy is the pipeline from prove to commit.
func (s held) deploy(ctx context.Context, from source.Source, loaded stored.Stack, asked request) error {
	// What a dead run has left is judged first.
	records, err := s.proveAndRecover(ctx, loaded)
	if err != nil {
		return err
	}
	if err := asked.check(from, loaded, s.steps.Target.Cluster()); err != nil {
		return err
	}
	if err := s.steps.Check(ctx, records, "get", "create", "patch"); err != nil {
		return err
	}

	// Observe and propose.
	limits := asked.limits
	proposal, records, err := s.propose(ctx, from, records, limits, asked.saved)
	if err != nil {
		return err
	}
	if asked.findsOrphans {
		s.steps.WarnOfOrphans(ctx, proposal)
	}

	// The rest of the pipeline, and again for as long as some changes wait for a kind or namespace that others bring.
	records, err = s.apply(ctx, proposal, records, limits)
	limits = limits.afterFirstRound(proposal.Set)
	for err == nil && proposal.Deferred() {
		proposal, err = s.steps.ProposeNext(ctx, from, records, cmp.Or(asked.timeout, kindTime))
		if err == nil {
			records, err = s.apply(ctx, proposal, records, limits)
		}
		err = fault.AfterChanges(err)
	}

	s.run.summarize("%s", s.run.tally(true))
	return s.record(ctx, err)
}

// propose returns the first proposal, with the guarded refresh before or after it.
func (s held) propose(
	ctx context.Context, from source.Source, records stored.Stack, limits limits, saved savedPlan,
) (proposal *source.Proposal, _ stored.Stack, err error) {
	if from.ProposesFromState() {
		if records, err = s.store.WithKey(ctx, records); err != nil {
			return nil, records, err
		}
	}
	if from.ProposesFromState() && !s.steps.IsFresh(ctx, records) {
		if records, err = s.refresh(ctx, records, limits); err != nil {
			return nil, records, err
		}
	}

	if proposal, err = s.steps.Propose(ctx, from, records, true); err != nil {
		return nil, records, err
	}
	if err := saved.checkProposal(from, proposal); err != nil || !proposal.Stale {
		return proposal, records, err
	}

	// Coming second, the refresh is not started for input that the server rejects.
	records, err = s.refresh(ctx, records, limits)
	return proposal, records, err
}

// apply is gate, journal and execute, and then conclude.
func (s held) apply(
	ctx context.Context, proposal *source.Proposal, records stored.Stack, limits limits,
) (stored.Stack, error) {
	whole := proposal.Whole()
	s.run.showPlan(whole)
	permits, err := run.Gate(proposal, limits.forGate(whole))
	if err != nil {
		return records, err
	}
	if err := run.CheckNeeds(ctx, proposal); err != nil {
		return records, err
	}
	if limits.asks() && len(whole.Visible()) > 0 {
		if err := s.confirmAndProve(ctx, records, limits.heading+s.run.tally(false)); err != nil {
			return records, err
		}
	}

	if records, err = s.steps.Journal(ctx, s.store, records, proposal, s.run.typed.verb); err != nil {
		return records, err
	}
	if err := s.recorder.Begin(ctx, records, proposal, s.run.storedChanges); err != nil {
		return records, err
	}
	executed := s.steps.Execute(ctx, s.store, records, proposal, permits)
	s.run.showExecuted(executed)

	// An interrupt must not keep the run from recording what it has done.
	ctx, done := grace.Through(ctx, grace.Judgement)
	defer done()
	records, err = s.conclude(ctx, executed)
	return records, fault.AfterChanges(err)
}

// conclude is observe, judge and commit. It returns no error only if the cluster is as declared.
func (s held) conclude(ctx context.Context, executed run.Executed) (stored.Stack, error) {
	observed, err := s.steps.Observe(ctx, executed)
	if err != nil {
		return stored.Stack{}, s.run.unrecorded(executed, err)
	}

	judgement := observed.Judge()
	s.run.showJudged(executed.Proposal.Whole(), judgement, observed.Outputs)

	next, err := s.steps.Settle(ctx, observed, judgement)
	if err == nil {
		next, err = s.store.Commit(ctx, store.Commit{Stack: next, After: "after " + s.run.typed.verb})
	}
	if err != nil {
		return next, s.run.unrecorded(executed, err)
	}
	return next, cmp.Or(executed.Err, judgement.Err())
}
