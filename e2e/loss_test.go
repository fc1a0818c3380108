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

// goDarkAtTheFirstDelete has the proxy answer every request from then on with a 404 page.
func goDarkAtTheFirstDelete(p *project) {
	var dark atomic.Bool
	p.proxy.Inject(func(w http.ResponseWriter, r *http.Request) bool {
		if deletes("/configmaps")(r) {
			dark.Store(true)
		}
		return dark.Load() && proxy.Page(http.StatusNotFound)(w, r)
	})
}

func TestAClusterThatGoesDarkInAProjectHasNotBeenDeleted(t *testing.T) {
	p := newInfra(t)
	p.declare(mapOn("", "a", "1"), inOcean("Tag", "red", "ams"))
	p.belay(0, "deploy")

	goDarkAtTheFirstDelete(p.project)
	doesNotPass(p.project, "destroy")
	p.proxy.Inject(nil)
	require.True(t, tracks(p.project, "a"))

	p.belay(0, "destroy", "--lock-timeout", "60s")
	require.Empty(t, p.uids("configmaps"))
}

func TestDeletesThatNoPreviewShowsPassTheGateInAProject(t *testing.T) {
	p := newInfra(t)
	p.chart("app", "{{ range until (int .Values.count) }}\n"+configMap("'cm-{{ . }}'", "a")+"{{ end }}")
	release := func(values string) string {
		return resourceOf("app", "kubernetes:helm.sh/v3:Release", "",
			"name: app, namespace: $NS, chart: ../charts/app, values: "+values)
	}
	p.declare(release("{count: 8}"))
	p.belay(0, "deploy")

	p.declare(mapOn("", "first", "1"), release(`{count: 1, unknown: "${first.id}"}`))
	p.fails(4, result.ReasonMaxDeletes, "deploy", "--max-deletes 7")
	require.Len(t, p.uids("configmaps"), 9)

	p.declare(mapOn("", "first", "1"), mapOn("", "second", "1"), release(`{count: 7, unknown: "${second.id}"}`))
	require.Equal(t, "applied", p.belay(0, "deploy").results()["ConfigMap/cm-7"])
	require.Empty(t, p.liveUID("configmap/cm-7"))
}

func TestEqualInputsAreNoRenameInAProject(t *testing.T) {
	p := newInfra(t)
	tenant := func(name string) string {
		return resourceOf(name, "kubernetes:core/v1:Namespace", "", "metadata: {labels: {test: $NS}}")
	}
	p.declare(tenant("acme"))
	p.belay(0, "deploy")

	p.declare(tenant("globex"))
	p.fails(4, result.ReasonProtected, "deploy", "Namespace/acme-")
}

// TestAJobThatHasRunAndGoneRunsAgainOnlyWhenItChanges is for the real provider. The orchestrator's tests have every source.
func TestAJobThatHasRunAndGoneRunsAgainOnlyWhenItChanges(t *testing.T) {
	forSources(t, []source{asProgram}, func(t *testing.T, p declaring) {
		const anHour = "ttlSecondsAfterFinished: 3600"
		p.declare(configMap("cm", "a") + job("migrate", "db:1", anHour))
		p.belay(0, "deploy")
		p.kubectl("delete", "job/migrate")

		p.declare(configMap("cm", "b") + job("migrate", "db:1", anHour))
		p.belay(0, "refresh")
		p.belay(0, "deploy")
		require.Empty(t, p.liveUID("job/migrate"))

		p.declare(configMap("cm", "b") + job("migrate", "db:2", anHour))
		p.belay(0, "deploy")
		require.NotEmpty(t, p.liveUID("job/migrate"))
	})
}

func TestASchemaInsideAChartLosesNoFieldInAProjectAndAWorkload(t *testing.T) {
	forCharts(t, func(t *testing.T, p charted) {
		p.chart("app", strings.Replace(crd("v1"), "x-kubernetes-preserve-unknown-fields: true",
			"properties: {spec: {type: object, properties: {other: {type: string} "+
				"{{ if .Values.size }}, size: {type: integer} {{ end }} } } }", 1))
		p.use("{size: true}")
		p.belay(0, "deploy")
		p.apply(widget("theirs", "v1"))

		p.use("{size: false}")
		p.fails(4, result.ReasonProtected, "deploy", "Widget/$NS/theirs: spec.size")
		require.Equal(t, "1", p.get("widgets.$NS.example/theirs", ".spec.size"))
	})
}
