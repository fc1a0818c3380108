package orchestrator

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/pulumi/engine"
	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/internal/source/program"
)

// Scope says which of a program's resources a plan or deploy acts on, by URN, as the Automation API's options do.
// The zero value is all of them, each as its diff calls for.
type Scope struct {
	// Targets, if set, are the only ones to change, with TargetDependents also what depends on them.
	Targets          []string
	TargetDependents bool
	// Replace forces replacements, which pass the gate like any other.
	Replace []string
}

func (s Scope) isZero() bool { return len(s.Targets)+len(s.Replace) == 0 && !s.TargetDependents }

func (o *Orchestrator) checkScope(scope Scope) error {
	if o.hasProgram() || scope.isZero() {
		return nil
	}
	return fault.New(fault.Input, "%s: a Scope is for a Go program, and the stack has none", o.where(""))
}

// dir is where a program's relative paths start. It is absolute, since the engine works elsewhere.
func (o *Orchestrator) dir() string {
	dir := cmp.Or(o.options.Dir, o.config.Path(cmp.Or(o.stack.Program, ".")))
	if absolute, err := filepath.Abs(dir); err == nil {
		return absolute
	}
	return dir
}

func (o *Orchestrator) programSource(
	ctx context.Context, r *session, steps run.Pipeline, asked request,
) (*program.Source, error) {
	scope := engine.Scope{Targets: asked.scope.Targets, TargetDependents: asked.scope.TargetDependents, Replace: asked.scope.Replace,
		PolicyPacks: o.inDir(o.options.PolicyPacks), PolicyPackConfigs: o.inDir(o.options.PolicyPackConfigs)}
	from := &program.Source{
		Program: o.options.Program, Project: o.isProject(), Name: o.name, Dir: o.dir(), Scope: scope, Engine: steps.Engine,
		Target: steps.Target, Cluster: &program.Cluster{Namespace: cmp.Or(o.stack.Namespace, "default"),
			Check: steps.Target.CheckProvider},
		ForceConflicts: asked.limits.allow.ForceConflicts, DeleteTimeout: o.options.WaitTimeout, Log: r, Redactor: r.redactor,
		Regenerate: asked.regenerated,
	}
	if o.isProject() {
		return from, nil
	}

	values := map[string]string{}
	maps.Copy(values, o.stack.Config)
	maps.Copy(values, o.options.Config)

	config, err := engine.LoadConfig(ctx, o.dir(), o.name, r.keyring, values, o.options.SecretConfig)
	if err != nil {
		return nil, err
	}
	r.redactor.Add(config.Secrets()...)

	from.Config = config
	return from, nil
}

func (o *Orchestrator) inDir(paths []string) []string {
	var resolved []string
	for _, path := range paths {
		if path != "" && !filepath.IsAbs(path) {
			path = filepath.Join(o.dir(), path)
		}
		resolved = append(resolved, path)
	}
	return resolved
}
