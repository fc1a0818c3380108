package orchestrator

import (
	"context"

	"github.com/belay/belay/internal/ledger"
	"github.com/belay/belay/internal/pipeline"
	"github.com/belay/belay/orchestrator/result"
)

// PlanOptions tunes Plan.
type PlanOptions struct {
	Allow Allow
	// Out, if set, is a file to save the plan in, if the gate passes it.
	Out string
	// Scope is for a program.
	Scope Scope
}

// Plan shows what Deploy would do, and refuses where Deploy would. It takes no lease and writes no state.
func (o *Orchestrator) Plan(ctx context.Context, options PlanOptions) (*result.Report, error) {
	typed := commandLine{verb: "plan", args: options.Allow.flags(), readOnly: true, scoped: !options.Scope.isZero()}
	typed = typed.withFlag("--out", options.Out)
	return o.do(ctx, typed, func(ctx context.Context, r *run) error { return o.plan(ctx, r, options) })
}

func (o *Orchestrator) plan(ctx context.Context, r *run, options PlanOptions) error {
	limits, err := o.limits(options.Allow)
	if err != nil {
		return err
	}
	from, steps, err := o.toDeploy(ctx, r, request{limits: limits, scope: options.Scope})
	if err != nil {
		return err
	}

	store, loaded, err := o.read(ctx, r)
	if err != nil {
		return err
	}
	r.Phase("preflight")
	if err := steps.Target.Prove(ctx, loaded); err != nil {
		return err
	}
	if err := steps.Check(ctx, loaded, "get"); err != nil {
		return err
	}
	records, err := recoverInMemory(ctx, r, steps, store, loaded)
	if err != nil {
		return err
	}

	proposal, err := steps.Propose(ctx, from, records, false)
	if err != nil {
		return err
	}
	r.showPlan(proposal.Whole())
	steps.WarnOfOrphans(ctx, proposal)

	if err := steps.Foresee(ctx, records, proposal.Missing, limits.forRefresh(records)); err != nil {
		return err
	}
	if _, err := pipeline.Gate(proposal, limits.forGate(proposal.Whole())); err != nil {
		return err
	}

	r.summarize("%s", r.tally(false))
	if len(r.report.Changes) > 0 {
		r.report.Outcome = result.HasChanges
	}
	if options.Out == "" {
		return nil
	}
	return savePlan(ctx, store, records, options, ledger.Plan{Stack: o.name, State: loaded.State.Digest(), Workloads: from.Digest(),
		Cluster: steps.Target.Cluster().UID, Live: proposal.Live, Steps: proposal.Whole().Digest(),
		Renderings: proposal.Renderings})
}
