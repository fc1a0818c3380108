package engine

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/pulumi/pulumi/sdk/v3/go/auto"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/events"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optdestroy"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optpreview"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optrefresh"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/belay/belay/internal/backend"
	"github.com/belay/belay/internal/secrets"
	"github.com/belay/belay/internal/state"
)

// Job is one operation of the engine on one stack, which must exist.
type Job struct {
	Binary     Binary
	Name       state.Name
	Backend    string
	Key        *secrets.Key
	Kubeconfig *clientcmdapi.Config
	Program    pulumi.RunFunc
	Config     map[string]string
	// Environ is belay's environment, of which the engine gets an allow-listed part, and what PassEnv names.
	Environ, PassEnv []string
	// Plugins is the folder that keeps downloaded plugins between runs, if there is one.
	Plugins       string
	Parallel, QPS int
	// Message goes in the engine's history.
	Message string

	// OtherPlugins lets the engine download what it lacks. DefaultProviders lets it use Kubernetes' default provider.
	OtherPlugins, DefaultProviders bool
	SkipCheckpoints, ForceApply    bool

	// Started is called before the engine can take its lock. An error stops it.
	Started func(state.Process) error
	// Kill stops the engine at once. Cancelling the context lets it record its work first.
	Kill     <-chan struct{}
	Progress func(string)
}

// Refresh reads every resource, and writes what it finds to the state.
func (w *WorkDir) Refresh(ctx context.Context, j Job) error {
	j.Progress = nil // The engine calls a dropped entry deleted.
	_, err := w.run(ctx, j, func(s *auto.Stack, stream chan<- events.EngineEvent) error {
		_, err := s.Refresh(ctx, optrefresh.Parallel(j.Parallel), optrefresh.Message(j.Message), optrefresh.EventStreams(stream), optrefresh.SuppressProgress())
		return err
	})
	return err
}

// Preview returns the steps that Up would take, and saves them as the plan that UpAsPreviewed holds to.
func (w *WorkDir) Preview(ctx context.Context, j Job, refresh bool) ([]apitype.StepEventMetadata, error) {
	j.Progress = nil
	return w.run(ctx, j, func(s *auto.Stack, stream chan<- events.EngineEvent) error {
		options := []optpreview.Option{optpreview.Parallel(j.Parallel), optpreview.Plan(w.join("plan.json")), optpreview.EventStreams(stream), optpreview.SuppressProgress()}
		if refresh {
			options = append(options, optpreview.Refresh())
		}
		_, err := s.Preview(ctx, options...)
		return err
	})
}

// UpAsPreviewed runs the program, and stops at any step that the last Preview did not have.
func (w *WorkDir) UpAsPreviewed(ctx context.Context, j Job) error {
	if err := loosen(w.join("plan.json")); err != nil {
		return err
	}
	return w.up(ctx, j, optup.Plan(w.join("plan.json")))
}

// Up runs the program, and replaces the given resources.
func (w *WorkDir) Up(ctx context.Context, j Job, replace []string) error {
	return w.up(ctx, j, optup.Replace(replace))
}

func (w *WorkDir) up(ctx context.Context, j Job, option optup.Option) error {
	_, err := w.run(ctx, j, func(s *auto.Stack, stream chan<- events.EngineEvent) error {
		_, err := s.Up(ctx, option, optup.Parallel(j.Parallel), optup.Message(j.Message), optup.EventStreams(stream), optup.SuppressProgress())
		return err
	})
	return err
}

// Destroy deletes every resource.
func (w *WorkDir) Destroy(ctx context.Context, j Job) error {
	_, err := w.run(ctx, j, func(s *auto.Stack, stream chan<- events.EngineEvent) error {
		_, err := s.Destroy(ctx, optdestroy.Parallel(j.Parallel), optdestroy.Message(j.Message), optdestroy.EventStreams(stream), optdestroy.SuppressProgress())
		return err
	})
	return err
}

// Scratch puts a state in a backend of its own inside the work folder, and returns that backend's URL.
func (w *WorkDir) Scratch(ctx context.Context, name state.Name, s *state.State) (string, state.Store, error) {
	address := backend.FileURL(w.join("scratch"))
	bucket, err := backend.Open(ctx, address, true)
	if err != nil {
		return "", state.Store{}, err
	}
	store := state.Store{Bucket: bucket, Name: name}
	return address, store, errors.Join(os.RemoveAll(w.join("scratch", ".pulumi")), store.Write(ctx, s))
}

func (w *WorkDir) run(ctx context.Context, j Job, operation func(*auto.Stack, chan<- events.EngineEvent) error) ([]apitype.StepEventMetadata, error) {
	command := &child{job: j, env: j.environment(w)}
	stack, err := w.open(ctx, j, command)
	if err != nil {
		return nil, err
	}
	log := follow(j.Progress)
	err = operation(&stack, log.stream)
	log.stop()
	if err != nil {
		return nil, log.failure(err, command)
	}
	return log.steps, nil
}

func (w *WorkDir) open(ctx context.Context, j Job, command *child) (auto.Stack, error) {
	project := workspace.Project{Name: tokens.PackageName(j.Name.Project), Runtime: workspace.NewProjectRuntimeInfo("go", nil)}
	errs := []error{clientcmd.WriteToFile(*j.Kubeconfig, w.join("kubeconfig"))}
	if j.Binary.Embedded {
		project.Plugins = &workspace.Plugins{Providers: []workspace.PluginOptions{{Name: "kubernetes", Path: w.Path}}}
		errs = append(errs, link(j.Binary.Path, w.join(ProviderRole)))
	}
	// Where the folder cannot be made, plugins are downloaded for this run alone.
	if j.Plugins != "" && (j.OtherPlugins || !j.Binary.Embedded) && os.MkdirAll(j.Plugins, 0o700) == nil {
		errs = append(errs, link(j.Plugins, w.join("home", "plugins")))
	}
	settings := j.Key.Provider.Settings()
	settings.Config = config.Map{}
	for name, value := range j.Config {
		key, err := config.ParseKey(name)
		if err != nil {
			key = config.MustMakeKey(j.Name.Project, name)
		}
		settings.Config[key] = config.NewValue(value)
	}
	if !j.DefaultProviders {
		settings.Config[config.MustMakeKey("pulumi", "disable-default-providers")] = config.NewObjectValue(`["kubernetes"]`)
	}
	if err := errors.Join(errs...); err != nil {
		return auto.Stack{}, err
	}
	ws, err := auto.NewLocalWorkspace(ctx, auto.WorkDir(w.Path), auto.Pulumi(command), auto.Program(j.Program), auto.Project(project),
		auto.Stacks(map[string]workspace.ProjectStack{j.Name.Stack: settings}))
	if err != nil {
		return auto.Stack{}, err
	}
	return auto.SelectStack(ctx, j.Name.Stack, ws)
}

func link(target, name string) error {
	if err := os.Symlink(target, name); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
