package orchestrator_test

// The model test has found these histories.

import (
	"net/http"
	"path"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/cluster/clustertest"
	"github.com/belay/belay/orchestrator/result"
)

func TestASavedPlanMayReplaceAnAutoNamedObject(t *testing.T) {
	forSources(t, []source{asProgram}, func(t *testing.T, p *project) {
		declare := func(value string) {
			p.options.Program = func(ctx *pulumi.Context) error {
				_, err := register(ctx, "settings", parse(t, configMap("null", value))[0])
				return err
			}
		}
		declare("a")
		p.belay(0, "deploy")

		declare("b")
		p.belay(2, "plan", "--out", "saved")
		p.belay(0, "deploy", "--plan", "saved")
		require.Equal(t, "b", p.get("configmaps", ".data.key"))
	})
}

func TestAnObjectIsAdoptedByReplacingIt(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p *project) {
		p.create(deployment("web", "shop"))
		p.declare(reselected("web", "shop"))
		require.Contains(t, p.belay(2, "plan", "--adopt", "--max-deletes", "1").changes(), "replace Deployment/web")
		p.belay(0, "deploy", "--adopt", "--max-deletes", "1")
		require.Equal(t, "a", p.get("deployment/web", ".spec.selector.matchLabels.tier"))
	})
}

func TestAForgottenObjectThatWasEditedByHandIsReplaced(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.declare(reselected("web", "shop"))
		p.belay(0, "deploy")
		p.patch("deployment/web", "spec: {replicas: 2}")
		p.belay(0, "forget")

		p.declare(deployment("web", "shop"))
		require.Equal(t, []string{"replace Deployment/web"}, p.belay(0, "deploy", "--max-deletes", "1").changes())
	})
}

func TestACreateWhoseAnswerIsLostIsNotOrphaned(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p *project) {
		p.declare(configMap("cm", "a"))
		p.fault = func(r request, send func()) answer {
			if !providerWrites("/configmaps/cm")(r) {
				return nil
			}
			send()
			return clustertest.Status(http.StatusInternalServerError)
		}
		p.belay(1, "deploy")
		require.Len(t, p.uids("configmaps"), 1)

		p.fault = nil
		p.belay(0, "destroy")
		require.Empty(t, p.uids("configmaps"))
	})
}

func TestAnAutoNamedObjectIsReplacedAgainAfterAFailure(t *testing.T) {
	forSources(t, []source{asProgram}, func(t *testing.T, p *project) {
		declare := func(value, image string) {
			p.options.Program = func(ctx *pulumi.Context) error {
				settings, err := register(ctx, "settings", parse(t, configMap("null", value))[0])
				if err == nil {
					_, err = register(ctx, "web", parse(t, deployment("web", image))[0], pulumi.DependsOn([]pulumi.Resource{settings}))
				}
				return err
			}
		}
		declare("a", "shop")
		p.belay(0, "deploy")
		declare("b", clustertest.ImageNeverPulled)
		p.belay(1, "deploy")

		declare("c", "shop")
		p.belay(0, "deploy", "--max-deletes", "1")
		require.Equal(t, "c", p.get("configmaps", ".data.key"))
	})
}

func TestOnlyCoversWhatADeadRunHasMade(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.workloads("a: {manifests: [a.yaml]}", "b: {manifests: [b.yaml], dependsOn: [a]}")
		p.write("a.yaml", configMap("a", "1"))
		p.write("b.yaml", configMap("b", "1"))
		p.killAt(providerWrites("/configmaps/b"), "deploy")

		p.belay(0, "destroy", "--only", "a")
		require.Empty(t, p.uids("configmaps"))
	})
}

func TestADestroyKeepsItsOrderOnceTheWorkloadsHaveLeftTheConfig(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.workloads("m: {manifests: [m.yaml]}", "z: {manifests: [z.yaml], dependsOn: [m]}", "a: {manifests: [a.yaml], dependsOn: [z]}")
		for _, name := range []string{"a", "m", "z"} {
			p.write(name+".yaml", configMap(name, "1"))
		}
		p.belay(0, "deploy")

		p.stack("")
		var order []string
		for _, sent := range p.belay(0, "destroy").sent(deletes("/configmaps/")) {
			order = append(order, path.Base(sent))
		}
		require.Equal(t, []string{"a", "z", "m"}, order)
	})
}

