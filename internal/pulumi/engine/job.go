package engine

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"sync/atomic"

	"github.com/pulumi/pulumi/sdk/v3/go/auto"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/events"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/pulumi/journal"
	"github.com/belay/belay/internal/store/secrets"
)

// job is one operation of the engine on one stack, which must exist.
type job struct {
	Settings
	Operation
	binary     Binary
	kubeconfig *clientcmdapi.Config
	account    Account
	// standby, if set, has the processes that are to do it.
	standby *standby
	// server, if set, is the engine's backend.
	server *journal.Server
	// clouds is set for a project.
	clouds *cloudShims
	// replayed is set once the engine has started the Replay.
	replayed *atomic.Bool
}

type call func(stack *auto.Stack, stream chan<- events.EngineEvent) error

func (w *workDir) run(ctx context.Context, j job, operation call) (Outcome, error) {
	command := &child{job: j, env: j.loggedIn(j.environment(w), w)}
	ws, err := w.open(ctx, j, command)
	if err != nil {
		return Outcome{}, err
	}
	return j.perform(ctx, ws, command, operation)
}

func (j job) perform(ctx context.Context, ws auto.Workspace, command *child, operation call) (Outcome, error) {
	name := j.Name.Stack
	if j.account.Organization != "" {
		name = auto.FullyQualifiedStackName(j.account.Organization, j.Name.Project, j.Name.Stack)
	}
	stack, err := auto.SelectStack(ctx, name, ws)
	if err != nil {
		return Outcome{}, err
	}

	log := follow(j)
	err = operation(&stack, log.stream)
	log.stop()

	hasSkippedReplay := j.Replay != nil && !j.replayed.Load()
	if err == nil && hasSkippedReplay {
		return log.Outcome, fault.New(fault.Failed, "the engine has run the program, and not the revision: "+
			"its language host did not start through belay")
	}
	return log.Outcome, log.verdict(err, command)
}

func (w *workDir) open(ctx context.Context, j job, command *child) (auto.Workspace, error) {
	project := workspace.Project{Name: tokens.PackageName(j.Name.Project), Runtime: workspace.NewProjectRuntimeInfo("go", nil),
		Main: j.Dir}
	settings, err := j.stackSettings()
	errs := []error{err, clientcmd.WriteToFile(*j.kubeconfig, w.join("kubeconfig"))}
	if j.binary.Embedded {
		project.Plugins = &workspace.Plugins{Providers: []workspace.PluginOptions{{Name: "kubernetes", Path: w.path}}}
		errs = append(errs, link(j.binary.Path, w.join(ProviderRole)))
	}

	// Where the folder cannot be made, plugins are downloaded for this run alone.
	downloads := j.OtherPlugins || !j.binary.Embedded
	needsFolder := downloads && j.plugins() != ""
	if needsFolder && os.MkdirAll(j.plugins(), 0o700) == nil {
		errs = append(errs, link(j.plugins(), w.join("home", "plugins")))
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}

	return auto.NewLocalWorkspace(ctx, auto.WorkDir(w.path), auto.Pulumi(command), auto.Program(j.Program),
		auto.Project(project), auto.Stacks(map[string]workspace.ProjectStack{j.Name.Stack: settings}))
}

func (j job) stackSettings() (_ workspace.ProjectStack, err error) {
	settings := secrets.Settings(j.Key.Provider)
	if settings.Config, err = j.Config.sealed(j.Key); err != nil {
		return settings, err
	}

	if !j.DefaultProviders && j.Config.provider == nil {
		settings.Config[config.MustMakeKey("pulumi", "disable-default-providers")] = config.NewObjectValue(`["kubernetes"]`)
	}
	return settings, nil
}

func link(target, name string) error {
	if err := os.Symlink(target, name); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
