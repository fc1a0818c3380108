package orchestrator

import (
	"context"

	"github.com/belay/belay/internal/report"
	"github.com/belay/belay/internal/source/workload"
	"github.com/belay/belay/orchestrator/result"
)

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

	return o.do(ctx, asked.typed("deploy").WithFlag("--plan", options.Plan), func(ctx context.Context, s *session) error {
		asked, err := s.bind(ctx, asked, options.Plan)
		if err != nil {
			return err
		}
		prepared, err := s.forRun(ctx, asked)
		if err != nil {
			return err
		}
		r, source, err := s.toDeploy(ctx, asked)
		if err != nil {
			return err
		}

		prepared.UndoOnFailure = asked.undoOnFailure || s.stack.OnFailure == "undo"
		prepared.Revisions = r
		return r.Deploy(ctx, source, prepared)
	})
}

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
	typed := asked.typed("plan").WithFlag("--out", options.Out)
	typed.ReadOnly = true

	return o.do(ctx, typed, func(ctx context.Context, s *session) error {
		prepared, err := s.forRun(ctx, asked)
		if err != nil {
			return err
		}
		r, source, err := s.toDeploy(ctx, asked)
		if err != nil {
			return err
		}
		prepared.Save = s.toSave(asked, options.Out)
		return r.Plan(ctx, source, prepared)
	})
}

// Preflight runs the checks that come before a deploy, and nothing else.
func (o *Orchestrator) Preflight(ctx context.Context) (*result.Report, error) {
	return o.do(ctx, report.Command{Verb: "preflight", ReadOnly: true}, func(ctx context.Context, s *session) error {
		workloads, err := s.render(ctx, s.config, nil)
		if err != nil {
			return err
		}
		r, err := s.wire()
		if err != nil {
			return err
		}
		return r.Preflight(ctx, workload.Declares(workloads))
	})
}
