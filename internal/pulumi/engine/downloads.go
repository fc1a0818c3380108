package engine

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/blang/semver"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/pulumi/shim"
)

// noDownloads is always on for a project's engine, which starts a plugin as soon as it has downloaded it, before belay could
// put a shim in its place. The installer downloads in its stead, unless the user has set the variable too.
const noDownloads = "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION"

// installer gets a project the plugins that it lacks. It is safe for concurrent use.
type installer struct {
	settings Settings
	cli      string
	work     *workDir
	plugins  shim.Plugins
	local    []localPlugin

	mu sync.Mutex
	// tried holds the result of each download, by its command, so that a run makes none twice.
	tried map[string]error
}

// preparePlugins gives the engine's home the user's plugins, with the shims.
func (e *Engine) preparePlugins(j job) (*installer, error) {
	if e.installer != nil {
		return e.installer, nil
	}

	local, err := j.Project.localPlugins()
	if err != nil {
		return nil, err
	}
	plugins := shim.Plugins{User: j.plugins(), Private: e.work.join("home", "plugins"),
		Shimmed: []string{ProviderRole, j.Project.host()}}
	if err := errors.Join(plugins.Mirror(), e.work.placeShims(j), e.work.shareLogin(j.Home)); err != nil {
		return nil, fmt.Errorf("cannot set up the project's plugins: %w", err)
	}

	e.installer = &installer{settings: j.Settings, cli: j.binary.Path, work: e.work, plugins: plugins, local: local,
		tried: map[string]error{}}
	return e.installer, nil
}

// EnsureProviders installs the plugins of the providers in a project's state, and refuses a Kubernetes provider that belay
// cannot guard.
func (e *Engine) EnsureProviders(ctx context.Context, s *checkpoint.State, key *seal.Key) error {
	j, err := e.newJob(Operation{})
	if err != nil {
		return err
	}
	installer, err := e.preparePlugins(j)
	if err != nil {
		return err
	}

	isProvider := func(e checkpoint.Entry) bool { return strings.HasPrefix(e.Type, checkpoint.ProviderTypes) }
	for _, provider := range checkpoint.Select(s, isProvider) {
		inputs, _, err := provider.Inputs(ctx, key)
		if err != nil {
			return err
		}
		plugin := pluginOf(provider.Type, inputs)
		if provider.Type == checkpoint.ProviderType && plugin.Name != kubernetes {
			return fromSource(providerNamed(provider.URN))
		}
		if plugin.Name == kubernetes {
			if err := checkMappings(provider.URN, inputs.Object); err != nil {
				return err
			}
		}
		if err := installer.prefetch(ctx, plugin); err != nil {
			return err
		}
	}
	return nil
}

// pluginOf reads a provider's inputs as the engine does. A parameterized provider has its plugin's name and version apart.
func pluginOf(providerType string, inputs *object.Object) workspace.PluginDescriptor {
	name := cmp.Or(object.String(inputs, "__internal", "name"), strings.TrimPrefix(providerType, checkpoint.ProviderTypes))
	server := cmp.Or(object.String(inputs, "__internal", "pluginDownloadURL"), object.String(inputs, "pluginDownloadURL"))
	version := object.String(inputs, "version")
	if object.Has(inputs, "__internal", "parameterization") {
		version = object.String(inputs, "__internal", "version")
	}
	return describePlugin(string(apitype.ResourcePlugin), name, version, server)
}

func describePlugin(kind, name, version, server string) workspace.PluginDescriptor {
	plugin := workspace.PluginDescriptor{Kind: apitype.PluginKind(kind), Name: name, PluginDownloadURL: server}
	if parsed, err := semver.ParseTolerant(version); err == nil {
		plugin.Version = &parsed
	}
	return plugin
}

// requirement is a plugin as a language host names it, in either of its two messages for that.
type requirement interface {
	GetKind() string
	GetName() string
	GetVersion() string
	GetServer() string
	GetChecksums() map[string][]byte
}

// hook installs what the language host says that the program needs, before the engine hears the answer.
func (i *installer) hook(hooks shim.Hooks, refuse func(error) error) {
	hooks[pulumirpc.LanguageRuntime_GetRequiredPackages_FullMethodName] = installing[pulumirpc.GetRequiredPackagesRequest](
		i, refuse, (*pulumirpc.GetRequiredPackagesResponse).GetPackages)
	// Older CLIs and language hosts have only this call.
	hooks[pulumirpc.LanguageRuntime_GetRequiredPlugins_FullMethodName] = installing[pulumirpc.GetRequiredPluginsRequest](
		i, refuse, (*pulumirpc.GetRequiredPluginsResponse).GetPlugins)
}

func installing[Request, Response any, R requirement](
	i *installer, refuse func(error) error, required func(*Response) []R,
) shim.Hook {
	return shim.Unary(func(ctx context.Context, _ *Request, ask func() (*Response, error)) (*Response, error) {
		response, err := ask()
		if err != nil {
			return nil, err
		}
		for _, r := range required(response) {
			plugin := describePlugin(r.GetKind(), r.GetName(), r.GetVersion(), r.GetServer())
			plugin.Checksums = r.GetChecksums()
			if err := checkSource(plugin); err != nil {
				return nil, refuse(err)
			}
			_, _ = i.install(ctx, plugin) // The program may never use it. If it does, installMissing has the error again.
		}
		return response, nil
	})
}

