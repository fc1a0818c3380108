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

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/target"
	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/pulumi/engine"
	"github.com/belay/belay/internal/pulumi/service"
	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/internal/source/render"
)

const (
	defaultParallel = 32
	defaultQPS      = 1000
	defaultTimeout  = 5 * time.Minute
)

// pipeline returns the steps on the stack. declared holds what is about to be deployed. It connects to nothing yet.
func (o *Orchestrator) pipeline(r *session, declared ...object.Ref) (run.Pipeline, error) {
	return o.pipelineOn(r, o.targetSettings(r, declared))
}

func (o *Orchestrator) pipelineOn(r *session, where target.Settings) (run.Pipeline, error) {
	address, err := o.backendURL(r.redactor)
	if err != nil {
		return run.Pipeline{}, err
	}

	settings := o.engineSettings(r, address)
	if settings.Project, err = o.loadProject(); err != nil {
		return run.Pipeline{}, err
	}

	readyWhen, err := render.Readiness(o.config, o.name.Stack)
	if err != nil {
		return run.Pipeline{}, err
	}

	runner := o.options.fakes.newEngine(settings)
	where.Preview = previewer(runner)
	r.atEnd(func(context.Context) { runner.Close() })
	return run.Pipeline{Name: o.name, Target: target.New(where), Engine: runner, Ignore: o.ignoreRules(),
		HandEdits: o.stack.HandEdits, External: o.stack.External, Project: o.isProject(), DeleteTimeout: o.deleteTimeout(), Log: r,
		Protections: o.protections(), Workloads: slices.Collect(maps.Keys(o.stack.Workloads)), ReadyWhen: readyWhen,
		Redactor: r.redactor}, nil
}

func (o *Orchestrator) targetSettings(r *session, declared []object.Ref) target.Settings {
	return target.Settings{
		Config: o.config, Stack: o.name.Stack, ByProvider: o.stack.External, Declared: declared, Getenv: o.getenv, Dir: o.dir(),
		Timeout: o.options.PreflightTimeout, Redactor: r.redactor, Log: r, Seen: r.sawCluster,
		Client: cluster.Options{QPS: cmp.Or(o.config.Engine.QPS, defaultQPS), Logger: r.logger, Warn: r.serverWarns,
			Network: o.options.fakes.cluster},
	}
}

func (o *Orchestrator) engineSettings(r *session, backend string) engine.Settings {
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

func (o *Orchestrator) ignoreRules() []diff.Ignore {
	var rules []diff.Ignore
	for _, rule := range o.stack.Ignore {
		ignore := diff.Ignore{Kind: rule.Kind, Namespace: rule.Namespace, Name: rule.Name}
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
