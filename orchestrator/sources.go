package orchestrator

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/pulumi/engine"
	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/internal/source"
	"github.com/belay/belay/internal/source/program"
	"github.com/belay/belay/internal/source/render"
	"github.com/belay/belay/internal/source/workload"
)

// toDeploy returns the source that the stack declares, and the steps on it. It finds the mistakes that need neither
// cluster nor backend.
func (o *Orchestrator) toDeploy(ctx context.Context, r *session, asked request) (source.Source, run.Pipeline, error) {
	if err := cmp.Or(o.requireSomethingToDeploy(), o.checkScope(asked.scope), o.checkWorkloadsOnly(r, asked)); err != nil {
		return nil, run.Pipeline{}, err
	}
	o.deriveAhead(ctx, r)
	workloads, err := o.render(ctx, r, asked)
	if err == nil {
		err = workload.CheckFiles(workloads)
	}
	if err != nil {
		return nil, run.Pipeline{}, err
	}

	steps, err := o.pipeline(r, workload.Declares(workloads)...)
	switch {
	case err != nil:
		return nil, steps, err
	case o.hasWorkloads():
		return o.workloadSource(r, steps, workloads, asked), steps, nil
	case o.stack.GKE != nil:
		from := &program.GKE{Spec: *o.stack.GKE,
			Source: program.Source{Name: o.name, Engine: steps.Engine, Target: steps.Target, Log: r}}
		from.Config = engine.NewConfig(o.name.Project, o.stack.Config)
		return from, steps, nil
	default:
		from, err := o.programSource(ctx, r, steps, asked)
		return from, steps, err
	}
}

// staying returns the workloads that a destroy of some others leaves. What they declare may have moved there since.
func (o *Orchestrator) staying(ctx context.Context, r *session, asked request) ([]*render.Workload, error) {
	if len(asked.only) == 0 {
		return nil, nil
	}

	goes := func(workload string) bool { return slices.Contains(asked.only, workload) }
	rest, cfg := *o, *o.config
	rest.stack.Workloads = map[string]config.Workload{}
	for _, name := range slices.Sorted(maps.Keys(o.stack.Workloads)) {
		if goes(name) {
			continue
		}
		w := o.stack.Workloads[name]
		w.DependsOn = slices.DeleteFunc(slices.Clone(w.DependsOn), goes)
		if len(w.DependsOn) < len(o.stack.Workloads[name].DependsOn) {
			r.Warn("the workload %s stays, and depends on one that goes", name)
		}
		rest.stack.Workloads[name] = w
	}

	cfg.Stacks, rest.config = map[string]config.Stack{o.name.Stack: rest.stack}, &cfg
	return rest.render(ctx, r, asked)
}

// toDestroy returns a source that declares nothing but what stays. Only that of workloads can uninstall their releases, even
// once the config no longer has any.
func (o *Orchestrator) toDestroy(
	r *session, steps run.Pipeline, current *checkpoint.State, staying []*render.Workload, asked request,
) source.Source {
	if o.hasWorkloads() || current.HasRecords() || len(asked.only) > 0 {
		from := o.workloadSource(r, steps, staying, asked)
		from.Images = nil
		return from
	}
	return &program.Source{Destroy: true, Project: o.isProject(), Engine: steps.Engine, Target: steps.Target,
		DeleteTimeout: o.options.WaitTimeout, Log: r}
}

func (o *Orchestrator) workloadSource(
	r *session, steps run.Pipeline, workloads []*render.Workload, asked request,
) *workload.Source {
	return &workload.Source{Workloads: workloads, Name: o.name, Engine: steps.Engine, DeleteTimeout: steps.DeleteTimeout,
		Redactor: r.redactor, Log: r, Planned: asked.saved.Renderings, Planning: r.typed.readOnly,
		Choice: o.choice(asked), Salt: asked.saved.Salt, FailFast: asked.failFast, RerunFailed: asked.rerunFailed,
		Regenerate: asked.regenerated, ChartValues: r.chartValues}
}

func (o *Orchestrator) choice(asked request) workload.Choice {
	return workload.Choice{Only: asked.only, Images: slices.Sorted(maps.Keys(overlaid(o.stack.Images, asked.images))),
		Given: slices.Collect(maps.Keys(asked.images))}
}

// checkWorkloadsOnly refuses what would narrow a run, for a stack that it means nothing to. The rest is only warned of, so
// that one command line serves a whole fleet.
func (o *Orchestrator) checkWorkloadsOnly(r *session, asked request) error {
	if !o.hasProgram() && o.stack.GKE == nil {
		return nil
	}
	if len(asked.only)+len(asked.images) > 0 {
		return fault.New(fault.Input, "%s: --only and --image are for workloads, and the stack has none", o.where(""))
	}
	if asked.failFast || asked.rerunFailed {
		r.Warn("--fail-fast and --rerun-failed are for workloads; a program waits and replaces as its providers do")
	}
	return nil
}

func (o *Orchestrator) requireOwn() error {
	if !o.stack.External {
		return nil
	}
	return fault.New(fault.Input, "%s: the stack is external, so belay only guards it", o.where(".external")).
		WithHint("Use its owner's pulumi. To hand it over to belay, run %s, then remove external from the config.", fault.Run("adopt"))
}

func (o *Orchestrator) requireSomethingToDeploy() error {
	if err := o.requireOwn(); err != nil {
		return err
	}
	if o.hasWorkloads() || o.hasProgram() || o.stack.GKE != nil {
		return nil
	}
	return fault.New(fault.Input, "%s: the stack has no workloads", o.where("")).
		WithHint("Add one. To remove everything that the stack has, run %s.", fault.Run("destroy"))
}

// render reads the workloads, once for the whole run.
func (o *Orchestrator) render(ctx context.Context, r *session, asked request) ([]*render.Workload, error) {
	if !o.hasWorkloads() {
		return nil, nil
	}
	r.Phase("render")
	if err := o.requireVars(o.neededToRender(asked)); err != nil {
		return nil, err
	}
	if err := object.CheckImages(asked.images); err != nil {
		return nil, fault.New(fault.Input, "--image: %w", err)
	}

	in := o.renderInput(r)
	in.Images = overlaid(o.stack.Images, asked.images)
	var err error
	if in.Lock, err = o.readLock(); err != nil {
		return nil, err
	}
	workloads, err := render.Stack(ctx, in)
	if err != nil {
		return nil, err
	}

	for _, w := range workloads {
		if w.Floats {
			r.Warn("%s: the chart %s has no version, so each run takes the latest, now %s. Set helm.version, or run %s",
				w.Source, w.Chart.Name, w.Chart.Version, fault.Run("lock"))
		}
	}
	o.takeIn(r, workloads)
	return workloads, nil
}

// takeIn makes workloads those of a run.
func (o *Orchestrator) takeIn(r *session, workloads []*render.Workload) {
	r.spare(workload.Declares(workloads)...)
	for _, w := range workloads {
		w.Timeout = cmp.Or(o.options.WaitTimeout, w.Timeout)
		// Helm and the API server quote values in their errors.
		if w.Chart != nil {
			r.chartValues.Add(redact.Candidates(w.Chart.Values, false)...)
		}
	}
}

func (o *Orchestrator) renderInput(r *session) render.Input {
	return render.Input{Config: o.config, Stack: o.name.Stack, Getenv: o.getenv, Redactor: r.redactor,
		Secrets: o.secretsBySetting(), Indexes: &o.share().indexes, Cache: o.chartCache()}
}
