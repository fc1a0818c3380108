package target

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/proof"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/stored"
)

// search is the attempts to find one provider's objects.
type search struct {
	*Project
	expect cluster.Expectation
	// known is the UID of the provider's cluster, if belay has seen it before.
	known string

	found, byUID *sighting
	failure      error
}

type sighting struct {
	Connection
	proved proof.Cluster
}

// locate finds a provider's cluster by its objects. The address in the state may be one of the past, so the config's
// comes first, and the program's after it.
func (p *Project) locate(ctx context.Context, provider checkpoint.Entry, stack stored.Stack, timeout time.Duration) error {
	address, err := p.target.recordedAddress(ctx, provider, stack)
	if err != nil {
		return err
	}

	s := search{Project: p, expect: witnessesOf(provider, stack), known: stack.Identity.Clusters[provider.URN]}
	if len(s.expect.Objects) == 0 {
		s.expect.Recorded = s.known
	}

	if !p.target.isAmbient(address) {
		// A release is known by its name alone, and another cluster may well have one of that.
		hasEvidence := len(s.expect.Objects) > 0 || s.known != ""
		if p.target.hasCluster() && hasEvidence {
			s.try(ctx, cluster.Address{}, 0)
		}
		s.try(ctx, address, 0)
	}
	s.try(ctx, s.askProgram(ctx, provider.URN, address), timeout)

	// With all of its objects deleted by hand, a cluster is still the one that it was.
	seen := cmp.Or(s.found, s.byUID)
	if seen == nil {
		return p.target.explainUnmapped(ctx, provider, stack, s.failure)
	}

	seen.Cluster = p.clusterAt(ctx, *seen)
	p.clusterOf[provider.URN] = seen.Cluster
	p.held[provider.URN] = seen.Cluster
	p.recorded[address] = seen.Connection
	return nil
}

func (s *search) try(ctx context.Context, address cluster.Address, timeout time.Duration) {
	if s.found != nil {
		return
	}

	var seen sighting
	if seen.Connection, s.failure = s.connectionTo(address); s.failure != nil {
		return
	}

	seen.proved, s.failure = s.target.identify(ctx, seen.Client, s.expect, timeout)
	switch {
	case s.failure == nil:
		s.found = &seen
	case fault.Is(s.failure, fault.WrongCluster) && stored.MatchCluster(s.known, seen.proved.UID) == stored.Same:
		s.byUID = &seen
	}
}

// askProgram tries the addresses of the program's providers, of which one may be this under another name. It returns the
// address that is worth waiting for.
func (s *search) askProgram(ctx context.Context, urn string, recorded cluster.Address) cluster.Address {
	if s.found != nil || s.target.isAmbient(recorded) {
		return recorded
	}

	addresses := s.discover(ctx)
	if address, declared := addresses[urn]; declared {
		return address
	}
	for _, other := range slices.Sorted(maps.Keys(addresses)) {
		if len(s.expect.Objects) > 0 {
			s.try(ctx, addresses[other], 0)
		}
	}
	return recorded
}

func witnessesOf(provider checkpoint.Entry, stack stored.Stack) cluster.Expectation {
	var expect cluster.Expectation
	addWitnesses(&expect, &Cluster{Provider: provider.URN}, stack, false)
	return expect
}

// clusterAt returns the cluster that has been seen, and adds it if it is new.
func (p *Project) clusterAt(ctx context.Context, seen sighting) *Cluster {
	for _, on := range p.target.clusters {
		if p.isAt(ctx, on, seen) {
			return on
		}
	}

	on := &Cluster{Client: seen.Client, project: p, key: cmp.Or(seen.proved.UID, seen.proved.Server), proved: seen.proved}
	p.target.clusters = append(p.target.clusters, on)
	p.others = append(p.others, on)
	return on
}

func (p *Project) isAt(ctx context.Context, on *Cluster, seen sighting) bool {
	if match := stored.MatchCluster(on.proved.UID, seen.proved.UID); match != stored.Unproved {
		return match == stored.Same
	}
	if on.Client.Config.Host == seen.Client.Config.Host {
		return true
	}

	var expect cluster.Expectation
	if addWitnesses(&expect, on, p.stack, false); len(expect.Objects) == 0 {
		return false
	}
	_, err := p.target.identify(ctx, seen.Client, expect, 0)
	return err == nil
}

// RetireIfGone is for a cluster that a run has left with nothing, and has deleted too. One that still
// answers is judged like any other.
func (p *Project) RetireIfGone(ctx context.Context, on *Cluster) {
	if _, err := p.target.identify(ctx, on.Client, cluster.Expectation{Recorded: on.proved.UID}, 0); err != nil {
		on.Client = nil
		p.target.clusters = slices.DeleteFunc(slices.Clone(p.target.clusters), func(other *Cluster) bool { return other == on })
	}
}
