package orchestrator

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/drift"
	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/pipeline"
	"github.com/belay/belay/internal/render"
	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/target"
)

const (
	defaultParallel = 32
	defaultQPS      = 1000
	defaultTimeout  = 5 * time.Minute
)

// pipeline returns the steps on the stack. declared holds what is about to be deployed. It connects to nothing yet.
func (o *Orchestrator) pipeline(r *run, declared ...object.Ref) (pipeline.Pipeline, error) {
	return o.pipelineOn(r, o.targetSettings(r, declared))
}

func (o *Orchestrator) pipelineOn(r *run, where target.Settings) (pipeline.Pipeline, error) {
	address, err := o.backendURL(r.redactor)
	if err != nil {
		return pipeline.Pipeline{}, err
	}

	settings := o.engineSettings(r, address)
	if settings.Project, err = o.loadProject(); err != nil {
		return pipeline.Pipeline{}, err
	}

	readyWhen, err := render.Readiness(o.config, o.name.Stack)
	if err != nil {
		return pipeline.Pipeline{}, err
	}

	runner := engine.New(settings)
	where.Preview = previewer(runner)
	r.atEnd(func(context.Context) { runner.Close() })
	return pipeline.Pipeline{Name: o.name, Target: target.New(where), Engine: runner, Ignore: o.ignoreRules(),
		HandEdits: o.stack.HandEdits, External: o.stack.External, Project: o.isProject(), DeleteTimeout: o.deleteTimeout(), Log: r,
		Protections: o.protections(), Workloads: slices.Collect(maps.Keys(o.stack.Workloads)), ReadyWhen: readyWhen,
		Redactor: r.redactor}, nil
}

func (o *Orchestrator) targetSettings(r *run, declared []object.Ref) target.Settings {
	return target.Settings{
		Config: o.config, Stack: o.name.Stack, ByProvider: o.stack.External, Declared: declared, Getenv: o.getenv, Dir: o.dir(),
		Timeout: o.options.PreflightTimeout, Redactor: r.redactor, Log: r, Seen: r.sawCluster,
		Client: kube.Options{QPS: cmp.Or(o.config.Engine.QPS, defaultQPS), Logger: r.logger, Warn: r.serverWarns},
	}
}

func (o *Orchestrator) engineSettings(r *run, backend string) engine.Settings {
	settings := engine.Settings{
		Find: o.findEngine, Name: o.name, Backend: backend, Namespace: cmp.Or(o.stack.Namespace, "default"),
		Environ: o.options.Env, PassEnv: o.config.Engine.Env, TempDir: cmp.Or(o.getenv("TMPDIR"), os.TempDir()),
		Parallel: cmp.Or(o.config.Engine.Parallel, defaultParallel), QPS: cmp.Or(o.config.Engine.QPS, defaultQPS),
		OtherPlugins: !o.hasWorkloads(), DefaultProviders: o.stack.External, Kill: r.leaseLost, Logger: r.logger,
		Home: engine.Home(o.getenv),
	}

	if service.Serves(backend) {
		settings.Account = func(ctx context.Context) (engine.Account, error) {
			stack, err := r.service(ctx)
			if err != nil {
				return engine.Account{}, err
			}
			return engine.Account{API: stack.API, Organization: stack.ID.Owner, Token: stack.Token}, nil
		}
	}
	if !o.hasWorkloads() {
		settings.Dir = o.dir()
	}
	if o.hasProgram() {
		settings.Events = o.options.EngineEvents
	}

	return settings
}

// findEngine never gives a project the embedded engine, which has no language hosts.
func (o *Orchestrator) findEngine() (engine.Binary, error) {
	name := o.config.Engine.Pulumi
	if name == "" && o.options.Engine != nil && !o.isProject() {
		return o.options.Engine()
	}

	file, folders := cmp.Or(name, "pulumi"), filepath.SplitList(o.getenv("PATH"))
	if strings.Contains(name, "/") {
		file, folders = filepath.Base(name), []string{filepath.Dir(o.config.Path(name))}
	}
	if path := engine.LookPath(file, folders); path != "" {
		return engine.Binary{Path: path}, nil
	}

	missing := fault.New(fault.Input, "%s: there is no executable %s", o.config.Where("engine.pulumi"),
		cmp.Or(name, "pulumi on PATH"))
	if o.isProject() {
		return engine.Binary{}, missing.WithHint("A project runs with your own Pulumi CLI. Install it, then run %s.", fault.Retry())
	}
	return engine.Binary{}, missing.WithHint("Install the Pulumi CLI, or use the embedded engine.")
}

func (o *Orchestrator) ignoreRules() []drift.Ignore {
	var rules []drift.Ignore
	for _, rule := range o.stack.Ignore {
		ignore := drift.Ignore{Kind: rule.Kind, Namespace: rule.Namespace, Name: rule.Name}
		for _, field := range rule.Fields {
			pattern, _ := object.ParsePattern(field) // The config has been validated.
			ignore.Fields = append(ignore.Fields, pattern)
		}
		rules = append(rules, ignore)
	}
	return rules
}

// deleteTimeout is the longest of the workloads' timeouts: what is deleted no longer has a workload of its own.
func (o *Orchestrator) deleteTimeout() time.Duration {
	var longest time.Duration
	for _, w := range o.stack.Workloads {
		longest = max(longest, cmp.Or(w.Timeout, defaultTimeout))
	}
	return cmp.Or(o.options.WaitTimeout, longest, defaultTimeout)
}
