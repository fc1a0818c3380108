package target

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/proof"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/stored"
)

// defaultContext is the current context of the engine's kubeconfig, for an external stack's providers that name none.
const defaultContext = "belay-default"

func (t *Target) connect(ctx context.Context, records stored.Stack) error {
	if t.sites != nil {
		return nil
	}
	if t.settings.ByProvider {
		return t.connectProviders(ctx, records)
	}

	client, err := t.configuredClient(ctx)
	if err == nil {
		t.home.Client, t.sites = client, []*Site{t.home}
	}
	return err
}

func (t *Target) configuredClient(ctx context.Context) (*cluster.Client, error) {
	var config *rest.Config
	var err error
	switch cluster := t.stack.Cluster; {
	case cluster.GKE != nil:
		if config, err = t.gkeConfig(ctx); err != nil {
			return nil, err
		}
	case cluster.InCluster:
		config, err = rest.InClusterConfig()
	case cluster.Context == "":
		return nil, fault.New(fault.Input, "%s: the stack needs a cluster, since belay never uses the ambient context", t.where(""))
	default:
		config, err = t.contextConfig(cluster.Context)
	}

	if err != nil {
		return nil, fault.New(fault.Input, "%s: %w", t.where(".cluster.context"), err)
	}
	return t.newClient(config)
}

func (t *Target) newClient(config *rest.Config) (*cluster.Client, error) {
	t.settings.Redactor.Add(config.BearerToken, config.Password)
	t.settings.Redactor.AddURL(config.Host)
	if login := config.AuthProvider; login != nil {
		t.settings.Redactor.Add(login.Config["id-token"], login.Config["refresh-token"], login.Config["client-secret"])
	}

	client, err := cluster.New(config, t.settings.Client)
	if err != nil {
		return nil, fault.New(fault.Input, "the settings for %s are not usable: %w", config.Host, err)
	}
	return client, nil
}

func (t *Target) contextConfig(name string) (*rest.Config, error) {
	files := t.kubeconfigFiles()
	kubeconfig, err := cluster.LoadKubeconfig(files)
	if err != nil {
		return nil, fmt.Errorf("cannot read the kubeconfig: %w", err)
	}

	config, err := cluster.ContextConfig(kubeconfig, name, t.settings.Log.Warn)
	if err != nil {
		return nil, fmt.Errorf("in %s, %w", strings.Join(files, " and "), err)
	}
	return config, nil
}

func (t *Target) kubeconfigFiles() []string {
	switch file := t.stack.Cluster.Kubeconfig; {
	case strings.HasPrefix(file, "~/"):
		return []string{t.expandHome(file)}
	case file != "":
		return []string{t.settings.Config.Path(file)}
	default:
		return t.ambientFiles()
	}
}

func (t *Target) ambientFiles() []string {
	if ambient := t.settings.Getenv("KUBECONFIG"); ambient != "" {
		return filepath.SplitList(ambient)
	}
	return []string{t.expandHome("~/.kube/config")}
}

func (t *Target) expandHome(file string) string {
	if rest, ok := strings.CutPrefix(file, "~/"); ok {
		return filepath.Join(t.settings.Getenv("HOME"), rest)
	}
	return file
}

// connectProviders reaches the cluster of each provider in an external stack the way that the provider will.
func (t *Target) connectProviders(ctx context.Context, records stored.Stack) error {
	if err := records.RequireState(); err != nil {
		return err
	}
	used := map[string]bool{}
	for _, e := range records.State.Entries {
		used[e.ProviderURN()] = true
	}

	sites := []*Site{}
	for _, provider := range records.State.Entries {
		if provider.Type != checkpoint.ProviderType || !used[provider.URN] {
			continue
		}
		used[provider.URN] = false

		site, err := t.providerSite(ctx, provider, records.Key)
		if err != nil {
			return err
		}
		if site != nil {
			sites = append(sites, site)
		}
	}
	t.sites = sites
	return nil
}

