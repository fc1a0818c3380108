package target

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/pulumi/engine"
	"github.com/belay/belay/internal/pulumi/relay"
)

// Steer returns a client of a site whose licence and traffic the engine's requests share, and the policy for those.
type Steer func(*Site) (*cluster.Client, relay.Policy, error)

// Redirect returns what leads a project's providers to their clusters, each with its own credentials. Any other stack
// goes by Routes.
func (t *Target) Redirect(steer Steer) engine.Redirect {
	if t.project == nil {
		return engine.Redirect{}
	}

	lead := func(ctx context.Context, address cluster.Address) (engine.Lead, error) {
		found, err := t.follow(ctx, address)
		if err != nil {
			return engine.Lead{}, fmt.Errorf("a provider of the stack: %w", err)
		}
		licensed, policy, err := steer(found.site)
		if err != nil {
			return engine.Lead{}, err
		}

		client, err := found.client.Beside(licensed)
		return engine.Lead{Client: client, Policy: policy, Namespace: found.namespace}, err
	}
	return engine.Redirect{Admit: t.admit, Stays: t.stays, Lead: lead}
}

// SiteOfProvider returns the site of a provider that the state or the last operation has had.
func (t *Target) SiteOfProvider(urn string) *Site {
	if t.project == nil || t.project.siteOf[urn] == nil {
		return t.home
	}
	return t.project.siteOf[urn]
}

// ClientOfProvider returns that of a provider's cluster, or with no URN that of the default provider's. It is nil if the
// cluster is not known. Unlike SiteOfProvider, it may be called while the engine runs.
func (t *Target) ClientOfProvider(urn string) *cluster.Client {
	if t.project == nil {
		return t.home.Client
	}
	t.project.mu.Lock()
	defer t.project.mu.Unlock()

	for known, site := range t.project.siteOf {
		if isWanted := urn == "" && checkpoint.IsDefaultProvider(checkpoint.NameOf(known)); isWanted || known == urn {
			return site.Client
		}
	}
	return t.home.Client
}

// follow goes by the objects of the state's providers, where the program no longer has the address.
func (t *Target) follow(ctx context.Context, address cluster.Address) (way, error) {
	t.project.mu.Lock()
	defer t.project.mu.Unlock()

	recorded, isRecorded := t.project.recorded[address]
	if _, isDeclared := t.project.declared[address]; isRecorded && !isDeclared {
		return recorded, nil
	}
	return t.resolve(ctx, address)
}

// resolve proves the cluster that an address leads to now.
func (t *Target) resolve(ctx context.Context, address cluster.Address) (_ way, err error) {
	if found, resolved := t.project.declared[address]; resolved {
		return found, nil
	}

	var seen sighting
	if seen.way, err = t.wayTo(address); err != nil {
		return way{}, err
	}

	seen.site = t.home
	if seen.client != t.home.Client {
		if seen.cluster, err = t.identify(ctx, seen.client, cluster.Expectation{}, t.settings.Timeout); err != nil {
			return way{}, err
		}
		seen.site = t.siteAt(ctx, seen)
	}

	if recorded, isRecorded := t.project.recorded[address]; isRecorded && recorded.site != seen.site {
		return way{}, leadsElsewhere(seen.site, recorded.site)
	}
	t.project.declared[address] = seen.way
	return seen.way, nil
}

// admit refuses a provider that has objects on one cluster and leads to another.
func (t *Target) admit(ctx context.Context, provider engine.Provider) error {
	t.project.mu.Lock()
	defer t.project.mu.Unlock()

	held := t.project.held[provider.URN]
	if held == nil && provider.Former != nil {
		held = t.project.recorded[*provider.Former].site // It has an alias.
	}

	if provider.Address.Unknown {
		t.project.siteOf[provider.URN] = cmp.Or(held, t.project.unknown)
		return nil
	}

	name := checkpoint.NameOf(provider.URN)
	found, err := t.resolve(ctx, provider.Address)
	switch {
	case err != nil:
	case held != nil && found.site != held:
		err = leadsElsewhere(found.site, held)
	case checkpoint.IsDefaultProvider(name) && t.hasCluster() && found.site != t.home:
		err = fault.New(fault.ForeignProvider, "the configuration leads it to %s, and the stack's cluster is %s",
			found.site.cluster.Server, t.home.cluster.Server).
			WithHint("Make kubernetes:kubeconfig and kubernetes:context agree with %s, then run %s.", t.where(".cluster"), fault.Retry())
	default:
		t.project.siteOf[provider.URN] = found.site
		return nil
	}
	return fmt.Errorf("the provider %s: %w", name, err)
}

func leadsElsewhere(now, held *Site) error {
	return fault.New(fault.ForeignProvider, "it now leads to %s, which is another cluster than its objects are on, %s",
		describe(now), describe(held)).
		WithHint("Correct its kubeconfig or context, then run %s. "+
			"To leave the objects there and start afresh on the new cluster, run %s.",
			fault.Retry(), fault.Run("rebind"))
}

func describe(site *Site) string {
	if site.cluster.UID == "" {
		return site.cluster.Server
	}
	return site.cluster.Server + " (UID " + site.cluster.UID + ")"
}

// stays is true of an address that has no objects.
func (t *Target) stays(from cluster.Address, urn string) bool {
	t.project.mu.Lock()
	defer t.project.mu.Unlock()

	recorded, hasObjects := t.project.recorded[from]
	return !hasObjects || recorded.site == t.project.siteOf[urn]
}

// discover previews the program for the addresses that it gives its providers. The preview may well fail, and reaches
// no cluster, since none has been proved.
func (t *Target) discover(ctx context.Context) map[string]cluster.Address {
	if t.project.discovered != nil {
		return t.project.discovered
	}

	var mu sync.Mutex
	addresses := map[string]cluster.Address{}
	t.settings.Log.Progress("asking the program where its providers lead")

	err := t.settings.Preview(ctx, t.project.records, engine.Redirect{
		Admit: func(_ context.Context, provider engine.Provider) error {
			mu.Lock()
			defer mu.Unlock()

			if !provider.Address.Unknown {
				addresses[provider.URN] = provider.Address
			}
			return nil
		},
		Stays: func(cluster.Address, string) bool { return true },
		Lead:  func(context.Context, cluster.Address) (engine.Lead, error) { return engine.Lead{}, nil },
	})
	if err != nil && len(addresses) == 0 {
		t.settings.Log.Warn("could not ask the program where its providers lead: %v", err)
	}

	t.project.discovered = addresses
	return addresses
}
