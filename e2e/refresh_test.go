package e2e_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/e2e/proxy"
	"github.com/belay/belay/orchestrator/result"
)

func deployed(t *testing.T, objects int) *project {
	p := newProject(t)
	p.write("k8s/all.yaml", configMaps(0, objects, "a"))
	p.belay(0, "deploy")
	return p
}

func TestRefreshRollsBackWhatItCannotConfirm(t *testing.T) {
	p := deployed(t, 20)
	before := p.entries()
	// afterPreflight turns a fault on for everyone once the provider reads its first object.
	afterPreflight := func(fault proxy.Fault) proxy.Fault {
		var on atomic.Bool
		return func(w http.ResponseWriter, r *http.Request) bool {
			if !proxy.FromBelay(r) && strings.Contains(r.URL.Path, "/configmaps/") {
				on.Store(true)
			}
			return on.Load() && fault(w, r)
		}
	}
	for text, fault := range map[string]proxy.Fault{
		"cm-7 exists":               proxy.ToProvider("/configmaps/cm-7", proxy.NotFound),
		"cm-7 could not be checked": proxy.On("/configmaps/cm-7", proxy.Page(404)),
		"failed to prove itself":    afterPreflight(proxy.Page(404)),
		"wrong cluster": afterPreflight(func(http.ResponseWriter, *http.Request) bool {
			p.proxy.Switch(world.second.URL)
			return false
		}),
	} {
		p.proxy.Switch(world.first.URL)
		p.proxy.Inject(fault)
		p.fails(5, result.ReasonUnconfirmed, "refresh --max-shrink 100%", text, "read back and checked")
		require.Equal(t, before, p.entries())
	}
	snapshots := p.belay(0, "snapshots").Snapshots
	require.True(t, snapshots[0].Rejected)
	require.Less(t, snapshots[0].Entries, 20)
	require.Equal(t, snapshots[0].Entries-20, snapshots[0].Change)
}

func TestRefreshThatFailsIsJudgedToo(t *testing.T) {
	p := deployed(t, 5)
	before := p.entries()
	p.proxy.Inject(func(w http.ResponseWriter, r *http.Request) bool {
		return proxy.ToProvider("/cm-1", proxy.NotFound)(w, r) || proxy.ToProvider("/cm-2", proxy.Page(500))(w, r)
	})
	p.fails(5, result.ReasonUnconfirmed, "refresh")
	require.Equal(t, before, p.entries())

	p.proxy.Inject(proxy.ToProvider("/cm-2", proxy.Page(500)))
	p.fails(1, result.ReasonFailed, "refresh", "cm-2")
	require.Len(t, p.entries(), len(before))
}

func TestRefreshDoesNotTakeAnotherClustersNamesakes(t *testing.T) {
	p := deployed(t, 1)
	before := p.entries()
	p.createNamespace(world.second)
	p.apply(configMap("cm-0", "a"), "--kubeconfig", world.second.Kubeconfig)
	other := proxy.Start(world.second.URL, world.second.TLS())
	defer other.Close()
	p.proxy.Inject(proxy.ToProvider("/configmaps/", func(w http.ResponseWriter, r *http.Request) bool {
		other.Forward(w, r)
		return true
	}))
	p.fails(5, result.ReasonUnconfirmed, "refresh", "saw another ConfigMap")
	require.Equal(t, before, p.entries())
}

// killBeforeJudgement leaves the state as a bad refresh wrote it.
func (p *project) killBeforeJudgement() {
	var lied atomic.Bool
	judging := make(chan struct{}, 100)
	p.proxy.Inject(func(w http.ResponseWriter, r *http.Request) bool {
		if lied.Load() && proxy.FromBelay(r) {
			judging <- struct{}{}
			<-r.Context().Done()
			return true
		}
		lie := func(w http.ResponseWriter, r *http.Request) bool {
			lied.Store(true)
			return proxy.NotFound(w, r)
		}
		return proxy.ToProvider("/configmaps/", lie)(w, r)
	})
	refresh := p.launch("refresh")
	p.reach(judging)
	require.NoError(p.t, refresh.Process.Kill())
	refresh.wait()
	p.proxy.Inject(nil)
	require.Len(p.t, p.entries(), 2)
}

func TestNextRunRestoresAfterAKillBeforeTheJudgement(t *testing.T) {
	p := deployed(t, 5)
	before := p.entries()
	p.killBeforeJudgement()
	p.belay(0, "plan")

	p.proxy.Inject(proxy.Page(503))
	require.Contains(t, p.belay(3, "deploy", "--preflight-timeout", "0s").Warnings[0], "died before it had judged")
	require.Equal(t, before, p.entries(), "restored even though the cluster is down")

	p.killBeforeJudgement()
	p.belay(0, "refresh")
	require.Len(t, p.entries(), len(before))
}

func TestRealDeletionsPassOnlyWithinTheBudget(t *testing.T) {
	p := deployed(t, 20)
	p.kubectl("delete", "configmap/cm-0")
	require.Equal(t, []string{"drop ConfigMap/cm-0"}, p.belay(0, "refresh").changes())
	p.belay(0, "deploy")

	names := []string{"delete", "configmap"}
	for i := range 15 {
		names = append(names, fmt.Sprint("cm-", i))
	}
	p.kubectl(names...)
	before := p.entries()
	p.fails(4, result.ReasonWouldShrink, "plan", "--max-shrink 15")
	p.fails(5, result.ReasonMaxShrink, "deploy", "--max-shrink 15")
	refusal := p.fails(5, result.ReasonMaxShrink, "refresh --max-shrink 14", "`belay refresh dev --max-shrink 15 --yes`")
	require.Equal(t, before, p.entries())
	p.follow(refusal)
	require.Len(t, p.entries(), len(before)-15)

	p.proxy.Inject(proxy.Drop)
	require.Len(t, p.belay(0, "rollback").Changes, 15)
	require.Equal(t, before, p.entries())
	p.belay(0, "export")
	p.belay(0, "validate")
}

func TestRefreshAcceptsInstancesWhoseCRDIsGone(t *testing.T) {
	p := newProject(t)
	p.write("k8s/all.yaml", crd("v1")+widget("w", "v1")+configMap("a", "a"))
	p.belay(0, "deploy")
	p.kubectl("delete", "crd/widgets.$NS.example")
	require.Len(t, p.belay(0, "refresh", "--max-shrink", "2").Changes, 2)
}

func TestRollbackDoesNotLoseTrackOfObjectsUnasked(t *testing.T) {
	p := deployed(t, 2)
	p.write("k8s/more.yaml", configMap("new", "a"))
	p.belay(0, "deploy")
	uids := p.uids("configmaps")
	p.fails(7, result.ReasonInput, "rollback --to 99", "no snapshot")
	p.follow(p.fails(4, result.ReasonWouldShrink, "rollback", "ConfigMap/$NS/new", "never workloads"))
	require.Len(t, p.entries(), 4)
	require.Equal(t, []string{"adopt ConfigMap/new"}, p.belay(0, "deploy").changes())
	require.Equal(t, uids, p.uids("configmaps"))
}
