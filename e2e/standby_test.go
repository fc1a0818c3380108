package e2e_test

import (
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/e2e/proxy"
	"github.com/belay/belay/internal/pulumi/engine"
	"github.com/belay/belay/orchestrator/result"
)

func rehearses(r *http.Request) bool { return proxy.FromBelay(r) && r.URL.Query().Has("dryRun") }

// killChild kills the engine or the provider, and waits for it to go.
func killChild(p *project, role string) {
	p.t.Helper()
	for pid, line := range childrenOf(p) {
		if strings.HasPrefix(line, role) {
			require.NoError(p.t, syscall.Kill(pid, syscall.SIGKILL))
			eventually(p.t, "it has gone", func() bool { return syscall.Kill(pid, 0) != nil })
			return
		}
	}
	require.Fail(p.t, "no such child", role)
}

func TestTheEngineStandsByDuringTheDryRuns(t *testing.T) {
	p := deployed(t, 3)
	p.edit("k8s/all.yaml", `"a"`, `"b"`)

	reached, release := p.holdAt(rehearses)
	plan := p.launch("plan")
	p.reach(reached)
	require.Empty(t, childrenOf(p), "a plan needs none")
	release()
	plan.expect(2)

	standing := make(chan map[int]string, 1)
	look := sync.OnceFunc(func() { standing <- childrenOf(p) })
	reached, release = p.holdAt(func(r *http.Request) bool {
		if rehearses(r) {
			look()
		}
		return providerWrites("/cm-0")(r)
	})
	deploy := p.launch("deploy")
	p.reach(reached)
	require.Len(t, childrenOf(p), 2)
	require.Equal(t, <-standing, childrenOf(p), "these very processes apply")
	release()
	deploy.expect(0)
	require.Equal(t, "b", p.get("configmap/cm-0", ".data.key"))
	require.Empty(t, childrenOf(p))
}

func TestNoStandbyOutlivesItsRun(t *testing.T) {
	p := deployed(t, 1)
	p.write("k8s/more.yaml", configMap("NOT_A_NAME", "a"))
	p.fails(7, result.ReasonInput, "deploy", "rejects")
	require.Empty(t, childrenOf(p))
	require.Empty(t, p.files("tmp"))

	reached, release := p.holdAt(rehearses)
	defer release()
	deploy := p.launch("deploy")
	p.reach(reached)
	require.NoError(t, deploy.Process.Kill())
	deploy.wait()
	eventually(t, "no child lives on", func() bool { return len(childrenOf(p)) == 0 })
}

func TestTheDeathOfAnEngineOrProvider(t *testing.T) {
	p := newProject(t)
	for _, role := range []string{engine.EngineRole, engine.ProviderRole} {
		p.write("k8s/all.yaml", configMap("a", "waiting "+role))
		reached, release := p.holdAt(rehearses)
		deploy := p.launch("deploy")
		p.reach(reached)
		killChild(p, role)
		release()
		deploy.expect(0)
		require.Equal(t, "waiting "+role, p.get("configmap/a", ".data.key"), "one that was only waiting is started again")

		p.write("k8s/all.yaml", configMap("a", "working "+role))
		reached, release = p.holdAt(providerWrites("/configmaps/a"))
		deploy = p.launch("deploy")
		p.reach(reached)
		killChild(p, role)
		require.Contains(t, deploy.expect(1).Error.Message, "the engine failed")
		release()
		require.Empty(t, childrenOf(p))
		deploysAndSettles(p)
	}
}

func TestAProgramsEngineStandsByFromTheStart(t *testing.T) {
	p := newProgram(t, "group")
	launchHeld := func(value string) (_ *running, release func()) {
		p.write("group.yaml", configMap("a", value))
		reached, release := p.holdAt(proxy.FromBelay)
		deploy := p.launch("deploy")
		p.reach(reached)
		require.Len(t, childrenOf(p), 1)
		return deploy, release
	}

	deploy, release := launchHeld("1")
	killChild(p, engine.EngineRole)
	release()
	deploy.expect(0)
	require.Equal(t, "1", p.get("configmap/a", ".data.key"), "one that was only waiting is started again")
	require.Empty(t, childrenOf(p))

	p.apply(configMap("theirs", "by hand"))
	p.write("group.yaml", configMap("a", "1")+configMap("theirs", "1"))
	p.fails(4, result.ReasonNotOwned, "deploy", "theirs")
	require.Empty(t, childrenOf(p))
	require.Empty(t, p.files("tmp"))

	deploy, release = launchHeld("2")
	defer release()
	require.NoError(t, deploy.Process.Kill())
	deploy.wait()
	eventually(t, "no child lives on", func() bool { return len(childrenOf(p)) == 0 })
}
