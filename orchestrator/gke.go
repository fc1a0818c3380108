package orchestrator

import (
	"context"
	"errors"
	"time"

	"k8s.io/client-go/rest"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/gke"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/orchestrator/result"
)

func (r *run) connectGKE(ctx context.Context) (err error) {
	if r.gke == nil {
		r.gke, err = gke.New(ctx, r.getenv(gke.EndpointVariable))
	}
	return err
}

// askGKE waits for the GKE API as preflight waits for a cluster. The result is nil if there is no such cluster.
func (r *run) askGKE(ctx context.Context, name config.GKECluster, timeout time.Duration) (*gke.Cluster, error) {
	deadline := time.Now().Add(timeout)
	for {
		cluster, err := r.gke.Get(ctx, gke.Path(name))
		fault, _ := errors.AsType[*result.Error](err)
		if fault == nil || fault.Reason != result.ReasonUnavailable && fault.Reason != result.ReasonConnection || time.Now().After(deadline) {
			if cluster != nil && cluster.Busy != "" {
				r.warn("%s", cluster.Busy)
				r.gkeBusy = cluster.Busy
			}
			return cluster, err
		}
		r.progress("waiting: " + fault.Message)
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(time.Second):
		}
	}
}

// gkeConfig finds the API server of the GKE cluster that a stack deploys to.
func (r *run) gkeConfig(ctx context.Context) (*rest.Config, error) {
	if err := r.connectGKE(ctx); err != nil {
		return nil, err
	}
	name := *r.stack.Cluster.GKE
	cluster, err := r.askGKE(ctx, name, r.options.PreflightTimeout)
	if err != nil {
		return nil, err
	}
	if cluster == nil {
		return nil, result.Errorf(result.ReasonWrongCluster, "GKE has no cluster %s", gke.Path(name)).
			WithHint("Check the project, location and name in %s.", r.config.Where("stacks."+r.name.Stack+".cluster.gke"))
	}
	return r.gke.RESTConfig(cluster)
}

// proveGKE is the preflight of a stack that owns a cluster: the API must answer, and the cluster, if it is there,
// must be the one that the stack made.
func (r *run) proveGKE(ctx context.Context, timeout time.Duration) (result.Cluster, error) {
	name := config.GKECluster{Project: r.stack.GKE.Project, Location: r.stack.GKE.Location, Name: r.stack.GKE.Name}
	found := result.Cluster{Server: gke.Path(name)}
	cluster, err := r.askGKE(ctx, name, timeout)
	if cluster == nil {
		return found, err
	}
	found.UID, found.Version = cluster.ID, cluster.Version
	// A run that died may have made the cluster anew.
	if r.identity.UID != "" && r.identity.UID != cluster.ID && r.report.Command != "rebind" && (r.intent == nil || r.intent.Refresh != nil) {
		return found, result.Errorf(result.ReasonWrongCluster, "wrong cluster: %s has the ID %s, and the stack made %s", found.Server, cluster.ID, r.identity.UID)
	}
	return found, nil
}

// gkeID returns the ID that a pending create of a cluster or node pool would have got.
func (r *run) gkeID(ctx context.Context, e state.Entry) (string, error) {
	inputs, _, err := e.Inputs(ctx, r.key)
	if err != nil {
		return "", err
	}
	name := config.GKECluster{Project: object.String(inputs, "project"), Location: object.String(inputs, "location"), Name: object.String(inputs, "name")}
	if e.Ref.Kind == "Cluster" {
		return gke.Path(name), nil
	}
	pool := name.Name
	name.Name = object.String(inputs, "cluster")
	return gke.Path(name) + "/nodePools/" + pool, nil
}

func (r *run) ownsInGKE(e state.Entry) bool {
	return r.stack.GKE != nil && e.Ref.Group == "gcp:container"
}
