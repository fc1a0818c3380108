package orchestrator

import (
	"context"

	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/internal/source"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/orchestrator/result"
)

// PlanOptions tunes Plan.
type PlanOptions struct {
	Allow Allow
	// Out, if set, is a file to save the plan in, if the gate passes it.
	Out string
	// Scope is for a program.
	Scope Scope
	// The rest is as in DeployOptions. A saved plan carries it, and the variables.
	Images      map[string]string
	Only        []string
	RerunFailed bool
	Regenerate  []string
}

// Plan shows what Deploy would do, and refuses where Deploy would. It takes no lease and writes no state.
func (o *Orchestrator) Plan(ctx context.Context, options PlanOptions) (*result.Report, error) {
	asked := request{allow: options.Allow, scope: options.Scope, only: options.Only, images: options.Images,
		rerunFailed: options.RerunFailed, regenerate: options.Regenerate}
	typed := asked.typed("plan").withFlag("--out", options.Out)
	typed.readOnly = true
	return o.do(ctx, typed, func(ctx context.Context, r *session) error { return o.plan(ctx, r, asked, options.Out) })
}

func (o *Orchestrator) plan(ctx context.Context, r *session, asked request, out string) error {
	o, asked, err := o.settle(ctx, r, asked, "")
	if err != nil {
		return err
	}
	from, steps, err := o.toDeploy(ctx, r, asked)
	if err != nil {
		return err
	}

	store, loaded, err := o.read(ctx, r)
	if err != nil {
		return err
	}
	return planner{run: r, steps: steps, store: store, out: out}.plan(ctx, from, loaded, asked)
}

// planner is the steps on a stack whose lease the run does not hold.
type planner struct {
	run   *session
	steps run.Pipeline
	store *store.Reader
	// out is the file to save the plan in, if any, and restores the revision that it is an undo to.
	out      string
	restores int
}

// plan is the pipeline from prove to gate.
func (p planner) plan(ctx context.Context, from source.Source, loaded stored.Stack, asked request) error {
	r, steps, limits := p.run, p.steps, asked.limits
	r.Phase("preflight")
	if err := steps.Target.Prove(ctx, loaded); err != nil {
		return err
	}
	if err := asked.check(from, loaded, steps.Target.Cluster()); err != nil {
		return err
	}
	if err := steps.Check(ctx, loaded, "get"); err != nil {
		return err
	}
	records, err := recoverInMemory(ctx, r, steps, p.store, loaded)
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
	if _, err := run.Gate(proposal, limits.forGate(proposal.Whole())); err != nil {
		return err
	}

	r.summarize("%s", r.tally(false))
	if len(r.report.Changes) > 0 {
		r.report.Outcome = result.HasChanges
	}
	if p.out == "" {
		return nil
	}
	return p.save(ctx, records, asked, store.Plan{Stack: steps.Name, State: loaded.State.Digest(), Workloads: from.Digest(),
		Cluster: steps.Target.Cluster().UID, Live: proposal.Live, Steps: proposal.Whole().Digest(),
		Renderings: proposal.Renderings, Salt: proposal.Salt})
}
