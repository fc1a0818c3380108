package orchestrator_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/repo"
)

// withPod returns a Deployment with more in its pods' spec, and in their container.
func withPod(pod, container string) string {
	manifest := strings.Replace(deployment("web", "shop:1"), "      containers:", "      "+pod+"\n      containers:", 1)
	return manifest + "          " + container + "\n"
}

func TestAFieldThatOnlyTheStackHoldsGoesWhateverTheRecordsRemember(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p *project) {
		earlier := withPod("nodeSelector: {a: b}", "env: [{name: A, value: a}]")
		p.declare(earlier)
		p.belay(0, "deploy")
		backup := p.backend.Contents("")

		p.declare(withPod("nodeSelector: {a: b}\n      hostname: debug", "env: [{name: A, value: a}, {name: DEBUG, value: x}]"))
		p.belay(0, "deploy")
		p.patchAs("operator", "deployment/web", "metadata: {labels: {theirs: x}}")
		p.unstore("")
		for key, content := range backup {
			p.store(key, content)
		}

		p.declare(earlier)
		require.Contains(t, p.belay(2, "plan").fields("Deployment", "web"), "spec.template.spec.hostname")
		p.deploysAndSettles()
		require.Empty(t, p.get("deployment/web", ".spec.template.spec.hostname"))
		require.Equal(t, "A", p.get("deployment/web", ".spec.template.spec.containers[0].env[*].name"))
		require.Equal(t, "x", p.get("deployment/web", ".metadata.labels.theirs"))
	})
}

func TestAKeyInAMapThatIsOneValueGoesToo(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.declare(withPod("nodeSelector: {a: b}", ""))
		p.belay(0, "deploy")
		baseline := p.stored(recordsDir + "baseline")
		p.declare(withPod("nodeSelector: {a: b, debug: x}", ""))
		p.belay(0, "deploy")

		p.store(recordsDir+"baseline", baseline)
		p.declare(withPod("nodeSelector: {a: b}", ""))
		p.deploysAndSettles()
		require.JSONEq(t, `{"a": "b"}`, p.get("deployment/web", ".spec.template.spec.nodeSelector"))
	})
}

func TestTheOrderOfVariablesThatReferToEachOtherIsDeclared(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p *project) {
		p.declare(withPod("", "env: [{name: USER, value: shop}, {name: DSN, value: $(USER)@db}]"))
		p.belay(0, "deploy")
		p.patch("deployment/web", "spec: {template: {spec: {containers: [{name: main, image: 'shop:1', "+
			"env: [{name: DSN, value: $(USER)@db}, {name: USER, value: shop}]}]}}}")

		p.belay(2, "drift")
		p.deploysAndSettles()
		require.Equal(t, "USER DSN", p.get("deployment/web", ".spec.template.spec.containers[0].env[*].name"))
	})
}

func TestAHooksConfigMapFollowsTheFiles(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.use(asRelease)
		declare := func(value string) {
			p.declare(configMap("plain", value) + configMap("conf, annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}", value) +
				hookConfigMap("on-upgrade", "pre-upgrade", "") + hookConfigMap("on-install", "pre-install", ""))
		}
		declare("1")
		p.deploysAndSettles()
		declare("2")
		p.belay(0, "deploy")
		p.belay(0, "undo")

		declare("1")
		for _, spoil := range []func(){
			func() {},
			func() { p.patch("configmap/conf", "data: {key: edited}") },
			func() { p.delete("configmap/conf") },
		} {
			spoil()
			p.belay(2, "plan")
			p.deploysAndSettles()
			require.Equal(t, "1", p.get("configmap/conf", ".data.key"))
		}

		p.patchAs("operator", "configmap/conf", "data: {key: issued}")
		p.patch("configmap/on-install", "data: {key: rotated}")
		p.belay(0, "plan")
	})
}

func TestAChartWithNoVersionStaysAtTheDeployedOne(t *testing.T) {
	t.Parallel() // It has no bubble, since the repository is a real server.
	p := newProject(t, newAdmin(t))
	p.options.Env = append(p.options.Env, "XDG_CACHE_HOME="+t.TempDir())
	repository := httptest.NewServer(http.FileServer(http.Dir(p.path("repo"))))
	defer repository.Close()

	publish := func(version string) {
		p.chart("db", configMap("a", version))
		p.edit("charts/db/Chart.yaml", "1.0.0", version)
		loaded, err := loader.Load(p.path("charts/db"))
		require.NoError(t, err)
		_, err = chartutil.Save(loaded, p.path("repo"))
		require.NoError(t, err)
		index, err := repo.IndexDirectory(p.path("repo"), repository.URL)
		require.NoError(t, err)
		require.NoError(t, index.WriteFile(p.path("repo/index.yaml"), 0o600))
	}
	publish("1.0.0")
	p.workloads("db: {helm: {chart: db, repo: '" + repository.URL + "'}}")
	p.belay(0, "deploy")

	publish("2.0.0")
	require.Contains(t, p.belay(0, "plan").warnings(), "stays at 1.0.0")
	p.belay(0, "lock")
	p.belay(0, "plan")
	p.belay(0, "lock", "--update")
	p.belay(0, "deploy")
	require.Equal(t, "2.0.0", p.get("configmap/a", ".data.key"))
}
