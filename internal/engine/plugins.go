package engine

import (
	"cmp"
	"context"
	"errors"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/seal"
	"github.com/belay/belay/internal/shim"
	"github.com/belay/belay/internal/state"
)

// ignoreAmbient keeps the engine from looking for plugins on PATH.
const ignoreAmbient = "PULUMI_IGNORE_AMBIENT_PLUGINS"

// plugins returns the folder that keeps downloaded plugins between runs, or "".
func (s Settings) plugins() string {
	if s.Home == "" {
		return ""
	}
	return filepath.Join(s.Home, "plugins")
}

// placeShims stands in for the plugins that the engine would find outside its home: on PATH, or beside its own executable.
func (w *workDir) placeShims(j job) error {
	if j.isOn(ignoreAmbient) {
		return nil
	}

	cli, err := filepath.EvalSymlinks(j.binary.Path)
	if err != nil {
		return err
	}

	path := filepath.SplitList(j.getenv("PATH"))
	places := map[string][]string{ProviderRole: path, j.Project.host(): append(slices.Clip(path), filepath.Dir(cli))}
	for name, folders := range places {
		if plugin := LookPath(name, folders); plugin != "" {
			err = errors.Join(err, shim.Place(plugin, w.join("bin")))
		}
	}
	return err
}

// LookPath returns the absolute path of the first executable of a name in some folders, or "".
func LookPath(name string, folders []string) string {
	for _, folder := range folders {
		path, absErr := filepath.Abs(filepath.Join(folder, name))
		if _, err := exec.LookPath(path); absErr == nil && err == nil {
			return path
		}
	}
	return ""
}

// EnsureProviders installs the versions of the Kubernetes plugin that a project's state needs and the machine lacks. Left
// to the engine, they would start with no shim.
func (e *Engine) EnsureProviders(ctx context.Context, s *state.State, key *seal.Key) error {
	j := job{Settings: e.settings}
	if !j.isOn(ignoreAmbient) && LookPath(ProviderRole, filepath.SplitList(j.getenv("PATH"))) != "" {
		return nil
	}

	for _, provider := range s.Only(func(e state.Entry) bool { return e.Type == state.ProviderType }).Entries {
		settings, _, err := provider.Inputs(ctx, key)
		if err == nil {
			err = j.ensureProvider(ctx, object.String(settings, "version"))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (j job) ensureProvider(ctx context.Context, version string) error {
	pattern := filepath.Join(j.plugins(), "resource-kubernetes-v"+cmp.Or(strings.TrimPrefix(version, "v"), "*"), ProviderRole)
	if installed, _ := filepath.Glob(pattern); len(installed) > 0 {
		return nil
	}

	args := strings.Fields("plugin install resource kubernetes " + version)
	const hint = "Run `pulumi %s`, then %s."
	if j.isOn("PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION") {
		return fault.New(fault.Input, "the stack needs a Kubernetes plugin that is not installed").
			WithHint(hint, strings.Join(args, " "), fault.Retry())
	}

	binary, err := j.Find()
	if err != nil {
		return err
	}

	command := exec.CommandContext(ctx, binary.Path, append(args, "--non-interactive")...)
	command.Env = append(slices.Clone(j.Environ), "PULUMI_SKIP_UPDATE_CHECK=true")
	if output, err := command.CombinedOutput(); err != nil {
		return fault.Because(err, fault.Input, "cannot install the stack's Kubernetes plugin: %.2000s", tidy(string(output))).
			WithHint(hint, strings.Join(args, " "), fault.Retry())
	}
	return nil
}

// These match the words of the engine and its language hosts for what is not installed.
var (
	lacksHost    = regexp.MustCompile(`no language plugin|failed to load language plugin`)
	lacksPlugin  = regexp.MustCompile(`no resource plugin 'pulumi-resource-([\w-]+)'`)
	lacksRuntime = regexp.MustCompile(`executable file not found|could not find \w+ on the \$PATH|Failed to locate any of`)
	lacksPackage = regexp.MustCompile(`Cannot find (module|package)|No module named|SDK has not been installed|` +
		`no required module provides|missing go.sum entry|virtual environment|pulumi install`)
)

// explainMissing says what to install, if that is why a project has failed.
func explainMissing(project *Project, err error) error {
	if !fault.Is(err, fault.Failed) {
		return err
	}

	missing, then := fault.New(fault.Input, "%w", err), fault.Retry()
	switch said := err.Error(); {
	case lacksHost.MatchString(said):
		return missing.WithHint("Install %s, which comes with the Pulumi CLI, beside it or on PATH. Then run %s.", project.host(), then)
	case lacksPlugin.MatchString(said):
		return missing.WithHint("Run `pulumi plugin install resource %s`, then %s.", lacksPlugin.FindStringSubmatch(said)[1], then)
	case lacksPackage.MatchString(said):
		return missing.WithHint("Install the project's dependencies with `pulumi install` in %s, then run %s.", project.Dir, then)
	case lacksRuntime.MatchString(said):
		return missing.WithHint("Install the program that is named above and put it on PATH, then run %s.", then)
	default:
		return err
	}
}
