package e2e_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/e2e/proxy"
	"github.com/belay/belay/orchestrator/result"
)

func TestEitherToolDeploysAProjectNext(t *testing.T) {
	p := newInfra(t)
	password := resourceOf("s", "kubernetes:core/v1:Secret", "",
		`metadata: {name: s, namespace: $NS}, stringData: {p: "${password}"}`)
	config := "config: {password: {type: string, secret: true}}"
	p.declare(mapOn("", "a", "1"), password, config)
	p.pulumi("config", "set", "--secret", "password", "CANARY-one")
	p.up()
	p.remove("belay.yaml")
	p.start(p.binary, "init").expect(0)
	p.settled()

	p.declare(mapOn("", "a", "2"), mapOn("", "b", "1"), password, config, `outputs: {uid: "${b.metadata.uid}"}`)
	p.pulumi("config", "set", "--secret", "password", "CANARY-two")
	deploy := p.belay(0, "deploy")
	require.Equal(t, []string{"create ConfigMap/b", "update ConfigMap/a", "update Secret/s"}, deploy.changes())
	require.JSONEq(t, `"`+p.get("configmap/b", ".metadata.uid")+`"`, string(deploy.Outputs["uid"]))
	requireNoCanary(t, "the output", deploy.stdout+deploy.stderr)
	p.settled()

	p.declare(mapOn("", "b", "2"), mapOn("", "c", "1"), password, config)
	p.up()
	require.Equal(t, "2", p.get("configmap/b", ".data.key"))
	p.settled()

	p.kubectl("patch", "configmap/b", "-p", `{"data":{"key":"by hand"}}`)
	p.kubectl("delete", "configmap/c")
	require.Equal(t, []string{"changed ConfigMap/b", "missing ConfigMap/c"}, p.belay(2, "drift").changes())
	p.belay(0, "deploy")
	require.Equal(t, "2 1", p.get("configmap/b", ".data.key")+" "+p.get("configmap/c", ".data.key"))
	p.settled()

	p.proxy.Inject(proxy.ToProvider("/configmaps/", proxy.NotFound))
	p.fails(5, result.ReasonUnconfirmed, "refresh", "b exists")
	p.proxy.Inject(nil)
	p.belay(0, "destroy")
	require.Empty(t, p.uids("configmaps,secrets"))
	for file, content := range p.files(".belay") {
		requireNoCanary(t, file, content)
	}
	p.up()
	p.settled()
}

func TestProjectKeepsItsObjects(t *testing.T) {
	p := newInfra(t)
	gone := proxy.Start(world.first.URL, world.first.TLS())
	p.declare(p.providerAt("old", gone.URL), mapOn("old", "a", "1"), mapOn("", "b", "1"))
	p.write("belay.yaml", p.read("belay.yaml")+"    guards: {maxDeletes: 0}\n")
	p.up()
	uids := p.uids("configmaps")
	gone.Close()

	for _, program := range []struct {
		what  string
		lines []string
	}{
		{"a new address", []string{p.providerAt("old", world.first.URL), mapOn("old", "a", "1"), mapOn("", "b", "1")}},
		{"another provider", []string{p.providerAt("new", p.proxy.URL), mapOn("new", "a", "1"), mapOn("new", "b", "2")}},
		{"the default provider", []string{mapOn("", "a", "3"), mapOn("", "b", "3")}},
	} {
		p.declare(program.lines...)
		p.belay(0, "deploy")
		require.Equal(t, uids, p.uids("configmaps"), program.what)
		p.settled()
	}

	p.declare(mapOn("", "a", "4"))
	p.fails(4, result.ReasonMaxDeletes, "deploy", "--max-deletes 1")
	p.up()
	require.Equal(t, "4", p.get("configmap/a", ".data.key"), "plain Pulumi can change what belay has moved")
}

