package orchestrator

import (
	"context"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/override"
	"github.com/belay/belay/internal/report"
	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/internal/source/workload"
	"github.com/belay/belay/orchestrator/result"
)

// DeployOptions tunes Deploy.
type DeployOptions struct {
	Allow Allow
	// Plan, if set, is a file that Plan saved. The deploy is refused unless it would do just that.
	// What the plan was allowed, the deploy is allowed.
	Plan string
	// Scope is for a program.
	Scope Scope
	// Message goes into the history, and for a program into Pulumi's too. The default is the subject of the commit.
	Message string
	// KeepVolumes retains the volume of each claim that is deleted, so that an undo can bind it again.
	KeepVolumes bool

	// Only, if set, names the workloads to deploy. The others are neither changed nor pruned.
	Only []string
	// Images gives the reference to use for each image of a name, over the stack's own. It stays through later deploys,
	// until the files' own value for it changes.
	Images map[string]string
	// ImagesFrom names another stack of the config. Each image that its last good revision has is set as by Images, which go first.
	ImagesFrom string
	// Redeploy allows what a person has undone, and a commit that is older than the one deployed.
	Redeploy bool
	// Reset drops what the Images and Options.Vars of earlier deploys have set.
	Reset bool
	// RerunFailed makes again each Job that has failed.
	RerunFailed bool
	// Regenerate names the objects and releases whose charts are to draw their generated values anew, each as
	// Kind/[namespace/]name, with globs if need be.
	Regenerate []string
	// FailFast stops once a pod has been stuck for 20 seconds on a cause that seldom mends itself.
	FailFast bool
	// UndoOnFailure goes back to the last good revision if the deploy fails. The error stays, and the report has Undone.
	UndoOnFailure bool
	// SkipClouds does not read the resources of other providers than Kubernetes first, and so mends no drift in them.
	SkipClouds bool
}

// Deploy makes the cluster match the stack. A nil error means that belay has looked at the cluster afterwards, and found
// each declared value live, each deleted object gone and, unless its workload says not to wait, each object ready.
// The checks in the stack's verify have then passed too.
// An apply that fails is not taken back unless that is asked for: the state records what it did.
func (o *Orchestrator) Deploy(ctx context.Context, options DeployOptions) (*result.Report, error) {
	asked := request{allow: options.Allow, scope: options.Scope, only: options.Only, images: options.Images,
		reset: options.Reset, rerunFailed: options.RerunFailed, regenerate: options.Regenerate, failFast: options.FailFast,
		undoOnFailure: options.UndoOnFailure, message: options.Message, skipClouds: options.SkipClouds,
		keepVolumes: options.KeepVolumes, imagesFrom: options.ImagesFrom, redeploy: options.Redeploy}

	return o.do(ctx, asked.typed("deploy").WithFlag("--plan", options.Plan), func(ctx context.Context, s *session) error {
		asked, err := s.bind(ctx, asked, options.Plan)
		if err != nil {
			return err
		}
		if asked, err = withPromotion(ctx, s, asked); err != nil {
			return err
		}
		return deploy(ctx, s, asked)
	})
}

func deploy(ctx context.Context, s *session, asked request) error {
	d, err := prepare(ctx, s, asked)
	if err != nil {
		return err
	}

	// The files are read before the lease, so another run's flags may have set something since.
	writer, err := s.backend.Lease(ctx)
	if err != nil {
		return err
	}
	current, err := readOverrides(ctx, writer.Reader, asked)
	if err == nil && !current.Equal(d.earlier) {
		d, err = prepare(ctx, s, asked)
	}
	if err != nil {
		return err
	}

	d.request.UndoOnFailure = asked.undoOnFailure || s.stack.OnFailure == "undo"
	d.request.Revisions = d.sources
	return d.Deploy(ctx, d.source, d.request)
}

// deployment is all that a plan or a deploy starts from.
type deployment struct {
	sources
	source  run.Source
	request run.Request
	// earlier is what other runs' flags had set when the files were read.
	earlier override.Record
}

func prepare(ctx context.Context, s *session, asked request) (d deployment, err error) {
	if err := s.checkDeployable(asked); err != nil {
		return d, err
	}
	if s.hasWorkloads() {
		s.backend.deriveAhead(ctx)
	}
	if d.earlier, err = s.recall(ctx, asked); err != nil {
		return d, err
	}
	if d.request, err = s.forRun(ctx, asked); err != nil {
		return d, err
	}
	if d.request.Checks, err = checksOf(s); err != nil {
		return d, err
	}
	d.request.Overrides = new(s.overrides)
	if !asked.reset {
		d.request.Lasting = d.earlier.Lines()
	}
	d.sources, d.source, err = s.toDeploy(ctx, asked)
	return d, err
}

// PlanOptions tunes Plan.
type PlanOptions struct {
	Allow Allow
	// Out, if set, is a file to save the plan in, if the gate passes it.
	Out string
	// The rest is as in DeployOptions. A saved plan carries it, and the variables.
	Scope       Scope
	Images      map[string]string
	ImagesFrom  string
	Redeploy    bool
	Reset       bool
	Only        []string
	RerunFailed bool
	Regenerate  []string
	KeepVolumes bool
}

// Plan shows what Deploy would do, and refuses where Deploy would. It takes no lease and writes no state.
func (o *Orchestrator) Plan(ctx context.Context, options PlanOptions) (*result.Report, error) {
	asked := request{allow: options.Allow, scope: options.Scope, only: options.Only, images: options.Images,
		reset: options.Reset, rerunFailed: options.RerunFailed, regenerate: options.Regenerate, keepVolumes: options.KeepVolumes,
		imagesFrom: options.ImagesFrom, redeploy: options.Redeploy}
	typed := asked.typed("plan").WithFlag("--out", options.Out)
	typed.ReadOnly = true

	return o.do(ctx, typed, func(ctx context.Context, s *session) error {
		asked, err := withPromotion(ctx, s, asked)
		if err != nil {
			return err
		}
		s.unseen = &cluster.Unseen{}
		d, err := prepare(ctx, s, asked)
		if err != nil {
			return err
		}
		d.request.Save = s.toSave(asked, options.Out)
		return d.Plan(ctx, d.source, d.request)
	})
}

// Preflight runs the checks that come before a deploy, and nothing else.
func (o *Orchestrator) Preflight(ctx context.Context) (*result.Report, error) {
	return o.do(ctx, report.Command{Verb: "preflight", ReadOnly: true}, func(ctx context.Context, s *session) error {
		if _, err := s.recall(ctx, request{}); err != nil {
			return err
		}
		workloads, err := s.render(ctx, nil, nil)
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
