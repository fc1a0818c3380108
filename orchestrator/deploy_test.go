package orchestrator_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/cluster/clustertest"
	"github.com/belay/belay/orchestrator/result"
)

func TestAStackFromPlanToDestroy(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p *project) {
		p.declare(configMap("cm", "a") + secret("login", "CANARY-1") + deployment("web", "shop:1"))
		require.Contains(t, p.belay(2, "plan").changes(), "create Deployment/web")
		require.Empty(t, p.uids("configmaps,secrets,deployments"))
		p.belay(0, "deploy")
		uids := p.uids("configmaps,secrets,deployments")
		require.Len(t, uids, 3)

		p.declare(configMap("cm", "b") + secret("login", "CANARY-2") + deployment("web", "shop:2"))
		p.belay(0, "deploy")
		require.Equal(t, "b shop:2", p.get("configmap/cm", ".data.key")+" "+p.get("deployment/web", imagePath))
		require.Equal(t, uids, p.uids("configmaps,secrets,deployments"))
		require.Empty(t, p.belay(0, "deploy").sent(request.writesCluster))

		p.patch("configmap/cm", "data: {key: edited}")
		require.Equal(t, []string{"changed ConfigMap/cm"}, p.belay(2, "drift").changes())
		p.belay(0, "deploy")
		p.belay(0, "plan")

		p.belay(0, "destroy")
		require.Empty(t, p.uids("configmaps,secrets,deployments"))
	})
}

func TestPodsRestartWhenTheirConfigChanges(t *testing.T) {
	const checksum = `.spec.template.metadata.annotations.belay/config-checksum`
	user := strings.Replace(deployment("web", "shop:1"), "image:", "envFrom: [{secretRef: {name: creds}}]\n          image:", 1)
	scenario(t, func(t *testing.T, p *project) {
		twin := newProject(t, newAdmin(t))
		for _, p := range []*project{p, twin} {
			p.workloads("config: {manifests: [config.yaml]}", "web: {manifests: [k8s/], restartOnChange: true}")
			p.write("config.yaml", secret("creds", "1234")+configMap("unused", "a"))
			p.declare(user + deployment("other", "shop:1"))
			p.belay(0, "deploy")
		}
		first := p.get("deployment/web", checksum)
		require.NotEqual(t, first, twin.get("deployment/web", checksum))

		p.write("config.yaml", secret("creds", "1234")+configMap("unused", "b"))
		require.Equal(t, []string{"update ConfigMap/unused"}, p.belay(0, "deploy").changes())

		p.write("config.yaml", secret("creds", "5678")+configMap("unused", "b"))
		p.belay(0, "plan", "--only", "web")
		require.Equal(t, []string{"update Deployment/web", "update Secret/creds"}, p.belay(0, "deploy").changes())
		p.belay(0, "undo")
		require.Equal(t, first, p.get("deployment/web", checksum))
	})
}

func TestRerunFailedMakesOnlyFailedJobsAgain(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.workloads("good: {manifests: [good.yaml]}", "bad: {manifests: [bad.yaml], dependsOn: [good]}")
		p.write("good.yaml", job("good", "shop", ""))
		p.write("bad.yaml", job("bad", clustertest.ImageFails, ""))
		p.fails(1, result.ReasonNotReady, "deploy", "exit code 1", "--rerun-failed")
		before := p.uids("jobs")

		require.Equal(t, []string{"replace Job/bad"}, p.belay(2, "plan", "--rerun-failed", "--out", "rerun.plan").changes())
		p.belay(1, "deploy", "--plan", "rerun.plan")
		after := p.uids("jobs")
		require.Equal(t, before["Job/good"], after["Job/good"])
		require.NotContains(t, []string{"", before["Job/bad"]}, after["Job/bad"])
	})
}

func TestAJobThatHasRunAndGoneRunsAgainOnlyWhenItChanges(t *testing.T) {
	forSources(t, []source{asManifests, asProgram}, func(t *testing.T, p *project) {
		const anHour = "ttlSecondsAfterFinished: 3600"
		p.declare(configMap("cm", "a") + job("migrate", "db:1", anHour))
		p.belay(0, "deploy")
		p.delete("job/migrate")

		p.declare(configMap("cm", "b") + job("migrate", "db:1", anHour))
		p.belay(0, "refresh")
		p.belay(0, "deploy")
		require.Empty(t, p.liveUID("job/migrate"))

		p.declare(configMap("cm", "b") + job("migrate", "db:2", anHour))
		p.belay(0, "deploy")
		require.NotEmpty(t, p.liveUID("job/migrate"))
	})
}