func TestProjectOverTwoClusters(t *testing.T) {
	p := newInfra(t)
	p.createNamespace(world.second)
	second := proxy.Start(world.second.URL, world.second.TLS())
	defer second.Close()
	p.write("belay.yaml", "project: $NS\nstacks: {dev: {program: infra}}\n")
	onSecond := func(path string) string {
		return p.kubectl("--kubeconfig", world.second.Kubeconfig, "get", "configmap/twin", "--ignore-not-found", "-o",
			"jsonpath={"+path+"}")
	}
	one, two := p.providerAt("one", p.proxy.URL), p.providerAt("two", second.URL)

	p.declare(mapOn("", "a", "1"))
	p.fails(7, result.ReasonInput, "deploy", "never uses the current context", "cluster.context")

	p.declare(one, two, mapOn("one", "twin", "1"), mapOn("two", "twin", "2"))
	changes := p.belay(0, "deploy").Changes
	require.ElementsMatch(t, []string{p.proxy.URL, second.URL}, []string{changes[0].Cluster, changes[1].Cluster})
	require.Equal(t, "1 2", p.get("configmap/twin", ".data.key")+" "+onSecond(".data.key"))
	p.settled()
	uid := onSecond(".metadata.uid")

	p.kubectl("--kubeconfig", world.second.Kubeconfig, "patch", "configmap/twin", "-p", `{"data":{"key":"1"}}`)
	drifted := p.belay(2, "drift").Changes
	require.Len(t, drifted, 1)
	require.Equal(t, second.URL, drifted[0].Cluster)
	p.belay(0, "deploy")

	second.Inject(proxy.ToProvider("/configmaps/", proxy.NotFound))
	p.fails(5, result.ReasonUnconfirmed, "refresh", "twin exists")
	second.Inject(nil)
	second.Switch(world.first.URL)
	p.fails(3, result.ReasonWrongCluster, "deploy", "provider two")
	second.Switch(world.second.URL)

	forgotten := p.belay(0, "forget", "ConfigMap/"+p.ns+"/twin")
	require.Len(t, forgotten.Changes, 2, "the name stands for the object on each cluster")
	require.False(t, tracks(p.project, "twin"))
	p.belay(0, "rollback", "--to", forgotten.Snapshot)

	p.declare(one, two, mapOn("one", "twin", "1"), mapOn("two", "twin", "2"), mapOn("one", "pair", "1"))
	p.belay(0, "deploy")
	before := p.belay(0, "snapshot").Snapshot
	p.declare(one, two, mapOn("one", "twin", "1"), mapOn("two", "twin", "2"), mapOn("one", "pair", "1"), mapOn("two", "pair", "1"))
	p.belay(0, "deploy")
	p.fails(4, result.ReasonWouldShrink, "rollback --to "+before, "ConfigMap/$NS/pair")
	p.settled()

	p.declare(one, p.providerAt("two", world.first.URL), mapOn("one", "twin", "1"), mapOn("one", "pair", "1"),
		mapOn("two", "other", "2"))
	p.follow(p.fails(4, result.ReasonForeignProvider, "deploy --max-deletes 9", "provider two", "another cluster"))
	p.belay(0, "deploy")
	require.Equal(t, uid, onSecond(".metadata.uid"))
	require.Len(t, p.uids("configmaps"), 3)
	p.settled()
}

func TestProjectMakesItsOwnCluster(t *testing.T) {
	p := newInfra(t)
	p.write("belay.yaml", "project: $NS\nstacks: {dev: {program: infra}}\n")
	whileOceanHas(p.project, "prod")
	base := func(region string) []string {
		return []string{inOcean("KubernetesCluster", "prod", region), mapOn("made", "a", "1"),
			resourceOf("made", "pulumi:providers:kubernetes", "", `kubeconfig: "${prod.kubeconfig}"`)}
	}

	p.declare(append(base("ams"), inOcean("Volume", "data", "ams"), inOcean("Tag", "red", "ams"), inOcean("Tag", "blue", "ams"))...)
	require.Len(t, p.belay(2, "plan").Changes, 5)
	require.Len(t, p.belay(0, "deploy").Changes, 5)
	require.Equal(t, "1", p.get("configmap/a", ".data.key"))
	p.settled()

	p.declare(append(base("ams"), inOcean("Volume", "data", "ams"))...)
	p.follow(p.fails(4, result.ReasonMaxDeletes, "deploy", "--max-deletes 2"))
	require.False(t, oceanHas(p.project, "red"))

	p.declare(append(base("fra"), inOcean("Volume", "data", "ams"))...)
	p.fails(4, result.ReasonProtected, "deploy --max-deletes 9", "KubernetesCluster/prod")
	p.declare(base("ams")...)
	p.fails(4, result.ReasonProtected, "deploy", "Volume/data")
	require.True(t, oceanHas(p.project, "data"))

	p.follow(p.fails(4, result.ReasonProtected, "destroy", "Volume/data", "KubernetesCluster/prod"))
	require.False(t, oceanHas(p.project, "prod"))
	require.Empty(t, p.uids("configmaps"))
	p.belay(0, "deploy")
	p.settled()
}

