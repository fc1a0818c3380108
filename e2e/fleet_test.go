package e2e_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/e2e/proxy"
	"github.com/belay/belay/orchestrator/result"
)

func TestFleetOfTwentyOverTwoClusters(t *testing.T) {
	p := newProject(t)
	p.createNamespace(world.second)
	second := proxy.Start(world.second.URL, world.second.TLS())
	defer second.Close()
	require.NoError(t, world.second.WriteKubeconfig(p.path("second"), second.URL, world.second.Token))
	p.chart("app", configMap("{{ .Values.name }}", "{{ .Values.shared }}"))
	config := "project: $NS\ntemplates:\n" +
		"  app: {namespace: $NS, cluster: {context: local}, " +
		"workloads: {app: {wait: false, helm: {chart: charts/app, values: {shared: same}}}}}\nstacks:\n"
	want := map[string]result.Outcome{}
	for i := range 20 {
		// Odd stacks are on the second cluster. s02 comes after one of them, s04 after s02, and s06 after s08.
		name := fmt.Sprintf("s%02d", i)
		config += fmt.Sprintf("  %s: {extends: app, after: [%s], cluster: {kubeconfig: %s}, "+
			"workloads: {app: {helm: {release: %s, values: {name: %s}}}}}\n",
			name, map[int]string{2: "s01", 4: "s02", 6: "s08"}[i], []string{"kubeconfig", "second"}[i%2], name, name)
		want[name] = []result.Outcome{result.OK, result.PreflightFailed}[i%2]
	}
	want["s02"], want["s04"] = result.Skipped, result.Skipped
	p.write("belay.yaml", config)
	all := func(code int, args ...string) (names []string, outcomes map[string]result.Outcome) {
		outcomes = map[string]result.Outcome{}
		args = append(args, "--all", "--yes", "--parallel", "4", "--output", "json")
		for _, r := range p.start(p.binary, args...).expect(code).document.Stacks {
			names, outcomes[r.Name] = append(names, r.Name), r.Outcome
		}
		return names, outcomes
	}

	second.Inject(proxy.Drop)
	order, outcomes := all(3, "deploy", "--preflight-timeout", "0s")
	require.Equal(t, want, outcomes)
	require.Less(t, slices.Index(order, "s08"), slices.Index(order, "s06"))
	require.Less(t, p.get("configmap/s08", ".metadata.creationTimestamp"), p.get("configmap/s06", ".metadata.creationTimestamp")+"~")
	second.Inject(nil)
	all(0, "deploy")
	for parity, kubeconfig := range []string{world.first.Kubeconfig, world.second.Kubeconfig} {
		there := p.uids("configmaps", "--kubeconfig", kubeconfig)
		require.Len(t, there, 10)
		for name := range there {
			require.Equal(t, parity, int(name[len(name)-1]-'0')%2, "%s is on the wrong cluster", name)
		}
	}
	require.Equal(t, strings.TrimSpace(strings.Repeat("same ", 10)), p.get("configmaps", ".items[*].data.key"))

	var covered []string
	for shard := range 4 {
		names, _ := all(0, "drift", "--shard", fmt.Sprint(shard, "/4"))
		covered = append(covered, names...)
	}
	require.ElementsMatch(t, slices.Collect(maps.Keys(want)), covered)
	p.start(p.binary, "drift", "--all", "--shard", "4/4").expect(7)
}
