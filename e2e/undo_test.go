package e2e_test

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/e2e/cluster"
	"github.com/belay/belay/e2e/proxy"
	"github.com/belay/belay/orchestrator/result"
)

const (
	imagePath = ".spec.template.spec.containers[0].image"
	records   = ".belay/state/belay/$NS/dev/"
)

// history lists the revisions as "ID command outcome", oldest first.
func (p *project) history() []string {
	p.t.Helper()
	var list []string
	for _, r := range slices.Backward(p.belay(0, "history").Revisions) {
		list = append(list, fmt.Sprint(r.ID, " ", r.Command, " ", r.Outcome))
	}
	return list
}

func TestUndoNeedsNoFilesAndRunsRollbackHooks(t *testing.T) {
	p := newProject(t)
	p.env = append(p.env, "GITHUB_SHA=abc123")
	p.workloads("base: {manifests: [k8s/]}", "app: {helm: {chart: charts/app}, dependsOn: [base]}")
	hooks := hookJob("forth", "shop", "pre-upgrade", "") + hookJob("back", "shop", "pre-rollback", "")
	p.write("k8s/all.yaml", configMap("settings", "a"))
	p.chart("app", deployment("web", "shop:1")+secret("drawn", "CANARY{{ randAlphaNum 9 }}")+hooks)
	p.belay(0, "deploy")
	p.fails(4, result.ReasonNoRevision, "undo")
	first := p.inventory()

	p.write("k8s/all.yaml", configMap("settings", "b")+configMap("new", "b"))
	p.chart("app", deployment("web", "shop:2")+secret("drawn", "CANARY{{ randAlphaNum 9 }}")+hooks)
	p.edit("charts/app/Chart.yaml", "1.0.0", "2.0.0")
	require.Equal(t, 2, p.belay(0, "deploy").Revision)
	require.Zero(t, p.belay(0, "deploy").Revision, "it has changed nothing")
	forth := p.get("job/forth", ".metadata.uid")
	require.Contains(t, p.belay(4, "rollback").warnings(), "`belay undo dev --yes`")

	p.remove("k8s")
	p.remove("charts")
	planned := p.belay(2, "undo", "--to", "1", "--dry-run", "--out", "undo.plan")
	p.fails(4, result.ReasonStalePlan, "deploy --plan undo.plan", "belay undo dev --plan undo.plan")
	undone := p.belay(0, "undo", "--plan", "undo.plan")
	require.Equal(t, planned.changes(), undone.changes())
	require.Contains(t, undone.changes(), "create Job/back")

	now := p.inventory()
	for _, name := range []string{"ConfigMap/settings", "Deployment/web", "Secret/drawn"} {
		require.Equal(t, []string{first[name].uid, first[name].value}, []string{now[name].uid, now[name].value}, name)
	}
	require.NotContains(t, now, "ConfigMap/new")
	require.Equal(t, forth, now["Job/forth"].uid, "no upgrade hook has run")
	require.Regexp(t, `deployed\s+app-1.0.0`, p.helm("list"))
	require.Contains(t, p.helm("get", "manifest", "app"), "shop:1")
	p.belay(0, "drift")

	second := p.belay(0, "history", "--revision", "2")
	require.Equal(t, "abc123", second.Revisions[0].Commit)
	require.JSONEq(t, `"b"`, string(second.fields("ConfigMap", "settings")["data.key"].New))
	require.Equal(t, result.ResultApplied, second.Changes[0].Result)
	requireNoCanary(t, "the history and the backend", second.stdout+fmt.Sprint(p.files(".belay")))

	// The earlier files find the stack as they would have left it.
	p.write("k8s/all.yaml", configMap("settings", "a"))
	p.chart("app", deployment("web", "shop:1")+secret("drawn", "CANARY{{ randAlphaNum 9 }}")+hooks)
	p.belay(0, "plan")
}

