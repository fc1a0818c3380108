// Package orchestrator runs belay's verbs on a stack, with every guard. The command line uses nothing else.
//
// A verb prints nothing. It always returns a report, and with it an error if the outcome is a failure. That error is
// a *result.Error, and matches one of the result package's classes with errors.Is.
//
// Cancelling a verb's context stops it gracefully: work in flight is recorded, a refresh is judged, and the lease is
// released. Orchestrators share nothing, so any number may run in one process.
package orchestrator

import (
	"cmp"
	"log/slog"
	"os"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/model/override"
	"github.com/belay/belay/internal/pulumi/engine"
	"github.com/belay/belay/orchestrator/result"
)

// Engine supplies a Pulumi engine, when one is first needed. The package embedded has one that is linked in.
type Engine func() (Binary, error)

// Binary is the executable of an engine. Its Path, which must be absolute, is all that a Pulumi CLI needs.
type Binary = engine.Binary

// Options applies to every verb. The zero value is safe.
type Options struct {
	// Program, if set, is what the stack deploys. The stack then has no workloads.
	Program pulumi.RunFunc
	// Engine runs the operations, unless the config sets engine.pulumi. The default is the pulumi on PATH.
	Engine Engine
	// Env stands in for the process's environment: for the passphrase, KUBECONFIG, the variables that the config
	// names, and the engine. Cloud SDKs and credential helpers inside this process still read the real one.
	Env []string
	// Vars gives values to the config's variables. One that it does not declare is an error. Those that say what is
	// deployed stay so after a Deploy, as its Images do.
	Vars map[string]string
	// PreflightTimeout bounds the wait for a cluster. The default is a minute.
	PreflightTimeout time.Duration
	// LockTimeout bounds the wait for another run to end. The default is not to wait.
	LockTimeout time.Duration
	// WaitTimeout, if set, takes the place of each workload's timeout, and bounds the wait for each deleted object to go.
	WaitTimeout time.Duration
	// Confirm is asked once the guards have passed, and before anything is changed. The default is to go ahead.
	Confirm func(*result.Report) bool
	// Progress is called as a run goes on, never twice at once for one run, also with what a program and its providers log.
	// It must not block.
	Progress func(result.Event)
	// Logger, if set, gets each step and each request to the cluster and the backend, at the level Debug, with no secret.
	Logger *slog.Logger

	// The rest is for a Program. A stack with program in the config takes the policy packs and EngineEvents.

	// Dir is where its relative paths start, and where Pulumi.STACK.yaml is. The default is the config's folder.
	Dir string
	// Config and SecretConfig are Pulumi configuration. They go over the stack's config, which goes over that file.
	Config, SecretConfig map[string]string
	// PolicyPacks holds the folders of the packs that each preview and update must pass. PolicyPackConfigs, if set, holds
	// a file of configuration for each.
	PolicyPacks, PolicyPackConfigs []string
	// EngineEvents gets the events of each refresh, preview and update, one at a time. The engine waits for it.
	EngineEvents func(apitype.EngineEvent)

	fakes fakes
}

// Orchestrator runs verbs on one stack.
type Orchestrator struct{ settings *settings }

// New checks the config, and returns an orchestrator for one of its stacks, which may be of a pattern. It connects to nothing.
// The config must not be changed afterwards.
func New(cfg *config.Config, stack string, options Options) (*Orchestrator, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	named, err := namingOf(cfg, stack)
	if err != nil {
		return nil, err
	}
	own, err := cfg.For(stack)
	if err != nil {
		return nil, err
	}
	if err := options.check(own.Stacks[named.key], own.Where("stacks."+named.key)); err != nil {
		return nil, err
	}

	if options.Env == nil {
		options.Env = os.Environ()
	}
	options.PreflightTimeout = cmp.Or(options.PreflightTimeout, time.Minute)
	written := settings{file: cfg, written: own, naming: named, options: options}
	resolved, err := written.resolved(nil, override.Set{})
	if err != nil {
		return nil, err
	}
	return &Orchestrator{settings: resolved.withProject()}, nil
}

// check refuses options that mean nothing to a stack. where is that stack's place in the config.
func (o Options) check(stack config.Stack, where string) error {
	isProject := stack.Program != ""
	declaresItself := len(stack.Workloads) > 0 || stack.GKE != nil
	configuresProgram := o.Dir != "" || len(o.Config)+len(o.SecretConfig) > 0
	hasProgram := o.Program != nil || isProject
	switch {
	case o.Program != nil && declaresItself, o.Program != nil && isProject:
		return invalid("%s: a stack that a Go program deploys has no workloads, no program and no gke", where)
	case !hasProgram && len(o.PolicyPacks) > 0:
		return invalid("policy packs are for a program, and there is none")
	case isProject && configuresProgram:
		return invalid("%s: a project has its own folder and configuration, and takes no Dir, Config or SecretConfig", where)
	default:
		return nil
	}
}
