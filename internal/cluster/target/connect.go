package target

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/client-go/rest"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/stored"
)

// defaultContext is the current context of the engine's kubeconfig, for an external stack's providers that name none.
const defaultContext = "belay-default"

func (t *Target) connect(ctx context.Context, stack stored.Stack) error {
	if t.clusters != nil {
		return nil
	}
	if t.settings.ByProvider {
		return t.connectProviders(ctx, stack)
	}

	client, err := t.configuredClient(ctx)
	if err == nil {
		t.home.Client = client
		t.clusters = []*Cluster{t.home}
	}
	return err
}

func (t *Target) configuredClient(ctx context.Context) (*cluster.Client, error) {
	var config *rest.Config
	var err error
	switch cluster := t.stack.Cluster; {
	case cluster.GKE != nil:
		if config, err = t.gke.restConfig(ctx); err != nil {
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

// connectProviders reaches the cluster of each provider in an external stack the way that the provider will.
func (t *Target) connectProviders(ctx context.Context, stack stored.Stack) error {
	if err := stack.RequireState(); err != nil {
		return err
	}
	used := map[string]bool{}
	for _, e := range stack.State.Entries {
		used[e.ProviderURN()] = true
	}

	clusters := []*Cluster{}
	for _, provider := range stack.State.Entries {
		if provider.Type != checkpoint.ProviderType || !used[provider.URN] {
			continue
		}
		used[provider.URN] = false

		on, err := t.providerCluster(ctx, provider, stack.Key)
		if err != nil {
			return err
		}
		if on != nil {
			clusters = append(clusters, on)
		}
	}
	t.clusters = clusters
	return nil
}

// providerCluster returns nil for a provider that is on no cluster.
func (t *Target) providerCluster(ctx context.Context, provider checkpoint.Entry, key *seal.Key) (*Cluster, error) {
	settings, err := settingsOf(ctx, provider, key)
	if err != nil {
		return nil, err
	}
	if settings["renderYamlToDirectory"] != "" {
		return nil, nil
	}

	on := &Cluster{Provider: provider.URN}
	if settings["kubeconfig"] == "" {
		on.context = cmp.Or(settings["context"], defaultContext)
		on.configured = slices.Contains([]string{"", checkpoint.Pinned, t.stack.Cluster.Context}, settings["context"])
	}
	if on.configured {
		on.Client, err = t.configuredClient(ctx)
		return on, err
	}

	if on.Client, err = t.providerClient(cluster.AddressIn(settings)); err != nil {
		return nil, fault.New(fault.Input, "the provider %s: %w", checkpoint.NameOf(provider.URN), err)
	}
	return on, nil
}
