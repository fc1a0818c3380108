package engine

import (
	"errors"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/checkpoint"
)

// localPlugin is a provider that a project's files give a path for. The engine prefers it to any on PATH or in its home,
// which is where the shims are.
type localPlugin struct {
	name, path string
	// file and key say where it is declared.
	file, key string
}

// Check refuses a project whose Kubernetes provider the engine would start with no shim.
func (p *Project) Check() error {
	plugins, err := p.localPlugins()
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(plugins, localPlugin.isKubernetes); i >= 0 {
		plugin := plugins[i]
		return fault.New(fault.Input, "%s: %s gives a path for %s, and belay cannot guard a Kubernetes provider that starts from there",
			plugin.file, plugin.key, plugin.name).
			WithHint("Take that entry out and put its folder on PATH, then run %s.", fault.Retry())
	}

	if spec, declared := p.packages[kubernetes]; declared && !isStockSource(spec.Source) {
		return fromSource(p.File + ": the package kubernetes")
	}
	return nil
}

// isStockSource reports whether a package's source is the Kubernetes plugin by name, with or without a publisher.
func isStockSource(source string) bool {
	return path.Base(source) == kubernetes && !workspace.IsExternalURL(source)
}

func fromSource(what string) error {
	return fault.New(fault.Input, "%s comes from a git repository or another plugin, and belay can guard only the executable %s",
		what, ProviderRole).
		WithHint("Use the plugin kubernetes, with your own build on PATH if you need that. Then run %s.", fault.Retry())
}

// isKubernetes also knows the plugin under another name.
func (l localPlugin) isKubernetes() bool {
	if l.name == kubernetes || filepath.Base(l.path) == ProviderRole {
		return true
	}
	if executable, err := filepath.EvalSymlinks(filepath.Join(l.path, "pulumi-resource-"+l.name)); err == nil {
		return filepath.Base(executable) == ProviderRole
	}
	return exists(filepath.Join(l.path, ProviderRole))
}

// localPlugins lists them as the engine does: those under plugins, those under packages, and the packages of those.
func (p *Project) localPlugins() ([]localPlugin, error) {
	var plugins []localPlugin
	for _, provider := range p.providers {
		plugins = append(plugins, localPlugin{name: provider.Name, path: p.resolve(provider.Path), file: p.File, key: "plugins"})
	}
	return p.addPackages(plugins, p.File, p.packages)
}

func (p *Project) addPackages(
	plugins []localPlugin, file string, packages map[string]workspace.PackageSpec,
) ([]localPlugin, error) {
	for _, name := range slices.Sorted(maps.Keys(packages)) {
		source := packages[name].Source
		plugin := localPlugin{name: name, path: p.resolve(source), file: file, key: "packages"}
		if !p.isLocal(source) || slices.Contains(plugins, plugin) {
			continue
		}
		plugins = append(plugins, plugin)

		innerFile, inner, err := packagesOf(plugin.path)
		if err != nil {
			return nil, fault.New(fault.Input, "%s: cannot tell which plugins the package %s starts: %w", file, name, err).
				WithHint("Correct its PulumiPlugin.yaml, then run %s.", fault.Retry())
		}
		if plugins, err = p.addPackages(plugins, innerFile, inner); err != nil {
			return nil, err
		}
	}
	return plugins, nil
}

// packagesOf returns those in the PulumiPlugin.yaml that governs a plugin's folder, if there is one.
func packagesOf(folder string) (file string, _ map[string]workspace.PackageSpec, _ error) {
	if info, err := os.Stat(folder); err != nil || !info.IsDir() {
		return "", nil, nil // The engine starts nothing from there.
	}
	file, err := workspace.DetectPluginPathFrom(folder)
	if errors.Is(err, workspace.ErrPluginNotFound) {
		return "", nil, nil
	}
	if err != nil {
		return "", nil, err
	}
	plugin, err := workspace.LoadPluginProject(file)
	if err != nil {
		return "", nil, errors.New(text.Where(file, err))
	}
	return file, plugin.Packages, nil
}

// isLocal is the engine's IsLocalPluginPath, which would ask a git server for its tags to find that a URL is no path.
func (p *Project) isLocal(source string) bool {
	if strings.HasPrefix(source, ".") || filepath.IsAbs(source) {
		return true
	}
	return !workspace.PluginNameRegexp.MatchString(source) && exists(p.resolve(source))
}

// resolve starts a relative path at the project, as the engine does also for the packages of a package.
func (p *Project) resolve(file string) string {
	if filepath.IsAbs(file) {
		return filepath.Clean(file)
	}
	return filepath.Join(p.Dir, file)
}

func exists(file string) bool {
	_, err := os.Stat(file)
	return err == nil
}

func providerNamed(urn string) string { return "the provider " + checkpoint.NameOf(urn) }
