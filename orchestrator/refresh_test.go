package orchestrator_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/belay/belay/internal/cluster/clustertest"
	"github.com/belay/belay/internal/store/bucket/buckettest"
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

func TestAnObjectThatAProxyHidesIsNotTakenForGone(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p *project) {
		p.declare(configMaps(0, 20, "a"))
		p.belay(0, "deploy")

		p.fault = func(r request, _ func()) answer {
			switch {
			case !r.toCluster():
				return nil
			case strings.HasSuffix(r.path, "/configmaps/cm-7"):
				return rejectsWith("not yours to see")
			case strings.HasSuffix(r.path, "/configmaps") && r.method == http.MethodGet:
				return p.listWithout("cm-7")
			default:
				return nil
			}
		}
		p.declare(strings.Replace(configMaps(0, 20, "a"), configMap("cm-7", "a"), "", 1))
		for _, verb := range []string{"deploy", "destroy", "refresh"} {
			refused := p.doesNotPass(verb)
			require.Contains(t, refused.Error.Message, "cm-7", verb)
			require.Empty(t, refused.sent(request.writesCluster), verb)
			require.True(t, p.tracks("cm-7"), verb)
		}
	})
}

func TestWhatOnlyAListLacksIsStillThere(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p *project) {
		p.declare(configMaps(0, 5, "a"))
		p.belay(0, "deploy")
		isList := func(r request) bool { return r.toCluster() && strings.HasSuffix(r.path, "/configmaps") }
		p.fault = answering(isList, p.listWithout("cm-4"))
		p.belay(0, "drift")
	})
}

func TestDestroyWithNoStateAsksByNameForWhatIsDeclared(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.deployConfigMaps(1)
		p.backend = &buckettest.Memory{}
		isList := func(r request) bool { return r.toCluster() && strings.HasSuffix(r.path, "/configmaps") }
		p.fault = answering(isList, p.listWithout("cm-0"))
		p.fails(4, result.ReasonNotOwned, "destroy", "cm-0")
	})
}

// listWithout answers as the cluster does, but for one item.
func (p *project) listWithout(name string) answer {
	return func(r *http.Request) (*http.Response, error) {
		response, err := p.cluster.RoundTrip(r)
		if err != nil {
			return nil, err
		}
		defer func() { _ = response.Body.Close() }()

		var list unstructured.UnstructuredList
		if err := json.NewDecoder(response.Body).Decode(&list); err != nil {
			return nil, err
		}
		list.Items = slices.DeleteFunc(list.Items, func(o unstructured.Unstructured) bool { return o.GetName() == name })
		recorded := httptest.NewRecorder()
		recorded.Header().Set("Content-Type", "application/json")
		err = json.NewEncoder(recorded).Encode(&list)
		return recorded.Result(), err
	}
}