func TestADeployWaitsForWhatItHasNotChanged(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p *project) {
		p.create(crd("v1")) // The fake cluster's controllers would give a built-in kind its status back.
		p.declare(widget("w"))
		p.belay(0, "deploy")

		p.patchAs("operator", "widget/w", "status: {conditions: [{type: Reconciling, status: 'True', message: lost}]}")
		p.fails(1, result.ReasonNotReady, "deploy --timeout 20s", "Widget/shop/w")
	})
}

func TestAConditionWithoutAMessageIsNotReady(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p *project) {
		p.create(crd("v1"))
		p.declare(widget("w"))
		p.belay(0, "deploy")

		for _, condition := range []string{"Reconciling", "Stalled"} {
			p.patchAs("operator", "widget/w", "status: {conditions: [{type: "+condition+", status: 'True', reason: Lost}]}")
			p.fails(1, result.ReasonNotReady, "deploy --timeout 20s", "Widget/shop/w")
		}
	})
}

func TestAFieldOfAnUpdateWhoseAnswerIsLostLeavesAgain(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p *project) {
		p.declare(configMap("cm", "a"))
		p.belay(0, "deploy")

		p.declare(strings.Replace(configMap("cm", "a"), "{key", "{extra: b, key", 1))
		var isDown atomic.Bool
		p.fault = func(r request, send func()) answer {
			if providerWrites("/configmaps/cm")(r) && r.http.URL.Query().Has("fieldManager") && !isDown.Swap(true) {
				send()
			}
			if r.toCluster() && isDown.Load() {
				return clustertest.Dropped
			}
			return nil
		}
		p.belay(1, "deploy")
		require.Equal(t, "b", p.get("configmap/cm", ".data.extra"))

		p.fault = nil
		p.declare(configMap("cm", "a"))
		p.belay(0, "deploy")
		require.Empty(t, p.get("configmap/cm", ".data.extra"))
	})
}

func TestWhatHasMovedOutOfADestroyedReleaseKeepsItsEntry(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.workloads("files: {manifests: [k8s/]}", "chart: {helm: {chart: charts/app}}")
		p.declare(configMap("a", "1"))
		p.chart("app", configMap("b", "1")+configMap("moves", "1"))
		p.belay(0, "deploy")

		p.declare(configMap("a", "1") + configMap("moves", "1"))
		p.chart("app", configMap("b", "1"))
		p.belay(0, "destroy", "--only", "chart")
		p.belay(0, "destroy")
		require.Empty(t, p.uids("configmaps"))
	})
}

func TestAClaimWhoseCreateLostItsAnswerIsNotReplaced(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p *project) {
		p.declare(claim)
		p.fault = func(r request, send func()) answer {
			if !providerWrites("/persistentvolumeclaims/data")(r) {
				return nil
			}
			send()
			return clustertest.Status(http.StatusInternalServerError)
		}
		p.belay(1, "deploy")
		uids := p.uids("persistentvolumeclaims")
		require.Len(t, uids, 1)

		p.fault = nil
		p.belay(0, "deploy")
		require.Equal(t, uids, p.uids("persistentvolumeclaims"))
	})
}

func TestAPausedDeploymentIsNotWaitedFor(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		stuck := deployment("web", clustertest.ImageNeverPulled)
		p.declare(stuck)
		p.fails(1, result.ReasonNotReady, "deploy --timeout 20s")

		p.declare(strings.Replace(stuck, "spec:\n", "spec:\n  paused: true\n", 1))
		p.belay(0, "deploy")
	})
}

