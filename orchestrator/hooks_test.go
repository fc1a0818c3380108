package orchestrator_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/cluster/clustertest"
	"github.com/belay/belay/orchestrator/result"
)

func TestAHookThatHoldsDataGoesOnlyWhenNamed(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		hooked := strings.Replace(claim, "{name: data}", "{name: data, annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}}", 1)
		p.chart("app", hooked+configMap("cm", "a"))
		p.workloads("app: {helm: {chart: charts/app}}")
		p.belay(0, "deploy")
		uids := p.uids("persistentvolumeclaims")

		p.chart("app", hooked+configMap("cm", "b"))
		refusal := p.fails(4, result.ReasonProtected, "deploy", "PersistentVolumeClaim/shop/data", "pre-upgrade hook")
		require.Equal(t, uids, p.uids("persistentvolumeclaims"))
		p.follow(refusal)
		require.NotEqual(t, uids, p.uids("persistentvolumeclaims"))
	})
}

func TestAHookDoesNotDeleteAStrangersNamesake(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.create(configMap("setup", "theirs"))
		p.chart("app", hookConfigMap("setup", "pre-install", "")+configMap("cm", "a"))
		p.workloads("app: {helm: {chart: charts/app}}")
		p.fails(4, result.ReasonNotOwned, "deploy --max-deletes 1", "ConfigMap/shop/setup")
		require.Equal(t, "theirs", p.get("configmap/setup", ".data.key"))
	})
}

func TestAFailedHookStopsTheReleaseAndDriftStillLooks(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.workloads("app: {helm: {chart: charts/app}}")
		p.chart("app", configMap("cm", "a")+job("migrate", "db:1", ""))
		p.belay(0, "deploy")
		before := p.uids("jobs")

		p.chart("app", configMap("cm", "a")+job("migrate", "db:2", "")+
			hookJob("check", clustertest.ImageFails, "pre-upgrade", "helm.sh/hook-delete-policy: hook-failed"))
		p.fails(1, result.ReasonNotReady, "deploy", "pre-upgrade hook Job/shop/check")
		require.Equal(t, before, p.uids("jobs"), "the replacement comes after the hook, and the hook has gone by its policy")
		require.Equal(t, "failed", p.releaseStatus("app"))

		p.patch("configmap/cm", "data: {key: by-hand}")
		require.Contains(t, p.belay(2, "drift").stdout, "by-hand")
	})
}

func TestAHookThatADeadRunLeftDoesNotBlockTheNext(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.workloads("app: {helm: {chart: charts/app}}")
		p.set("guards: {maxDeletes: 0}")
		withHook := func(image string) {
			p.chart("app", configMap("cm", "a")+hookJob("migrate", image, "pre-install", "helm.sh/hook-delete-policy: hook-succeeded"))
		}

		withHook(clustertest.ImageNeverPulled)
		deploy := p.launch("deploy")
		eventually(t, "the hook runs", func() bool { return len(p.uids("jobs")) == 1 })
		p.kill(deploy)

		withHook("db")
		p.belay(0, "deploy")
		require.Empty(t, p.uids("jobs"))
		require.Equal(t, "a", p.get("configmap/cm", ".data.key"))
	})
}

func TestReleasesMayShareTheNameOfAHook(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.workloads("a: {helm: {chart: charts/app}}", "b: {helm: {chart: charts/app}}",
			"c: {dependsOn: [a], helm: {chart: charts/app}}")
		for _, value := range []string{"a", "b"} {
			p.chart("app", configMap("{{ .Release.Name }}", value)+hookConfigMap("shared", "pre-install,pre-upgrade", ""))
			p.belay(0, "deploy")
		}
		p.belay(0, "plan")
	})
}

func TestAHookMayStandInForAnObjectOfItsRelease(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.workloads("app: {helm: {chart: charts/app}}")
		for _, value := range []string{"first", "second"} {
			p.chart("app", configMap("both", "object")+configMap("other", value)+
				hookConfigMap("both", "pre-install,pre-upgrade", "helm.sh/hook-delete-policy: 'hook-succeeded,before-hook-creation'"))
			p.belay(0, "deploy")
			require.Equal(t, "object", p.get("configmap/both", ".data.key"))
			p.belay(0, "plan")
			p.belay(0, "drift")
		}

		p.chart("app", configMap("both", "object")+hookConfigMap("both", "post-upgrade", ""))
		p.fails(4, result.ReasonStillDeclared, "deploy", "whose name a hook")
	})
}

func TestAHelmHookMayNotDeleteAClaim(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.use(asRelease)
		// By default Helm deletes a hook's earlier object before it makes the next.
		hook := strings.Replace(claim, "{name: data}", "{name: data, annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}}", 1)
		p.declare(hook + configMap("settings", "a"))
		p.belay(0, "deploy")
		uid := p.liveUID("persistentvolumeclaim/data")
		require.NotEmpty(t, uid)

		p.declare(hook + configMap("settings", "b"))
		blocked := p.doesNotPass("deploy", "--timeout", "5s")
		require.Equal(t, uid, p.liveUID("persistentvolumeclaim/data"))
		require.Contains(t, blocked.Error.Message, "PersistentVolumeClaim/shop/data")

		p.follow(blocked)
		require.NotEqual(t, uid, p.liveUID("persistentvolumeclaim/data"))
		require.Equal(t, "b", p.get("configmap/settings", ".data.key"))
	})
}