// prefetch passes over another cloud's plugin that cannot be had, as the engine does: it may never be started.
func (i *installer) prefetch(ctx context.Context, plugin workspace.PluginDescriptor) error {
	if _, err := i.install(ctx, plugin); plugin.Name == kubernetes {
		return err
	}
	return nil
}

// missingPlugin matches the engine's words for one that is not installed: its kind, name, version and server.
var missingPlugin = regexp.MustCompile(`no (resource|analyzer) plugin 'pulumi-[a-z]+-([^']+)' found in the workspace` +
	`(?: at version v([\w.+-]*\w))?(?: or on your \$PATH)?(?: from (\S+))?`)

// installMissing installs the plugin for want of which an operation has failed, and reports whether there was one.
func (i *installer) installMissing(ctx context.Context, failure error) (bool, error) {
	if !fault.Is(failure, fault.Failed) {
		return false, nil
	}
	match := missingPlugin.FindStringSubmatch(failure.Error())
	if match == nil {
		return false, nil
	}
	return i.install(ctx, describePlugin(match[1], match[2], match[3], match[4]))
}

// checkSource refuses a Kubernetes plugin from git, which a language host runs from its source.
func checkSource(plugin workspace.PluginDescriptor) error {
	if plugin.Name == kubernetes && plugin.IsGitPlugin() {
		return fromSource("the Kubernetes plugin")
	}
	return nil
}

// install reports whether it has had to download the plugin.
func (i *installer) install(ctx context.Context, plugin workspace.PluginDescriptor) (bool, error) {
	i.mu.Lock()
	defer i.mu.Unlock()

	if err := checkSource(plugin); err != nil {
		return false, err
	}
	if i.has(plugin) {
		return false, nil
	}

	args := installArguments(plugin)
	command := strings.Join(args, " ")
	if err, tried := i.tried[command]; tried {
		return false, err
	}
	err := i.download(ctx, args)
	if err != nil {
		err = fault.New(fault.Input, "the stack needs the plugin %s, which is not installed: %w", plugin, err).
			WithHint("Run `pulumi %s`, then %s.", command, fault.Retry())
	}
	i.tried[command] = err
	return err == nil, err
}

// has looks where the engine does.
func (i *installer) has(plugin workspace.PluginDescriptor) bool {
	if plugin.Name == "pulumi" || workspace.IsPluginBundled(plugin.Kind, plugin.Name) {
		return true
	}
	if slices.ContainsFunc(i.local, func(l localPlugin) bool { return l.name == plugin.Name }) {
		return true
	}
	if !i.settings.isOn(ignoreAmbient) && LookPath(plugin.File(), filepath.SplitList(i.settings.getenv("PATH"))) != "" {
		return true
	}

	name, _ := plugin.LocalName()
	installed, _ := workspace.GetPluginsFromDir(i.plugins.Private) // What cannot be listed is downloaded, which says why.
	return slices.ContainsFunc(installed, func(other workspace.PluginInfo) bool {
		if other.Kind != plugin.Kind || other.Name != name {
			return false
		}
		return plugin.Version == nil || plugin.Version.EQ(*other.Version)
	})
}

func installArguments(plugin workspace.PluginDescriptor) []string {
	args := []string{"plugin", "install", string(plugin.Kind), plugin.Name}
	if plugin.Version != nil {
		args = append(args, plugin.Version.String())
	}
	if plugin.PluginDownloadURL != "" {
		args = append(args, "--server", plugin.PluginDownloadURL)
	}
	if checksum := plugin.Checksums[runtime.GOOS+"-"+runtime.GOARCH]; len(checksum) > 0 {
		args = append(args, "--checksum", hex.EncodeToString(checksum))
	}
	return args
}

// download installs into the engine's home, since the user's may take nothing. It runs outside the project, whose packages
// would overrule the arguments, and asks no registry, as the engine does not.
func (i *installer) download(ctx context.Context, args []string) error {
	if i.settings.isOn(noDownloads) {
		return errors.New(noDownloads + " is set")
	}

	command := exec.CommandContext(ctx, i.cli, append(args, "--exact", "--non-interactive")...)
	command.Dir = i.work.path
	command.Env = append(slices.Clone(i.settings.Environ), "PULUMI_HOME="+i.work.join("home"),
		"PULUMI_SKIP_UPDATE_CHECK=true", "PULUMI_DISABLE_REGISTRY_RESOLVE=true")
	output, err := command.CombinedOutput()

	// Even a command that fails may leave a plugin behind, which must not stay without its shim.
	if err := i.plugins.Keep(); err != nil {
		return fmt.Errorf("cannot keep what was downloaded: %w", err)
	}
	if err != nil {
		return fmt.Errorf("%.2000s", cmp.Or(tidy(string(output)), err.Error()))
	}
	return nil
}
