package orchestrator_test

import (
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/cluster/clustertest"
	"github.com/belay/belay/orchestrator/result"
)

func TestRefreshDoesNotTakeAnotherClustersNamesakes(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.deployConfigMaps(1)
		before := p.entries()
		other := newAdmin(t)
		other.create(configMap("cm-0", "a"))
		p.fault = answering(toProvider("/configmaps/"), other.cluster.RoundTrip)
		p.fails(5, result.ReasonUnconfirmed, "refresh", "saw another ConfigMap")
		require.Equal(t, before, p.entries())
	})
}

func TestNextRunRestoresAfterAKillBeforeTheJudgement(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.deployConfigMaps(5)
		before := p.entries()
		p.killBeforeJudgement()
		p.belay(0, "plan")

		p.fault = answering(request.toCluster, clustertest.Status(http.StatusServiceUnavailable))
		require.Contains(t, p.belay(3, "deploy", "--preflight-timeout", "0s").Warnings[0], "died before it had judged")
		require.Equal(t, before, p.entries(), "restored even though the cluster is down")

		p.killBeforeJudgement()
		p.belay(0, "refresh")
		require.Len(t, p.entries(), len(before))
	})
}

func TestRealDeletionsPassOnlyWithinTheBudget(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.deployConfigMaps(20)
		p.delete("configmap/cm-0")
		require.Equal(t, []string{"drop ConfigMap/cm-0"}, p.belay(0, "refresh").changes())
		p.belay(0, "deploy")

		for i := range 15 {
			p.delete(fmt.Sprint("configmap/cm-", i))
		}
		before := p.entries()
		p.fails(4, result.ReasonWouldShrink, "plan", "--max-shrink 15")
		p.fails(5, result.ReasonMaxShrink, "deploy", "--max-shrink 15")
		refusal := p.fails(5, result.ReasonMaxShrink, "refresh --max-shrink 14", "`belay refresh dev --max-shrink 15 --yes`")
		require.Equal(t, before, p.entries())
		p.follow(refusal)
		require.Len(t, p.entries(), len(before)-15)

		p.fault = answering(request.toCluster, clustertest.Dropped)
		require.Len(t, p.belay(0, "rollback").Changes, 15)
		require.Equal(t, before, p.entries())
		p.belay(0, "export")
		p.belay(0, "validate")
	})
}

func TestAProgramIsRefreshedOnlyIfAnObjectHasMoved(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.use(asProgram)
		refreshes := func() bool {
			return slices.ContainsFunc(p.belay(0, "deploy").Phases, func(phase result.Phase) bool { return phase.Name == "refresh" })
		}
		p.declare(configMap("cm", "a"))
		p.belay(0, "deploy")
		require.False(t, refreshes())

		p.patch("configmap/cm", "metadata: {labels: {not: declared}}")
		require.True(t, refreshes())
		require.False(t, refreshes())

		p.patch("configmap/cm", `{"data":{"key":"edited"}}`)
		require.True(t, refreshes())
		require.Equal(t, "a", p.get("configmap/cm", ".data.key"))
	})
}

// killBeforeJudgement leaves the state as a refresh has written it that was told that all objects are gone.
func (p *project) killBeforeJudgement() {
	empty := newAdmin(p.t).cluster
	var lied atomic.Bool
	reached, _ := p.holdAt(func(r request) bool { return lied.Load() && r.toCluster() && !r.fromProvider() })
	hold := p.fault
	p.fault = func(r request, send func()) answer {
		if toProvider("/configmaps/")(r) {
			lied.Store(true)
			return empty.RoundTrip
		}
		return hold(r, send)
	}

	refresh := p.launch("refresh")
	p.reach(reached)
	p.kill(refresh)
	p.fault = nil
	require.Len(p.t, p.entries(), 2)
}
