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

// Site is one way to a cluster. An external stack has one for each provider, a project one for each cluster, and any
// other stack just one.
type Site struct {
	// Client is nil for a site that is on no cluster, on one that is not known yet, or on one that has been deleted.
	Client *cluster.Client
	// Provider is the URN of the provider, if the site is that of one alone.
	Provider string
	// context is what the provider looks for in the engine's kubeconfig. It is empty if the provider has a kubeconfig
	// of its own, and so does not go through the relay.
	context string
	// configured is set if this is the cluster that the config names.
	configured bool

	// The rest is for a project. cluster is what the first proof saw.
	project *project
	key     string
	cluster proof.Cluster
}

// Key stands for the site in the baseline and the journal. It is empty for the home site.
func (s *Site) Key() string { return cmp.Or(s.Provider, s.key) }

// Home returns the site of the cluster in the config, and of other clouds' resources. It has no client if the config
// names no cluster.
func (t *Target) Home() *Site { return t.home }

// Sites returns the ways to the stack's clusters, of which a gke stack has none.
func (t *Target) Sites() []*Site { return t.sites }

// Parts returns the sites that a deploy has a part on, whether or not they have a client. The home site comes first.
func (t *Target) Parts() []*Site {
	if t.project == nil {
		return []*Site{t.home}
	}
	return slices.Concat([]*Site{t.home, t.project.unknown}, t.project.others)
}

// Unknown returns the site that stands for the clusters which a project's preview cannot name, or nil for another stack.
func (t *Target) Unknown() *Site {
	if t.project == nil {
		return nil
	}
	return t.project.unknown
}

// Label names a site's cluster in a report, if there is another to tell it from.
func (t *Target) Label(site *Site) string {
	if t.project == nil || len(t.sites) < 2 || site.Client == nil {
		return ""
	}
	return t.settings.Redactor.Redact(site.Client.Config.Host)
}

func (s *Site) holds(e checkpoint.Entry) bool {
	if s.project != nil {
		return e.IsKubernetes() && s.project.siteOf[e.ProviderURN()] == s
	}
	return e.IsKubernetes() && (s.Provider == "" || s.Provider == e.ProviderURN())
}

// Has reports whether an entry is in the site's part of a deploy.
func (s *Site) Has(e checkpoint.Entry) bool {
	return s.project == nil || s.holds(e) || s.key == "" && !e.IsKubernetes()
}

// Entries returns those of a state's entries that are on the site's cluster.
func (s *Site) Entries(of *checkpoint.State) []checkpoint.Entry {
	if of == nil {
		return nil
	}
	return of.Only(s.holds).Entries
}

// View returns the records as a stack would have them that is on this site alone. They are to be read.
func (s *Site) View(records stored.Stack) stored.Stack {
	if s.project == nil {
		return records
	}

	records.State = records.State.Only(s.Has)
	records.Baseline = records.Baseline.On(s.key)
	if records.Journal != nil {
		intent := *records.Journal
		intent.Pending = slices.DeleteFunc(slices.Clone(intent.Pending), func(p plan.Pending) bool { return p.Site != s.key })
		records.Journal = &intent
	}
	return records
}

// SiteOf returns the site of an entry's object, or nil if belay has no way to it.
func (t *Target) SiteOf(e checkpoint.Entry) *Site {
	if i := slices.IndexFunc(t.sites, func(s *Site) bool { return s.holds(e) }); i >= 0 {
		return t.sites[i]
	}
	return nil
}
