package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/e2e/cluster"
	"github.com/belay/belay/orchestrator/result"
)

// forReleases runs a test once for each release, with the root of its source.
func forReleases(t *testing.T, test func(t *testing.T, release string)) {
	t.Parallel()
	releases, err := os.ReadDir(built("releases"))
	require.NoError(t, err, "run these tests with `make e2e`")
	for _, release := range releases {
		t.Run(release.Name(), func(t *testing.T) { test(t, built("releases/"+release.Name())) })
	}
}

// fromReleases runs a test in a project that starts on the binary of each release. cli upgrades it to the current one.
func fromReleases(t *testing.T, test func(*testing.T, *project)) {
	forReleases(t, func(t *testing.T, release string) {
		p := newProject(t)
		p.binary = filepath.Join(release, "bin/belay")
		test(t, p)
	})
}

// versionedBy declares plain objects, and a chart with a generated password and a hook. After version 1, a key is gone.
func versionedBy(p *project, version int) {
	inside := "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: inside}, data: {a: '1'}}\n"
	if version == 1 {
		inside = strings.Replace(inside, "a: '1'", "a: '1', b: '2'", 1)
	}
	migrate := strings.Replace(job("migrate", "db", ""),
		"{name: migrate}", "{name: migrate, annotations: {helm.sh/hook: 'post-install,post-upgrade'}}", 1)

	p.write("k8s/all.yaml", configMap("cm", fmt.Sprint(version))+secret("plain", "constant"))
	p.chart("app", deployment("web", "shop")+secret("creds", "{{ randAlphaNum 16 }}")+migrate+inside)
	p.edit("charts/app/Chart.yaml", "1.0.0", fmt.Sprint(version, ".0.0"))
	p.workloads("base: {manifests: [k8s/]}", "app: {helm: {chart: charts/app}}")
}

// requireCarriesOn requires that the stack has nothing to do, and that no verb touches an object.
func requireCarriesOn(p *project) {
	p.t.Helper()
	before := inventoryOf(p)
	require.NotEmpty(p.t, before)
	p.proxy.Take()

	// The second round reads what the first has stored.
	for _, verb := range []string{"plan", "drift", "deploy", "refresh", "plan", "drift", "deploy"} {
		require.Empty(p.t, p.belay(0, verb).changes(), verb)
		require.Empty(p.t, writes(p.proxy.Take()), verb)
	}
	require.Equal(p.t, before, inventoryOf(p))
}

func TestUpgradeTouchesNoObject(t *testing.T) {
	fromReleases(t, func(t *testing.T, p *project) {
		versionedBy(p, 1)
		p.belay(0, "deploy")
		before := inventoryOf(p)
		require.Contains(t, before, "Job/migrate")
		oldest := p.belay(0, "export", "--snapshot", "1").State

		withCLI(p)
		requireCarriesOn(p)
		require.JSONEq(t, string(oldest), string(p.belay(0, "export", "--snapshot", "1").State))

		password := passwordIn(p, "creds")
		versionedBy(p, 2)
		p.belay(0, "deploy")
		require.Equal(t, password, passwordIn(p, "creds"))
		require.JSONEq(t, `{"a": "1"}`, p.get("configmap/inside", ".data"), "a key that the release wrote is removed")
		after := inventoryOf(p)
		for _, name := range []string{"Deployment/web", "Secret/creds", "Secret/plain", "ConfigMap/inside", "ConfigMap/cm"} {
			require.Equal(t, before[name].uid, after[name].uid, name)
		}

		p.belay(0, "destroy")
		require.Empty(t, p.uids("configmaps,secrets,deployments"))
	})
}

func TestUpgradeRestoresASnapshotOfTheRelease(t *testing.T) {
	fromReleases(t, func(t *testing.T, p *project) {
		versionedBy(p, 1)
		p.belay(0, "deploy")
		old := p.belay(0, "snapshots").Snapshots[0].ID
		uids := p.uids("configmaps,secrets,deployments")

		withCLI(p)
		versionedBy(p, 2)
		p.belay(0, "deploy")
		p.proxy.Take()
		p.belay(0, "rollback", "--to", old)
		require.Empty(t, writes(p.proxy.Take()))

		p.belay(0, "deploy")
		requireCarriesOn(p)
		require.Equal(t, uids, p.uids("configmaps,secrets,deployments"))
		require.Equal(t, "2", p.get("configmap/cm", ".data.key"))
	})
}

func TestUpgradeSettlesAKilledRunOfTheRelease(t *testing.T) {
	fromReleases(t, func(t *testing.T, p *project) {
		p.write("k8s/all.yaml", configMap("abandoned", "a")+deployment("web", cluster.ImageNeverPulled))
		deploy := p.launch("deploy")
		eventually(t, "both objects exist", func() bool { return len(inventoryOf(p)) == 2 })
		require.NoError(t, deploy.Process.Kill())
		deploy.wait()
		uid := inventoryOf(p)["Deployment/web"].uid

		withCLI(p)
		p.write("k8s/all.yaml", deployment("web", "shop"))
		p.belay(0, "deploy", "--lock-timeout", "60s")
		require.Equal(t, map[string]string{"Deployment/web": uid}, p.uids("configmaps,deployments"))
		p.belay(0, "plan")
	})
}

