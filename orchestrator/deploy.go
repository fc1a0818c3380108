package orchestrator

import (
	"cmp"
	"context"
	"time"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/grace"
	"github.com/belay/belay/internal/guard"
	"github.com/belay/belay/internal/ledger"
	"github.com/belay/belay/internal/pipeline"
	"github.com/belay/belay/internal/source"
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
}

// Deploy makes the cluster match the stack. A nil error means that belay has looked at the cluster afterwards, and found
// each declared value live, each deleted object gone and, unless its workload says not to wait, each object ready.
// An apply that fails is not rolled back: the state records what it did.
func (o *Orchestrator) Deploy(ctx context.Context, options DeployOptions) (*result.Report, error) {
	typed := commandLine{verb: "deploy", args: options.Allow.flags()}.withFlag("--plan", options.Plan)
	return o.do(ctx, typed, func(ctx context.Context, r *run) error {
		saved, err := o.loadPlan(ctx, r, options.Plan)
		if err != nil {
			return err
		}
		limits, err := o.limits(saved.widen(options.Allow))
		if err != nil {
			return err
		}
		from, steps, err := o.toDeploy(ctx, r)
		if err != nil {
			return err
		}

		// Open, prove, and finish what a dead run has left.
		store, loaded, err := o.acquire(ctx, r)
		if err != nil {
			return err
		}
		records, err := recoverOn(ctx, r, steps, store, loaded)
		if err != nil {
			return err
		}
		if err := saved.checkInputs(from, loaded, steps.Target.Cluster()); err != nil {
			return err
		}
		if err := steps.Check(ctx, records, "get", "create", "patch"); err != nil {
			return err
		}

		// Observe and propose.
		rounds := rounds{o: o, r: r, steps: steps, store: store}
		proposal, records, err := rounds.first(ctx, from, records, limits, saved)
		if err != nil {
			return err
		}

		// The rest, and again for as long as some changes wait for a kind or namespace that others bring.
		records, err = rounds.apply(ctx, proposal, records, limits)
		limits = limits.afterFirstRound(proposal.Set)
		for err == nil && proposal.Deferred() {
			proposal, err = steps.ProposeNext(ctx, from, records, cmp.Or(o.options.WaitTimeout, kindTime))
			if err == nil {
				records, err = rounds.apply(ctx, proposal, records, limits)
			}
			err = fault.AfterChanges(err)
		}

		r.summarize("%s", r.tally(true))
		return err
	})
}

// rounds takes proposals through the pipeline.
type rounds struct {
	o     *Orchestrator
	r     *run
	steps pipeline.Pipeline
	store *ledger.Writer
	// unbind frees the stack for another cluster once it has nothing left.
	unbind bool
}

// first returns the first proposal, with the guarded refresh before or after it.
func (d rounds) first(
	ctx context.Context, from source.Source, records ledger.Records, limits limits, saved savedPlan,
) (proposal *source.Proposal, _ ledger.Records, err error) {
	if from.ProposesFromState() {
		if records, err = d.store.WithKey(ctx, records); err != nil {
			return nil, records, err
		}
		if records, err = guardedRefresh(ctx, d.r, d.steps, d.store, records, limits); err != nil {
			return nil, records, err
		}
	}

	if proposal, err = d.steps.Propose(ctx, from, records, true); err != nil {
		return nil, records, err
	}
	if err := saved.checkProposal(from, proposal); err != nil || !proposal.Stale {
		return proposal, records, err
	}

	// Coming second, the refresh is not started for input that the server rejects.
	records, err = guardedRefresh(ctx, d.r, d.steps, d.store, records, limits)
	return proposal, records, err
}

// apply is gate, journal, execute, observe, judge and commit.
func (d rounds) apply(ctx context.Context, proposal *source.Proposal, records ledger.Records, limits limits) (ledger.Records, error) {
	d.r.showPlan(proposal.Set)
	permit, err := pipeline.Gate(proposal, limits.forGate(proposal.Set))
	if err != nil {
		return records, err
	}
	if err := d.steps.CheckNeeds(ctx, proposal.Set); err != nil {
		return records, err
	}
	if limits.isFirstRound() && len(proposal.Visible()) > 0 {
		if err := d.o.confirmOnCluster(ctx, d.r, d.steps.Target, records, d.r.tally(false)); err != nil {
			return records, err
		}
	}

	if records, err = d.steps.Journal(ctx, d.store, records, proposal, d.r.typed.verb); err != nil {
		return records, err
	}
	executed := d.steps.Execute(ctx, d.store, records, proposal, permit)
	d.r.showResults(proposal.Set, executed.Unjudged())
	d.r.wrote = d.r.wrote || executed.Wrote()

	// From here on, an interrupt must not keep the run from recording what it has done.
	ctx, done := grace.After(ctx)
	defer done()
	records, err = d.conclude(ctx, executed)
	return records, fault.AfterChanges(err)
}

// conclude is observe, judge and commit. It returns no error only if the cluster is as declared.
func (d rounds) conclude(ctx context.Context, executed pipeline.Executed) (ledger.Records, error) {
	observed, err := d.steps.Observe(ctx, executed)
	if err != nil {
		return ledger.Records{}, d.unrecorded(executed, err)
	}
	d.r.report.Outputs = observed.Outputs

	judgement := guard.JudgeApply(observed.Apply)
	d.r.showResults(executed.Proposal.Set, judgement)

	next, err := d.steps.Settle(ctx, observed, judgement)
	if err != nil {
		return next, d.unrecorded(executed, err)
	}
	if d.unbind && len(next.State.Resources()) == 0 {
		next.Identity = next.Identity.Unbound()
	}
	if next, err = d.store.Commit(ctx, ledger.Commit{Records: next, After: "after " + d.r.typed.verb}); err != nil {
		return next, d.unrecorded(executed, err)
	}

	return next, cmp.Or(executed.Err, judgement.Err())
}

// unrecorded is the error of an apply that is left for the next run to judge.
func (d rounds) unrecorded(executed pipeline.Executed, err error) error {
	if executed.Err == nil {
		return err
	}
	d.r.Warn("could not record the apply: %v", err)
	return executed.Err
}
