package e2e_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/orchestrator/result"
)

const imagePath = ".spec.template.spec.containers[0].image"

// historyOf lists the revisions as "ID command outcome", oldest first.
func historyOf(p *project) []string {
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
	first := inventoryOf(p)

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

	now := inventoryOf(p)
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

	require.Equal(t, []string{"1 deploy ok", "2 deploy ok", "3 undo ok"}, historyOf(p))
	require.Equal(t, before, p.uids("configmaps,deployments"))
	now := inventoryOf(p)
	require.Equal(t, "a a shop:1", now["ConfigMap/cm"].value+" "+now["Secret/creds"].value+" "+now["Deployment/web"].value)
	p.write("k8s/all.yaml", configMap("cm", "a")+secret("creds", "a"))
	p.chart("app", deployment("web", "shop:1"))
	p.belay(0, "plan")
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
