package orchestrator

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/proof"
	"github.com/belay/belay/internal/cluster/target"
	"github.com/belay/belay/internal/pulumi/adapter"
	"github.com/belay/belay/internal/pulumi/engine"
	"github.com/belay/belay/internal/pulumi/service"
	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/internal/source/program"
	"github.com/belay/belay/internal/source/releases"
	"github.com/belay/belay/orchestrator/result"
)

const (
	defaultParallel = 32
	defaultQPS      = 1000
)

// wired is a run with all that it works with. It has connected to nothing yet.
type wired struct {
	*run.Run
	engine adapter.Engine
}

// storeOnly returns a run that needs no cluster, no engine and no program.
func (s *session) storeOnly() *run.Run {
	return &run.Run{
		Verb:          s.Command.Verb,
		Name:          s.name,
		Traits:        s.traits(),
		Guards:        s.guards(),
		DeleteTimeout: s.deleteTimeout(),
		Store:         s.backend,
		Repository:    s.checkout(),
		Neighbours:    neighbours{s},
		User:          s,
		Unseen:        s.unseen,
		Redactor:      s.Redactor,
		Result:        &s.result,
	}
}

// wire reaches an external stack's clusters the way that its providers do, and any other's by the config.
func (s *session) wire() (wired, error) { return s.wireTo(s.stack.External) }

func (s *session) wireTo(byProvider bool) (wired, error) {
	variables := &environment{session: s}
	runner, err := s.newEngine(variables)
	if err != nil {
		return wired{}, err
	}
	s.atEnd(func(context.Context) { runner.Close() })

	r := s.storeOnly()
	r.Helm = &releases.Helm{}
	r.Target = target.New(target.Settings{
		Config:          s.config,
		Stack:           s.key,
		ByProvider:      byProvider,
		Getenv:          variables.getenv,
		OpenEnvironment: variables.open,
		Program:         adapter.Previewer{Runner: runner},
		Releases:        r.Helm,
		Dir:             s.dir(),
		Timeout:         s.options.PreflightTimeout,
		Client: cluster.Options{QPS: s.qps(), Logger: s.Logger, Warn: s.ServerWarns, Unseen: s.unseen,
			Network: s.options.fakes.cluster},
		Redactor: s.Redactor,
		Log:      s,
		Seen: func(seen proof.Cluster) {
			s.Report.Cluster = &result.Cluster{Server: seen.Server, Version: seen.Version, UID: seen.UID}
		},
	})
	engine := adapter.Engine{Runner: runner, Target: r.Target, Traits: r.Traits, Log: s}
	r.Engine = engine
	all := wired{Run: r, engine: engine}
	r.Clouds = program.Clouds{Source: sources{session: s, wired: all}.forClouds}
	r.Recording = new(sources{session: s, wired: all}.bareProgram())
	return all, nil
}

func (s *settings) qps() int { return cmp.Or(s.config.Engine.QPS, defaultQPS) }

func (s *session) newEngine(variables *environment) (engine.Runner, error) {
	address, err := s.backend.url()
	if err != nil {
		return nil, err
	}
	project, err := s.loadProject()
	if err != nil {
		return nil, err
	}

	settings := engine.Settings{
		Find:             s.findEngine,
		Name:             s.name,
		Backend:          address,
		Project:          project,
		Namespace:        cmp.Or(s.stack.Namespace, "default"),
		Environ:          s.options.Env,
		Getenv:           variables.getenv,
		PassEnv:          s.config.Engine.Env,
		TempDir:          cmp.Or(s.getenv("TMPDIR"), os.TempDir()),
		Home:             engine.Home(s.getenv),
		Parallel:         cmp.Or(s.config.Engine.Parallel, defaultParallel),
		QPS:              s.qps(),
		OtherPlugins:     !s.hasWorkloads(),
		DefaultProviders: s.stack.External,
		Kill:             s.leaseLost,
		Logger:           s.Logger,
	}
	if service.Serves(address) {
		settings.Account = s.backend.account
	}
	if !s.hasWorkloads() {
		settings.Dir = s.dir()
	}
	if s.hasProgram() {
		settings.Events = s.options.EngineEvents
	}
	return s.options.fakes.newEngine(settings), nil
}

func (b *backend) account(ctx context.Context) (engine.Account, error) {
	stack, err := b.service(ctx)
	if err != nil {
		return engine.Account{}, err
	}
	return engine.Account{API: stack.API, Organization: stack.ID.Owner, Token: stack.Token(), Logins: stack.Logins}, nil
}

// findEngine never gives a project the embedded engine, which has no language hosts.
func (s *settings) findEngine() (engine.Binary, error) {
	mayBeSupplied := s.config.Engine.Pulumi == "" && !s.isProject()
	if mayBeSupplied && s.options.Engine != nil {
		return s.options.Engine()
	}
	return s.findCLI()
}

func (s *settings) findCLI() (engine.Binary, error) {
	name := s.config.Engine.Pulumi
	file := cmp.Or(name, "pulumi")
	folders := filepath.SplitList(s.getenv("PATH"))
	if strings.Contains(name, "/") {
		file = filepath.Base(name)
		folders = []string{filepath.Dir(s.config.Path(name))}
	}
	if path := engine.LookPath(file, folders); path != "" {
		return engine.Binary{Path: path}, nil
	}

	missing := fault.New(fault.Input, "%s: there is no executable %s", s.config.Where("engine.pulumi"),
		cmp.Or(name, "pulumi on PATH"))
	if s.isProject() {
		return engine.Binary{}, missing.WithHint("A project runs with your own Pulumi CLI. Install it, then run %s.", fault.Retry())
	}
	return engine.Binary{}, missing.WithHint("Install the Pulumi CLI, or use the embedded engine.")
}
