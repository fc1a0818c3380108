package orchestrator_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAHandEditIsDriftIfItChangesWhatAnObjectDoes(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p *project) {
		p.declare(deployment("web", "shop:1"))
		p.belay(0, "deploy")

		p.patch("deployment/web", "{metadata: {labels: {a: b}}, spec: {template: {metadata: {annotations: {note: seen}}}}}")
		require.Len(t, p.belay(0, "drift").HandEdits, 1)

		p.patch("deployment/web", "spec: {template: {spec: {containers: [{name: main, image: 'shop:1', command: [sleep]}]}}}")
		drifted := p.belay(2, "drift")
		require.Contains(t, drifted.fields("Deployment", "web"), "spec.template.spec.containers[name=main].command")
		require.Contains(t, drifted.warnings(), "no deploy changes them")
		p.belay(0, "deploy")
		p.belay(2, "drift")

		p.set("handEdits: report")
		require.Len(t, p.belay(0, "drift").HandEdits[0].Fields, 3)
	})
}

func TestAnUpdateLeavesWhatWasAddedByHand(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p *project) {
		p.declare(configMap("cm", "1"))
		p.belay(0, "deploy")
		p.patch("configmap/cm", "data: {key: edited, added: by-hand}")

		p.declare(configMap("cm", "2"))
		p.belay(0, "deploy")
		require.Equal(t, "2", p.get("configmap/cm", ".data.key"))
		require.Equal(t, "by-hand", p.get("configmap/cm", ".data.added"))
	})
}

func TestDriftKeepsWatchingAfterADeployHasDied(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p *project) {
		p.declare(configMap("old", "1") + configMap("kept", "1") + configMap("leaving", "1"))
		p.belay(0, "deploy")
		p.declare(configMap("old", "2") + configMap("kept", "2") + configMap("new", "2"))
		p.killAt(deletes("/configmaps/leaving"), "deploy")
		p.fault = nil

		p.delete("configmap/leaving")
		require.Contains(t, p.belay(0, "drift").warnings(), "did not finish")

		p.patch("configmap/old", "data: {key: edited}")
		p.patch("configmap/new", "data: {key: edited}")
		p.delete("configmap/kept")
		require.Equal(t, []string{"changed ConfigMap/new", "changed ConfigMap/old", "missing ConfigMap/kept"},
			p.belay(2, "drift").changes())
	})
}

func TestWhatAFailedDeployHasNotMadeIsNotReady(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p *project) {
		p.declare(configMap("made", "1") + deployment("web", "shop:1"))
		p.fault = answering(func(r request) bool { return on("/deployments")(r) && r.writes() }, rejectsWith("no room"))
		p.belay(1, "deploy")
		p.fault = nil

		p.belay(0, "drift")
		unhealthy := p.belay(2, "drift", "--health")
		require.Equal(t, []string{"unready Deployment/web"}, unhealthy.changes())
		require.Contains(t, unhealthy.Changes[0].Note, "revision 1 did not succeed")

		p.belay(0, "deploy")
		p.belay(0, "drift", "--health")
	})
}
