// Package target is where a stack is deployed: it connects to the stack's clusters, or to GKE, proves them, and asks
// them whether what the state has still exists.
package target

import (
	"context"
	"time"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/base/runlog"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/observe"
	"github.com/belay/belay/internal/cluster/proof"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/model/stored"
)

// Settings says where a stack is deployed.
type Settings struct {
	Config *config.Config
	Stack  string
	// ByProvider reaches a cluster for each provider in the state, in place of the one in the config.
	ByProvider bool
	Getenv     func(string) string
	// OpenEnvironment returns the variables that a project's stack adds, as NAME=VALUE. From then on Getenv has them too.
	OpenEnvironment func(context.Context) ([]string, error)
	// Program is asked for a project's cluster that can be found in no other way.
	Program  Program
	Releases observe.Releases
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
	connector
	// declared holds what is about to be deployed, whose API groups must work.
	declared []object.Ref

	home     *Cluster
	clusters []*Cluster
	// project is set if the stack is of a Pulumi project.
	project *Project
	// proved is what the last good proof saw.
	proved *proof.Cluster
}

// New connects to nothing yet.
func New(settings Settings) *Target {
	files := kubeconfigs{settings: settings, stack: settings.Config.Stacks[settings.Stack]}
	t := &Target{connector: connector{kubeconfigs: files, gke: gkeAPI{kubeconfigs: files}}}
	if t.isProject() {
		t.project = newProject(t)
	}
	t.home = &Cluster{context: checkpoint.Pinned, configured: true, project: t.project}
	return t
}

// Expect says what is about to be deployed. A proof checks its API groups.
func (t *Target) Expect(declared []object.Ref) { t.declared = declared }

// Project returns nil unless the stack is of a Pulumi project.
func (t *Target) Project() *Project { return t.project }

// Client returns that of the home cluster.
func (t *Target) Client() *cluster.Client { return t.home.Client }

// Proved returns what the last good proof saw.
func (t *Target) Proved() proof.Cluster {
	if t.proved == nil {
		return proof.Cluster{}
	}
	return *t.proved
}

// Bind returns the identity of a stack that is on the proved cluster.
func (t *Target) Bind(identity stored.Identity) stored.Identity {
	if t.project != nil {
		identity.UID = t.home.proved.UID
		identity.Clusters = map[string]string{}
		for urn, on := range t.project.clusterOf {
			if on.Client != nil && on.proved.UID != "" {
				identity.Clusters[urn] = on.proved.UID
			}
		}
		return identity
	}

	cluster := t.Proved()
	if t.stack.GKE != nil || cluster.UID != "" {
		identity.UID = cluster.UID
	}
	if len(cluster.Anchors) > 0 {
		identity.Anchors = cluster.Anchors
	}
	return identity
}
