package readiness_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/runlog"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/clustertest"
	"github.com/belay/belay/internal/cluster/readiness"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/object/objecttest"
)

// world is a cluster, the network to it, and a client that has discovered it.
func inDefault(group, kind, name string) object.Ref {
	return object.Ref{Group: group, Kind: kind, Namespace: "default", Name: name}
}

// run applies a Deployment or a Job.
func run(t *testing.T, w clustertest.World, ref object.Ref, image string) {
	o := objecttest.New(ref).With("spec.template.spec.containers", []any{map[string]any{"name": "main", "image": image}})
	if ref.IsJob() {
		o.SelfDeleting()
	} else {
		o.With("spec.selector.matchLabels.app", ref.Name).With("spec.template.metadata.labels.app", ref.Name)
	}
	require.NoError(t, w.Apply("someone", o.Build()))
}

func awaitReady(t *testing.T, w clustertest.World, ref object.Ref, failFast bool) error {
	return readiness.Await(t.Context(), w.Client, readiness.Wait{Targets: cluster.Targets{ref: "v1"}, Until: readiness.Ready,
		Timeout: 5 * time.Minute, Log: runlog.Silent{}, FailFast: failFast})
}

func TestWaitOutlastsFaultsAndEndsSoonAfterReadiness(t *testing.T) {
	clustertest.InBubble(t, func(t *testing.T, w clustertest.World) {
		web, started := inDefault("apps", "Deployment", "web"), time.Now()
		run(t, w, web, clustertest.ImageNeverPulled)
		w.Network.Inject(clustertest.Fault{Skip: 2, Times: 12})
		time.AfterFunc(time.Minute, func() { run(t, w, web, "web:1") })

		require.NoError(t, awaitReady(t, w, web, false))
		require.InDelta(t, 60.5, time.Since(started).Seconds(), 0.5)
	})
}

func TestWaitNamesTheCause(t *testing.T) {
	for failFast, takes := range map[bool]time.Duration{false: 5 * time.Minute, true: 20 * time.Second} {
		clustertest.InBubble(t, func(t *testing.T, w clustertest.World) {
			web, started := inDefault("apps", "Deployment", "web"), time.Now()
			run(t, w, web, clustertest.ImageNeverPulled)

			err := awaitReady(t, w, web, failFast)
			require.True(t, fault.Is(err, fault.NotReady), "%v", err)
			require.ErrorContains(t, err, "container main: ImagePullBackOff")
			require.InDelta(t, takes.Seconds(), time.Since(started).Seconds(), 5)
		})
	}
}

func TestWaitEndsWithItsContext(t *testing.T) {
	clustertest.InBubble(t, func(t *testing.T, w clustertest.World) {
		web := inDefault("apps", "Deployment", "web")
		run(t, w, web, clustertest.ImageNeverPulled)
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Minute, cancel)

		err := readiness.Await(ctx, w.Client, readiness.Wait{Targets: cluster.Targets{web: "v1"}, Until: readiness.Ready,
			Timeout: time.Hour, Log: runlog.Silent{}})
		require.ErrorIs(t, err, context.Canceled)
	})
}

func TestAWatchSeesHowJobsEndThatDeleteThemselves(t *testing.T) {
	clustertest.InBubble(t, func(t *testing.T, w clustertest.World) {
		watch := readiness.WatchJobs(t.Context(), w.Client, []string{"default"})
		good, bad := inDefault("batch", "Job", "good"), inDefault("batch", "Job", "bad")
		run(t, w, good, "task:1")
		run(t, w, bad, clustertest.ImageFails)
		synctest.Wait()
		require.Nil(t, w.Get(good))

		seen, known := watch.Last(good)
		require.True(t, known)
		require.Empty(t, seen.Why)
		seen, _ = watch.Last(bad)
		require.Contains(t, seen.Why, "has failed")
	})
}