func TestSavedPlanOfAProject(t *testing.T) {
	p := newInfra(t)
	p.declare(mapOn("", "a", "1"), inOcean("Tag", "red", "ams"))
	p.belay(2, "plan", "--out", "saved")
	p.declare(mapOn("", "a", "2"), inOcean("Tag", "red", "ams"))
	p.fails(4, result.ReasonStalePlan, "deploy --plan saved")
	p.declare(mapOn("", "a", "1"), inOcean("Tag", "red", "ams"))
	p.belay(0, "deploy", "--plan", "saved")
	require.True(t, oceanHas(p.project, "red"))

	drawn := resourceOf("drawn", "kubernetes:core/v1:ConfigMap", "", "metadata: {namespace: $NS}")
	p.declare(mapOn("", "a", "${drawn.metadata.name}"), drawn, inOcean("Tag", "red", "ams"),
		`outputs: {uid: "${drawn.metadata.uid}"}`)
	p.belay(0, "deploy")
	p.declare(mapOn("", "a", "1"), inOcean("Tag", "red", "ams"))
	p.belay(0, "deploy")
	p.declare(mapOn("", "a", "1"), mapOn("", "b", "${drawn.metadata.name}"), drawn, inOcean("Tag", "red", "ams"))
	p.belay(2, "plan", "--out", "saved")
	p.belay(0, "deploy", "--plan", "saved")
	p.declare(mapOn("", "a", "1"), inOcean("Tag", "red", "ams"))
	p.belay(0, "deploy", "--max-deletes", "2")
}

func TestChartsAndPatchesInAProject(t *testing.T) {
	p := newInfra(t)
	p.chart("release", configMap("from-release", "{{ .Values.value }}"))
	p.chart("plain", configMap("from-chart", "{{ .Values.value }}"))
	p.apply(configMap("theirs", "theirs"))
	program := func(value string) []string {
		return []string{
			resourceOf("r", "kubernetes:helm.sh/v3:Release", "",
				"name: r, chart: ../charts/release, namespace: $NS, values: {value: "+value+"}"),
			resourceOf("c", "kubernetes:helm.sh/v4:Chart", "", "chart: ../charts/plain, namespace: $NS, values: {value: "+value+"}"),
			resourceOf("p", "kubernetes:core/v1:ConfigMapPatch", "", "metadata: {name: theirs, namespace: $NS}, data: {ours: "+value+"}"),
		}
	}
	values := func() string {
		return p.get("configmap/from-release", ".data.key") + p.get("configmap/from-chart", ".data.key") + p.get("configmap/theirs",
			".data.ours")
	}

	p.declare(program("a")...)
	p.up()
	p.settled()
	p.declare(program("b")...)
	p.belay(0, "deploy")
	require.Equal(t, "bbb", values())
	p.settled()
	p.declare(program("c")...)
	p.up()
	require.Equal(t, "ccc", values())
	p.settled()

	p.kubectl("delete", "configmap/from-release")
	require.Equal(t, []string{"missing ConfigMap/from-release"}, p.belay(2, "drift").changes())
	p.belay(0, "deploy")
	require.Equal(t, "ccc", values())
	p.belay(0, "destroy")
	require.Empty(t, values())
	require.Equal(t, "theirs", p.get("configmap/theirs", ".data.key"))
}

