package orchestrator_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/cluster/clustertest"
	"github.com/belay/belay/orchestrator/result"
)

func TestAValueTakenBackDuringTheWaitFailsTheDeploy(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p *project) {
		p.declare(deployment("web", "shop:1"))
		p.belay(0, "deploy")

		p.declare(deployment("web", clustertest.ImageNeverPulled))
		run := p.launch("deploy", "--timeout", "30s")
		eventually(t, "the new image is live", func() bool {
			return p.get("deployment/web", imagePath) == clustertest.ImageNeverPulled
		})
		p.patch("deployment/web", "spec: {template: {spec: {containers: [{name: main, image: 'shop:1'}]}}}")

		failed := run.expect(1)
		require.Equal(t, result.ReasonNotAsDeclared, failed.Error.Reason, failed.Error.Message)
		require.Equal(t, "failed", failed.results()["Deployment/web"])
		p.belay(2, "plan")
	})
}

func TestADeleteThatAFinalizerHoldsIsNotDone(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p *project) {
		p.set("guards: {maxShrink: 0}")
		p.declare(configMap("by-deploy", "a") + configMap("by-destroy", "a"))
		p.belay(0, "deploy")
		p.declare(configMap("by-destroy", "a"))

		for _, verb := range []string{"deploy", "destroy"} {
			name := "by-" + verb
			p.pin("configmap/" + name)

			for range 2 {
				held := p.belay(1, verb, "--timeout", "2s")
				require.Contains(t, held.Error.Message, finalizer)
				require.Equal(t, "failed", held.results()["ConfigMap/"+name])
				assert.True(t, p.tracks(name) || p.tracks("app"), "an entry of the object or its release stays until it has gone")
				require.Less(t, held.Seconds, 40.0)
			}

			p.unpin("configmap/" + name)
			p.belay(0, verb)
			require.False(t, p.tracks(name))
		}
	})
}

func TestADeclaredObjectThatIsTerminatingIsNotAsDeclared(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.deployConfigMaps(1)
		p.pin("configmap/cm-0")
		p.delete("configmap/cm-0")
		p.belay(2, "drift")
		p.doesNotPass("deploy", "--timeout", "1s")

		p.unpin("configmap/cm-0")
		p.belay(0, "deploy")
		require.NotEmpty(t, p.liveUID("configmap/cm-0"))
	})
}

func TestAKindThatIsNotServedIsNotGone(t *testing.T) {
	forSources(t, []source{asManifests, asProgram}, func(t *testing.T, p *project) {
		p.set("guards: {maxShrink: 9, maxDeletes: 9}")
		p.serveWidgets(true)
		p.declare(widget("hidden") + configMap("settings", "a"))
		p.belay(0, "deploy")

		p.serveWidgets(false)
		p.declare(configMap("settings", "a"))
		p.launch("refresh", "--preflight-timeout", "0s").wait()
		require.True(t, p.tracks("hidden"), "refresh")
		for _, verb := range []string{"deploy", "destroy"} {
			p.doesNotPass(verb, "--timeout", "2s", "--preflight-timeout", "0s")
			require.True(t, p.tracks("hidden"), verb)
		}

		p.serveWidgets(true)
		require.Contains(t, p.belay(0, "destroy").changes(), "delete Widget/hidden")
		require.Empty(t, p.uids("widgets"))
	})
}

func TestDeployChecksThatEveryObjectExists(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.declare(configMap("early", "a"))
		p.write("late.yaml", configMap("late", "a"))
		p.workloads("app: {manifests: [k8s/], wait: false}", "late: {manifests: [late.yaml], dependsOn: [app], wait: false}")
		reached, release := p.holdAt(providerWrites("/configmaps/late"))
		deploy := p.launch("deploy")
		p.reach(reached)
		p.delete("configmap/early")
		release()
		require.Contains(t, deploy.expect(1).Error.Message, "early: does not exist")
		p.belay(0, "deploy")
	})
}

func TestFailedApplyKeepsWhatItMade(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.declare(configMap("good", "a") + deployment("web", "shop"))
		p.fault = answering(toProvider("/deployments/web"), clustertest.Status(http.StatusInternalServerError))
		p.fails(1, result.ReasonFailed, "deploy", "Deployment/shop/web", "the state records it")
		p.fault = nil
		require.Equal(t, []string{"create Deployment/web"}, p.belay(0, "deploy").changes())
	})
}

func TestFailedWaitSaysWhyAndFailsAgain(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.declare(deployment("web", clustertest.ImageNeverPulled))
		p.fails(1, result.ReasonNotReady, "deploy --timeout 1s", "Deployment/shop/web", "not rolled back")
		p.belay(0, "plan")
		p.fails(1, result.ReasonNotReady, "deploy --timeout 1s", "ImagePullBackOff")
		p.belay(0, "refresh")
		p.workloads("app: {manifests: [k8s/], wait: false}")
		p.belay(0, "deploy")
	})
}

func TestReadyWhenJudgesACustomResource(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.workloads(`app: {manifests: [k8s/], readyWhen: [{kind: Widget, ready: "status.phase == 'Up'",
  failed: "status.phase == 'Broken'"}]}`)
		p.declare(crd("v1") + widget("w"))
		phase := func(name string) {
			p.patch("widget/w", `{"status":{"phase":"`+name+`"}}`)
		}

		p.fails(1, result.ReasonNotReady, "deploy --timeout 2s", "not yet status.phase == 'Up'")
		phase("Broken")
		p.fails(1, result.ReasonNotReady, "deploy --timeout 10m", "has failed")
		phase("Up")
		p.belay(0, "deploy")

		p.edit("belay.yaml", "== 'Up'", "= 'Up'")
		p.fails(7, result.ReasonInput, "validate", "belay.yaml:", "column")
	})
}

func TestHealth(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.declare(deployment("web", "shop") + configMap("a", "a"))
		p.belay(0, "deploy")
		p.belay(0, "drift", "--health")

		p.declare(deployment("web", "never-pulled") + configMap("a", "a") + job("running", "never-pulled", ""))
		p.fails(1, result.ReasonNotReady, "deploy --timeout 4s")
		p.belay(0, "drift")
		unhealthy := p.belay(2, "drift", "--health")
		require.Equal(t, []string{"unready Deployment/web"}, unhealthy.changes())
		require.Contains(t, unhealthy.Changes[0].Note, "ImagePull")
	})
}

const finalizer = "belay.example/keep"

func (a admin) pin(name string) { a.patch(name, "metadata: {finalizers: ["+finalizer+"]}") }

func (a admin) unpin(name string) { a.patch(name, "metadata: {finalizers: null}") }

// serveWidgets turns the only version of crd's kind on or off.
func (a admin) serveWidgets(served bool) {
	a.applyAs("kubectl", strings.Replace(crd("v1"), "served: true", fmt.Sprint("served: ", served), 1))
}