func TestAKilledUndoCarriesOnAndBringsBackWhatOthersAdded(t *testing.T) {
	p := newProject(t)
	p.write("k8s/all.yaml", secret("creds", "declared")+configMap("cm", "a"))
	p.belay(0, "deploy")
	p.kubectl("patch", "secret/creds", "-p", `{"stringData":{"issued":"CANARY-issued"}}`)
	data := p.get("secret/creds", ".data")
	p.write("k8s/all.yaml", configMap("cm", "b"))
	p.belay(0, "deploy")

	reached, release := p.holdAt(func(r *http.Request) bool { return r.URL.Query().Get("fieldManager") == "belay-undo" })
	undo := p.launch("undo")
	p.reach(reached)
	require.NoError(t, undo.Process.Kill())
	undo.wait()
	release()

	again := p.belay(0, "undo")
	require.Equal(t, []string{"1 deploy ok", "2 deploy ok", "3 undo interrupted", "4 undo ok"}, p.history())
	require.Equal(t, []string{data, "a"}, []string{p.get("secret/creds", ".data"), p.get("configmap/cm", ".data.key")})
	requireNoCanary(t, "the report and the backend", again.stdout+fmt.Sprint(p.files(".belay")))

	p.write("k8s/all.yaml", secret("creds", "changed")+configMap("cm", "a"))
	p.belay(0, "deploy")
	require.NotEmpty(t, p.get("secret/creds", ".data.issued"), "the next deploy keeps it")
}

func TestUndoLeavesWhatItCannotTakeBack(t *testing.T) {
	p := newProject(t)
	p.workloads("app: {manifests: [k8s/], wait: false}")
	p.set("guards: {maxDeletes: 9}")
	p.write("k8s/all.yaml", crd("v1")+job("migrate", "shop:1", "")+claim+configMap("forgotten", "a"))
	p.belay(0, "deploy")
	p.belay(0, "forget", "ConfigMap/$NS/forgotten")
	p.apply(configMap("theirs", "a"))
	p.write("k8s/all.yaml", crd("v1", "v2")+job("migrate", "shop:2", "")+configMap("theirs", "b"))
	p.belay(0, "deploy", "--adopt", "--allow-delete", "PersistentVolumeClaim/$NS/data")
	before := p.uids("jobs,configmaps")

	undone := p.belay(0, "undo")
	require.Equal(t, []string{"create PersistentVolumeClaim/data", "drop ConfigMap/theirs"}, undone.changes())
	require.Equal(t, before, p.uids("jobs,configmaps"))
	require.Equal(t, "v1 v2", p.get("crd/widgets.$NS.example", ".spec.versions[*].name"))
	for _, said := range []string{"migrate: a Job is not run again", "an earlier definition", "data, without its data",
		"forgotten since"} {
		require.Contains(t, undone.warnings(), said)
	}
	p.belay(0, "drift")

	p.fails(4, result.ReasonProtected, "undo --to 2", "PersistentVolumeClaim/$NS/data")
	p.fails(7, result.ReasonInput, "undo --to 9", "belay history dev")
}

func TestUndoOnFailureLeavesDataAndNeedsNoBudget(t *testing.T) {
	p := newProject(t)
	p.workloads("app: {manifests: [k8s/]}")
	p.set("guards: {maxDeletes: 0}")
	p.set("onFailure: undo")
	p.write("k8s/all.yaml", deployment("web", cluster.ImageNeverPulled))
	first := p.belay(1, "deploy", "--timeout", "2s")
	require.False(t, first.Undone)
	require.Contains(t, first.warnings(), "no earlier good revision")

	p.write("k8s/all.yaml", deployment("web", "shop:1"))
	p.belay(0, "deploy")
	p.write("k8s/all.yaml", deployment("web", cluster.ImageNeverPulled)+configMaps(0, 5, "a")+statefulSet("db"))
	p.edit("belay.yaml", "app: {", "extra: {helm: {chart: charts/extra}}\n      app: {")
	p.chart("extra", configMap("charted", "a")+strings.ReplaceAll(statefulSet("db"), "db", "cache"))

	failed := p.fails(1, result.ReasonNotReady, "deploy --timeout 8s", "ImagePullBackOff", "back at revision 2")
	require.True(t, failed.Undone)
	require.Contains(t, failed.warnings(), p.expand("StatefulSet/$NS/db: it holds data"))
	require.Equal(t, "shop:1", p.get("deployment/web", imagePath))
	require.ElementsMatch(t, []string{"StatefulSet/db", "StatefulSet/cache"},
		slices.Collect(maps.Keys(p.uids("configmaps,statefulsets"))))
	require.Equal(t, []string{"1 deploy failed", "2 deploy ok", "3 deploy failed", "4 undo ok"}, p.history())
	p.belay(0, "drift")

	p.edit("k8s/all.yaml", cluster.ImageNeverPulled, "shop:2")
	p.belay(0, "deploy")
}

