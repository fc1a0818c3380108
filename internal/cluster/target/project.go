package target

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/stored"
)

// Project is the clusters of a Pulumi project: those that its state has objects on, and those that its program leads to.
type Project struct {
	target *Target
	// mu is for the engine's calls, which come side by side. Between two operations there are none.
	mu sync.Mutex
	// others holds the clusters besides the home cluster, and unknown stands for clusters that a preview cannot name.
	others  []*Cluster
	unknown *Cluster
	// clusterOf goes by a provider's URN. held has only the providers that the state has objects of.
	clusterOf, held map[string]*Cluster
	// recorded holds the ways to the objects of the state's providers, by the addresses that those have there, and declared
	// the ways that addresses lead now.
	recorded, declared map[cluster.Address]Connection
	// discovered holds the addresses that the program gives its providers, once it has been asked.
	discovered map[string]cluster.Address
	// stack is that of the last proof.
	stack stored.Stack
}

func newProject(t *Target) *Project {
	p := &Project{target: t, clusterOf: map[string]*Cluster{}, held: map[string]*Cluster{},
		recorded: map[cluster.Address]Connection{}, declared: map[cluster.Address]Connection{}}
	p.unknown = &Cluster{project: p, key: "unknown"}
	return p
}

// prove finds the cluster of each provider that has objects, and from then on holds each to the one it was.
func (p *Project) prove(ctx context.Context, stack stored.Stack, timeout time.Duration) error {
	if err := p.open(ctx, stack, timeout); err != nil {
		return err
	}

	for _, provider := range providersInUse(stack.State) {
		if p.clusterOf[provider.URN] != nil {
			continue
		}
		if err := p.locate(ctx, provider, stack, timeout); err != nil {
			return fmt.Errorf("the provider %s: %w", checkpoint.NameOf(provider.URN), err)
		}
	}

	for _, on := range p.target.clusters {
		if _, err := p.target.proveCluster(ctx, on, stack, timeout); err != nil {
			return err
		}
	}
	if p.target.proved == nil && len(p.target.clusters) > 0 {
		p.target.proved = &p.target.clusters[0].proved
		p.target.settings.Seen(*p.target.proved)
	}
	return nil
}

// open comes before any search for a provider's objects.
func (p *Project) open(ctx context.Context, stack stored.Stack, timeout time.Duration) (err error) {
	p.stack = stack
	if p.target.added, err = p.target.settings.OpenEnvironment(ctx); err != nil {
		return err
	}
	return p.connectHome(ctx, timeout)
}

func (p *Project) connectHome(ctx context.Context, timeout time.Duration) error {
	if !p.target.hasCluster() || p.target.home.proved.Server != "" {
		return nil
	}

	client, err := p.target.configuredClient(ctx)
	if err != nil {
		return err
	}

	cluster, err := p.target.identify(ctx, client, cluster.Expectation{Pinned: p.target.stack.Cluster.UID}, timeout)
	p.target.settings.Seen(cluster)
	if err == nil {
		p.target.home.Client = client
		p.target.home.proved = cluster
		p.target.clusters = []*Cluster{p.target.home}
	}
	return err
}

// providersInUse returns the Kubernetes providers that have objects, or may have.
func providersInUse(s *checkpoint.State) []checkpoint.Entry {
	if s == nil {
		return nil
	}

	used := map[string]bool{}
	for _, e := range s.Entries {
		used[e.Provider] = used[e.Provider] || e.IsKubernetes()
	}
	for _, op := range s.Pending {
		used[op.Resource.Provider] = true
	}
	return s.Only(func(e checkpoint.Entry) bool { return e.Type == checkpoint.ProviderType && used[e.URN+"::"+e.ID] }).Entries
}

// Strays returns the URNs of the providers whose objects are not where the program, or else the state, now leads them.
func (p *Project) Strays(ctx context.Context, stack stored.Stack) ([]string, error) {
	if err := p.open(ctx, stack, p.target.settings.Timeout); err != nil {
		return nil, err
	}

	var strays []string
	for _, provider := range providersInUse(stack.State) {
		address, err := p.target.recordedAddress(ctx, provider, stack)
		if err != nil {
			return nil, err
		}
		if declared, known := p.discover(ctx)[provider.URN]; known {
			address = declared
		}

		s := search{Project: p, expect: witnessesOf(provider, stack)}
		s.try(ctx, address, p.target.settings.Timeout)
		if fault.Is(s.failure, fault.WrongCluster) {
			strays = append(strays, provider.URN)
		} else if s.failure != nil {
			return nil, fmt.Errorf("the provider %s: %w", checkpoint.NameOf(provider.URN), s.failure)
		}
	}
	return strays, nil
}

// connectionTo connects to nothing yet.
func (p *Project) connectionTo(address cluster.Address) (Connection, error) {
	if p.target.isAmbient(address) {
		return p.connectionHome()
	}

	kubeconfig, name, err := p.target.providerContext(address)
	if err != nil {
		return Connection{}, fault.New(fault.Input, "%w", err)
	}
	client, err := p.target.providerClient(address)
	if err != nil {
		return Connection{}, fault.New(fault.Input, "%w", err)
	}
	return Connection{Client: client, Namespace: kubeconfig.Contexts[name].Namespace}, nil
}

func (p *Project) connectionHome() (Connection, error) {
	if p.target.home.Client == nil {
		return Connection{}, fault.New(fault.Input, "it names no cluster, and belay never uses the current context").
			WithHint("Set cluster.context for the stack at %s, then run %s.", p.target.where(""), fault.Retry())
	}

	var implied string
	if context := p.target.stack.Cluster.Context; context != "" {
		kubeconfig, err := cluster.LoadKubeconfig(p.target.kubeconfigFiles())
		if err != nil {
			return Connection{}, err
		}
		if chosen := kubeconfig.Contexts[context]; chosen != nil {
			implied = chosen.Namespace
		}
	}
	return Connection{Client: p.target.home.Client, Namespace: cmp.Or(p.target.stack.Namespace, implied)}, nil
}
