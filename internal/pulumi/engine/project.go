package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/blang/semver"
	"github.com/pulumi/pulumi/sdk/v3/go/auto"
	"github.com/pulumi/pulumi/sdk/v3/go/common/encoding"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/pulumi/shim"
)

// Project is a folder with a Pulumi.yaml. It runs as it would under plain Pulumi, but that its providers and
// its language host start through a shim.
type Project struct {
	Dir, File     string
	Name, Runtime string
	// Backend is the one that the file names, if any, and StackDir is where each Pulumi.STACK.yaml is.
	Backend, StackDir string

	description string
	// providers and packages are what the file has under plugins.providers and packages.
	providers []workspace.PluginOptions
	packages  map[string]workspace.PackageSpec
}

// projectSettings is what belay needs of a Pulumi.yaml. The rest is for the user's CLI to check, which may be newer.
type projectSettings struct {
	Name        string                       `yaml:"name"`
	Runtime     workspace.ProjectRuntimeInfo `yaml:"runtime"`
	Description string                       `yaml:"description"`
	Backend     workspace.ProjectBackend     `yaml:"backend"`
	// Config is the earlier spelling of StackConfigDir, if it is text.
	Config         any                              `yaml:"config"`
	StackConfigDir string                           `yaml:"stackConfigDir"`
	Plugins        workspace.Plugins                `yaml:"plugins"`
	Packages       map[string]workspace.PackageSpec `yaml:"packages"`
}

// LoadProject reads the Pulumi.yaml in a folder, which is absolute. Without one, the error matches fs.ErrNotExist.
func LoadProject(dir string) (*Project, error) {
	file := projectFile(dir)
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.Because(err, fault.Input, "there is no Pulumi.yaml in %s", dir)
	}
	var loaded projectSettings
	if err == nil {
		err = encoding.YAML.Unmarshal(data, &loaded)
	}
	if err != nil {
		return nil, fault.New(fault.Input, "%s", text.Where(file, err))
	}
	if loaded.Name == "" || loaded.Runtime.Name() == "" {
		return nil, fault.New(fault.Input, "%s: a project needs a name and a runtime", file)
	}

	stackDir, _ := loaded.Config.(string)
	return &Project{Dir: dir, File: file, Name: loaded.Name, Runtime: loaded.Runtime.Name(), Backend: loaded.Backend.URL,
		StackDir:    filepath.Join(dir, cmp.Or(loaded.StackConfigDir, stackDir)),
		description: loaded.Description, providers: loaded.Plugins.Providers, packages: loaded.Packages}, nil
}

// projectFile returns the one that the engine reads, if a folder has several.
func projectFile(dir string) string {
	for _, extension := range encoding.Exts {
		if file := filepath.Join(dir, "Pulumi"+extension); exists(file) {
			return file
		}
	}
	return filepath.Join(dir, "Pulumi.yaml")
}

func (p *Project) host() string { return "pulumi-language-" + p.Runtime }

// runProject is one operation on a project. If that fails for want of a plugin, the plugin is installed, and a preview is
// made again.
func (e *Engine) runProject(ctx context.Context, j job, operation call) (Outcome, error) {
	installer, err := e.preparePlugins(j)
	if err != nil {
		return Outcome{}, err
	}

	redirection := newRedirection(j, j.projectEnvironment(e.work))
	defer redirection.close()
	hooks := redirection.hooks()
	installer.hook(hooks, redirection.refuse)

	outcome, failure := e.runShimmed(ctx, j, hooks, j.clouds.hooks(), operation)
	outcome.Shimmed = j.clouds.shimmedTypes()
	// The engine downloads a language host that it does not come with, whatever it is told.
	if err := installer.plugins.Keep(); err != nil {
		return outcome, errors.Join(failure, fmt.Errorf("cannot keep the plugins that the engine has downloaded: %w", err))
	}

	switch installed, err := installer.installMissing(ctx, failure); {
	case err != nil:
		failure = err
	case installed && j.previews:
		return e.runProject(ctx, j, operation)
	case installed:
		failure = fault.New(fault.Failed, "%w", failure).
			WithHint("No preview had asked for that plugin. It is installed now, so run %s.", fault.Retry())
	default:
		failure = explainMissing(j.Project, failure)
	}
	return outcome, redirection.verdict(outcome, cmp.Or(j.clouds.refused(), failure))
}

func (e *Engine) runShimmed(ctx context.Context, j job, hooks, cloudHooks shim.Hooks, operation call) (Outcome, error) {
	stop, err := j.hookLanguage(hooks)
	if err != nil {
		return Outcome{}, err
	}
	defer stop()

	server, err := shim.Serve(func(plugin string) shim.Hooks {
		if isOtherProvider(plugin) {
			return cloudHooks
		}
		return hooks
	})
	if err != nil {
		return Outcome{}, err
	}
	defer server.Close()

	if e.version == nil {
		if e.version, err = j.versionOfCLI(ctx); err != nil {
			return Outcome{}, err
		}
	}

	env := append(j.projectEnvironment(e.work), server.Variable())
	command := &child{job: j, env: j.loggedIn(env, e.work), version: e.version}
	ws, err := auto.NewLocalWorkspace(ctx, auto.WorkDir(j.Project.Dir), auto.Pulumi(command))
	if err != nil {
		return Outcome{}, err
	}
	return j.perform(ctx, ws, command, operation)
}

func (j job) versionOfCLI(ctx context.Context) (*semver.Version, error) {
	command := exec.CommandContext(ctx, j.binary.Path, "version")
	command.Env = append(slices.Clone(j.Environ), "PULUMI_SKIP_UPDATE_CHECK=true")

	printed, err := command.Output()
	version, parseErr := semver.ParseTolerant(strings.TrimSpace(string(printed)))
	if err := errors.Join(err, parseErr); err != nil {
		return nil, fault.New(fault.Input, "%s does not tell its version: %w", j.binary.Path, err).
			WithHint("Install the Pulumi CLI, then run %s.", fault.Retry())
	}
	return &version, nil
}

// shareLogin gives the engine a copy of the user's logins, so that a run never changes which one is current.
func (w *workDir) shareLogin(home string) error {
	logins, err := os.ReadFile(filepath.Join(home, credentialsFile))
	if home == "" || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return os.WriteFile(w.join("home", credentialsFile), logins, 0o600)
}

const credentialsFile = "credentials.json"