func TestAFailedUndoReportsBothErrors(t *testing.T) {
	p := newProject(t)
	p.write("k8s/all.yaml", configMap("cm", "a"))
	p.belay(0, "deploy")
	p.write("k8s/all.yaml", configMap("cm", "b")+job("migrate", cluster.ImageFails, ""))
	p.proxy.Inject(func(w http.ResponseWriter, r *http.Request) bool {
		return r.Method == http.MethodDelete && rejectsWith("no deletes today")(w, r)
	})

	failed := p.fails(1, result.ReasonNotReady, "deploy --undo-on-failure", "BackoffLimitExceeded", "no deletes today",
		"belay undo dev --to 1")
	require.False(t, failed.Undone)
	p.proxy.Inject(nil)
	p.follow(failed)
	require.Empty(t, p.uids("jobs"))
}

func TestADeployThatOnlyWaitsMakesItsRevisionGood(t *testing.T) {
	p := newProject(t)
	p.setTop("snapshots: {keep: 2}")
	p.write("k8s/all.yaml", configMap("cm", "a"))
	p.belay(0, "deploy")

	p.write("k8s/all.yaml", configMap("cm", "b")+deployment("web", "shop"))
	p.apply("apiVersion: v1\nkind: ResourceQuota\nmetadata: {name: none}\nspec: {hard: {pods: 0}}")
	p.fails(1, result.ReasonNotReady, "deploy --timeout 1s", "To go back to revision 1, run `belay undo dev --yes`")
	p.kubectl("delete", "resourcequota/none")
	p.belay(0, "deploy")

	p.proxy.Inject(proxy.ToProvider("/configmaps/", rejectsWith("not now")))
	p.edit("k8s/all.yaml", `"b"`, `"c"`)
	for range 2 {
		p.belay(1, "deploy")
	}
	p.proxy.Inject(nil)
	require.Equal(t, []string{"3 deploy ok", "4 deploy failed", "5 deploy failed"}, p.history())

	parts, err := filepath.Glob(p.path(p.expand(records + "content/*")))
	require.NoError(t, err)
	for _, part := range parts {
		require.NoError(t, os.Truncate(part, 40))
	}
	p.fails(4, result.ReasonNoRevision, "undo", "damaged")
	p.belay(0, "deploy")
	p.belay(0, "destroy")
	p.belay(0, "undo")
	require.Equal(t, "c", p.get("configmap/cm", ".data.key"))
}

// The first release kept no revisions.
func TestUpgradeStartsTheHistoryFromWhatIsDeployed(t *testing.T) {
	p := newProject(t)
	p.workloads("base: {manifests: [k8s/]}", "app: {helm: {chart: charts/app}, dependsOn: [base]}")
	p.write("k8s/all.yaml", configMap("cm", "a")+secret("creds", "a"))
	p.chart("app", deployment("web", "shop:1"))
	p.start(built("releases/1f1d430/bin/belay"), "deploy", "dev", "--yes").expect(0)
	before := p.uids("configmaps,deployments")

	p.write("k8s/all.yaml", configMap("cm", "b"))
	p.chart("app", deployment("web", "shop:2"))
	p.belay(0, "deploy")
	p.belay(0, "undo")

	require.Equal(t, []string{"1 deploy ok", "2 deploy ok", "3 undo ok"}, p.history())
	require.Equal(t, before, p.uids("configmaps,deployments"))
	now := p.inventory()
	require.Equal(t, "a a shop:1", now["ConfigMap/cm"].value+" "+now["Secret/creds"].value+" "+now["Deployment/web"].value)
	p.write("k8s/all.yaml", configMap("cm", "a")+secret("creds", "a"))
	p.chart("app", deployment("web", "shop:1"))
	p.belay(0, "plan")
}

