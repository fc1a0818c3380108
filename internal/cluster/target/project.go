package target

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/proof"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/stored"
)

// project is the clusters of a Pulumi project: those that its state has objects on, and those that its program leads to.
type project struct {
	// mu is for the engine's calls, which come side by side. Between two operations there are none.
	mu sync.Mutex
	// others holds the sites besides the home site, and unknown stands for clusters that a preview cannot name.
	others  []*Site
	unknown *Site
	// siteOf goes by a provider's URN. held has only the providers that the state has objects of.
	siteOf, held map[string]*Site
	// recorded holds the ways to the objects of the state's providers, by the addresses that those have there, and declared
	// the ways that addresses lead now.
	recorded, declared map[cluster.Address]way
	// discovered holds the addresses that the program gives its providers, once it has been asked.
	discovered map[string]cluster.Address
	// records are those of the last proof.
	records stored.Stack
}

// way is a cluster, and the credentials to reach it with.
type way struct {
	client    *cluster.Client
	namespace string
	site      *Site
}

func newProject() *project {
	p := &project{siteOf: map[string]*Site{}, held: map[string]*Site{},
		recorded: map[cluster.Address]way{}, declared: map[cluster.Address]way{}}
	p.unknown = &Site{project: p, key: "unknown"}
	return p
}

// proveProject finds the cluster of each provider that has objects, and from then on holds each to the one it was.
func (t *Target) proveProject(ctx context.Context, records stored.Stack, timeout time.Duration) error {
	t.project.records = records
	if err := t.connectHome(ctx, timeout); err != nil {
		return err
	}

	for _, provider := range providersInUse(records.State) {
		if t.project.siteOf[provider.URN] != nil {
			continue
		}
		if err := t.locate(ctx, provider, records, timeout); err != nil {
			return fmt.Errorf("the provider %s: %w", checkpoint.NameOf(provider.URN), err)
		}
	}

	for _, site := range t.sites {
		if _, err := t.proveSite(ctx, site, records, timeout); err != nil {
			return err
		}
	}
	if t.proved == nil && len(t.sites) > 0 {
		t.proved = &t.sites[0].cluster
		t.settings.Seen(*t.proved)
	}
	return nil
}

func (t *Target) connectHome(ctx context.Context, timeout time.Duration) error {
	if !t.hasCluster() || t.home.cluster.Server != "" {
		return nil
	}

	client, err := t.configuredClient(ctx)
	if err != nil {
		return err
	}

	cluster, err := t.identify(ctx, client, cluster.Expectation{Pinned: t.stack.Cluster.UID}, timeout)
	t.settings.Seen(cluster)
	if err == nil {
		t.home.Client, t.home.cluster, t.sites = client, cluster, []*Site{t.home}
	}
	return err
}

