package e2e_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/orchestrator/result"
)

// typedCRD defines Widgets whose spec has some properties, and no other.
func typedCRD(properties string) string {
	schema := "properties: {spec: {type: object, properties: {" + properties + "}}}"
	return strings.Replace(crd("v1"), "x-kubernetes-preserve-unknown-fields: true", schema, 1)
}

func widgetWith(spec string) string { return strings.Replace(widget("w", "v1"), "{size: 1}", spec, 1) }

func TestANullIsLiveWhereTheServerStoresIt(t *testing.T) {
	asManifestAndChart(t, func(p *project, declare func(string)) {
		p.apply(typedCRD("size: {type: integer}, optional: {type: string, nullable: true}, " +
			"free: {type: object, x-kubernetes-preserve-unknown-fields: true}"))
		deploys := func(spec, want string) {
			t.Helper()
			declare(widgetWith(spec))
			deploysAndSettles(p)
			require.JSONEq(p.t, want, p.get("widgets.$NS.example/w", ".spec"))
		}
		deploys("{size: 1, free: {limits: {cpu: 1}}}", `{"size": 1, "free": {"limits": {"cpu": 1}}}`)
		deploys("{size: null, free: {limits: {cpu: null}}}", `{"free": {"limits": {"cpu": null}}}`)

		p.kubectl("patch", "widgets.$NS.example/w", "--type=json", "-p", `[{"op": "remove", "path": "/spec/free/limits/cpu"}]`)
		p.belay(2, "drift")
		deploys("{free: {limits: {cpu: null}}}", `{"free": {"limits": {"cpu": null}}}`)

		deploys("{free: {limits: {}}}", `{"free": {"limits": {}}}`)
		deploys("{free: {limits: null}}", `{"free": {"limits": null}}`)
		deploys("{free: {}}", `{"free": {}}`)
		deploys("{size: 1, optional: null}", `{"size": 1, "optional": null}`)
		deploys("{size: null}", `{}`)
	})
}

func TestAFieldThatOnlyTheChartsOwnDefinitionHas(t *testing.T) {
	p := newProject(t)
	p.apply(typedCRD("size: {type: integer}"))
	p.chart("app", widgetWith("{size: 1, shards: 2}"))
	p.write("charts/app/crds/widget.yaml", typedCRD("size: {type: integer}, shards: {type: integer}"))

	p.workloads("app: {helm: {chart: charts/app, crds: skip}}")
	p.fails(7, result.ReasonInput, "deploy", "spec.shards", "crds: upgrade")
	require.Empty(t, p.liveUID("widgets.$NS.example/w"))

	p.workloads("app: {helm: {chart: charts/app, crds: upgrade}}")
	p.belay(0, "deploy", "--force-conflicts")
	require.Equal(t, "2", p.get("widgets.$NS.example/w", ".spec.shards"))
}

func TestThePodsThatOnDeleteLeavesAreNamed(t *testing.T) {
	p := newProject(t)
	declare := func(image string) {
		const onDelete = "replicas: 1\n  updateStrategy: {type: OnDelete}"
		p.write("k8s/all.yaml", strings.Replace(statefulSet(image), "replicas: 1", onDelete, 1))
	}
	declare("shop:1")
	require.Empty(t, p.belay(0, "deploy").Warnings)

	declare("shop:2")
	require.Contains(t, p.belay(0, "deploy").warnings(), "still runs in 1 pod: db-0")
}

func TestADefaultThatIsSetBackByHandIsNoDrift(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, d declaring) {
		d.declare(deployment("web", "shop:1"))
		d.belay(0, "deploy")

		d.kubectl("patch", "deployment/web", "-p", `{"spec": {"revisionHistoryLimit": 1}}`)
		require.Contains(t, d.belay(2, "drift").fields("Deployment", "web"), "spec.revisionHistoryLimit")
		d.kubectl("patch", "deployment/web", "-p", `{"spec": {"revisionHistoryLimit": 10}}`)
		d.belay(0, "drift")
	})
}

