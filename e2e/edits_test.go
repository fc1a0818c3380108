package e2e_test

import (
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
