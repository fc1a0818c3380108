package orchestrator_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/cluster/clustertest"
	"github.com/belay/belay/orchestrator/result"
)

// twoParts is a stack of an app and the ConfigMap other, which can be deployed alone.
type twoParts struct {
	*project
	// declareBoth takes the manifests of the first part, and the value of the second.
	declareBoth func(app, other string)
	onlyOther   []string
}

func forTwoParts(t *testing.T, test func(*testing.T, twoParts)) {
	t.Run("workloads", func(t *testing.T) {
		scenario(t, func(t *testing.T, p *project) {
			p.workloads("app: {helm: {chart: charts/app}}\n      other: {manifests: [k8s/]}")
			test(t, twoParts{p, func(app, other string) {
				p.chart("app", app)
				p.write("k8s/all.yaml", configMap("other", other))
			}, []string{"--only", "other"}})
		})
	})
	t.Run("program", func(t *testing.T) {
		scenario(t, func(t *testing.T, p *project) {
			p.use(asProgram)
			test(t, twoParts{p, func(app, other string) { p.declare(app + configMap("other", other)) },
				[]string{"--target", "ConfigMap/other"}})
		})
	})
}

// leaveFailed makes a good revision, a failed one, and a good one of the other part that has the failed version.
func (p twoParts) leaveFailed() {
	p.declareBoth(deployment("web", "shop:1"), "1")
	p.belay(0, "deploy")
	p.declareBoth(deployment("web", clustertest.ImageNeverPulled), "1")
	p.belay(1, "deploy", "--timeout", "5s")
	p.declareBoth(deployment("web", clustertest.ImageNeverPulled), "2")
	p.belay(0, "deploy", p.onlyOther...)
}

func TestAnUndoPassesOverAFailedVersionThatADeployOfOthersHasLeft(t *testing.T) {
	forTwoParts(t, func(t *testing.T, p twoParts) {
		p.leaveFailed()
		p.declareBoth(deployment("web", "shop:3"), "2")
		p.belay(0, "deploy")

		require.Contains(t, p.belay(0, "undo").Summary, "revision 1")
		require.Equal(t, "shop:1", p.get("deployment/web", imagePath))
	})
}

func TestAnUndoThatLeavesAFailedVersionAloneGoesBackOneStep(t *testing.T) {
	forTwoParts(t, func(t *testing.T, p twoParts) {
		p.leaveFailed()
		p.declareBoth(deployment("web", clustertest.ImageNeverPulled), "3")
		p.belay(0, "deploy", p.onlyOther...)

		require.Contains(t, p.belay(2, "undo", "--dry-run").Summary, "revision 3")
	})
}

func TestTheHintOfAFailureNamesTheRevisionThatAnUndoGoesTo(t *testing.T) {
	forTwoParts(t, func(t *testing.T, p twoParts) {
		p.leaveFailed()
		p.declareBoth(deployment("web", clustertest.ImageNeverPulled+"-either"), "2")

		p.fails(1, result.ReasonNotReady, "deploy --timeout 5s", "To go back to revision 1")
		require.Contains(t, p.belay(0, "undo").Summary, "revision 1")
	})
}

func TestAllThatAFailedWorkloadHasWrittenCountsAsFailed(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.workloads("app: {manifests: [app.yaml]}\n      other: {manifests: [k8s/]}")
		p.write("app.yaml", configMap("conf", "1"))
		p.write("k8s/all.yaml", configMap("other", "1"))
		p.belay(0, "deploy")
		p.write("app.yaml", configMap("conf", "bad")+job("check", clustertest.ImageFails, ""))
		p.belay(1, "deploy")
		p.write("k8s/all.yaml", configMap("other", "2"))
		p.belay(0, "deploy", "--only", "other")
		p.write("app.yaml", configMap("conf", "3")+job("check", clustertest.ImageFails, ""))
		p.edit("belay.yaml", "[app.yaml]", "[app.yaml], wait: false")
		p.belay(0, "deploy")

		p.belay(0, "undo", "--only", "app")
		require.Equal(t, "1", p.get("configmap/conf", ".data.key"))
	})
}

func TestAnUndoGoesPastAnEarlierOneThatHasLeftAFailedVersion(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.workloads("app: {manifests: [app.yaml]}\n      other: {manifests: [k8s/]}")
		deploy := func(code int, image, other string, flags ...string) {
			p.write("app.yaml", deployment("web", image))
			p.write("k8s/all.yaml", configMap("other", other))
			p.belay(code, "deploy", append(flags, "--timeout", "5s")...)
		}
		deploy(0, "shop:1", "1")
		deploy(0, "shop:1", "undone")
		deploy(1, clustertest.ImageNeverPulled, "undone")
		p.belay(0, "undo", "--only", "other")
		deploy(0, "shop:3", "1")

		p.belay(0, "undo")
		require.Equal(t, []string{"shop:1", "1"}, []string{p.get("deployment/web", imagePath), p.get("configmap/other", ".data.key")})
	})
}

func TestADeployOfOthersLeavesNotReadyWhatAFailedOneHasNotMade(t *testing.T) {
	forTwoParts(t, func(t *testing.T, p twoParts) {
		p.declareBoth(configMap("old", "1"), "1")
		p.belay(0, "deploy")
		p.declareBoth(configMap("old", "1")+deployment("web", "shop:1"), "1")
		p.fault = answering(func(r request) bool { return on("/deployments")(r) && r.writes() }, rejectsWith("no room"))
		p.belay(1, "deploy")
		p.fault = nil

		p.declareBoth(configMap("old", "1"), "2")
		p.belay(0, "deploy", p.onlyOther...)
		require.Equal(t, []string{"unready Deployment/web"}, p.belay(2, "drift", "--health").changes())

		p.belay(0, "deploy")
		p.belay(0, "drift", "--health")
	})
}

func TestADeployWithNoChangeEndsTheDoubtAboutItsWorkloadOnce(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.workloads("app: {manifests: [app.yaml]}\n      other: {manifests: [k8s/]}")
		p.write("app.yaml", configMap("old", "1"))
		p.write("k8s/all.yaml", configMap("other", "1"))
		p.belay(0, "deploy")
		p.write("app.yaml", configMap("old", "1")+configMap("new", "1"))
		p.fault = answering(providerWrites("/configmaps/new"), rejectsWith("no room"))
		p.belay(1, "deploy")
		p.belay(0, "deploy", "--only", "other")
		p.belay(2, "drift", "--health")

		p.write("app.yaml", configMap("old", "1"))
		p.belay(0, "deploy", "--only", "app")
		p.belay(0, "deploy", "--only", "app")
		p.belay(0, "drift", "--health")
		require.Len(t, p.history(), 4)
	})
}

func TestAVersionWhoseWaitWasStoppedCountsAsFailed(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.workloads("app: {manifests: [app.yaml]}\n      other: {manifests: [k8s/], timeout: 5s}")
		deploy := func(code int, app, other string, flags ...string) {
			p.write("app.yaml", deployment("web", app))
			p.write("k8s/all.yaml", deployment("other", other))
			p.belay(code, "deploy", flags...)
		}
		deploy(0, "shop:1", "other:1")
		deploy(1, clustertest.ImageNeverPulled, clustertest.ImageNeverPulled)
		deploy(0, clustertest.ImageNeverPulled, "other:2", "--only", "other")
		deploy(0, "shop:3", "other:2", "--only", "app")

		p.belay(0, "undo", "--only", "app")
		require.Equal(t, "shop:1", p.get("deployment/web", imagePath))
	})
}