func TestUndoOnFailureKeepsTheClaimsAndSecretsOfADatabase(t *testing.T) {
	p := newProject(t)
	p.workloads("db: {manifests: [k8s/], wait: false}", "after: {manifests: [after.yaml], dependsOn: [db]}")
	p.write("k8s/all.yaml", shedding("db", 1, "shop:1"))
	p.write("after.yaml", role)
	p.belay(0, "deploy")

	fresh := strings.Replace(shedding("fresh", 1, "shop:1"), "containers:", "imagePullSecrets: [{name: creds}], containers:", 1)
	p.write("k8s/all.yaml", shedding("db", 2, "shop:2")+fresh+secret("creds", "a")+configMap("unused", "a"))
	p.write("after.yaml", role+job("migrate", cluster.ImageFails, ""))
	p.apply(strings.Replace(claim, "name: data", "name: data-db-1", 1))

	failed := p.fails(1, result.ReasonNotReady, "deploy --undo-on-failure", "but for what the warnings name")
	require.Equal(t, "2 shop:1", p.get("statefulset/db", ".spec.replicas")+" "+p.get("statefulset/db", imagePath))
	require.Equal(t, []string{"Secret/creds"}, slices.Collect(maps.Keys(p.uids("secrets,configmaps"))))
	require.Contains(t, failed.warnings(), p.expand("the number of pods of StatefulSet/$NS/db"))
}

// shedding is a StatefulSet whose claims go with their pods.
func shedding(name string, replicas int, image string) string {
	return fmt.Sprintf(`---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: %[1]s}
spec:
  replicas: %[2]d
  podManagementPolicy: Parallel
  persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}
  selector: {matchLabels: {app: %[1]s}}
  template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: main, image: %[3]q}]}}
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
`, name, replicas, image)
}

func TestUndoOfSomeWorkloadsAndOfAllStacks(t *testing.T) {
	p := newProject(t)
	p.workloads("a: {manifests: [a.yaml]}", "b: {manifests: [b.yaml]}")
	p.write("belay.yaml", p.read("belay.yaml")+
		"  other: {cluster: {kubeconfig: kubeconfig, context: local}, namespace: $NS, workloads: {c: {manifests: [c.yaml]}}}\n")
	declare := func(value string, names ...string) {
		for _, name := range names {
			p.write(name+".yaml", configMap(name, value))
		}
	}
	all := func(verb string) outcome { return p.start(p.binary, verb, "--all", "--yes").expect(0) }
	values := func() string { return p.get("configmaps", ".items[*].data.key") }

	declare("1", "a", "b", "c")
	all("deploy")
	declare("2", "a", "b")
	p.belay(0, "deploy", "--only", "a")
	p.belay(0, "deploy", "--only", "b")
	require.Contains(t, p.belay(0, "undo", "--only", "a").Summary, "a back at revision 1")
	require.Equal(t, "1 2 1", values())

	declare("1", "a")
	declare("3", "c")
	all("deploy")
	require.Contains(t, all("undo").stdout, "the last run with --all did not change it")
	require.Equal(t, "1 2 1", values())
}

func TestUndoForgetsWhatAReleaseHasTakenBack(t *testing.T) {
	p := newProject(t)
	p.workloads("app: {helm: {chart: charts/app}}")
	kept := configMap("kept, annotations: {helm.sh/resource-policy: keep}", "a")
	for _, templates := range []string{kept, "", configMap("kept", "b")} {
		p.chart("app", configMap("base", "a")+templates)
		p.belay(0, "deploy")
	}

	require.Contains(t, p.belay(0, "undo").warnings(), "kept: it was adopted")
	require.Equal(t, "b", p.get("configmap/kept", ".data.key"))
}

func TestUndoOfAProgramNamesItsCommit(t *testing.T) {
	forSources(t, []source{asProgram}, func(t *testing.T, p declaring) {
		for _, commit := range []string{"c0ffee1", "c0ffee2"} {
			p.env = append(p.env, "GITHUB_SHA="+commit)
			p.declare(configMap("cm", commit))
			p.belay(0, "deploy")
		}

		refused := p.start(built("belay"), "undo", "dev", "--yes", "--output", "json").expect(4)
		require.Equal(t, result.ReasonNoRevision, refused.Error.Reason)
		require.Contains(t, refused.Error.Hint, "the one before of c0ffee1")
		require.Equal(t, "c0ffee2", p.get("configmap/cm", ".data.key"))
	})
}
