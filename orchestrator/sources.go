package orchestrator

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/pulumi/engine"
	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/internal/source/program"
	"github.com/belay/belay/internal/source/render"
	"github.com/belay/belay/internal/source/workload"
	"github.com/belay/belay/programs"
)

// sources makes those of one request. It is the run.Revisions.
type sources struct {
	*session
	wired
	asked request
}

// toDeploy wires a run, and returns the source that the stack declares. It finds the mistakes that need neither cluster nor
// backend.
func (s *session) toDeploy(ctx context.Context, asked request) (sources, run.Source, error) {
	regenerate, err := parseRefs(asked.regenerate)
	if err != nil {
		return sources{}, nil, err
	}

	workloads, err := s.render(ctx, asked.only, nil)
	if err != nil {
		return sources{}, nil, err
	}
	if err := workload.CheckFiles(workloads); err != nil {
		return sources{}, nil, err
	}

	of, err := s.sourcesOf(asked)
	switch {
	case err != nil:
		return of, nil, err
	case s.hasWorkloads():
		source := of.workloads(workloads)
		source.Choice = s.choice(asked)
		source.Regenerate = regenerate
		return of, source, nil
	case s.stack.GKE != nil:
		return of, of.gke(), nil
	default:
		source, err := of.program(ctx, regenerate)
		if err != nil {
			return of, nil, err
		}
		of.engine.Runner.StandByForProgram(ctx) // It starts while the key is derived.
		source.Images = program.Images{Set: s.overrides.All.Images, Given: slices.Sorted(maps.Keys(asked.images)),
			Promotion: asked.promotion}
		return of, source, nil
	}
}

func (s *session) sourcesOf(asked request) (sources, error) {
	r, err := s.wire()
	if err == nil && asked.skipClouds {
		r.Clouds = nil
	}
	return sources{session: s, wired: r, asked: asked}, err
}

func (s *session) checkDeployable(asked request) error {
	if err := s.requireOwn(); err != nil {
		return err
	}
	if traits := s.traits(); !traits.Rendered && !traits.Previewed {
		return fault.New(fault.Input, "%s: the stack has no workloads", s.where("")).
			WithHint("Add one. To remove everything that the stack has, run %s.", fault.Run("destroy"))
	}
	if !s.hasProgram() && !asked.scope.isZero() {
		return fault.New(fault.Input, "%s: --target, --exclude and --replace are for a program, and the stack has none", s.where("")).
			WithHint("To deploy some of its workloads, use --only.")
	}
	if len(asked.scope.Targets) > 0 && len(asked.scope.Excludes) > 0 {
		return fault.New(fault.Input, "give --target or --exclude, not both")
	}
	return s.checkWorkloadsOnly(asked)
}

// checkWorkloadsOnly refuses what would narrow a run, for a stack that it means nothing to. The rest is only warned of, so
// that one command line serves a whole fleet.
func (s *session) checkWorkloadsOnly(asked request) error {
	if !s.traits().Previewed {
		return nil
	}
	if len(asked.only) > 0 {
		return fault.New(fault.Input, "%s: --only is for workloads, and the stack has none", s.where(""))
	}
	if s.stack.GKE != nil && len(asked.allImages()) > 0 {
		return fault.New(fault.Input, "%s: a gke stack has no images to set", s.where(""))
	}
	if asked.rerunFailed {
		s.Warn("--rerun-failed is for workloads; to make a program's Job again, use --replace")
	}
	return nil
}

func (s *settings) failsFast(asked request) bool { return asked.failFast || s.stack.FailFast }

func (s *settings) choice(asked request) workload.Choice {
	return workload.Choice{
		Only:      asked.only,
		Images:    slices.Sorted(maps.Keys(object.OverlaidImages(s.stack.Images, asked.images))),
		Given:     slices.Collect(maps.Keys(asked.images)),
		Promotion: asked.promotion,
	}
}

func (s sources) workloads(workloads []*render.Workload) *workload.Source {
	source := &workload.Source{
		Workloads:     workloads,
		Choice:        workload.Choice{Only: s.asked.only},
		Target:        s.Target,
		Engine:        s.engine.Runner,
		DeleteTimeout: s.DeleteTimeout,
		Log:           s.Builder,
		Redactor:      s.Builder.Redactor,
		ChartValues:   s.ChartValues,
		FailFast:      s.failsFast(s.asked),
		RerunFailed:   s.asked.rerunFailed,
	}
	if saved := s.asked.saved; saved != nil {
		source.Generated = plan.Generated{Renderings: saved.Renderings, Salt: saved.Salt}
	}
	return source
}

