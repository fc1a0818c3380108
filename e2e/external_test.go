package e2e_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/e2e/proxy"
	"github.com/belay/belay/orchestrator/result"
)

// keptKey matches the key of belay's records in a provider that has no other internal settings. An export of belay's lacks it.
var keptKey = regexp.MustCompile(`"__internal":\s*\{\s*"belayKey":\s*\{[^{}]*\{[^{}]*\}[^{}]*\}\s*\},?`)

func TestStockPulumiReadsAStackAndImportsASnapshot(t *testing.T) {
	p := newProject(t)
	p.write("k8s/all.yaml", configMap("a", "a")+secret("s", "hunter22"))
	p.belay(0, "deploy")
	resources := func(export string) string {
		var parsed struct {
			Deployment struct{ Resources json.RawMessage }
		}
		require.NoError(t, json.Unmarshal([]byte(export), &parsed))
		return string(parsed.Deployment.Resources)
	}
	ours := resources(p.start(p.binary, "export", "dev").expect(0).stdout)
	require.JSONEq(t, ours, keptKey.ReplaceAllString(resources(p.pulumi(0, "stack", "export").stdout), ""))
	require.Contains(t, p.pulumi(0, "stack", "export", "--show-secrets").stdout, "aHVudGVyMjI=")

	id := p.belay(0, "forget").Snapshot
	p.write("snapshot.json", p.start(p.binary, "export", "dev", "--snapshot", id).expect(0).stdout)
	p.pulumi(0, "stack", "import", "--file", p.path("snapshot.json"))
	require.Len(t, p.entries(), 4)
	require.Empty(t, p.belay(0, "refresh").Changes)
}

func TestPlainStackIsGuardedThenAdopted(t *testing.T) {
	p := newProgram(t, "many")
	p.write("group.yaml", crd("v1")+widget("w1", "v1")+widget("w2", "v1"))
	p.edit("kubeconfig", "    user: local", "    user: local\n    namespace: $NS")
	plainUp(p, "KUBECONFIG="+p.path("kubeconfig"))
	uids := func() map[string]string {
		all := p.uids("configmaps,widgets.$NS.example")
		all["crd"] = p.get("crd/widgets.$NS.example", ".metadata.uid")
		return all
	}
	before := uids()
	require.Len(t, before, 203)

	withCLI(p)
	p.fails(4, result.ReasonNotAdopted, "refresh", "belay adopt dev")
	p.set("external: true")
	p.fails(7, result.ReasonInput, "deploy", "external")
	p.belay(0, "preflight")
	p.belay(0, "drift")
	p.kubectl("patch", "widgets.$NS.example/w1", "--type=merge", "-p", `{"spec":{"size":2}}`)
	p.belay(0, "refresh")
	require.Equal(t, []string{"changed Widget/w1"}, p.belay(2, "drift").changes(), "a refresh does not hide it")
	entries := p.entries()
	p.proxy.Inject(proxy.ToProvider("/widgets/w2", proxy.NotFound))
	p.fails(5, result.ReasonUnconfirmed, "refresh", "w2 exists")
	require.Equal(t, entries, p.entries())
	p.proxy.Inject(nil)
	require.NotEmpty(t, p.belay(0, "snapshots").Snapshots)
	require.Len(t, p.belay(0, "status").Runs, 3)
	p.pulumi(0, "stack", "export")

	p.proxy.Switch(world.second.URL)
	p.fails(3, result.ReasonWrongCluster, "refresh")
	p.fails(3, result.ReasonWrongCluster, "adopt")
	p.proxy.Switch(world.first.URL)
	require.Len(t, p.belay(2, "adopt", "--dry-run").Changes, 203)
	require.Equal(t, entries, p.entries())
	require.NotEmpty(t, p.belay(0, "adopt").Snapshot)

	p.stack("")
	useProgram(p, "many")
	p.belay(0, "deploy", "--max-deletes", "0")
	require.Equal(t, before, uids())
	require.Equal(t, "1", p.get("widgets.$NS.example/w1", ".spec.size"))
	p.belay(0, "plan")
	p.belay(0, "drift")
}