func TestAReleaseFollowsAllFilesOfItsChart(t *testing.T) {
	p := newInfra(t)
	p.chart("app", configMap("outer", "1"))
	p.write("charts/app/charts/sub/Chart.yaml", "apiVersion: v2\nname: sub\nversion: 1.0.0\n")
	p.write("charts/app/charts/sub/templates/all.yaml", configMap("inner", "1"))
	p.declare(resourceOf("r", "kubernetes:helm.sh/v3:Release", "", "name: app, namespace: $NS, chart: ../charts/app"))
	p.belay(0, "deploy")

	p.write("charts/app/charts/sub/templates/all.yaml", configMap("inner", "2"))
	require.Contains(t, p.belay(2, "plan").fields("ConfigMap", "inner"), "data.key")
	p.belay(0, "deploy")
	require.Equal(t, "2", p.get("configmap/inner", ".data.key"))
	require.Empty(t, p.files("tmp"), "the provider's copies of its kubeconfig go with the run")
	p.settled()
}

func TestAProjectsPlanHasItsOutputsAndOptions(t *testing.T) {
	p := newInfra(t)
	declare := func(options, key string) {
		p.declare(strings.Replace(mapOn("", "a", "1"), "options: {", "options: {"+options, 1), "outputs: {key: {fn::secret: "+key+"}}")
	}
	declare("", "first-value")
	p.belay(0, "deploy")

	declare("protect: true", "planned-value")
	planned := p.belay(2, "plan", "--out", "saved")
	require.Contains(t, planned.fields("ConfigMap", "a"), "options.protect")
	require.Len(t, planned.OutputChanges, 1)
	require.NotContains(t, planned.stdout, "-value")

	declare("protect: true", "another-value")
	p.fails(4, result.ReasonStalePlan, "deploy --plan saved")
	declare("protect: true", "planned-value")
	p.belay(0, "deploy", "--plan", "saved")
	p.settled()
}

func TestDriftOutlastsWhatPlainPulumiReads(t *testing.T) {
	p := newInfra(t)
	p.apply(configMap("theirs", "1"))
	declare := func(other string) {
		p.declare(mapOn("", "a", "1"), mapOn("", "other", other),
			resourceOf("p", "kubernetes:core/v1:ConfigMapPatch", "", "metadata: {name: theirs, namespace: $NS}, data: {ours: x}"))
	}
	declare("1")
	p.belay(0, "deploy")

	p.kubectl("patch", "configmap/a", "-p", `{"data": {"key": "by hand"}}`)
	p.kubectl("patch", "configmap/theirs", "-p", `{"data": {"ours": "by hand"}}`)
	edited := []string{"changed ConfigMap/a", "changed ConfigMap/theirs"}
	p.pulumi("refresh", "--yes", "--skip-preview")
	require.ElementsMatch(t, edited, p.belay(2, "drift").changes())

	declare("2")
	p.pulumi("up", "--yes", "--skip-preview", "--target", "**::other")
	require.ElementsMatch(t, edited, p.belay(2, "drift").changes())
}

func TestAHooksEditIsNoDriftAfterPlainPulumi(t *testing.T) {
	p := newInfra(t)
	p.kubectl("create", "serviceaccount", "hook")
	p.kubectl("create", "role", "hook", "--verb=patch,update", "--resource=configmaps", "--resource-name=a")
	p.kubectl("create", "rolebinding", "hook", "--role=hook", "--serviceaccount="+p.ns+":hook")
	hook := hookJob("setup", "tool", "post-install", "")
	p.chart("app", configMap("a", "1")+configMap("b", "1")+
		strings.Replace(hook, "restartPolicy", "serviceAccountName: hook, restartPolicy", 1))
	p.declare(resourceOf("r", "kubernetes:helm.sh/v3:Release", "", "name: app, namespace: $NS, chart: ../charts/app"))

	makesHook := func(r *http.Request) bool {
		return r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/jobs") && !r.URL.Query().Has("dryRun")
	}
	beforeFirst(p.project, makesHook, func() {
		p.kubectl("patch", "configmap", "a", "b", "--field-manager=setup", "-p", `{"data": {"key": "edited"}}`)
	})
	p.up()
	require.Equal(t, []string{"changed ConfigMap/b"}, p.belay(2, "drift").changes(), "the hook has no right to that one")

	p.belay(0, "deploy")
	require.Equal(t, "edited 1", p.get("configmap/a", ".data.key")+" "+p.get("configmap/b", ".data.key"))
	p.belay(0, "drift")
}