// Source deploys the content of a revision again.
func (s sources) Source(ctx context.Context, id int, content plan.Content, undo *plan.Undo) (run.Source, error) {
	if was, is := s.wasDeployedAs(content), s.isDeployedAs(); was != is {
		return nil, fault.New(fault.NoRevision, "cannot go back to revision %d: it is of %s, and the stack is now of %s", id, was, is).
			WithHint("Check out the files of that revision, whose commit %s shows, and deploy them.", fault.Run("history"))
	}
	for _, deleted := range undo.Deleted {
		s.Builder.Redactor.Add(redact.InSecret(deleted)...)
	}

	if undo.Automatic {
		// The rest was meant for the deploy.
		s.asked = request{only: s.asked.only, failFast: s.asked.failFast, skipClouds: s.asked.skipClouds}
	}
	if content.Program != nil {
		return s.earlierProgram(ctx, id, &program.Earlier{Program: content.Program, Undo: undo, Today: s.forClouds})
	}

	workloads, err := workload.Decode(content, fmt.Sprint("revision ", id))
	if err != nil {
		return nil, err
	}
	s.takeIn(workloads)
	render.LearnSecrets(s.Builder.Redactor, workloads)

	source := s.workloads(workloads)
	source.Revision = content
	source.Undo = undo
	return source, nil
}

func (s sources) wasDeployedAs(content plan.Content) string {
	return wayOfDeploying(content.Program != nil, content.Program != nil && content.Program.Project)
}

func (s sources) isDeployedAs() string { return wayOfDeploying(s.Traits.Previewed, s.isProject()) }

func wayOfDeploying(isProgram, isProject bool) string {
	switch {
	case isProject:
		return "a project"
	case isProgram:
		return "an inline program"
	default:
		return "workloads"
	}
}

func (s sources) earlierProgram(ctx context.Context, id int, earlier *program.Earlier) (source *program.Source, err error) {
	if s.stack.GKE != nil {
		source = &s.gke().Source
	} else if source, err = s.program(ctx, nil); err != nil {
		return nil, err
	}
	source.Earlier = earlier
	source.Message = fmt.Sprint("undo to revision ", id)
	return source, nil
}

// bareProgram has no program yet.
func (s sources) bareProgram() program.Source {
	return program.Source{
		Project:     s.isProject(),
		SkipsClouds: s.asked.skipClouds,
		Target:      s.Target,
		Name:        s.name,
		Engine:      s.engine,
		Dir:         s.dir(),
		Timeout:     s.options.WaitTimeout,
		FailFast:    s.failsFast(s.asked),
		Log:         s.Builder,
		Redactor:    s.Builder.Redactor,
	}
}

// forClouds returns the source whose providers read other clouds. It has no program if the stack has none at hand.
func (s sources) forClouds(ctx context.Context) (*program.Source, error) {
	switch {
	case s.hasProgram():
		return s.program(ctx, nil)
	case s.stack.GKE != nil:
		source := s.gke()
		source.Program = programs.GKE(source.Spec)
		return &source.Source, nil
	default:
		return new(s.bareProgram()), nil
	}
}

func (s sources) gke() *program.GKE {
	source := &program.GKE{Source: s.bareProgram(), Spec: *s.stack.GKE}
	source.Config = engine.NewConfig(s.name.Project, s.stack.Config)
	return source
}

func (s sources) program(ctx context.Context, regenerate []object.Ref) (_ *program.Source, err error) {
	source := s.bareProgram()
	source.Program = s.options.Program
	source.Cluster = &program.Cluster{Namespace: cmp.Or(s.stack.Namespace, "default"), Check: s.Target.CheckProvider}
	source.ForceConflicts = s.asked.allow.ForceConflicts
	source.Regenerate = regenerate
	source.Message = s.asked.message
	source.Saved = s.asked.saved != nil
	source.Scope = engine.Scope{
		Targets:           s.asked.scope.Targets,
		TargetDependents:  s.asked.scope.TargetDependents,
		Excludes:          s.asked.scope.Excludes,
		Replace:           s.asked.scope.Replace,
		PolicyPacks:       s.inDir(s.options.PolicyPacks),
		PolicyPackConfigs: s.inDir(s.options.PolicyPackConfigs),
	}
	if s.isProject() {
		return &source, nil
	}

	values := map[string]string{}
	maps.Copy(values, s.stack.Config)
	maps.Copy(values, s.options.Config)
	if source.Config, err = engine.LoadConfig(ctx, s.dir(), s.name, s.backend.keyring, values, s.options.SecretConfig); err != nil {
		return nil, err
	}
	source.Redactor.Add(source.Config.Secrets()...)
	return &source, nil
}
