package e2e_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/belay/belay/e2e/cluster"
	"github.com/belay/belay/e2e/proxy"
	"github.com/belay/belay/orchestrator/result"
)

const configMapType = "kubernetes:core/v1:ConfigMap"

func withOptions(resource, options string) string {
	return strings.Replace(resource, "options: {", "options: {"+options, 1)
}

func TestAnObjectIsKnownAsTheServerKnowsIt(t *testing.T) {
	p := newInfra(t)
	p.pulumi("config", "set", "--secret", "dbUser", "postgres")
	p.kubectl("create", "configmap", p.ns, "--namespace", "default")
	declare := func(value string) {
		p.declare(
			mapOn("", "postgres-settings", value),
			resourceOf("postgres-drawn", configMapType, "", "metadata: {namespace: $NS}"),
			resourceOf("label", configMapType+"Patch", "",
				`metadata: {name: "${postgres-drawn.metadata.name}", namespace: $NS, labels: {patched: x}}`),
			resourceOf("role", "kubernetes:rbac.authorization.k8s.io/v1:ClusterRole", "", "metadata: {name: $NS, namespace: $NS}"),
			withOptions(resourceOf("old", configMapType, "", "metadata: {name: $NS}"), "import: $NS"),
		)
	}
	declare("1")
	p.belay(0, "deploy")
	require.Contains(t, p.kubectl("get", "configmaps", "-l", "patched=x", "-o", "name"), "postgres-drawn-")

	declare("2")
	require.Equal(t, []string{"update ConfigMap/postgres-settings"}, p.belay(0, "deploy").changes())
	p.settled()
}

func TestAProvidersSettingsAreReadAsItReadsThem(t *testing.T) {
	p := newInfra(t)
	p.write("belay.yaml", "project: $NS\nstacks: {dev: {program: infra}}\n")
	kubeconfig, err := yaml.YAMLToJSON([]byte(p.read("kubeconfig")))
	require.NoError(t, err)
	p.write("infra/Pulumi.base.yaml", "{}")
	p.write("infra/Pulumi.yaml", "name: $NS\nruntime: yaml\noutputs: {kubeconfig: "+string(kubeconfig)+"}")
	for _, args := range [][]string{{"stack", "init", "base"}, {"up", "--yes", "--skip-preview", "--stack", "base"}} {
		p.start(p.path("bin/pulumi"), append(args, "--cwd", "infra", "--non-interactive")...).expect(0)
	}

	declare := func(settings string) {
		p.declare(resourceOf("base", "pulumi:pulumi:StackReference", "", "name: organization/$NS/base"),
			resourceOf("k8s", "pulumi:providers:kubernetes", "", `kubeconfig: '${base.outputs["kubeconfig"]}'`+settings),
			mapOn("k8s", "a", "1"))
	}
	declare("")
	p.belay(0, "deploy")
	p.settled()

	declare(", helmReleaseSettings: {driver: memory}")
	p.fails(4, result.ReasonForeignProvider, "plan", "Helm driver memory")
}

func TestAReplacementForAnUnknownValueIsGatedWhenItComes(t *testing.T) {
	p := newInfra(t)
	p.chart("app", configMap("inner", "{{ .Values.v }}"))
	declare := func(value, name string) {
		p.declare(
			resourceOf("r", "kubernetes:helm.sh/v3:Release", "",
				fmt.Sprintf("name: app, namespace: $NS, chart: ../charts/app, values: {v: %s}", value)),
			resourceOf("user", "kubernetes:core/v1:ServiceAccount", "", `metadata: {name: "`+name+`", namespace: $NS}`))
	}
	declare("a", "${r.status.name}")
	p.belay(0, "deploy")
	uid := p.liveUID("serviceaccount/app")

	declare("b", "${r.status.name}")
	p.belay(0, "deploy", "--max-deletes", "0")
	require.Equal(t, uid, p.liveUID("serviceaccount/app"))

	declare("c", "${r.status.name}-2")
	p.fails(4, result.ReasonMaxDeletes, "deploy --max-deletes 0")
	require.Equal(t, uid, p.liveUID("serviceaccount/app"))
	p.belay(0, "deploy")
	require.Empty(t, p.liveUID("serviceaccount/app"))
	p.settled()
}

