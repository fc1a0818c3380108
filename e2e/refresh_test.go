package e2e_test

import (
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
	p.write("k8s/all.yaml", configMaps(objects, "a"))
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

// killBeforeJudgement leaves the state as a bad refresh wrote it.
func killBeforeJudgement(p *project) {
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

func TestRefreshAcceptsInstancesWhoseCRDIsGone(t *testing.T) {
	p := newProject(t)
	p.write("k8s/all.yaml", crd("v1")+widget("w", "v1")+configMap("a", "a"))
	p.belay(0, "deploy")
	p.kubectl("delete", "crd/widgets.$NS.example")
	require.Len(t, p.belay(0, "refresh", "--max-shrink", "2").Changes, 2)
}
