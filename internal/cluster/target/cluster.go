package target

import (
	"cmp"
	"slices"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/proof"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/stored"
)

// Cluster is one way to a cluster. An external stack has one for each provider, a project one for each cluster, and any
// other stack just one.
type Cluster struct {
	// Client is nil if there is no cluster, or it is not known yet or has been deleted.
	Client *cluster.Client
	// Provider is the URN of the provider, if the cluster is that of one alone.
	Provider string
	// context is what the provider looks for in the engine's kubeconfig. It is empty if the provider has a kubeconfig
	// of its own, and so does not go through the relay.
	context string
	// configured is set if this is the cluster that the config names.
	configured bool

	// The rest is for a project. proved is what the first proof saw.
	project *Project
	key     string
	proved  proof.Cluster
}

// Key stands for the cluster in the baseline and the journal. It is empty for the home cluster.
func (s *Cluster) Key() string { return cmp.Or(s.Provider, s.key) }

// Home returns the cluster in the config, whose part of a plan also has other clouds' resources. It has no client if the config
// names none.
func (t *Target) Home() *Cluster { return t.home }

// Clusters returns the ways to the stack's clusters, of which a gke stack has none.
func (t *Target) Clusters() []*Cluster { return t.clusters }

// Parts returns the clusters that a deploy has a part on, whether or not they have a client. The home cluster comes first.
func (t *Target) Parts() []*Cluster {
	if t.project == nil {
		return []*Cluster{t.home}
	}
	return slices.Concat([]*Cluster{t.home, t.project.unknown}, t.project.others)
}

// Unknown returns what stands for the clusters that a project's preview cannot name, or nil for another stack.
func (t *Target) Unknown() *Cluster {
	if t.project == nil {
		return nil
	}
	return t.project.unknown
}

// Label names a cluster in a report, if there is another to tell it from.
func (t *Target) Label(on *Cluster) string {
	hasSeveral := t.project != nil && len(t.clusters) > 1
	if !hasSeveral || on.Client == nil {
		return ""
	}
	return t.settings.Redactor.Redact(on.Client.Config.Host)
}

func (s *Cluster) holds(e checkpoint.Entry) bool {
	if s.project != nil {
		return e.IsKubernetes() && s.project.clusterOf[e.ProviderURN()] == s
	}
	onProvider := s.Provider == "" || s.Provider == e.ProviderURN()
	return e.IsKubernetes() && onProvider
}

// Has reports whether an entry is in the cluster's part of a deploy.
func (s *Cluster) Has(e checkpoint.Entry) bool {
	if s.project == nil || s.holds(e) {
		return true
	}
	return s.key == "" && !e.IsKubernetes()
}

// Entries returns those of a state's entries that are on the cluster.
func (s *Cluster) Entries(of *checkpoint.State) []checkpoint.Entry {
	if of == nil {
		return nil
	}
	return of.Only(s.holds).Entries
}

// View returns the part of a stack that is on this cluster. It is only to be read.
func (s *Cluster) View(stack stored.Stack) stored.Stack {
	if s.project == nil {
		return stack
	}

	stack.State = stack.State.Only(s.Has)
	stack.Baseline = stack.Baseline.On(s.key)
	if stack.Journal != nil {
		journal := *stack.Journal
		journal.Pending = slices.DeleteFunc(slices.Clone(journal.Pending), func(p plan.Pending) bool { return p.Cluster != s.key })
		stack.Journal = &journal
	}
	return stack
}

// ClusterOf returns the cluster of an entry's object, or nil if belay has no way to it.
func (t *Target) ClusterOf(e checkpoint.Entry) *Cluster {
	if i := slices.IndexFunc(t.clusters, func(s *Cluster) bool { return s.holds(e) }); i >= 0 {
		return t.clusters[i]
	}
	return nil
}

// OfProvider returns the cluster of a provider that the state or the last operation has had.
func (t *Target) OfProvider(urn string) *Cluster {
	if t.project == nil || t.project.clusterOf[urn] == nil {
		return t.home
	}
	return t.project.clusterOf[urn]
}

// ClientOfProvider returns that of a provider's cluster, or with no URN that of the default provider's. It is nil if the
// cluster is not known. Unlike OfProvider, it may be called while the engine runs.
func (t *Target) ClientOfProvider(urn string) *cluster.Client {
	if t.project == nil {
		return t.home.Client
	}
	t.project.mu.Lock()
	defer t.project.mu.Unlock()

	for known, on := range t.project.clusterOf {
		isDefault := urn == "" && checkpoint.IsDefaultProvider(checkpoint.NameOf(known))
		if isDefault || known == urn {
			return on.Client
		}
	}
	return t.home.Client
}

// Context returns what the provider looks for in the engine's kubeconfig, and whether that is the current context there. It is
// empty for a provider that does not go by that kubeconfig.
func (s *Cluster) Context() (name string, isCurrent bool) {
	if s.project != nil {
		return "", false
	}
	return s.context, s.context == defaultContext
}

// Part returns the cluster of a plan's part.
func (t *Target) Part(key string) *Cluster {
	parts := t.Parts()
	return parts[slices.IndexFunc(parts, func(part *Cluster) bool { return part.Key() == key })]
}
