package orchestrator_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/cluster/clustertest"
	"github.com/belay/belay/orchestrator/result"
)

// unnumbered is a Deployment that leaves its replicas to others.
func unnumbered(name, image string) string {
	return strings.Replace(deployment(name, image), "  replicas: 1\n", "", 1)
}

func autoscaler(target, settings string) string {
	return "---\napiVersion: autoscaling/v2\nkind: HorizontalPodAutoscaler\nmetadata: {name: " + target + "}\n" +
		"spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: " + target + "}, maxReplicas: 9, " + settings + "}\n"
}

func TestAWorkloadThatSomeoneHasScaledToNoPodsIsDriftAndNotReady(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p *project) {
		p.declare(unnumbered("web", "shop:1") + autoscaler("web", "minReplicas: 1"))
		p.belay(0, "deploy")
		p.patchAs("kube-controller-manager", "deployment/web", "spec: {replicas: 5}")
		p.belay(0, "drift")

		p.patch("deployment/web", "spec: {replicas: 0}")
		require.Contains(t, p.belay(2, "drift").fields("Deployment", "web"), "spec.replicas")
		require.Contains(t, p.belay(0, "plan").warnings(), "to no pods")
		p.fails(1, result.ReasonNotReady, "deploy", "scaled it to no pods", "kubectl scale deployment/web")
		require.Equal(t, "0", p.get("deployment/web", ".spec.replicas"), "a deploy leaves a hand edit")

		p.declare(unnumbered("web", "shop:1") + autoscaler("web", "minReplicas: 0"))
		p.deploysAndSettles()

		p.declare(strings.Replace(deployment("web", "shop:1"), "replicas: 1", "replicas: 0", 1))
		p.deploysAndSettles()
	})
}

func TestOnlyAJobThatIsDeclaredSuspendedIsDone(t *testing.T) {
	forSources(t, []source{asManifests, asRelease}, func(t *testing.T, p *project) {
		p.declare(job("held", "tool", "suspend: true\n  ttlSecondsAfterFinished: 0"))
		p.deploysAndSettles()

		p.declare(job("queued", clustertest.ImageNeverPulled, ""))
		run := p.launch("deploy", "--timeout", "30s")
		eventually(t, "the Job runs", func() bool { return p.liveUID("job/queued") != "" })
		p.patchAs("a-queue", "job/queued", "spec: {suspend: true}")
		require.Contains(t, run.expect(1).Error.Message, "is suspended")
	})
}

func TestAJobThatDeletesItselfNeedsAWatch(t *testing.T) {
	forSources(t, []source{asManifests, asRelease}, func(t *testing.T, p *project) {
		p.cluster.Deny("watch", "jobs")
		p.declare(job("migrate", "tool", "ttlSecondsAfterFinished: 0"))
		refused := p.fails(3, result.ReasonPermissions, "deploy", "watch on jobs.batch")
		require.Empty(t, refused.sent(request.writesCluster))

		p.declare(job("migrate", "tool", ""))
		p.belay(0, "deploy")
	})
}

func TestAConditionOfAnEarlierGenerationIsNotReady(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p *project) {
		p.serveWidgets(true)
		p.declare(widget("w"))
		p.belay(0, "deploy")

		p.patchAs("operator", "widget/w", "status: {conditions: [{type: Ready, status: 'True', observedGeneration: 1}]}")
		p.declare(strings.Replace(widget("w"), "size: 1", "size: 2", 1))
		p.fails(1, result.ReasonNotReady, "deploy --timeout 5s", "has not seen the change")
	})
}

func TestAnEditIsTheHooksOnlyIfTheHookCouldHaveMadeIt(t *testing.T) {
	const binding = "---\napiVersion: rbac.authorization.k8s.io/v1\nkind: RoleBinding\nmetadata: {name: hook}\n" +
		"roleRef: {kind: ClusterRole, name: edit}\nsubjects: [{kind: ServiceAccount, name: hook}]\n"

	for name, c := range map[string]struct {
		pod, rights string
		mayNotAsk   bool
		code        int
	}{
		"the default account":       {code: 1},
		"an account with no rights": {pod: "serviceAccountName: hook, ", code: 1},
		"an account with rights":    {pod: "serviceAccountName: hook, ", rights: binding},
		"no token": {pod: "serviceAccountName: hook, automountServiceAccountToken: false, ",
			rights: binding, code: 1},
		"an own account, and no answer":  {pod: "serviceAccountName: hook, ", mayNotAsk: true},
		"the default one, and no answer": {mayNotAsk: true, code: 1},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, p *project) {
				hook := strings.Replace(hookJob("smoke", "tool", "post-install", ""), "restartPolicy", c.pod+"restartPolicy", 1)
				p.use(asRelease)
				p.declare(configMap("a", "1") + c.rights + hook)
				if c.mayNotAsk {
					p.cluster.Deny("create", "localsubjectaccessreviews")
				}

				readsHook := func(r request) bool { return on("/jobs/smoke")(r) && p.liveUID("job/smoke") != "" }
				p.beforeFirst(readsHook, func() { p.patch("configmap/a", "data: {key: edited, added: x}") })
				p.belay(c.code, "deploy")
				p.belay(2*c.code, "drift")
			})
		})
	}
}

func TestAWorkloadThatLosesItsPodsWhileAHookRunsFailsTheDeploy(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.use(asRelease)
		p.declare(unnumbered("web", "shop:1") + hookJob("smoke", "tool", "post-install", ""))

		readsHook := func(r request) bool { return on("/jobs/smoke")(r) && p.liveUID("job/smoke") != "" }
		p.beforeFirst(readsHook, func() { p.patch("deployment/web", "spec: {replicas: 0}") })
		require.Contains(t, p.belay(1, "deploy").Error.Message, "scaled it to no pods")
	})
}

func TestAnInterruptedDeploySaysWhatItWasWaitingFor(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.declare(deployment("web", clustertest.ImageNeverPulled))
		run := p.launch("deploy")
		time.Sleep(10 * time.Second)
		run.interrupt()
		require.Regexp(t, `stopped while waiting for Deployment/shop/web: .*ImagePull`, run.expect(130).warnings())
	})
}

func TestTheCommandInAHintWaitsAsLongAsTheOneThatWasTyped(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.create(configMap("a", "theirs"))
		p.declare(configMap("a", "1"))
		p.fails(4, result.ReasonNotOwned, "deploy --timeout 20m", "--timeout 20m", "--adopt")
	})
}
