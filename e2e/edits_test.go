package e2e_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/orchestrator/result"
)

func TestAPatchOfAChartKeepsWhatTheChartHasDrawn(t *testing.T) {
	p := newProject(t)
	p.workloads("app: {helm: {chart: charts/app}, patches: [{target: {kind: Deployment}, path: patch.yaml}]}")
	p.chart("app", deployment("web", "shop:1")+secret("drawn", "{{ randAlphaNum 9 }}"))
	p.write("patch.yaml", "spec: {replicas: 2}")
	p.belay(0, "deploy")
	drawn := p.get("secret/drawn", ".data")

	p.write("patch.yaml", "- {op: replace, path: /spec/replicas, value: 3}")
	require.Equal(t, []string{"update Deployment/web", "update Release/app"}, p.belay(0, "deploy").changes())
	require.Equal(t, "3 "+drawn, p.get("deployment/web", ".spec.replicas")+" "+p.get("secret/drawn", ".data"))
	require.Contains(t, p.helm("get", "manifest", "app"), "replicas: 3")
	p.belay(0, "plan")

	p.edit("belay.yaml", "kind: Deployment", "kind: Deploymnet")
	p.fails(7, result.ReasonInput, "deploy", "belay.yaml:", "matches no object")
}

func TestPodsRestartWhenTheirConfigChanges(t *testing.T) {
	const checksum = `.spec.template.metadata.annotations.belay/config-checksum`
	user := strings.Replace(deployment("web", "shop:1"), "resources:",
		"envFrom: [{secretRef: {name: creds}}]\n          resources:", 1)
	p, twin := newProject(t), newSerialProject(t)
	for _, p := range []*project{p, twin} {
		p.workloads("config: {manifests: [config.yaml]}", "web: {manifests: [k8s/], restartOnChange: true}")
		p.write("config.yaml", secret("creds", "1234")+configMap("unused", "a"))
		p.write("k8s/all.yaml", user+deployment("other", "shop:1"))
		p.belay(0, "deploy")
	}
	first := p.get("deployment/web", checksum)
	require.NotEqual(t, first, twin.get("deployment/web", checksum))

	p.write("config.yaml", secret("creds", "1234")+configMap("unused", "b"))
	require.Equal(t, []string{"update ConfigMap/unused"}, p.belay(0, "deploy").changes())

	p.write("config.yaml", secret("creds", "5678")+configMap("unused", "b"))
	p.belay(0, "plan", "--only", "web")
	require.Equal(t, []string{"update Deployment/web", "update Secret/creds"}, p.belay(0, "deploy").changes())
	p.belay(0, "undo")
	require.Equal(t, first, p.get("deployment/web", checksum))
}

func TestReadyWhenJudgesACustomResource(t *testing.T) {
	p := newProject(t)
	p.workloads(`app: {manifests: [k8s/], readyWhen: [{kind: Widget, ready: "status.phase == 'Up'",
  failed: "status.phase == 'Broken'"}]}`)
	p.write("k8s/all.yaml", crd("v1")+widget("w", "v1"))
	phase := func(name string) {
		p.kubectl("patch", "widgets.$NS.example/w", "--type=merge", "-p", `{"status":{"phase":"`+name+`"}}`)
	}

	p.fails(1, result.ReasonNotReady, "deploy --timeout 2s", "not yet status.phase == 'Up'")
	phase("Broken")
	p.fails(1, result.ReasonNotReady, "deploy --timeout 10m", "has failed")
	phase("Up")
	p.belay(0, "deploy")

	p.edit("belay.yaml", "== 'Up'", "= 'Up'")
	p.fails(7, result.ReasonInput, "validate", "belay.yaml:", "column")
}
