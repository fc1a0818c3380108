package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/orchestrator/result"
)

const defaultQPS = 1000

// site is one way to a cluster. A stack that belay deploys has one; an external stack has one for each provider.
type site struct {
	client *kube.Client
	// provider is the URN of the provider, or empty for the one site of a stack that belay deploys.
	provider string
	// context is what the provider looks for in the engine's kubeconfig. It is empty if the provider has a kubeconfig
	// of its own, and so does not go through the relay.
	context string
	// configured is set if this is the cluster that the config names.
	configured bool
}

func (s *site) holds(e state.Entry) bool {
	return e.IsKubernetes() && (s.provider == "" || s.provider == e.ProviderURN())
}

func (r *run) siteOf(e state.Entry) *site {
	if i := slices.IndexFunc(r.sites, func(s *site) bool { return s.holds(e) }); i >= 0 {
		return r.sites[i]
	}
	return nil
}

// client returns the client of a stack that belay deploys, which is nil for a gke stack.
func (r *run) client() *kube.Client {
	if len(r.sites) == 0 {
		return nil
	}
	return r.sites[0].client
}

// connect makes the clients.
func (r *run) connect(ctx context.Context) error {
	switch {
	case r.sites != nil || r.gke != nil:
		return nil
	case r.stack.GKE != nil:
		return r.connectGKE(ctx)
	case r.stack.External && r.report.Command != "adopt":
		return r.connectProviders(ctx)
	default:
		client, err := r.configuredClient(ctx)
		if err == nil {
			r.sites = []*site{{client: client, context: state.Pinned, configured: true}}
		}
		return err
	}
}

func (r *run) configuredClient(ctx context.Context) (*kube.Client, error) {
	var config *rest.Config
	var err error
	switch cluster := r.stack.Cluster; {
	case cluster.GKE != nil:
		if config, err = r.gkeConfig(ctx); err != nil {
			return nil, err
		}
	case cluster.InCluster:
		config, err = rest.InClusterConfig()
	case cluster.Context == "":
		return nil, result.Errorf(result.ReasonInput, "%s: the stack needs a cluster, since belay never uses the ambient context", r.config.Where("stacks."+r.name.Stack))
	default:
		config, err = r.contextConfig(cluster.Context)
	}
	if err != nil {
		return nil, result.Errorf(result.ReasonInput, "%s: %v", r.config.Where("stacks."+r.name.Stack+".cluster.context"), err)
	}
	return r.newClient(config)
}

func (r *run) newClient(config *rest.Config) (*kube.Client, error) {
	r.redactor.Add(config.BearerToken, config.Password)
	r.redactor.AddURL(config.Host)
	client, err := kube.New(config, cmp.Or(r.config.Engine.QPS, defaultQPS))
	if err != nil {
		return nil, result.Errorf(result.ReasonInput, "the settings for %s are not usable: %v", config.Host, err)
	}
	return client, nil
}

func (r *run) contextConfig(name string) (*rest.Config, error) {
	files := filepath.SplitList(r.getenv("KUBECONFIG"))
	if file := r.stack.Cluster.Kubeconfig; strings.HasPrefix(file, "~/") {
		files = []string{filepath.Join(r.getenv("HOME"), file[2:])}
	} else if file != "" {
		files = []string{r.config.Path(file)}
	} else if len(files) == 0 {
		files = []string{filepath.Join(r.getenv("HOME"), ".kube", "config")}
	}
	kubeconfig, err := kube.LoadKubeconfig(files)
	if err != nil {
		return nil, fmt.Errorf("cannot read the kubeconfig: %w", err)
	}
	config, err := kube.ContextConfig(kubeconfig, name)
	if err != nil {
		return nil, fmt.Errorf("in %s, %w", strings.Join(files, " and "), err)
	}
	return config, nil
}

// connectProviders reaches the cluster of each provider in an external stack the way that the provider will.
func (r *run) connectProviders(ctx context.Context) error {
	if err := r.requireState(); err != nil {
		return err
	}
	used := map[string]bool{}
	for _, e := range r.state.Entries {
		used[e.ProviderURN()] = true
	}
	sites := []*site{}
	for _, provider := range r.state.Entries {
		if provider.Type != state.ProviderType || !used[provider.URN] {
			continue
		}
		used[provider.URN] = false
		inputs, _, err := provider.Inputs(ctx, r.key)
		if err != nil {
			return err
		}
		settings := map[string]string{}
		for name, value := range inputs.Object {
			settings[name], _ = value.(string)
		}
		if settings["renderYamlToDirectory"] != "" {
			continue
		}
		s := &site{provider: provider.URN}
		if settings["kubeconfig"] == "" {
			s.context = cmp.Or(settings["context"], defaultContext)
			s.configured = slices.Contains([]string{"", state.Pinned, r.stack.Cluster.Context}, settings["context"])
		}
		if s.configured {
			s.client, err = r.configuredClient(ctx)
		} else if s.client, err = r.providerClient(settings); err != nil {
			err = result.Errorf(result.ReasonInput, "the provider %s: %v", state.NameOf(provider.URN), err)
		}
		if err != nil {
			return err
		}
		sites = append(sites, s)
	}
	r.sites = sites
	return nil
}

// defaultContext is the current context of the engine's kubeconfig, for an external stack's providers that name none.
const defaultContext = "belay-default"

// providerClient follows a provider's own settings.
func (r *run) providerClient(settings map[string]string) (*kube.Client, error) {
	var config *rest.Config
	var err error
	if source := settings["kubeconfig"]; source == "" {
		config, err = r.contextConfig(settings["context"])
	} else {
		var kubeconfig *clientcmdapi.Config
		if path, ok := strings.CutPrefix(source, "~/"); ok {
			source = filepath.Join(r.getenv("HOME"), path)
		}
		if _, statErr := os.Stat(source); statErr == nil {
			kubeconfig, err = kube.LoadKubeconfig([]string{source})
		} else if kubeconfig, err = clientcmd.Load([]byte(source)); err != nil {
			return nil, errors.New("its kubeconfig is neither a file here nor the text of one")
		}
		if err != nil {
			return nil, err
		}
		name := cmp.Or(settings["context"], kubeconfig.CurrentContext)
		if chosen := kubeconfig.Contexts[name]; chosen != nil {
			chosen.Cluster = cmp.Or(settings["cluster"], chosen.Cluster)
		}
		config, err = kube.ContextConfig(kubeconfig, name)
	}
	if err != nil {
		return nil, err
	}
	return r.newClient(config)
}