func (t *Target) identify(
	ctx context.Context, client *cluster.Client, expect cluster.Expectation, timeout time.Duration,
) (proof.Cluster, error) {
	cluster, err := proof.Run(ctx, client, expect, timeout, t.settings.Log.Progress)
	cluster.Server = t.settings.Redactor.Redact(cluster.Server)
	return cluster, err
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

// search is the attempts to find one provider's objects.
type search struct {
	*Target
	expect cluster.Expectation
	// known is the UID of the provider's cluster, if belay has seen it before.
	known string

	found, byUID *sighting
	failure      error
}

type sighting struct {
	way
	cluster proof.Cluster
}

// locate finds a provider's cluster by its objects. The address in the state may be one of the past, so the config's
// comes first, and the program's after it.
func (t *Target) locate(ctx context.Context, provider checkpoint.Entry, records stored.Stack, timeout time.Duration) error {
	address, err := recordedAddress(ctx, provider, records)
	if err != nil {
		return err
	}

	s := search{Target: t, expect: witnessesOf(provider, records), known: records.Identity.Clusters[provider.URN]}
	if len(s.expect.Objects) == 0 {
		s.expect.Recorded = s.known
	}

	if !t.isAmbient(address) {
		// A release is known by its name alone, and another cluster may well have one of that.
		if t.hasCluster() && (len(s.expect.Objects) > 0 || s.known != "") {
			s.try(ctx, cluster.Address{}, 0)
		}
		s.try(ctx, address, 0)
	}
	s.try(ctx, s.askProgram(ctx, provider.URN, address), timeout)

	// With all of its objects deleted by hand, a cluster is still the one that it was.
	seen := cmp.Or(s.found, s.byUID)
	if seen == nil {
		return s.failure
	}

	seen.site = t.siteAt(ctx, *seen)
	t.project.siteOf[provider.URN], t.project.held[provider.URN] = seen.site, seen.site
	t.project.recorded[address] = seen.way
	return nil
}

func (s *search) try(ctx context.Context, address cluster.Address, timeout time.Duration) {
	if s.found != nil {
		return
	}

	var seen sighting
	if seen.way, s.failure = s.wayTo(address); s.failure != nil {
		return
	}

	seen.cluster, s.failure = s.identify(ctx, seen.client, s.expect, timeout)
	switch {
	case s.failure == nil:
		s.found = &seen
	case fault.Is(s.failure, fault.WrongCluster) && s.known != "" && seen.cluster.UID == s.known:
		s.byUID = &seen
	}
}

// askProgram tries the addresses of the program's providers, of which one may be this under another name. It returns the
// address that is worth waiting for.
func (s *search) askProgram(ctx context.Context, urn string, recorded cluster.Address) cluster.Address {
	if s.found != nil || s.isAmbient(recorded) {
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

func witnessesOf(provider checkpoint.Entry, records stored.Stack) cluster.Expectation {
	var expect cluster.Expectation
	addWitnesses(&expect, &Site{Provider: provider.URN}, records, false)
	return expect
}

// siteAt returns the site of a cluster that has been seen, which is a new one if no other is on it.
func (t *Target) siteAt(ctx context.Context, seen sighting) *Site {
	for _, site := range t.sites {
		if t.isAt(ctx, site, seen) {
			return site
		}
	}

	site := &Site{Client: seen.client, project: t.project, key: cmp.Or(seen.cluster.UID, seen.cluster.Server), cluster: seen.cluster}
	t.sites, t.project.others = append(t.sites, site), append(t.project.others, site)
	return site
}

func (t *Target) isAt(ctx context.Context, site *Site, seen sighting) bool {
	if site.cluster.UID != "" && seen.cluster.UID != "" {
		return site.cluster.UID == seen.cluster.UID
	}
	if site.Client.Config.Host == seen.client.Config.Host {
		return true
	}

	var expect cluster.Expectation
	if addWitnesses(&expect, site, t.project.records, false); len(expect.Objects) == 0 {
		return false
	}
	_, err := t.identify(ctx, seen.client, expect, 0)
	return err == nil
}

// RetireIfGone is for a site that a run has left with nothing, and whose cluster it has deleted too. One that still
// answers is judged like any other.
func (t *Target) RetireIfGone(ctx context.Context, site *Site) {
	if _, err := t.identify(ctx, site.Client, cluster.Expectation{Recorded: site.cluster.UID}, 0); err != nil {
		site.Client, t.sites = nil, slices.DeleteFunc(slices.Clone(t.sites), func(other *Site) bool { return other == site })
	}
}

// Strays returns the URNs of the providers whose objects are not where the program, or else the state, now leads them.
func (t *Target) Strays(ctx context.Context, records stored.Stack) ([]string, error) {
	t.project.records = records
	if err := t.connectHome(ctx, t.settings.Timeout); err != nil {
		return nil, err
	}

	var strays []string
	for _, provider := range providersInUse(records.State) {
		address, err := recordedAddress(ctx, provider, records)
		if err != nil {
			return nil, err
		}
		if declared, known := t.discover(ctx)[provider.URN]; known {
			address = declared
		}

		s := search{Target: t, expect: witnessesOf(provider, records)}
		s.try(ctx, address, t.settings.Timeout)
		if fault.Is(s.failure, fault.WrongCluster) {
			strays = append(strays, provider.URN)
		} else if s.failure != nil {
			return nil, fmt.Errorf("the provider %s: %w", checkpoint.NameOf(provider.URN), s.failure)
		}
	}
	return strays, nil
}
