package target

import (
	"context"
	"time"

	"k8s.io/client-go/rest"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/cluster/gke"
	"github.com/belay/belay/internal/cluster/proof"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/stored"
)

// gkeAPI asks GKE about a stack's cluster. It connects at the first question.
type gkeAPI struct {
	kubeconfigs
	client *gke.Client
	// busy says what GKE is doing to the cluster, if anything.
	busy string
}

// ask waits for the GKE API as a proof waits for a cluster. The result is nil if there is no such cluster.
func (g *gkeAPI) ask(ctx context.Context, name config.GKECluster, timeout time.Duration) (_ *gke.Cluster, err error) {
	if g.client == nil {
		if g.client, err = gke.New(ctx, g.settings.Getenv(gke.EndpointVariable)); err != nil {
			return nil, err
		}
	}

	deadline := time.Now().Add(timeout)
	for {
		cluster, err := g.client.Get(ctx, gke.Path(name))
		if cluster != nil && cluster.Busy != "" {
			g.settings.Log.Warn("%s", cluster.Busy)
			g.busy = cluster.Busy
		}
		if !fault.Is(err, fault.Unavailable, fault.Connection) || time.Now().After(deadline) {
			return cluster, err
		}

		g.settings.Log.Progress("waiting: " + err.Error())
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(time.Second):
		}
	}
}

// restConfig finds the API server of the GKE cluster that a stack deploys to.
func (g *gkeAPI) restConfig(ctx context.Context) (*rest.Config, error) {
	name := *g.stack.Cluster.GKE
	cluster, err := g.ask(ctx, name, g.settings.Timeout)
	if err != nil {
		return nil, err
	}
	if cluster == nil {
		return nil, fault.New(fault.WrongCluster, "GKE has no cluster %s", gke.Path(name)).
			WithHint("Check the project, location and name in %s.", g.where(".cluster.gke"))
	}
	return g.client.RESTConfig(cluster)
}

// proveGKE is the proof of a stack that owns a cluster: the API must answer, and the cluster, if it is there, must be
// the one that the stack made.
func (t *Target) proveGKE(ctx context.Context, stack stored.Stack, timeout time.Duration) error {
	name := config.GKECluster{Project: t.stack.GKE.Project, Location: t.stack.GKE.Location, Name: t.stack.GKE.Name}
	found := proof.Cluster{Server: gke.Path(name)}
	cluster, err := t.gke.ask(ctx, name, timeout)
	if cluster != nil {
		found.UID = cluster.ID
		found.Version = cluster.Version
	}
	t.settings.Seen(found)
	if err != nil {
		return err
	}

	// An apply that has not been judged may have made the cluster anew.
	made := stack.Identity.UID
	if stored.MatchCluster(made, found.UID) == stored.Other && !stack.Journal.IsApply() {
		return fault.New(fault.WrongCluster, "wrong cluster: %s has the ID %s, and the stack made %s", found.Server, found.UID, made)
	}
	t.proved = &found
	return nil
}

// gkeID returns the ID that a cluster or node pool with these inputs gets.
func gkeID(kind string, inputs *object.Object) string {
	name := config.GKECluster{Project: object.String(inputs, "project"), Location: object.String(inputs, "location"),
		Name: object.String(inputs, "name")}
	if kind == "Cluster" {
		return gke.Path(name)
	}

	pool := name.Name
	name.Name = object.String(inputs, "cluster")
	return gke.Path(name) + "/nodePools/" + pool
}

func (g *gkeAPI) owns(e checkpoint.Entry) bool {
	return g.stack.GKE != nil && e.Ref.Group == "gcp:container"
}
