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

func (t *Target) connect(ctx context.Context, stack stored.Stack) (err error) {
	if t.clusters != nil {
		return nil
	}
	if t.settings.ByProvider {
		t.clusters, err = t.providersClusters(ctx, stack)
		return err
	}

	client, err := t.configuredClient(ctx)
	if err == nil {
		t.home.Client = client
		t.clusters = []*Cluster{t.home}
	}
	return err
}

// connector makes clients for the clusters that a stack's config or its providers name. It proves none.
type connector struct {
	kubeconfigs
	gke gkeAPI
}

func (c *connector) configuredClient(ctx context.Context) (*cluster.Client, error) {
	var config *rest.Config
	var err error
	switch cluster := c.stack.Cluster; {
	case cluster.GKE != nil:
		if config, err = c.gke.restConfig(ctx); err != nil {
			return nil, err
		}
	case cluster.InCluster:
		config, err = rest.InClusterConfig()
	case cluster.Context == "":
		return nil, fault.New(fault.Input, "%s: the stack needs a cluster, since belay never uses the ambient context", c.where(""))
	default:
		config, err = c.contextConfig(cluster.Context)
	}

	if err != nil {
		return nil, fault.New(fault.Input, "%s: %w", c.where(".cluster.context"), err)
	}
	return c.newClient(config)
}

// providersClusters reaches the cluster of each provider in an external stack the way that the provider will.
func (c *connector) providersClusters(ctx context.Context, stack stored.Stack) ([]*Cluster, error) {
	if err := stack.RequireState(); err != nil {
		return nil, err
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

		on, err := c.providerCluster(ctx, provider, stack.Key)
		if err != nil {
			return nil, err
		}
		if on != nil {
			clusters = append(clusters, on)
		}
	}
	return clusters, nil
}

// providerCluster returns nil for a provider that is on no cluster.
func (c *connector) providerCluster(ctx context.Context, provider checkpoint.Entry, key *seal.Key) (*Cluster, error) {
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
		on.configured = slices.Contains([]string{"", checkpoint.Pinned, c.stack.Cluster.Context}, settings["context"])
	}
	if on.configured {
		on.Client, err = c.configuredClient(ctx)
		return on, err
	}

	if on.Client, err = c.providerClient(cluster.AddressIn(settings)); err != nil {
		return nil, fault.New(fault.Input, "the provider %s: %w", checkpoint.NameOf(provider.URN), err)
	}
	return on, nil
}
