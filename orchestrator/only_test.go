package orchestrator_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/orchestrator/result"
)

func TestOnlyLeavesOtherWorkloadsAndWhatMovesBetweenThem(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.workloads("a: {manifests: [a.yaml]}", "b: {manifests: [b.yaml]}", "c: {helm: {chart: charts/c}}")
		p.set("guards: {maxDeletes: 9}")
		p.write("a.yaml", configMap("a", "1")+configMap("moves", "1")+configMap("a-goes", "1"))
		p.write("b.yaml", configMap("b", "1")+configMap("b-goes", "1"))
		p.chart("c", configMap("c", "1"))
		p.belay(0, "deploy")
		moves := p.get("configmap/moves", ".metadata.uid")

		p.write("a.yaml", configMap("a", "2"))
		p.write("b.yaml", configMap("b", "2")+configMap("moves", "2"))
		p.chart("c", configMap("c", "2"))
		p.fails(7, result.ReasonInput, "deploy --only d", "a, b, c")
		require.Equal(t, []string{"delete ConfigMap/a-goes", "update ConfigMap/a"}, p.belay(0, "deploy", "--only", "a").changes())
		p.belay(0, "drift")
		require.Equal(t, []string{"delete ConfigMap/b-goes", "update ConfigMap/b", "update ConfigMap/moves"},
			p.belay(0, "deploy", "--only", "b").changes())
		require.Equal(t, moves, p.get("configmap/moves", ".metadata.uid"))

		p.belay(0, "forget", "--only", "a")
		p.belay(0, "destroy", "--only", "c")
		require.Equal(t, "2 2 2", p.get("configmaps", ".data.key"))
		p.belay(0, "destroy")
		require.Equal(t, []string{"ConfigMap/a"}, slices.Collect(maps.Keys(p.uids("configmaps"))))
	})
}

func TestDestroyOfAWorkloadSparesWhatOthersDeclareNow(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.workloads("a: {manifests: [a.yaml]}", "b: {manifests: [b.yaml], dependsOn: [a]}", "c: {helm: {chart: charts/c, release: c}}")
		p.write("a.yaml", configMap("a", "1")+configMap("moves", "1"))
		p.write("b.yaml", configMap("b", "1"))
		p.chart("c", configMap("c", "1"))
		p.belay(0, "deploy")

		p.remove("a.yaml")
		p.write("b.yaml", configMap("b", "2")+configMap("moves", "2"))
		p.edit("belay.yaml", "c: {helm", "renamed: {helm")
		destroyed := p.belay(0, "destroy", "--only", "a", "--only", "c")
		require.Equal(t, []string{"delete ConfigMap/a"}, destroyed.changes())
		require.Contains(t, destroyed.warnings(), "b stays, and depends on one that goes")
		require.Equal(t, "1 1 1", p.get("configmaps", ".data.key"))
	})
}