func TestAProjectsStatefulSetIsReplaced(t *testing.T) {
	p := newInfra(t)
	declare := func(service string) {
		p.declare(
			resourceOf("db", "kubernetes:apps/v1:StatefulSet", "", "metadata: {name: db, namespace: $NS}, spec: {replicas: 0, "+
				"serviceName: "+service+", selector: {matchLabels: {a: b}}, "+
				"template: {metadata: {labels: {a: b}}, spec: {containers: [{name: main, image: shop}]}}}"),
			mapOn("", "user", "${db.metadata.uid}"))
	}
	declare("one")
	p.belay(2, "plan", "--out", "saved")
	p.belay(0, "deploy", "--plan", "saved") // Each dry run has made up another UID.

	declare("two")
	p.belay(0, "deploy", "--allow-delete", "StatefulSet/$NS/db", "--max-deletes", "1")
	require.Equal(t, "two", p.get("statefulset/db", ".spec.serviceName"))
	require.Equal(t, p.liveUID("statefulset/db"), p.get("configmap/user", ".data.key"))
}

func TestAProjectsUpdateTakesOnlyItsOwnFields(t *testing.T) {
	p := newInfra(t)
	declare := func(labels string) {
		p.declare(resourceOf("cm", configMapType, "", "metadata: {name: cm, namespace: $NS, labels: {"+labels+"}}"))
	}
	declare("changing: a, leaving: a")
	p.belay(0, "deploy")
	p.kubectl("label", "configmap/cm", "--overwrite", "changing=b", "leaving=b", "added=b")
	p.kubectl("label", "configmap/cm", "--field-manager", "pulumi-kubernetes", "client-side=b")

	declare("changing: c")
	p.belay(0, "deploy")
	require.JSONEq(t, `{"changing": "c", "added": "b"}`, p.get("configmap/cm", ".metadata.labels"))
}

func TestDeclaringAnAssignedValueInAProjectReplacesNothing(t *testing.T) {
	p := newInfra(t)
	declare := func(more string) {
		p.declare(resourceOf("db", "kubernetes:apps/v1:StatefulSet", "", "metadata: {name: db, namespace: $NS}, spec: {replicas: 0, "+
			more+"serviceName: db, selector: {matchLabels: {a: b}}, "+
			"template: {metadata: {labels: {a: b}}, spec: {containers: [{name: main, image: shop}]}}}"))
	}
	declare("")
	p.belay(0, "deploy")
	uid := p.liveUID("statefulset/db")

	declare("podManagementPolicy: OrderedReady, ")
	p.belay(0, "deploy")
	require.Equal(t, uid, p.liveUID("statefulset/db"))
	p.settled()
}

func TestAPartOfAProject(t *testing.T) {
	p := newInfra(t)
	declare := func(value string) { p.declare(mapOn("", "a", value), mapOn("", "b", value), mapOn("", "c", value)) }
	values := func() string { return p.get("configmaps", ".items[*].data.key") }
	declare("1")
	p.belay(0, "deploy")

	var hasDropped atomic.Bool
	p.proxy.Inject(func(w http.ResponseWriter, r *http.Request) bool {
		return providerWrites("/configmaps/a")(r) && !hasDropped.Swap(true) && proxy.Drop(w, r)
	})
	declare("2")
	targeted := p.belay(0, "deploy", "--target", "a", "--message", "a hot fix")
	require.NotContains(t, targeted.stderr, "refresh", "a scan has shown that it would find nothing")
	require.Equal(t, "2 1 1", values())
	require.Contains(t, p.pulumi("stack", "history").stdout, "a hot fix")

	p.belay(0, "deploy", "--exclude", "ConfigMap/$NS/c")
	require.Equal(t, "2 2 1", values())
	require.Equal(t, []string{"update ConfigMap/c"}, p.belay(2, "plan").changes())
}

