package readiness_test

import (
	"context"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/runlog"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/clustertest"
	"github.com/belay/belay/internal/cluster/readiness"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/object/objecttest"
)

// world is a cluster, the network to it, and a client that has discovered it.
type world struct {
	*clustertest.Server
	network *clustertest.Faults
	client  *cluster.Client
}

// inBubble runs a test on a new cluster, with a clock that never has to be waited for.
func inBubble(t *testing.T, test func(*testing.T, world)) {
	synctest.Test(t, func(t *testing.T) {
		server := clustertest.New()
		network := clustertest.NewFaults(server)
		options := cluster.Options{QPS: 1000, Logger: slog.New(slog.DiscardHandler), Network: network}
		client, err := cluster.New(&rest.Config{Host: clustertest.Host}, options)
		require.NoError(t, err)
		require.NoError(t, client.Discover(t.Context()))
		test(t, world{server, network, client})
	})
}

func inDefault(group, kind, name string) object.Ref {
	return object.Ref{Group: group, Kind: kind, Namespace: "default", Name: name}
}

// run applies a Deployment or a Job.
func (w world) run(t *testing.T, ref object.Ref, image string) {
	o := objecttest.New(ref).With("spec.template.spec.containers", []any{map[string]any{"name": "main", "image": image}})
	if ref.IsJob() {
		o.SelfDeleting()
	} else {
		o.With("spec.selector.matchLabels.app", ref.Name).With("spec.template.metadata.labels.app", ref.Name)
	}
	require.NoError(t, w.Apply("someone", o.Build()))
}

func (w world) awaitReady(t *testing.T, ref object.Ref, failFast bool) error {
	return readiness.Await(t.Context(), w.client, readiness.Wait{Targets: cluster.Targets{ref: "v1"}, Until: readiness.Ready,
		Timeout: 5 * time.Minute, Log: runlog.Silent{}, FailFast: failFast})
}

func TestWaitOutlastsFaultsAndEndsSoonAfterReadiness(t *testing.T) {
	inBubble(t, func(t *testing.T, w world) {
		web, started := inDefault("apps", "Deployment", "web"), time.Now()
		w.run(t, web, clustertest.ImageNeverPulled)
		w.network.Inject(clustertest.Fault{Skip: 2, Times: 12})
		time.AfterFunc(time.Minute, func() { w.run(t, web, "web:1") })

		require.NoError(t, w.awaitReady(t, web, false))
		require.InDelta(t, 60.5, time.Since(started).Seconds(), 0.5)
	})
}

func TestWaitNamesTheCause(t *testing.T) {
	for failFast, takes := range map[bool]time.Duration{false: 5 * time.Minute, true: 20 * time.Second} {
		inBubble(t, func(t *testing.T, w world) {
			web, started := inDefault("apps", "Deployment", "web"), time.Now()
			w.run(t, web, clustertest.ImageNeverPulled)

			err := w.awaitReady(t, web, failFast)
			require.True(t, fault.Is(err, fault.NotReady), "%v", err)
			require.ErrorContains(t, err, "container main: ImagePullBackOff")
			require.InDelta(t, takes.Seconds(), time.Since(started).Seconds(), 5)
		})
	}
}

func TestWaitEndsWithItsContext(t *testing.T) {
	inBubble(t, func(t *testing.T, w world) {
		web := inDefault("apps", "Deployment", "web")
		w.run(t, web, clustertest.ImageNeverPulled)
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Minute, cancel)

		err := readiness.Await(ctx, w.client, readiness.Wait{Targets: cluster.Targets{web: "v1"}, Until: readiness.Ready,
			Timeout: time.Hour, Log: runlog.Silent{}})
		require.ErrorIs(t, err, context.Canceled)
	})
}

func TestAWatchSeesHowJobsEndThatDeleteThemselves(t *testing.T) {
	inBubble(t, func(t *testing.T, w world) {
		watch := readiness.WatchJobs(t.Context(), w.client, []string{"default"})
		good, bad := inDefault("batch", "Job", "good"), inDefault("batch", "Job", "bad")
		w.run(t, good, "task:1")
		w.run(t, bad, clustertest.ImageFails)
		synctest.Wait()
		require.Nil(t, w.Get(good))

		seen, known := watch.Last(good)
		require.True(t, known)
		require.Empty(t, seen.Why)
		seen, _ = watch.Last(bad)
		require.Contains(t, seen.Why, "has failed")
	})
}