func TestAnOlderStateCostsNoUID(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p *project) {
		p.declare(deployment("web", "shop:1"))
		p.belay(0, "deploy")
		older := p.belay(0, "snapshot").Snapshot
		p.declare(reselected("web", "shop:1"))
		p.belay(0, "deploy", "--max-deletes", "1")
		uids := p.uids("deployments")

		p.belay(0, "rollback", "--to", older)
		p.declare(reselected("web", "shop:2"))
		require.Contains(t, p.belay(2, "plan").changes(), "update Deployment/web")
		p.deploysAndSettles()
		require.Equal(t, uids, p.uids("deployments"))
		require.Equal(t, "shop:2", p.get("deployment/web", imagePath))
	})
}

func TestAnOlderStateStillGetsItsReplacement(t *testing.T) {
	forSources(t, []source{asManifests, asProgram}, func(t *testing.T, p *project) {
		p.declare(deployment("web", "shop:1"))
		p.belay(0, "deploy")
		older := p.belay(0, "snapshot").Snapshot
		p.declare(reselected("web", "shop:1"))
		p.belay(0, "deploy")
		p.belay(0, "rollback", "--to", older)

		p.declare(deployment("web", "shop:2"))
		p.fails(4, result.ReasonMaxDeletes, "deploy --max-deletes 0")
		require.Equal(t, []string{"replace Deployment/web"}, p.belay(0, "deploy").changes())
		p.deploysAndSettles()
	})
}

func TestAForgottenObjectGetsItsReplacement(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.declare(manifestOf(theServer, content{value: "shop:1", hasExtra: true, reselected: true}))
		p.belay(0, "deploy")
		p.belay(0, "forget")

		p.declare(manifestOf(theServer, content{value: "shop:2"}))
		require.Equal(t, []string{"replace Deployment/web"}, p.belay(0, "deploy", "--max-deletes", "1").changes())
		p.deploysAndSettles()
	})
}

func TestAnOlderStateRunsNoJobAgain(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p *project) {
		p.declare(job("migrate", "tool", ""))
		p.belay(0, "deploy")
		older := p.belay(0, "snapshot").Snapshot
		p.declare(job("migrate", "tool, env: [{name: STEP, value: two}]", ""))
		p.belay(0, "deploy")
		uids := p.uids("jobs")

		p.belay(0, "rollback", "--to", older)
		p.deploysAndSettles()
		require.Equal(t, uids, p.uids("jobs"))
	})
}

func TestDeclaringWhatTheClusterHasAssignedReplacesNothing(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p *project) {
		const service = "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}"
		p.declare(service)
		p.belay(0, "deploy")
		uids := p.uids("services")

		p.declare(strings.Replace(service, "spec: {", "spec: {clusterIP: "+p.get("service/web", ".spec.clusterIP")+", ", 1))
		p.deploysAndSettles()
		require.Equal(t, uids, p.uids("services"))
	})
}

func TestASelectorThatIsOnlyPartlyLiveTakesAReplacement(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p *project) {
		labelled := func(manifest string) string { return strings.Replace(manifest, "tier: a}", "tier: a, zone: z}", 1) }
		p.declare(deployment("web", "shop"))
		p.belay(0, "deploy")
		older := p.belay(0, "snapshot").Snapshot
		p.declare(strings.Replace(labelled(reselected("web", "shop")), "matchLabels: {", "matchLabels: {zone: z, ", 1))
		p.belay(0, "deploy", "--max-deletes", "1")

		p.belay(0, "rollback", "--to", older)
		p.declare(reselected("web", "shop"))
		require.Contains(t, p.belay(0, "deploy", "--max-deletes", "1").changes(), "replace Deployment/web")
		require.Empty(t, p.get("deployment/web", ".spec.selector.matchLabels.zone"))
	})
}

func TestAnUndoOfOneChartKeepsTheEntriesOfOtherWorkloads(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.declare(configMap("a", "1") + configMap("moves", "1"))
		p.belay(0, "deploy")
		p.workloads("app: {manifests: [k8s/]}", "chart: {helm: {chart: charts/app}}")
		p.declare(configMap("a", "1"))
		p.chart("app", configMap("b", "1")+configMap("moves", "1"))
		p.belay(0, "deploy")

		require.Equal(t, []string{"delete ConfigMap/b", "delete Release/chart", "update ConfigMap/moves"},
			p.belay(0, "undo", "--only", "chart").changes())
		p.belay(0, "destroy")
		require.Empty(t, p.uids("configmaps"))
	})
}

