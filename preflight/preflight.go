// Package preflight proves a cluster before a run: that it answers steadily, that it is the stack's own, that the
// API groups in use work, and that the account may do what the run needs.
//
// Other modules use it through the orchestrator's Preflight, which supplies the evidence from the stack's state.
package preflight

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/orchestrator/result"
)

const (
	probeTimeout, leastProbeTime = 10 * time.Second, 3 * time.Second
	// A cluster that has just failed must answer more often, and over a longer time, to count as steady.
	steadyAtOnce, steadyAfterFault = 2, 3
	steadyPause                    = 300 * time.Millisecond
)

// Run returns once the cluster has passed several times in a row. It waits at most timeout for one that does not
// answer, and not at all for what waiting cannot cure. With no timeout it gives the cluster one full try.
// Its errors match result.ErrPreflight.
func Run(ctx context.Context, client *kube.Client, expect kube.Expectation, timeout time.Duration, progress func(string)) (result.Cluster, error) {
	deadline := time.Now().Add(timeout)
	needed, passed, backoff := steadyAtOnce, 0, 200*time.Millisecond
	for {
		limit := probeTimeout
		if timeout > 0 {
			limit = min(limit, max(time.Until(deadline), leastProbeTime))
		}
		probeCtx, cancel := context.WithTimeout(ctx, limit)
		cluster, err := probe(probeCtx, client, expect)
		cancel()
		var pause time.Duration
		if err == nil {
			if passed++; passed == needed {
				return cluster, nil
			}
			if needed == steadyAfterFault {
				pause = steadyPause
			}
		} else {
			fault := client.Explain(err)
			if !curable(fault.Reason) {
				return cluster, fault
			}
			if time.Now().After(deadline) {
				return cluster, result.Errorf(fault.Reason, "%s; gave up after %s", fault.Message, timeout)
			}
			if ctx.Err() == nil {
				progress("waiting: " + fault.Message)
			}
			needed, passed, pause, backoff = steadyAfterFault, 0, min(backoff, time.Until(deadline)), min(2*backoff, 3*time.Second)
		}
		select {
		case <-ctx.Done():
			return cluster, context.Cause(ctx)
		case <-time.After(pause):
		}
	}
}

func curable(reason result.Reason) bool {
	return slices.Contains([]result.Reason{result.ReasonDNS, result.ReasonConnection, result.ReasonTimeout,
		result.ReasonUnavailable, result.ReasonAPIGroup}, reason)
}

func probe(ctx context.Context, client *kube.Client, expect kube.Expectation) (result.Cluster, error) {
	cluster := result.Cluster{Server: client.Config.Host}
	if err := client.Discover(ctx); err != nil {
		return cluster, err
	}
	cluster.Version = client.API().Version.GitVersion
	var err error
	if cluster.UID, err = identify(ctx, client, expect); err != nil {
		return cluster, err
	}
	return cluster, checkGroups(ctx, client, expect.Kinds)
}

// checkGroups asks each group itself, since the API server's list of groups can lag behind one that has failed.
func checkGroups(ctx context.Context, client *kube.Client, kinds map[schema.GroupKind]bool) error {
	api := client.API()
	used := map[string]string{}
	for key := range kinds {
		kind, served := api.Kinds[key]
		if err := api.Failing[key.Group]; err != nil && !served {
			return groupFailure(key.Group, err)
		}
		if served && key.Group != "" {
			used[key.Group] = kind.Versions[0]
		}
	}
	var checks errgroup.Group
	for group, version := range used {
		checks.Go(func() error {
			var resources metav1.APIResourceList
			err := client.GetOnce(ctx, path.Join("/apis", group, version), &resources)
			if err == nil && len(resources.APIResources) == 0 {
				err = errors.New("it lists no resources")
			}
			if err != nil {
				if fault := client.Explain(err); fault.Reason != result.ReasonUnavailable && fault.Reason != result.ReasonNotKubernetes {
					return fault
				}
				return groupFailure(group, fmt.Errorf("%.200w", err))
			}
			return nil
		})
	}
	return checks.Wait()
}

func groupFailure(group string, err error) error {
	return result.Errorf(result.ReasonAPIGroup, "the API group %s, which the stack uses, is failing: %v", group, err)
}
