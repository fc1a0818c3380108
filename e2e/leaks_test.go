package e2e_test

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/e2e/cluster"
	"github.com/belay/belay/e2e/proxy"
	"github.com/belay/belay/orchestrator/result"
)

// requireNoLeak runs a verb, and searches what it has printed and all that the stack has stored.
func requireNoLeak(p *project, code int, verb string) outcome {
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
			plan := planAs(p.project, 2, format)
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
	requireNoLeak(p, 1, "deploy")
	p.proxy.Inject(nil)

	p.workloads("app: {manifests: [k8s/]}")
	requireNoLeak(p, 2, "plan")
}

func TestNoCopyOfASecretIsStoredInClear(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p declaring) {
		p.declare(secret("creds", "CANARY-1"))
		requireNoLeak(p.project, 0, "deploy")
		p.apply(secret("creds", "CANARY-1"))
		p.kubectl("annotate", "secret/creds", "backup.example/was=CANARY-1")

		requireNoLeak(p.project, 0, "refresh")
		p.declare(secret("creds", "CANARY-1") + configMap("cm", "a"))
		requireNoLeak(p.project, 0, "deploy")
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

func TestDriftShowsNothingThatAChartHasMadeOfASecretInAProjectAndAWorkload(t *testing.T) {
	forCharts(t, func(t *testing.T, p charted) {
		p.chart("app", configMap("cm", "{{ .Values.password | lower | b32enc }}")+configMap("drawn", "x{{ randAlphaNum 20 }}"))
		p.use("{password: CANARY-1}")
		p.belay(0, "deploy")
		hidden := []string{p.get("configmap/cm", ".data.key"), p.get("configmap/drawn", ".data.key")}
		for _, name := range []string{"cm", "drawn"} {
			p.kubectl("patch", "configmap/"+name, "-p", `{"data": {"key": "edited"}}`)
		}

		shown := p.belay(2, "drift").stdout + p.belay(2, "plan").stdout
		for _, value := range hidden {
			require.NotContains(t, shown, value)
		}
	})
}

func TestASecretOfAFailedDeployIsNeverInClearInAProject(t *testing.T) {
	p := newInfra(t)
	declare := func(image, patience, variables string) {
		p.declare(resourceOf("pod", "kubernetes:apps/v1:Deployment", "", "metadata: {name: web, namespace: $NS, annotations: "+
			"{pulumi.com/timeoutSeconds: '"+patience+"'}}, "+
			"spec: {selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, "+
			"spec: {containers: [{name: main, image: "+image+", env: ["+variables+"]}]}}}"))
	}
	declare("shop:1", "90", "{name: A, value: plain}")
	p.belay(0, "deploy")
	declare(cluster.ImageNeverPulled, "3", "{name: A, value: {fn::secret: CANARY-1}}, {name: B, value: {fn::secret: CANARY-2}}")
	requireNoLeak(p.project, 1, "deploy")

	declare("shop:2", "90", "{name: A, value: plain}")
	// The old image is masked too whenever the engine's events mask the whole list of containers.
	require.Contains(t, requireNoLeak(p.project, 2, "plan").stdout, `"new": "shop:2"`)
	requireNoLeak(p.project, 0, "deploy")
	p.settled()
}

func TestASecretInASecretsAnnotationIsNeverInClearInAProject(t *testing.T) {
	p := newInfra(t)
	p.chart("app", secret("charted, annotations: {copy: '{{ .Values.word }}'}", "a"))
	for _, word := range []string{"{fn::secret: CANARY-1}", "{fn::secret: CANARY-2}"} {
		p.declare(
			resourceOf("app", "kubernetes:helm.sh/v4:Chart", "", "namespace: $NS, chart: ../charts/app, values: {word: "+word+"}"),
			resourceOf("own", "kubernetes:core/v1:Secret", "", "metadata: {name: own, namespace: $NS, annotations: {copy: "+word+"}}"))
		requireNoLeak(p.project, 2, "plan")
		requireNoLeak(p.project, 0, "deploy")
	}
	require.Equal(t, "CANARY-2", p.get("secret/own", ".metadata.annotations.copy"))
	requireNoLeak(p.project, 0, "refresh")
	p.belay(0, "plan")
}
