package orchestrator_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/cluster/clustertest"
	"github.com/belay/belay/orchestrator/result"
)

func TestAJobWithATTLRunsAgainOnEachUpgrade(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.chart("app", job("sweep", "tool", "ttlSecondsAfterFinished: 0")+configMap("cm", "a"))
		p.workloads("app: {helm: {chart: charts/app}}")
		p.belay(0, "deploy")
		eventually(t, "the Job has deleted itself", func() bool { return len(p.uids("jobs")) == 0 })
		require.Empty(t, p.belay(0, "deploy").changes())

		p.edit("charts/app/templates/all.yaml", `"a"`, `"b"`)
		require.Contains(t, p.belay(0, "deploy").changes(), "create Job/sweep")
	})
}

func TestGeneratedValuesStay(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.chart("app", secret("creds", "{{ randAlphaNum 20 }}")+configMap("token", "{{ randAlphaNum 20 }}"))
		p.workloads("app: {helm: {chart: charts/app}}")
		p.set("guards: {maxShrink: 100%}")
		p.belay(0, "deploy")
		password := p.get("secret/creds", ".data.password")

		p.delete("secret/creds")
		p.belay(0, "deploy")
		require.Equal(t, password, p.get("secret/creds", ".data.password"), "what is mended is what was deployed")

		token := p.get("configmap/token", ".data.key")
		p.edit("charts/app/Chart.yaml", "1.0.0", "1.0.1")
		require.Equal(t, []string{"update Release/app"}, p.belay(2, "plan", "--out", "saved").changes())
		p.belay(0, "deploy", "--plan", "saved")
		require.Equal(t, token, p.get("configmap/token", ".data.key"))
	})
}

func TestAConflictInAChartIsTakenAndTold(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.chart("app", configMap("cm", "ours"))
		p.workloads("app: {helm: {chart: charts/app}}")
		p.belay(0, "deploy")
		p.patchAs("operator", "configmap/cm", "data: {key: theirs, more: theirs}")

		require.Contains(t, p.belay(2, "plan").stdout, `takes data.key from \"operator\"`)
		p.belay(0, "deploy")
		require.JSONEq(t, `{"key": "ours", "more": "theirs"}`, p.get("configmap/cm", ".data"))
	})
}

func TestTheCRDsFolder(t *testing.T) {
	const definition = "customresourcedefinition/widgets.shop.example"
	for _, c := range []struct {
		name, policy string
		// theirs is set if someone else has installed the definition.
		theirs bool
		want   string
	}{
		{"own", "own", false, "v1 v2"},
		{"own leaves another's", "own", true, "v1"},
		{"upgrade", "upgrade", true, "v1 v2"},
		{"install", "install", false, "v1"},
		{"skip", "skip", false, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			scenario(t, func(t *testing.T, p *project) {
				if c.theirs {
					p.create(crd("v1"))
				}
				p.chart("app", configMap("cm", "a"))
				p.write("charts/app/crds/crd.yaml", crd("v1"))
				p.workloads("app: {helm: {chart: charts/app, crds: " + c.policy + "}}")
				p.belay(0, "deploy")

				p.write("charts/app/crds/crd.yaml", crd("v1", "v2"))
				warnings := strings.Join(p.belay(0, "deploy").Warnings, "\n")
				require.Equal(t, c.theirs && c.policy == "own", strings.Contains(warnings, "did not install it"), warnings)
				require.Equal(t, c.want, p.get(definition, ".spec.versions[*].name"))
				p.belay(0, "plan")
				p.belay(0, "drift")

				p.write("charts/app/crds/crd.yaml", crd("v3"))
				p.belay(0, "deploy")
				p.belay(0, "destroy")
				require.Equal(t, c.want, p.get(definition, ".spec.versions[*].name"), "no stored version goes, nor the definition")
			})
		})
	}
}

func TestReplacementInsideARelease(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.chart("app", job("migrate", "db:1", ""))
		p.workloads("app: {helm: {chart: charts/app}}")
		p.belay(0, "deploy")
		p.chart("app", job("migrate", "db:2", ""))
		require.Contains(t, p.belay(2, "plan", "--max-deletes", "0").changes(), "replace Job/migrate")
		p.belay(0, "deploy")
		require.Equal(t, "db:2", p.get("job/migrate", imagePath))
	})
}

func TestBrokenReleasesAreMendedByTheNextDeploy(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.workloads("app: {helm: {chart: charts/app}}")
		p.set("guards: {maxDeletes: 100%}")
		killWhileWaiting := func(status string) {
			deploy := p.launch("deploy")
			eventually(t, status, func() bool {
				return p.releaseStatus("app") == status &&
					strings.Contains(p.get("deployment/web", imagePath), "never")
			})
			p.kill(deploy)
		}
		for _, status := range []string{"pending-install", "pending-upgrade"} {
			p.chart("app", deployment("web", clustertest.ImageNeverPulled)+configMap("only-when-broken", "a"))
			killWhileWaiting(status)
			require.Contains(t, p.belay(2, "plan").Changes[0].Note, "mends a release that is "+status)
			p.fails(1, result.ReasonNotReady, "deploy --timeout 2s", "Deployment/shop/web", "ImagePullBackOff")
			uids := p.uids("deployments")
			p.chart("app", deployment("web", "good"))
			p.belay(0, "deploy")
			require.Equal(t, "deployed", p.releaseStatus("app"))
			require.Equal(t, uids, p.uids("deployments,configmaps"))
		}
	})
}

func TestAMarkToKeepIsReadJustBeforeTheDelete(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.use(asRelease)
		p.declare(configMap("cm", "a") + secret("leaving", "a"))
		p.belay(0, "deploy")

		p.declare(configMap("cm", "b"))
		p.beforeFirst(providerWrites("/configmaps"), func() {
			p.patch("secret/leaving", "metadata: {annotations: {helm.sh/resource-policy: keep}}")
		})
		require.Contains(t, p.belay(0, "deploy").changes(), "drop Secret/leaving")
		require.NotEmpty(t, p.liveUID("secret/leaving"))
		p.belay(0, "plan")
	})
}

func TestAChartWithItsOwnNamespace(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.chart("app", "{apiVersion: v1, kind: Namespace, metadata: {name: shop-own, labels: {team: a}}}\n"+
			configMap("cm", "a")+hookJob("setup", "tool", "pre-install", ""))
		p.workloads("app: {namespace: shop-own, helm: {chart: charts/app}}")
		p.deploysAndSettles()
		require.Equal(t, "a", p.get("namespace/shop-own", ".metadata.labels.team"))

		p.belay(0, "destroy", "--allow-delete", "Namespace/shop-own")
		require.Empty(t, p.liveUID("namespace/shop-own"))
	})
}

func TestAChartLooksUpWhatAnEarlierWorkloadMakes(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.declare(configMap("source", "a"))
		p.chart("app", configMap("copy", "{{ (lookup `v1` `ConfigMap` .Release.Namespace `source`).data.key }}"))
		p.workloads("base: {manifests: [k8s/]}", "app: {helm: {chart: charts/app}, dependsOn: [base]}")
		p.deploysAndSettles()
		require.Equal(t, "a", p.get("configmap/copy", ".data.key"))

		p.declare(configMap("source", "b"))
		p.deploysAndSettles()
		require.Equal(t, "b", p.get("configmap/copy", ".data.key"))
	})
}