func TestKilledDeployOfAProject(t *testing.T) {
	p := newInfra(t)
	p.declare(mapOn("", "a", "1"))
	p.belay(0, "deploy")
	p.declare(mapOn("", "a", "1"), mapOn("", "b", "1"))
	reached, release := p.holdAt(providerWrites("/configmaps"))
	run := p.launch("deploy")
	p.reach(reached)
	require.NoError(t, run.Process.Signal(syscall.SIGKILL))
	release()
	run.wait()

	p.belay(0, "deploy")
	require.Len(t, p.uids("configmaps"), 2)
	p.settled()
}

func TestProjectSaysWhatIsMissing(t *testing.T) {
	p := newInfraOn(newProject(t), "")
	p.declare(mapOn("", "a", "1"))
	p.fails(7, result.ReasonInput, "deploy", "`pulumi stack init dev`")
	p.pulumi("stack", "init")

	for _, missing := range []struct{ program, hint string }{
		{"pulumi-resource-kubernetes", "pulumi plugin install resource kubernetes"},
		{"pulumi-language-yaml", "Install pulumi-language-yaml"},
		{"pulumi", "Pulumi CLI. Install it"},
	} {
		require.NoError(t, os.Remove(p.path("bin/"+missing.program)))
		p.fails(7, result.ReasonInput, "plan", missing.hint)
	}
}

func TestAwkwardRenamesInAProject(t *testing.T) {
	p := newInfra(t)
	p.env = append(p.env, "PULUMI_K8S_ENABLE_CONFIGMAP_MUTABLE=false")
	named := func(resource, name, value string) string {
		return strings.Replace(mapOn("", name, value), name, resource, 1)
	}
	protected := func(resource string) string {
		return strings.Replace(named(resource, "c", "1"), "options: {", "options: {protect: true", 1)
	}
	p.declare(named("x", "a", "1"), named("y", "b", "1"), protected("z"))
	p.up()
	uids := p.uids("configmaps")

	p.declare(named("y", "a", "1"), named("x", "b", "1"), protected("z"))
	p.fails(4, result.ReasonStillDeclared, "deploy --max-deletes 9", "names that neither has had")

	p.declare(named("x", "a", "1"), named("y", "b", "1"), protected("kept"))
	require.Contains(t, strings.Join(p.belay(2, "plan").Warnings, ""), "z is now kept")
	p.belay(0, "deploy")
	require.Equal(t, uids, p.uids("configmaps"))

	p.declare(named("edited", "a", "2"), named("y", "b", "1"), protected("kept"))
	require.Equal(t, []string{"replace ConfigMap/a"}, p.belay(0, "deploy").changes())
	require.Equal(t, "2", p.get("configmap/a", ".data.key"))
	p.settled()
}

func TestACreateWhoseAnswerIsLostIsKeptByEitherTool(t *testing.T) {
	p := newInfra(t)
	p.declare(mapOn("", "a", "${password}"), "config: {password: {type: string, secret: true}}")
	p.pulumi("config", "set", "--secret", "password", "CANARY-one")
	p.proxy.Inject(proxy.ToProvider("/configmaps/a", func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method != http.MethodPatch || r.URL.Query().Has("dryRun") {
			return false
		}
		p.proxy.Forward(httptest.NewRecorder(), r)
		return proxy.Page(http.StatusInternalServerError)(w, r)
	}))
	p.belay(1, "deploy")
	uid := p.liveUID("configmap/a")
	require.NotEmpty(t, uid)
	p.proxy.Inject(nil)
	requireNoCanary(t, "the state", p.belay(0, "export").stdout)

	require.NotContains(t, p.pulumi("preview").stdout, "replace")
	p.belay(0, "deploy", "--max-deletes", "0")
	require.Equal(t, uid, p.liveUID("configmap/a"))
	requireNoCanary(t, "the state", p.belay(0, "export").stdout)
	p.belay(0, "destroy")
	require.Empty(t, p.liveUID("configmap/a"))
}
