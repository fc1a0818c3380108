package target

import (
	"cmp"
	"context"
	"fmt"
	"maps"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/checkpoint"
)

// Connection is the way of a provider to its cluster.
type Connection struct {
	Cluster *Cluster
	// Client has the provider's own credentials.
	Client *cluster.Client
	// Namespace is that of its context.
	Namespace string
}

// Follow returns the way to the cluster at an address. It goes by the objects of the state's providers, where the program no
// longer has the address.
func (p *Project) Follow(ctx context.Context, address cluster.Address) (Connection, error) {
	p.mu.Lock()
	defer p.mu.Unlock()

	recorded, isRecorded := p.recorded[address]
	if _, isDeclared := p.declared[address]; isRecorded && !isDeclared {
		return recorded, nil
	}
	return p.resolve(ctx, address)
}

// resolve proves the cluster that an address leads to now.
func (p *Project) resolve(ctx context.Context, address cluster.Address) (_ Connection, err error) {
	if found, resolved := p.declared[address]; resolved {
		return found, nil
	}

	var seen sighting
	if seen.Connection, err = p.connectionTo(address); err != nil {
		return Connection{}, err
	}

	seen.Cluster = p.target.home
	if seen.Client != p.target.home.Client {
		if seen.proved, err = p.target.identify(ctx, seen.Client, cluster.Expectation{}, p.target.settings.Timeout); err != nil {
			return Connection{}, err
		}
		seen.Cluster = p.clusterAt(ctx, seen)
	}

	if recorded, isRecorded := p.recorded[address]; isRecorded && recorded.Cluster != seen.Cluster {
		return Connection{}, leadsElsewhere(seen.Cluster, recorded.Cluster)
	}
	p.declared[address] = seen.Connection
	return seen.Connection, nil
}

// Admit refuses a provider that has objects on one cluster and leads to another. former is its address in the state, if any.
func (p *Project) Admit(ctx context.Context, urn string, address cluster.Address, former *cluster.Address) error {
	p.mu.Lock()
	defer p.mu.Unlock()

	held := p.held[urn]
	if held == nil && former != nil {
		held = p.recorded[*former].Cluster // It has an alias.
	}

	if address.Unknown {
		p.clusterOf[urn] = cmp.Or(held, p.unknown)
		return nil
	}

	name := checkpoint.NameOf(urn)
	isHomeProvider := checkpoint.IsDefaultProvider(name) && p.target.hasCluster()
	found, err := p.resolve(ctx, address)
	switch {
	case err != nil:
	case held != nil && found.Cluster != held:
		err = leadsElsewhere(found.Cluster, held)
	case isHomeProvider && found.Cluster != p.target.home:
		err = fault.New(fault.ForeignProvider, "the configuration leads it to %s, and the stack's cluster is %s",
			found.Cluster.proved.Server, p.target.home.proved.Server).
			WithHint("Make kubernetes:kubeconfig and kubernetes:context agree with %s, then run %s.",
				p.target.where(".cluster"), fault.Retry())
	default:
		p.clusterOf[urn] = found.Cluster
		return nil
	}
	return fmt.Errorf("the provider %s: %w", name, err)
}

func leadsElsewhere(now, held *Cluster) error {
	return fault.New(fault.ForeignProvider, "it now leads to %s, which is another cluster than its objects are on, %s",
		describe(now), describe(held)).
		WithHint("Correct its kubeconfig or context, then run %s. "+
			"To leave the objects there and start afresh on the new cluster, run %s.",
			fault.Retry(), fault.Run("rebind"))
}

func describe(on *Cluster) string {
	if on.proved.UID == "" {
		return on.proved.Server
	}
	return on.proved.Server + " (UID " + on.proved.UID + ")"
}

// Stays reports whether the objects at an address are on the cluster of a provider. It is true of an address that has no objects.
func (p *Project) Stays(from cluster.Address, urn string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()

	recorded, hasObjects := p.recorded[from]
	return !hasObjects || recorded.Cluster == p.clusterOf[urn]
}

// discover asks the program for the addresses that it gives its providers, once.
func (p *Project) discover(ctx context.Context) map[string]cluster.Address {
	if p.discovered != nil {
		return p.discovered
	}

	settings := p.target.settings
	settings.Log.Progress("asking the program where its providers lead")
	addresses, err := settings.Program.Addresses(ctx, p.stack)
	if err != nil && len(addresses) == 0 {
		settings.Log.Warn("could not ask the program where its providers lead: %v", err)
	}
	p.discovered = map[string]cluster.Address{}
	maps.Copy(p.discovered, addresses)
	return p.discovered
}
