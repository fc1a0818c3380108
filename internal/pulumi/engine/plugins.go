package engine

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/pulumi/shim"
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
	places := map[string][]string{}
	for _, name := range providersIn(path) {
		places[name] = path
	}
	// These come with the CLI: the language host, and the provider of that language's dynamic resources.
	for _, name := range []string{j.Project.host(), shim.ProviderPrefix + "pulumi-" + j.Project.Runtime} {
		places[name] = append(slices.Clip(path), filepath.Dir(cli))
	}
	for name, folders := range places {
		if plugin := LookPath(name, folders); plugin != "" {
			err = errors.Join(err, shim.Place(plugin, w.join("bin")))
		}
	}
	return err
}

func providersIn(folders []string) []string {
	names := []string{ProviderRole} // That is found even in a folder which cannot be listed.
	for _, folder := range folders {
		files, _ := fs.Glob(os.DirFS(folder), shim.ProviderPrefix+"*") // The pattern is sound.
		names = append(names, files...)
	}
	return names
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
