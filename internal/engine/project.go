package engine

import (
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
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/shim"
	"github.com/belay/belay/internal/text"
)

// Project is a folder with a Pulumi.yaml. It runs as it would under plain Pulumi, but that its Kubernetes provider and
// its language host start through a shim.
type Project struct {
	Dir, File     string
	Name, Runtime string
	// Backend is the one that the file names, if any, and StackDir is where each Pulumi.STACK.yaml is.
	Backend, StackDir string

	// ownProvider is set if the file gives a path for the Kubernetes plugin.
	ownProvider bool
}

// LoadProject reads the Pulumi.yaml in a folder, which is absolute. Without one, the error matches fs.ErrNotExist.
func LoadProject(dir string) (*Project, error) {
	file := yamlFile(filepath.Join(dir, "Pulumi"))
	loaded, err := workspace.LoadProject(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.Because(err, fault.Input, "there is no Pulumi.yaml in %s", dir)
	}
	if err != nil {
		return nil, fault.New(fault.Input, "%s", text.Where(file, err))
	}

	p := &Project{Dir: dir, File: file, Name: loaded.Name.String(), Runtime: loaded.Runtime.Name(),
		StackDir: filepath.Join(dir, loaded.StackConfigDir)}
	if loaded.Backend != nil {
		p.Backend = loaded.Backend.URL
	}
	if loaded.Plugins != nil {
		p.ownProvider = slices.ContainsFunc(loaded.Plugins.Providers,
			func(o workspace.PluginOptions) bool { return o.Name == kubernetes })
	}
	return p, nil
}

// Check refuses a project whose provider the engine would start with no shim.
func (p *Project) Check() error {
	if !p.ownProvider {
		return nil
	}
	return fault.New(fault.Input,
		"%s: plugins gives a path for kubernetes, and belay cannot guard a provider that starts from there", p.File).
		WithHint("Take that entry out and put its folder on PATH, then run %s.", fault.Retry())
}

func (p *Project) host() string { return "pulumi-language-" + p.Runtime }

// runProject is one operation on a project. One that has had to download a plugin which takes a shim is made again if it
// is a preview, and fails otherwise.
func (e *Engine) runProject(ctx context.Context, j job, operation call) (Outcome, error) {
	plugins := shim.Plugins{User: j.plugins(), Private: e.work.join("home", "plugins"),
		Shimmed: []string{ProviderRole, j.Project.host()}}
	if err := errors.Join(plugins.Mirror(), e.work.placeShims(j), e.work.shareLogin(j.Home)); err != nil {
		return Outcome{}, fmt.Errorf("cannot set up the project's plugins: %w", err)
	}

	redirection := newRedirection(j)
	defer redirection.close()

	outcome, err := e.runShimmed(ctx, j, redirection, operation)
	downloaded, keepErr := plugins.Keep()
	if keepErr != nil {
		return outcome, errors.Join(err, fmt.Errorf("cannot keep the plugins that the engine has downloaded: %w", keepErr))
	}
	if downloaded && j.previews {
		return e.runProject(ctx, j, operation)
	}

	return outcome, redirection.verdict(outcome, explainMissing(j.Project, err))
}

func (e *Engine) runShimmed(ctx context.Context, j job, redirection *redirection, operation call) (Outcome, error) {
	hooks := redirection.hooks()
	stop, err := j.hookLanguage(hooks)
	if err != nil {
		return Outcome{}, err
	}
	defer stop()

	server, err := shim.Serve(hooks)
	if err != nil {
		return Outcome{}, err
	}
	defer server.Close()

	if e.version == nil {
		if e.version, err = j.versionOfCLI(ctx); err != nil {
			return Outcome{}, err
		}
	}

	command := &child{job: j, env: append(j.projectEnvironment(e.work), server.Variable()), version: e.version}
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
