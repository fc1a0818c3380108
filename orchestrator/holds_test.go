package orchestrator_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/report"
	"github.com/belay/belay/orchestrator/result"
)

func TestAFreezeStopsChangesAndSaysWhy(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p *project) {
		p.declare(configMap("a", "1"))
		p.fails(7, result.ReasonInput, "freeze --reason typo")
		p.belay(0, "deploy")
		p.declare(configMap("a", "2"))
		p.belay(0, "deploy")
		p.fails(7, result.ReasonInput, "freeze", "--reason")

		frozen := p.belay(0, "freeze", "--reason", "year-end close")
		require.Empty(t, frozen.sent(request.toCluster))
		require.Equal(t, frozen.Freeze, p.belay(0, "status").Freeze)

		p.declare(configMap("a", "3"))
		for _, verb := range []string{"deploy", "deploy --redeploy", "destroy", "destroy --remove"} {
			refusal := p.fails(4, result.ReasonFrozen, verb, "tester", "year-end close", "belay unfreeze dev")
			require.Empty(t, refusal.sent(request.writesCluster))
		}
		var shown strings.Builder
		report.Text(&shown, []*result.Report{p.belay(2, "plan").Report}, report.Style{})
		require.Regexp(t, `^dev: the stack is frozen, so a deploy is refused`, shown.String())
		p.belay(0, "drift")
		p.belay(0, "undo")

		p.belay(0, "unfreeze")
		require.Nil(t, p.belay(0, "status").Freeze)
		p.belay(0, "deploy")
		require.Equal(t, "3", p.get("configmap/a", ".data.key"))
	})
}

func TestAFreezeStopsADeployThatIsStillPlanning(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.deployConfigMaps(1)
		p.declare(configMaps(0, 1, "b"))

		reached, release := p.holdAt(func(r request) bool { return r.toCluster() && strings.Contains(r.path, "configmaps") })
		run := p.launch("deploy")
		p.reach(reached)
		p.fault = nil
		require.Contains(t, p.belay(0, "freeze", "--reason", "incident").warnings(), "is held by")
		release()

		require.Equal(t, result.ReasonFrozen, run.expect(4).Error.Reason)
		require.Equal(t, "a", p.get("configmap/cm-0", ".data.key"))
	})
}

func TestADamagedFreezeStillHolds(t *testing.T) {
	scenario(t, func(_ *testing.T, p *project) {
		p.deployConfigMaps(1)
		p.store(recordsDir+"freeze.json", "{")
		p.fails(4, result.ReasonFrozen, "deploy")
		p.belay(0, "unfreeze")
		p.belay(0, "deploy")
	})
}

func TestAnUndoHoldsTheBadVersionAfterFirstAidByHand(t *testing.T) {
	for name, firstAid := range map[string]func(*project){
		"another image":  func(p *project) { setByHand(p.cluster, "Deployment/web", "shop:hot-fix") },
		"the good image": func(p *project) { setByHand(p.cluster, "Deployment/web", "shop:1") },
		"a delete":       func(p *project) { p.delete("Deployment/web") },
	} {
		t.Run(name, func(t *testing.T) {
			forSources(t, everySource(), func(_ *testing.T, p *project) {
				for _, image := range []string{"shop:1", "shop:2"} {
					p.declare(deployment("web", image) + configMap("other", "a"))
					p.belay(0, "deploy")
				}
				firstAid(p)
				p.belay(0, "undo")
				p.belay(0, "drift")
				p.fails(4, result.ReasonNoRevision, "undo", "undone already")
				p.fails(4, result.ReasonUndone, "deploy", "Deployment/shop/web")

				p.declare(deployment("web", "shop:1") + configMap("other", "b"))
				p.belay(0, "deploy")
				p.declare(deployment("web", "shop:3") + configMap("other", "b"))
				p.belay(0, "deploy")
			})
		})
	}
}

