// Package proof proves a cluster: that it answers steadily, that it is the stack's own, that the API groups in use
// work, and that the account may do what a run needs.
package proof

import (
	"context"
	"errors"
	"fmt"
	"path"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/cluster"
)

const (
	probeTimeout   = 10 * time.Second
	leastProbeTime = 3 * time.Second
	// A cluster that has just failed must answer more often, and over a longer time, to count as steady.
	steadyAtOnce     = 2
	steadyAfterFault = 3
	firstPause       = 200 * time.Millisecond
	steadyPause      = 300 * time.Millisecond
)

// Cluster is what a proof has seen.
type Cluster struct {
	Server, Version string
	// UID is that of the kube-system namespace. If the account may not read that, Anchors may stand in for it.
	UID     string
	Anchors map[string]string
	// Unproved is set if nothing spoke for the cluster or against it, although the stack has been deployed.
	Unproved bool
}

// Run returns once the cluster has passed several times in a row. It waits at most timeout for one that does not
// answer, and not at all for what waiting cannot cure. With no timeout it gives the cluster one full try.
func Run(
	ctx context.Context, client *cluster.Client, expect cluster.Expectation, timeout time.Duration, progress func(string),
) (Cluster, error) {
	deadline := time.Now().Add(timeout)
	streak := streak{needed: steadyAtOnce, backoff: firstPause}
	for {
		cluster, err := probe(ctx, client, expect, probeLimit(timeout, deadline), timeout > 0)

		var pause time.Duration
		switch {
		case err == nil:
			pause = streak.pass()
		case !curable(client.Explain(err)):
			return cluster, client.Explain(err)
		case !time.Now().Before(deadline):
			return cluster, fault.New(client.Explain(err).Reason, "%w; gave up after %s", client.Explain(err), timeout)
		case ctx.Err() == nil:
			progress("waiting: " + client.Explain(err).Error())
			pause = min(streak.fail(), time.Until(deadline))
		}
		if streak.passed == streak.needed {
			return cluster, nil
		}

		select {
		case <-ctx.Done():
			return cluster, context.Cause(ctx)
		case <-time.After(pause):
		}
	}
}

// Patiently asks again, for at most timeout, while the answer is one that waiting may cure.
func Patiently(ctx context.Context, timeout time.Duration, progress func(string), ask func() error) error {
	deadline := time.Now().Add(timeout)
	for pauses := (streak{backoff: firstPause}); ; {
		err := ask()
		if !curable(err) || !time.Now().Before(deadline) {
			return err
		}

		progress("waiting: " + err.Error())
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(min(pauses.fail(), time.Until(deadline))):
		}
	}
}

// streak counts the probes that have passed in a row. Its methods return the pause before the next.
type streak struct {
	needed, passed int
	backoff        time.Duration
}

func (s *streak) pass() time.Duration {
	s.passed++
	if s.needed == steadyAfterFault {
		return steadyPause
	}
	return 0
}

func (s *streak) fail() time.Duration {
	pause := s.backoff
	*s = streak{needed: steadyAfterFault, backoff: min(2*pause, 3*time.Second)}
	return pause
}

func probeLimit(timeout time.Duration, deadline time.Time) time.Duration {
	if timeout == 0 {
		return probeTimeout
	}
	return min(probeTimeout, max(time.Until(deadline), leastProbeTime))
}

func curable(err error) bool {
	return fault.Is(err, fault.DNS, fault.Connection, fault.Timeout, fault.Unavailable, fault.APIGroup)
}

// probe is strict if another can follow it: then its first request is not sent again, so that a flaky way shows.
func probe(
	ctx context.Context, client *cluster.Client, expect cluster.Expectation, limit time.Duration, strict bool,
) (Cluster, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	first := ctx
	if strict {
		first = cluster.Once(ctx)
	}
	if err := client.Discover(first); err != nil {
		return Cluster{Server: client.Config.Host}, err
	}

	cluster, err := identify(ctx, client, expect)
	cluster.Server = client.Config.Host
	cluster.Version = client.API().Version.GitVersion
	if err != nil {
		return cluster, err
	}
	return cluster, checkGroups(ctx, client, expect.Kinds)
}

// checkGroups asks each group itself, since the API server's list of groups can lag behind one that has failed.
func checkGroups(ctx context.Context, client *cluster.Client, kinds map[schema.GroupKind]bool) error {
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
		checks.Go(func() error { return checkGroup(ctx, client, group, version) })
	}
	return checks.Wait()
}

func checkGroup(ctx context.Context, client *cluster.Client, group, version string) error {
	var resources metav1.APIResourceList
	err := client.GetPath(ctx, path.Join("/apis", group, version), &resources)
	switch {
	case err == nil && len(resources.APIResources) == 0:
		return groupFailure(group, errors.New("it lists no resources"))
	case err == nil:
		return nil
	case fault.Is(client.Explain(err), fault.Unavailable, fault.NotKubernetes):
		return groupFailure(group, fmt.Errorf("%.200w", err))
	default:
		return client.Explain(err)
	}
}

func groupFailure(group string, err error) error {
	return fault.New(fault.APIGroup, "the API group %s, which the stack uses, is failing: %w", group, err)
}