func TestOwnersRefreshDropsLiveEntries(t *testing.T) {
	p := newProgram(t, "listed")
	p.write("listed.txt", "first a plain\nsecond a plain\n")
	p.edit("kubeconfig", "    user: local", "    user: local\n    namespace: $NS")
	p.env = append(p.env, "KUBECONFIG="+p.path("kubeconfig"))
	plainUp(p)
	withCLI(p)
	p.set("external: true")
	entries := p.entries()
	blindRefresh := func() {
		p.proxy.Inject(proxy.ToProvider("/configmaps/", proxy.NotFound))
		p.pulumi(0, "refresh", "--yes", "--skip-preview")
		p.proxy.Inject(nil)
	}

	blindRefresh()
	lost := p.belay(2, "drift")
	require.Equal(t, []string{"lost ConfigMap/first", "lost ConfigMap/second"}, lost.changes())
	p.proxy.Switch(world.second.URL)
	p.fails(3, result.ReasonWrongCluster, "drift")
	p.proxy.Switch(world.first.URL)

	backups := p.belay(0, "snapshots").Backups
	require.Len(t, backups, 2)
	require.Equal(t, -2, backups[0].Change)
	require.Contains(t, lost.Warnings[0], "`belay rollback dev --to "+backups[1].ID+"`")
	require.Contains(t, p.belay(0, "rollback", "--to", backups[1].ID).Warnings[0], "a pulumi refresh")
	require.Len(t, p.entries(), len(entries))
	p.belay(0, "drift")

	saved := p.belay(0, "snapshot").Snapshot
	require.Equal(t, saved, p.belay(0, "snapshots").Snapshots[0].ID)
	p.kubectl("delete", "configmap/first")
	p.pulumi(0, "refresh", "--yes", "--skip-preview")
	require.Equal(t, []string{"missing ConfigMap/first"}, p.belay(2, "drift").changes(), "no refresh hides it")

	blindRefresh()
	require.Contains(t, p.belay(2, "drift").changes(), "lost ConfigMap/second")
}

func TestExternalStackOverTwoClustersAndACloud(t *testing.T) {
	p := newProgram(t, "explicit:cloud")
	cloud := serveGoogle(p)
	second := proxy.Start(world.second.URL, world.second.TLS())
	defer second.Close()
	p.createNamespace(world.second)
	p.write("first.kubeconfig", p.read("kubeconfig"))
	require.NoError(t, world.first.WriteKubeconfig(p.path("second.kubeconfig"), second.URL, world.first.Token))
	plainUp(p)
	withCLI(p)
	p.fails(3, result.ReasonWrongCluster, "adopt", "provider second")
	p.write("belay.yaml", "project: $NS\nstacks: {dev: {external: true}}\n")
	p.belay(0, "refresh")
	p.belay(0, "drift")

	second.Switch(world.first.URL)
	p.fails(3, result.ReasonWrongCluster, "refresh", "provider second")
	second.Switch(world.second.URL)

	cloud.update(func() { clear(cloud.clusters) })
	p.follow(p.fails(5, result.ReasonUnconfirmed, "refresh", "no way to check", "Cluster/other-cloud", "--max-shrink 1"))
	require.Equal(t, []string{"restore Cluster/other-cloud"}, p.belay(0, "rollback").changes())
	plainUp(p)

	p.edit(p.expand(stateFile), `"version":"3.246.0"`, `"version":"3.999.0","fromTheFuture":true`)
	magic := func(version string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(version))) }
	p.edit(p.expand(stateFile), magic("3.246.0"), magic("3.999.0"))
	state := p.read(stateFile)
	p.fails(4, result.ReasonNewerState, "refresh", "3.999.0", "engine.pulumi")
	p.fails(4, result.ReasonNewerState, "preflight")
	require.Contains(t, p.belay(2, "drift").stdout, "other-cloud")
	require.Equal(t, state, p.read(stateFile))
}

func TestAdoptFromExplicitProvidersIntoWorkloads(t *testing.T) {
	p := newProgram(t, "explicit")
	p.write("first.kubeconfig", p.read("kubeconfig"))
	p.write("second.kubeconfig", p.read("kubeconfig"))
	plainUp(p)
	uids := p.uids("configmaps")
	withCLI(p)
	p.workloads("app: {manifests: [k8s/]}")
	p.write("k8s/all.yaml", configMap("first", "a")+configMap("second", "b"))
	p.fails(4, result.ReasonNotAdopted, "preflight")
	p.follow(p.fails(4, result.ReasonNotAdopted, "deploy"))
	requireNoCanary(t, "the adopted state", p.read(stateFile))
	require.Equal(t, []string{"update ConfigMap/second"}, p.belay(0, "deploy", "--max-deletes", "0").changes())
	require.Equal(t, uids, p.uids("configmaps"))
	p.belay(0, "refresh")
}