// An update of a program's object begins with a patch that gives the stack's manager all that kubectl has set.
func TestAHandEditIsDriftAfterADeployHasDiedOverIt(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p *project) {
		dieAtTheApply := func() {
			p.killAt(func(r request) bool {
				return providerWrites("/configmaps/cm")(r) && r.http.URL.Query().Has("fieldManager")
			}, "deploy")
			p.fault = nil
		}
		p.declare(configMap("cm", "1"))
		p.belay(0, "deploy")

		p.patch("configmap/cm", "data: {key: edited}")
		p.declare(configMap("cm", "2"))
		for range 2 {
			dieAtTheApply()
			require.Equal(t, []string{"changed ConfigMap/cm"}, p.belay(2, "drift").changes())
			p.belay(0, "refresh")
			require.Equal(t, []string{"changed ConfigMap/cm"}, p.belay(2, "drift").changes())
		}
	})
}

func TestAHandEditThatADeadDeployHasOverwrittenIsNoDrift(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p *project) {
		p.declare(configMap("cm", "1") + configMap("leaving", "1"))
		p.belay(0, "deploy")
		p.patch("configmap/cm", "data: {key: edited}")

		p.declare(configMap("cm", "2"))
		p.killAt(deletes("/configmaps/leaving"), "deploy")
		p.fault = nil
		p.belay(0, "drift")
	})
}

func TestAFailedDestroyThatLeavesNoEntryFreesTheStack(t *testing.T) {
	forSources(t, []source{asProgram}, func(t *testing.T, p *project) {
		p.deployConfigMaps(2)
		p.delete("configmap/cm-0")
		p.belay(0, "refresh")

		reached, release := p.holdAt(deletes("/configmaps/cm-1"))
		destroy := p.launch("destroy")
		p.reach(reached)
		destroy.interrupt()
		release()
		destroy.expect(130)
		require.Empty(t, p.uids("configmaps"))

		p.fault = nil
		p.deploysAndSettles()
	})
}

func TestAReplacementUnderANewResourceNameLeavesOneEntryIfItsRunDies(t *testing.T) {
	forSources(t, []source{asProgram}, func(t *testing.T, p *project) {
		declare := func(name, manifest string) {
			p.options.Program = func(ctx *pulumi.Context) error {
				_, err := register(ctx, name, parse(t, manifest)[0])
				return err
			}
		}
		declare("old", deployment("web", "shop"))
		p.belay(0, "deploy")

		declare("new", reselected("web", "shop"))
		followsTheCreate := func(r request) bool {
			return !r.isAboutLease() && p.get("deployment/web", ".spec.selector.matchLabels.tier") != ""
		}
		p.killAt(followsTheCreate, "deploy", "--max-deletes", "1")

		p.fault = nil
		declare("old", deployment("web", "shop"))
		require.Equal(t, []string{"replace Deployment/web"}, p.belay(0, "deploy", "--max-deletes", "1").changes())
	})
}

func TestADeadAdoptionLeavesNoAlarmForWhatItsObjectCameWith(t *testing.T) {
	forSources(t, []source{asManifests, asProgram}, func(t *testing.T, p *project) {
		p.declare(configMap("a", "1") + configMap("b", "1"))
		p.belay(0, "deploy")
		p.delete("configmap/a")
		p.create(configMap("a", "theirs"))
		p.patch("configmap/a", "data: {debug: 'on'}")

		p.killAt(func(r request) bool {
			return r.writes() && strings.HasSuffix(r.path, "/baseline") && p.get("configmap/a", ".data.key") == "1"
		}, "deploy", "--adopt")
		p.fault = nil
		p.belay(0, "deploy", "--adopt")
		p.belay(0, "drift")
	})
}