func TestUpgradeAppliesAPlanOfTheReleaseOrCallsItStale(t *testing.T) {
	fromReleases(t, func(t *testing.T, p *project) {
		p.write("k8s/all.yaml", configMap("cm", "1"))
		p.belay(0, "deploy")
		p.write("k8s/all.yaml", configMap("cm", "2"))
		p.belay(2, "plan", "--out", "saved")

		withCLI(p)
		p.proxy.Take()
		deploy := p.launch("deploy", "--plan", "saved").wait()
		if deploy.code != 0 {
			require.Equal(t, 4, deploy.code, deploy.stdout)
			require.Equal(t, result.ReasonStalePlan, deploy.Error.Reason)
			require.Empty(t, writes(p.proxy.Take()))
			p.belay(0, "deploy")
		}
		require.Equal(t, "2", p.get("configmap/cm", ".data.key"))
	})
}

func TestUpgradeDeploysForgottenObjectsAgain(t *testing.T) {
	t.Parallel()
	for name, upgradesFirst := range map[string]bool{"forgotten before": false, "forgotten after": true} {
		t.Run(name, func(t *testing.T) {
			fromReleases(t, func(t *testing.T, p *project) {
				p.write("k8s/all.yaml", configMap("cm", "1"))
				p.belay(0, "deploy")
				uids := p.uids("configmaps")
				if upgradesFirst {
					withCLI(p)
				}
				p.belay(0, "forget")

				withCLI(p)
				p.belay(0, "deploy")
				require.Equal(t, uids, p.uids("configmaps"))

				p.belay(0, "destroy")
				require.Empty(t, p.uids("configmaps"), "the object is the stack's again")
			})
		})
	}
}

func TestUpgradeKeepsChartValuesEncryptedAndMasked(t *testing.T) {
	fromReleases(t, func(t *testing.T, p *project) {
		p.chart("app", deployment("web", "shop")+"          env: [{name: DSN, value: '{{ .Values.dsn }}'}]\n")
		p.workloads("app: {helm: {chart: charts/app, values: {dsn: CANARY-1}}}")
		p.belay(0, "deploy")

		withCLI(p)
		run := func(code int, verb string) {
			o := p.belay(code, verb)
			requireNoCanary(t, "the output of "+verb, o.stdout+o.stderr)
			for file, content := range p.files(".belay") {
				requireNoCanary(t, file, content)
			}
		}
		run(0, "deploy")
		p.edit("belay.yaml", "CANARY-1", "CANARY-2")
		run(2, "plan")
		run(0, "deploy")
		run(0, "refresh")
		require.Equal(t, "CANARY-2", p.get("deployment/web", ".spec.template.spec.containers[0].env[0].value"))
	})
}

func TestUpgradeKeepsChartsThatHelmTolerates(t *testing.T) {
	tolerates := func(t *testing.T, p *project) {
		// A field that the server does not know, and one port under two names.
		p.chart("app", deployment("web", "shop")+"          notAField: 1\n"+
			"          ports: [{name: a, containerPort: 80}, {name: b, containerPort: 80}]\n")
		p.workloads("app: {helm: {chart: charts/app}}")
		p.belay(0, "deploy")

		withCLI(p)
		requireCarriesOn(p)
		require.Equal(t, "a b", p.get("deployment/web", ".spec.template.spec.containers[0].ports[*].name"))
	}

	t.Parallel()
	t.Run("installed before", func(t *testing.T) { fromReleases(t, tolerates) })
	t.Run("installed after", func(t *testing.T) { tolerates(t, newProject(t)) })
}

func TestUpgradeOfAProgramTouchesNoObject(t *testing.T) {
	forReleases(t, func(t *testing.T, release string) {
		p := newProgram(t, "everything")
		p.chart("app", configMap("from-chart", "a"))
		p.chart("release", secret("from-release", "{{ .Values.password }}"))
		p.write("group.yaml", configMap("from-group", "a"))
		// The program's own provider goes through the proxy too, so that its writes would be seen.
		p.write("own.kubeconfig", p.read("kubeconfig"))

		released, err := buildLibraryUser(release)
		require.NoError(t, err)
		p.binary = released
		require.Subset(t, p.belay(0, "deploy").changes(), []string{"create ConfigMap/from-chart", "create Release/release"})

		useProgram(p, "everything")
		requireCarriesOn(p)

		p.write("group.yaml", configMap("from-group", "b"))
		p.chart("release", secret("from-release", "{{ .Values.password }}")+configMap("added", "b"))
		p.belay(0, "deploy")
		require.Equal(t, []string{"delete ConfigMap/added", "update ConfigMap/from-group", "update Release/release"},
			p.belay(0, "undo").changes())

		p.belay(0, "destroy")
		require.Empty(t, inventoryOf(p))
	})
}
