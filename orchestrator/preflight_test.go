package orchestrator_test

import (
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/cluster/clustertest"
	"github.com/belay/belay/orchestrator/result"
)

func TestPreflightWaitsForWhatCanPassAndOnlyForThat(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.declare(configMap("a", "a"))
		opens := time.Now().Add(10 * time.Second)
		p.fault = answering(func(r request) bool { return r.toCluster() && time.Now().Before(opens) }, clustertest.Dropped)
		p.belay(0, "deploy")

		var probes atomic.Int32
		p.fault = answering(func(r request) bool { return on("/version")(r) && probes.Add(1)%2 == 0 }, clustertest.Dropped)
		p.fails(3, result.ReasonConnection, "preflight --preflight-timeout 2s")

		var attempts atomic.Int32
		p.fault = answering(request.toCluster, func(r *http.Request) (*http.Response, error) {
			attempts.Add(1)
			return clustertest.Status(http.StatusUnauthorized)(r)
		})
		p.fails(3, result.ReasonCredentials, "preflight --preflight-timeout 1h")
		require.EqualValues(t, 1, attempts.Load())
	})
}

func TestPinnedUIDHoldsBeforeTheFirstDeploy(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.declare(configMap("a", "a"))
		uid := p.get("namespace/kube-system", ".metadata.uid")
		p.edit("belay.yaml", "context: local", "context: local, uid: "+uid)
		require.Equal(t, uid, p.belay(0, "preflight").Cluster.UID)
		p.admin = newAdmin(t)
		p.fails(3, result.ReasonWrongCluster, "deploy", uid)
	})
}

func TestTheClusterIsProvedAgainAfterThePrompt(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.declare(configMaps(0, 2, "a"))
		switchDuring := func(verb string) {
			other := newAdmin(t).cluster
			var switched atomic.Bool
			asking := *p
			asking.options.Confirm = func(*result.Report) bool { return !switched.Swap(true) }
			asking.fault = func(r request, _ func()) answer {
				if !switched.Load() || r.toBackend() {
					return nil
				}
				assert.False(t, r.writes(), "%s has sent %s", verb, r)
				return other.RoundTrip
			}
			asking.fails(3, result.ReasonWrongCluster, verb)
		}

		switchDuring("deploy")
		p.belay(0, "deploy")
		entries := p.entries()

		p.declare(configMaps(1, 3, "b"))
		switchDuring("deploy")
		switchDuring("destroy")
		require.Equal(t, entries, p.entries())
		p.belay(0, "deploy")
	})
}

// The dead run meant to delete every object, so that all of them are missing is just what recovery expects to see.
func TestRecoveryOnTheWrongClusterLosesNoEntry(t *testing.T) {
	for command, left := range map[string]int{"destroy": 0, "deploy --max-deletes 3": 1} {
		words := strings.Fields(command)
		t.Run(words[0], func(t *testing.T) {
			scenario(t, func(t *testing.T, p *project) {
				right, wrong := p.admin, newAdmin(t)
				for _, limited := range []admin{right, wrong} {
					limited.cluster.Deny("get", "namespaces")
				}
				p.deployConfigMaps(3)

				p.declare(configMap("new", "a"))
				p.killAt(deletes("/cm-2"), words[0], words[1:]...)
				require.Len(t, p.uids("configmaps"), 1+left)
				require.True(t, p.tracks("cm-2"))
				entries := p.entries()

				p.admin = wrong
				for _, next := range []string{command, "refresh --max-shrink 9"} {
					require.Empty(t, p.fails(3, result.ReasonWrongCluster, next).sent(request.writesCluster))
					require.Equal(t, entries, p.entries(), next)
				}

				p.admin = right
				require.Contains(t, p.belay(0, words[0], words[1:]...).changes(), "delete ConfigMap/cm-2")
				require.Len(t, p.uids("configmaps"), left)
			})
		})
	}
}

func TestRebindAndForget(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.declare(configMaps(0, 3, "a"))
		p.chart("cache", configMap("cached", "a"))
		p.workloads("app: {manifests: [k8s/]}", "cache: {helm: {chart: charts/cache}}")
		p.belay(0, "deploy")
		first := p.admin
		uids := first.uids("configmaps")

		p.admin = newAdmin(t)
		p.follow(p.fails(3, result.ReasonWrongCluster, "deploy", "belay rebind dev"))
		require.Equal(t, "before rebind", p.belay(0, "snapshots").Snapshots[1].Reason)
		p.declare(configMaps(0, 3, "b"))
		require.Len(t, p.belay(0, "deploy").Changes, 5)
		require.Len(t, p.uids("configmaps"), 4)
		p.fails(4, result.ReasonNoRevision, "undo", "another cluster", "--to")

		p.fault = answering(request.toCluster, clustertest.Dropped)
		p.fails(3, result.ReasonConnection, "destroy --preflight-timeout 0s")
		p.fails(7, result.ReasonInput, "forget ConfigMap/shop/cm-9", "did you mean")
		forgotten := p.belay(0, "forget")
		require.Contains(t, forgotten.changes(), "drop Release/cache")
		require.Len(t, p.entries(), 2)
		p.belay(0, "rollback", "--to", forgotten.Snapshot)
		require.Len(t, p.entries(), 7)
		require.Equal(t, uids, first.uids("configmaps"))
	})
}

func TestAClusterThatIsSwappedAtAnyReadCostsNoEntry(t *testing.T) {
	for swappedAt := range 6 {
		t.Run(strconv.Itoa(swappedAt), func(t *testing.T) {
			forSources(t, everySource(), func(t *testing.T, p *project) {
				p.set("guards: {maxDeletes: 9, maxShrink: 9}")
				p.declare(configMap("a", "1") + secret("login", "1"))
				p.belay(0, "deploy")
				p.declare(configMap("a", "1"))

				other := newAdmin(t).cluster
				var reads atomic.Int64
				p.fault = answering(func(r request) bool {
					if r.toCluster() && strings.HasSuffix(r.path, "/secrets/login") {
						reads.Add(1)
					}
					return r.toCluster() && reads.Load() > int64(swappedAt)
				}, other.RoundTrip)
				p.launch("deploy").wait()

				p.fault = nil
				p.belay(0, "deploy")
				require.Empty(t, p.liveUID("secret/login"))
			})
		})
	}
}