// providerSite returns nil for a provider that is on no cluster.
func (t *Target) providerSite(ctx context.Context, provider checkpoint.Entry, key *seal.Key) (*Site, error) {
	settings, err := settingsOf(ctx, provider, key)
	if err != nil {
		return nil, err
	}
	if settings["renderYamlToDirectory"] != "" {
		return nil, nil
	}

	site := &Site{Provider: provider.URN}
	if settings["kubeconfig"] == "" {
		site.context = cmp.Or(settings["context"], defaultContext)
		site.configured = slices.Contains([]string{"", checkpoint.Pinned, t.stack.Cluster.Context}, settings["context"])
	}
	if site.configured {
		site.Client, err = t.configuredClient(ctx)
		return site, err
	}

	if site.Client, err = t.providerClient(cluster.AddressIn(settings)); err != nil {
		return nil, fault.New(fault.Input, "the provider %s: %w", checkpoint.NameOf(provider.URN), err)
	}
	return site, nil
}

// providerClient follows a provider's own settings.
func (t *Target) providerClient(address cluster.Address) (*cluster.Client, error) {
	kubeconfig, name, err := t.providerContext(address)
	if err != nil {
		return nil, err
	}
	config, err := cluster.ContextConfig(kubeconfig, name, t.settings.Log.Warn)
	if err != nil {
		return nil, err
	}
	return t.newClient(config)
}

// providerContext returns the kubeconfig that a provider's settings name, and the context in it.
func (t *Target) providerContext(address cluster.Address) (kubeconfig *clientcmdapi.Config, name string, err error) {
	if address.Kubeconfig == "" || t.project != nil && address.Kubeconfig == t.settings.Getenv("KUBECONFIG") {
		kubeconfig, err = cluster.LoadKubeconfig(t.providerFiles(address))
	} else {
		kubeconfig, err = t.loadFileOrText(t.expandHome(address.Kubeconfig))
	}
	if err != nil {
		return nil, "", err
	}

	name = cmp.Or(address.Context, kubeconfig.CurrentContext)
	if chosen := kubeconfig.Contexts[name]; chosen != nil {
		chosen.Cluster = cmp.Or(address.Cluster, chosen.Cluster)
	}
	return kubeconfig, name, nil
}

func (t *Target) loadFileOrText(source string) (*clientcmdapi.Config, error) {
	file := source
	if !filepath.IsAbs(file) {
		file = filepath.Join(t.settings.Dir, file)
	}
	if _, err := os.Stat(file); err == nil {
		return cluster.LoadKubeconfig([]string{file})
	}

	kubeconfig, err := clientcmd.Load([]byte(source))
	if err != nil {
		// The parser's message may quote a credential.
		return nil, fault.Because(err, fault.Input, "its kubeconfig is neither a file here nor the text of one")
	}
	return kubeconfig, nil
}

// CheckProvider returns an error unless the settings of a program's own provider lead to the stack's cluster, or name
// none. It returns the namespace of the context that they name, if that has one.
func (t *Target) CheckProvider(ctx context.Context, settings map[string]string) (namespace string, err error) {
	address := cluster.AddressIn(settings)
	if address == (cluster.Address{}) {
		return "", nil
	}
	kubeconfig, name, err := t.providerContext(address)
	if err != nil {
		return "", fmt.Errorf("cannot be checked: %w", err)
	}
	client, err := t.providerClient(address)
	if err != nil {
		return "", fmt.Errorf("cannot be checked: %w", err)
	}

	namespace = kubeconfig.Contexts[name].Namespace
	if client.Config.Host == t.Client().Config.Host {
		return namespace, nil
	}

	cluster, err := proof.Run(ctx, client, cluster.Expectation{}, 0, t.settings.Log.Progress)
	if err != nil {
		return "", fmt.Errorf("cannot be checked: %w", err)
	}
	if cluster.UID == "" || cluster.UID != t.Cluster().UID {
		return "", fmt.Errorf("leads to %s, which is not the stack's cluster", cluster.Server)
	}
	return namespace, nil
}