func TestAnEmptyPreviewNeedsNoUpdate(t *testing.T) {
	p := newInfra(t)
	updates := func() int { return strings.Count(p.pulumi("stack", "history", "--json").stdout, `"update"`) }
	declare := func(options string) {
		p.declare(mapOn("", "a", "1"), withOptions(mapOn("", "b", "1"), options), `outputs: {uid: "${a.metadata.uid}"}`)
	}
	declare("")
	p.belay(0, "deploy")
	before := updates()

	unchanged := p.belay(0, "deploy")
	require.Equal(t, before, updates())
	require.JSONEq(t, `"`+p.liveUID("configmap/a")+`"`, string(unchanged.Outputs["uid"]))

	declare(`dependsOn: ["${a}"]`)
	p.belay(0, "deploy")
	require.Equal(t, before+1, updates(), "the state has to record that")
	p.belay(0, "drift")
}

func TestTheTimeoutReachesTheProvidersWaitInAProject(t *testing.T) {
	spec := "spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, " +
		"spec: {containers: [{name: main, image: " + cluster.ImageNeverPulled + "}]}}}"
	p := newInfra(t)
	p.chart("app", "{apiVersion: apps/v1, kind: Deployment, metadata: {name: inner}, "+spec+"}")
	p.declare(resourceOf("own", "kubernetes:apps/v1:Deployment", "", "metadata: {name: own, namespace: $NS}, "+spec),
		resourceOf("r", "kubernetes:helm.sh/v3:Release", "", "name: app, namespace: $NS, chart: ../charts/app"))

	started := time.Now()
	p.fails(1, result.ReasonNotReady, "deploy --timeout 3s", "Deployment/own", "Deployment/$NS/inner is not ready after 3s")
	require.Less(t, time.Since(started), 4*time.Minute, "Helm waits for five minutes, and the provider for ten")
	require.Contains(t, p.helm("status", "app"), "failed")
}

func TestAnObjectMayBeDeclaredTwice(t *testing.T) {
	p := newInfra(t)
	p.declare(
		resourceOf("drawn", configMapType, "", "metadata: {namespace: $NS}, data: {a: b}"),
		withOptions(resourceOf("again", configMapType, "", `metadata: {name: "${drawn.metadata.name}", namespace: $NS}, data: {a: b}`),
			"retainOnDelete: true"))
	p.belay(0, "deploy")
	p.settled()
	p.belay(0, "destroy")
	require.Empty(t, p.uids("configmaps"))
}

func TestAClusterScopedKindThatAnotherReleaseBrings(t *testing.T) {
	p := newInfra(t)
	p.chart("operator", strings.Replace(crd("v1"), "Namespaced", "Cluster", 1))
	p.chart("user", "{apiVersion: $NS.example/v1, kind: Widget, metadata: {name: w}}")
	release := func(name string) string {
		return resourceOf(name, "kubernetes:helm.sh/v3:Release", "", "name: "+name+", namespace: $NS, chart: ../charts/"+name)
	}
	p.declare(release("operator"), withOptions(release("user"), `dependsOn: ["${operator}"]`))

	p.belay(0, "deploy")
	p.settled()
	p.kubectl("delete", "widgets.$NS.example/w")
	require.Equal(t, []string{"missing Widget/w"}, p.belay(2, "drift").changes())
}

func TestASavedPlanOfAReleaseWithDrawnNames(t *testing.T) {
	p := newInfra(t)
	p.chart("app", configMap("{{ .Release.Name }}-inner", "1"))
	p.declare(resourceOf("$NS", "kubernetes:core/v1:Namespace", "", ""),
		resourceOf("r", "kubernetes:helm.sh/v3:Release", "", `namespace: "${$NS.metadata.name}", chart: ../charts/app`))

	p.belay(2, "plan", "--out", "saved")
	changes := p.belay(0, "deploy", "--plan", "saved").Changes
	require.Len(t, changes, 3)
	member := changes[slices.IndexFunc(changes, func(c result.Change) bool { return c.Kind == "ConfigMap" })]
	p.kubectl("get", "configmap", member.Name, "--namespace", member.Namespace)
}
