// Package target is where a stack is deployed: it connects to the stack's clusters, or to GKE, proves them, and asks
// them whether what the state has still exists.
package target

import (
	"slices"
	"time"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/gke"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/ledger"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/proof"
	"github.com/belay/belay/internal/redact"
	"github.com/belay/belay/internal/runlog"
	"github.com/belay/belay/internal/state"
)

// Settings says where a stack is deployed.
type Settings struct {
	Config *config.Config
	Stack  string
	// ByProvider reaches a cluster for each provider in the state, in place of the one in the config.
	ByProvider bool
	// Declared holds what is about to be deployed, whose API groups must work.
	Declared []object.Ref
	Getenv   func(string) string
	// Dir is where the relative paths of a program start.
	Dir string
	// Timeout bounds the wait for a cluster that does not answer.
	Timeout time.Duration
	Client  kube.Options

	Redactor *redact.Redactor
	Log      runlog.Log
	// Seen is told of the stack's cluster, even by a proof that then fails.
	Seen func(proof.Cluster)
}

// Target is a stack's clusters. It connects at the first proof, and holds each later one to what that saw.
type Target struct {
	settings Settings
	stack    config.Stack

	sites []*Site
	gke   *gke.Client
	// gkeBusy says what GKE is doing to the cluster, if anything.
	gkeBusy string
	// proved is what the last good proof saw.
	proved *proof.Cluster
}

// Site is one way to a cluster. A stack that belay deploys has one; an external stack has one for each provider.
type Site struct {
	Client *kube.Client
	// Provider is the URN of the provider, or empty for the one site of a stack that belay deploys.
	Provider string

	// context is what the provider looks for in the engine's kubeconfig. It is empty if the provider has a kubeconfig
	// of its own, and so does not go through the relay.
	context string
	// configured is set if this is the cluster that the config names.
	configured bool
}

// New connects to nothing yet.
func New(settings Settings) *Target {
	return &Target{settings: settings, stack: settings.Config.Stacks[settings.Stack]}
}

// Sites returns the ways to the stack's clusters, of which a gke stack has none.
func (t *Target) Sites() []*Site { return t.sites }

// Client returns the client of a stack that belay deploys, which is nil for a gke stack.
func (t *Target) Client() *kube.Client {
	if len(t.sites) == 0 {
		return nil
	}
	return t.sites[0].Client
}

// Cluster returns what the last good proof saw.
func (t *Target) Cluster() proof.Cluster {
	if t.proved == nil {
		return proof.Cluster{}
	}
	return *t.proved
}

// Bind returns the identity of a stack that is on the proved cluster.
func (t *Target) Bind(identity ledger.Identity) ledger.Identity {
	cluster := t.Cluster()
	if t.stack.GKE != nil || cluster.UID != "" {
		identity.UID = cluster.UID
	}
	if len(cluster.Anchors) > 0 {
		identity.Anchors = cluster.Anchors
	}
	return identity
}

// Routes returns the engine's ways to the clusters, each with the given licence.
func (t *Target) Routes(licence kube.Licence) ([]engine.Route, error) {
	var routes []engine.Route
	for _, site := range t.sites {
		if site.context == "" {
			continue
		}
		client, err := site.Client.With(licence)
		if err != nil {
			return nil, err
		}
		routes = append(routes, engine.Route{Context: site.context, Client: client, Current: site.context == defaultContext})
	}
	return routes, nil
}

func (s *Site) holds(e state.Entry) bool {
	return e.IsKubernetes() && (s.Provider == "" || s.Provider == e.ProviderURN())
}

// Entries returns those of a state's entries that are on the site's cluster.
func (s *Site) Entries(of *state.State) []state.Entry {
	if of == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(of.Entries), func(e state.Entry) bool { return !s.holds(e) })
}

func (t *Target) siteOf(e state.Entry) *Site {
	if i := slices.IndexFunc(t.sites, func(s *Site) bool { return s.holds(e) }); i >= 0 {
		return t.sites[i]
	}
	return nil
}

func (t *Target) where(setting string) string {
	return t.settings.Config.Where("stacks." + t.settings.Stack + setting)
}
