package e2e_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// asManifestAndChart runs a test twice. Its declare writes the files.
func asManifestAndChart(t *testing.T, test func(p *project, declare func(objects string))) {
	for name, workload := range map[string]string{
		"manifest": "{manifests: [charts/app/templates]}", "chart": "{helm: {chart: charts/app}}",
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t)
			p.workloads("app: " + workload)
			test(p, func(objects string) { p.chart("app", objects) })
		})
	}
}

func TestReplicasAreHandedToAnAutoscaler(t *testing.T) {
	asManifestAndChart(t, func(p *project, declare func(string)) {
		declare(strings.Replace(deployment("web", "shop"), "replicas: 1", "replicas: 3", 1))
		p.belay(0, "deploy")

		declare(strings.Replace(deployment("web", "shop"), "replicas: 1", "", 1) + strings.ReplaceAll(autoscaler, "NAME", "web"))
		deploysAndSettles(p)
		require.Equal(p.t, "3 1", p.get("deployment/web", ".spec.replicas} {.metadata.generation"), "it never scaled down")
	})
}

func TestOnlyWhatWasDeclaredLeaves(t *testing.T) {
	asManifestAndChart(t, func(p *project, declare func(string)) {
		declare(deployment("web", "shop") + "          env: [{name: OLD, value: a}]\n      serviceAccountName: default\n")
		p.belay(0, "deploy")
		p.apply("{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {template: {spec: {containers: "+
			"[{name: main, env: [{name: OLD, value: a}, {name: THEIRS, value: a}]}]}}}}", "--server-side", "--field-manager=injector")

		declare(deployment("web", "shop"))
		deploysAndSettles(p)
		require.Equal(p.t, "THEIRS", p.get("deployment/web", ".spec.template.spec.containers[0].env[*].name"))
		require.Empty(p.t, p.get("deployment/web", ".spec.template.spec.serviceAccountName"))
	})
}
