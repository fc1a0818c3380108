// Package target is where a stack is deployed: it connects to the stack's clusters, or to GKE, proves them, and asks
// them whether what the state has still exists.
package target

import (
	"context"
	"time"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/base/runlog"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/gke"
	"github.com/belay/belay/internal/cluster/proof"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/pulumi/engine"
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
	// Preview runs a project's program, for a cluster that can be found in no other way.
	Preview func(context.Context, stored.Stack, engine.Redirect) error
	// Dir is where the relative paths of a program start.
	Dir string
	// Timeout bounds the wait for a cluster that does not answer.
	Timeout time.Duration
	Client  cluster.Options

	Redactor *redact.Redactor
	Log      runlog.Log
	// Seen is told of the stack's cluster, even by a proof that then fails.
	Seen func(proof.Cluster)
}

// Target is a stack's clusters. It connects at the first proof, and holds each later one to what that saw.
type Target struct {
	settings Settings
	stack    config.Stack

	home  *Site
	sites []*Site
	// project is set if the stack is of a Pulumi project.
	project *project
	gke     *gke.Client
	// gkeBusy says what GKE is doing to the cluster, if anything.
	gkeBusy string
	// proved is what the last good proof saw.
	proved *proof.Cluster
}

// New connects to nothing yet.
func New(settings Settings) *Target {
	t := &Target{settings: settings, stack: settings.Config.Stacks[settings.Stack]}
	if t.stack.Program != "" {
		t.project = newProject()
	}
	t.home = &Site{context: checkpoint.Pinned, configured: true, project: t.project}
	return t
}

// Client returns that of the home site.
func (t *Target) Client() *cluster.Client { return t.home.Client }

// Cluster returns what the last good proof saw.
func (t *Target) Cluster() proof.Cluster {
	if t.proved == nil {
		return proof.Cluster{}
	}
	return *t.proved
}

// Bind returns the identity of a stack that is on the proved cluster.
func (t *Target) Bind(identity stored.Identity) stored.Identity {
	if t.project != nil {
		identity.UID, identity.Clusters = t.home.cluster.UID, map[string]string{}
		for urn, site := range t.project.siteOf {
			if site.Client != nil && site.cluster.UID != "" {
				identity.Clusters[urn] = site.cluster.UID
			}
		}
		return identity
	}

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
func (t *Target) Routes(licence cluster.Licence) ([]engine.Route, error) {
	var routes []engine.Route
	for _, site := range t.sites {
		if site.context == "" || t.project != nil {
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

func (t *Target) where(setting string) string {
	return t.settings.Config.Where("stacks." + t.settings.Stack + setting)
}