func TestWhatAPersonHasUndoneIsNotShippedAgain(t *testing.T) {
	version := func(image, value string) string { return deployment("web", image) + configMap("other", value) }
	forSources(t, everySource(), func(t *testing.T, p *project) {
		for _, image := range []string{"shop:1", "shop:2"} {
			p.declare(version(image, "a"))
			p.belay(0, "deploy")
		}
		p.belay(0, "undo")

		p.declare(version("shop:2", "an unrelated merge"))
		p.fails(4, result.ReasonUndone, "plan")
		p.fails(4, result.ReasonUndone, "deploy", "Deployment/shop/web", "undone by tester", "--redeploy")

		p.declare(version("shop:1", "a revert"))
		p.belay(0, "deploy")
		p.declare(version("shop:2", "the revert is reverted"))
		p.fails(4, result.ReasonUndone, "deploy")
		p.belay(0, "deploy", "--redeploy")
		require.Equal(t, "shop:2", p.get("deployment/web", imagePath))

		p.belay(0, "undo")
		p.declare(version("shop:3", "the revert is reverted"))
		p.deploysAndSettles()
	})
}

func TestAnUndoneSecretIsHeldAndNotStoredInClear(t *testing.T) {
	forSources(t, everySource(), func(_ *testing.T, p *project) {
		for _, value := range []string{"CANARY-1", "CANARY-2"} {
			p.declare(secret("login", value))
			p.belay(0, "deploy")
		}
		p.belay(0, "undo")
		p.fails(4, result.ReasonUndone, "deploy")
		p.belay(2, "plan", "--redeploy", "--out", "saved")
		p.belay(0, "deploy", "--plan", "saved")
	})
}

func TestARetryAfterAnAutomaticUndoNeedsNoFlag(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p *project) {
		p.deployConfigMaps(1)
		p.declare(configMaps(0, 1, "b"))
		p.set("verify: {command: [/bin/sh, -c, 'test -e mended']}")
		require.True(t, p.fails(1, result.ReasonVerifyFailed, "deploy --undo-on-failure").Undone)
		require.Equal(t, "a", p.get("configmap/cm-0", ".data.key"))

		p.write("mended", "")
		p.belay(0, "deploy")
	})
}

// checkOut has later runs be those of a commit that was made on some day.
func (p *project) checkOut(day int) {
	p.options.Env = []string{"USER=tester", fmt.Sprint("CI_COMMIT_SHA=c0ffee", day),
		fmt.Sprintf("CI_COMMIT_TIMESTAMP=1999-01-%02dT12:00:00+02:00", day)}
}

func TestAnOlderCommitDoesNotOverwriteANewer(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p *project) {
		p.checkOut(1)
		p.deployConfigMaps(1)
		p.checkOut(4) // It reverts the next two, and so has nothing to change.
		p.belay(0, "deploy")
		p.checkOut(2)
		p.belay(0, "deploy")

		p.checkOut(3)
		p.declare(configMaps(0, 1, "b"))
		p.fails(4, result.ReasonOlderCommit, "deploy", "c0ffee3", "c0ffee4", "--redeploy")
		require.Equal(t, "a", p.get("configmap/cm-0", ".data.key"))

		p.belay(0, "deploy", "--redeploy")
		p.declare(configMaps(0, 1, "c"))
		p.belay(0, "deploy")
	})
}

func TestEachWorkloadHasItsOwnCommit(t *testing.T) {
	scenario(t, func(_ *testing.T, p *project) {
		p.workloads("api: {manifests: [api.yaml]}", "web: {manifests: [web.yaml]}")
		edit := func(day int, workload string) {
			p.checkOut(day)
			p.write(workload+".yaml", configMap(workload, fmt.Sprint(day)))
		}
		edit(1, "api")
		edit(1, "web")
		p.belay(0, "deploy")

		edit(3, "web")
		p.belay(0, "deploy", "--only", "web")
		edit(2, "api")
		p.belay(0, "deploy", "--only", "api")
		edit(2, "web")
		p.fails(4, result.ReasonOlderCommit, "deploy")
	})
}
