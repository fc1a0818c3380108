package e2e_test

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/e2e/proxy"
	"github.com/belay/belay/orchestrator/result"
)

// requireNoLeak runs a verb, and searches what it has printed and all that the stack has stored.
func (p *project) requireNoLeak(code int, verb string) outcome {
	p.t.Helper()
	o := p.belay(code, verb)
	requireNoCanary(p.t, "the output of "+verb, o.stdout+o.stderr)
	for file, content := range p.files(".belay") {
		requireNoCanary(p.t, file, content)
	}
	return o
}

func TestAPasswordIsMaskedOnBothSidesOfAField(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p declaring) {
		declare := func(password, level string) {
			p.declare(deployment("web", "shop") + "          env: [{name: DB_PASSWORD, value: " + password + "}, " +
				"{name: LOG_LEVEL, value: " + level + "}]\n" + configMap("cm", "postgres://shop:"+password+"@db/"+level))
		}
		declare("CANARY-1", "info")
		first := p.belay(0, "deploy")
		requireNoCanary(t, "the first deploy", first.stdout+first.stderr)

		declare("CANARY-2", "debug")
		for _, format := range []string{"text", "markdown", "html", "json"} {
			plan := p.planAs(2, format)
			requireNoCanary(t, format, plan)
			require.Contains(t, plan, "@db/debug", format)
		}
	})
}

func TestWhatAChartMakesOfASecretIsMaskedInAProjectAndAWorkload(t *testing.T) {
	forCharts(t, func(t *testing.T, p charted) {
		p.chart("app", configMap("cm", "{{ .Values.password | lower | b32enc }}")+configMap("plain", "{{ .Values.size | upper }}"))
		p.use("{password: CANARY-1, size: small}")
		p.belay(0, "deploy")
		const derived = "MNQW4YLSPEW" // What the two passwords have in common.
		require.Contains(t, p.get("configmap/cm", ".data.key"), derived)

		p.use("{password: CANARY-2, size: large}")
		plan := p.belay(2, "plan")
		require.NotContains(t, plan.stdout+plan.stderr, derived)
		require.Contains(t, plan.stdout, "LARGE")
	})
}

func TestAFieldThatAFailedDeployGaveASecretStaysMasked(t *testing.T) {
	p := newProject(t)
	p.env = append(p.env, "WORD=CANARY-1")
	p.workloads(`app: {manifests: [k8s/], patches: [{target: {name: cm}, patch: "data: {key: '${var.word}'}"}]}`,
		"later: {manifests: [later.yaml], dependsOn: [app]}")
	p.setTop("vars: {word: {env: WORD, secret: true}}")
	p.write("k8s/all.yaml", configMap("cm", "plain"))
	p.write("later.yaml", role)
	p.proxy.Inject(proxy.ToProvider("/roles/", proxy.Page(http.StatusForbidden)))
	p.requireNoLeak(1, "deploy")
	p.proxy.Inject(nil)

	p.workloads("app: {manifests: [k8s/]}")
	p.requireNoLeak(2, "plan")
}

func TestNoCopyOfASecretIsStoredInClear(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p declaring) {
		p.declare(secret("creds", "CANARY-1"))
		p.requireNoLeak(0, "deploy")
		p.apply(secret("creds", "CANARY-1"))
		p.kubectl("annotate", "secret/creds", "backup.example/was=CANARY-1")

		p.requireNoLeak(0, "refresh")
		p.declare(secret("creds", "CANARY-1") + configMap("cm", "a"))
		p.requireNoLeak(0, "deploy")
	})
}

func TestAClustersRedirectToHTTPIsNotFollowed(t *testing.T) {
	p := newProject(t)
	var asked atomic.Bool
	inClear := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { asked.Store(true) }))
	defer inClear.Close()
	p.proxy.Inject(func(w http.ResponseWriter, r *http.Request) bool {
		http.Redirect(w, r, inClear.URL+r.URL.Path, http.StatusTemporaryRedirect)
		return true
	})

	p.write("k8s/all.yaml", configMap("cm", "a"))
	p.fails(3, result.ReasonTLS, "plan", inClear.URL)
	require.False(t, asked.Load())
}
