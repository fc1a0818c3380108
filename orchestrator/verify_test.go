package orchestrator_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/cluster/clustertest"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/orchestrator"
	"github.com/belay/belay/orchestrator/result"
)

func TestTheCommandGetsTheStacksNameClusterAndOutputs(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.stack("verify: {command: [./check, two words]}")
		p.options.Program = func(ctx *pulumi.Context) error {
			ctx.Export("base-url", pulumi.String("http://shop"))
			ctx.Export("ports", pulumi.ToIntArray([]int{80}))
			ctx.Export("token", pulumi.ToSecret("CANARY-token"))
			return programOf(parse(t, configMap("a", "1")))(ctx)
		}
		require.Empty(t, p.fails(7, result.ReasonInput, "deploy", "belay.yaml:6", "no such file").sent(request.writesCluster))
		require.Equal(t, []result.Check{{Kind: "command", Subject: "./check"}}, p.belay(2, "plan").Checks)

		p.write("check", "#!/bin/sh\necho \"$1|$BELAY_STACK|$BELAY_NAMESPACE|$BELAY_CLUSTER|$BELAY_OUTPUT_BASE_URL|"+
			"$BELAY_OUTPUT_PORTS|$BELAY_OUTPUT_TOKEN\" > seen\necho \"refused $BELAY_OUTPUT_TOKEN\" >&2\nexit 3\n")
		require.NoError(t, os.Chmod(p.path("check"), 0o700))
		failed := p.fails(1, result.ReasonVerifyFailed, "deploy", "exit status 3", "refused [secret]")
		require.Equal(t, "two words|dev|shop|"+clustertest.Host+"|http://shop|[80]|CANARY-token\n", p.read("seen"))
		require.Equal(t, "failed", failed.Checks[0].Result)
		require.Equal(t, result.Failed, p.belay(0, "history").Revisions[0].Outcome)

		p.fails(1, result.ReasonVerifyFailed, "deploy") // A retry has nothing to change, and must not pass for that.
		p.edit("check", "exit 3", "exit 0")
		p.belay(0, "deploy")
		require.Equal(t, result.OK, p.belay(0, "history").Revisions[0].Outcome)
	})
}

func TestTwoOutputsOfOneVariableGiveTheCommandNeither(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.stack("verify: {command: [./check]}")
		p.options.Program = func(ctx *pulumi.Context) error {
			ctx.Export("base-url", pulumi.String("http://public"))
			ctx.Export("base_url", pulumi.String("http://internal"))
			return programOf(parse(t, configMap("a", "1")))(ctx)
		}
		p.write("check", "#!/bin/sh\necho \"${BELAY_OUTPUT_BASE_URL-unset}\" > seen\n")
		require.NoError(t, os.Chmod(p.path("check"), 0o700))

		require.Contains(t, p.belay(0, "deploy").String(), `each of the outputs ["base-url" "base_url"]`)
		require.Equal(t, "unset\n", p.read("seen"))
	})
}

func TestAChartsTestsDecide(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.use(asRelease)
		p.set("verify: {helmTests: true}")
		p.set("onFailure: undo")
		p.declare(configMap("a", "1"))
		require.Contains(t, p.belay(0, "deploy").warnings(), "no release of the stack has a test")

		p.declare(configMap("a", "2") + hookJob("probe", "tool", "test", ""))
		require.Equal(t, []result.Check{{Kind: "helmTests", Subject: "shop/app", Result: "passed"}}, p.belay(0, "deploy").Checks)
		first := p.liveUID("job/probe")
		p.belay(0, "deploy")
		require.NotEqual(t, first, p.liveUID("job/probe"))
		p.belay(0, "drift")

		p.declare(configMap("a", "3") + hookJob("probe", clustertest.ImageFails, "test", ""))
		require.True(t, p.fails(1, result.ReasonVerifyFailed, "deploy", "Job/shop/probe").Undone)
		require.Equal(t, "2", p.get("configmap/a", ".data.key"))
	})
}

func TestATestDoesNotReplaceSomeoneElsesObject(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.use(asRelease)
		p.set("verify: {helmTests: true}")
		p.create(configMap("theirs", "keep"))
		uid := p.liveUID("configmap/theirs")

		p.declare(configMap("a", "1") + hookConfigMap("theirs", "test", ""))
		p.fails(1, result.ReasonVerifyFailed, "deploy", "ConfigMap/shop/theirs")
		require.Equal(t, uid, p.liveUID("configmap/theirs"))
	})
}

const podOfWeb = "---\napiVersion: v1\nkind: Pod\nmetadata: {name: web-5d-x, labels: {app: web}, " +
	"ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-5d, uid: UID, controller: true}]}\n" +
	"spec: {containers: [{name: main, image: shop}]}\n"

func setPod(p *project, name, ready string, restarts int64) {
	require.NoError(p.t, p.cluster.SetStatus(object.Ref{Kind: "Pod", Namespace: namespace, Name: name}, map[string]any{
		"phase":             "Running",
		"conditions":        []any{map[string]any{"type": "Ready", "status": ready}},
		"containerStatuses": []any{map[string]any{"name": "main", "ready": ready == "True", "restartCount": restarts}},
	}))
}

func TestASoakSeesWhatGetsWorse(t *testing.T) {
	events := map[string]func(*project){
		"":                        func(p *project) { setPod(p, "other", "False", 9) },
		"has restarted":           func(p *project) { setPod(p, "web-5d-x", "True", 3) },
		"has stopped being ready": func(p *project) { setPod(p, "web-5d-x", "False", 2) },
		"has gone":                func(p *project) { p.delete("pod/web-5d-x") },
		"has been deleted":        func(p *project) { p.delete("deployment/web") },
	}

	for cause, happen := range events {
		t.Run(cause, func(t *testing.T) {
			forSources(t, everySource(), func(t *testing.T, p *project) {
				p.declare(deployment("web", "shop:1"))
				p.belay(0, "deploy")
				pod := strings.Replace(podOfWeb, "UID", p.liveUID("deployment/web"), 1)
				p.create(pod + strings.NewReplacer("web-5d-x", "other", "app: web", "app: other").Replace(pod))
				setPod(p, "web-5d-x", "True", 2)
				setPod(p, "other", "True", 0)

				p.set("verify: {soak: 10m}")
				began := time.Now()
				run := p.launch("deploy")
				time.Sleep(9*time.Minute + time.Second) // Between two looks, of which one could see half of it.
				happen(p)

				if cause == "" {
					run.expect(0)
					require.GreaterOrEqual(t, time.Since(began), 10*time.Minute)
					return
				}
				require.Contains(t, run.expect(1).Error.Message, cause)
			})
		})
	}
}

func TestASoakThatCouldNotSeePodsIsRefusedFirst(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.declare(deployment("web", "shop:1"))
		p.set("verify: {soak: 1m}")
		p.cluster.Deny("list", "pods")
		require.Empty(t, p.fails(3, result.ReasonPermissions, "deploy", "pods").sent(request.writesCluster))
	})
}

func TestAFailedCheckStopsTheLaterWaves(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.declare(configMap("a", "1"))
		p.set("verify: {command: [/bin/sh, -c, 'exit 1']}")
		p.addStack("alpha", "after: [dev]\n    workloads: {app: {manifests: [k8s/]}}")
		require.Equal(t, []string{"dev failed", "alpha skipped"}, p.fleet(orchestrator.InOrder, "deploy"))
		require.Len(t, p.list("configmap/a"), 1)
	})
}

func TestAnUndoPassesOverWhatFailedItsCheckAndWasLeftByADeployOfOthers(t *testing.T) {
	checks := map[string]func(*project){
		"helmTests: true": func(p *project) {
			p.chart("app", deployment("web", "shop:bad")+hookJob("probe", clustertest.ImageFails, "test", ""))
			p.fails(1, result.ReasonVerifyFailed, "deploy")
		},
		"soak: 10m": func(p *project) {
			p.chart("app", deployment("web", "shop:bad"))
			run := p.launch("deploy")
			time.Sleep(time.Minute)
			p.create(strings.Replace(podOfWeb, "UID", p.liveUID("deployment/web"), 1))
			setPod(p, "web-5d-x", "True", 1)
			require.Equal(p.t, result.ReasonVerifyFailed, run.expect(1).Error.Reason)
		},
	}

	for check, failIt := range checks {
		t.Run(check, func(t *testing.T) {
			scenario(t, func(t *testing.T, p *project) {
				p.workloads("app: {helm: {chart: charts/app}}\n      other: {manifests: [k8s/]}")
				p.set("verify: {" + check + "}")
				p.chart("app", deployment("web", "shop:1"))
				p.write("k8s/all.yaml", configMap("other", "1"))
				p.belay(0, "deploy")

				failIt(p)
				p.write("k8s/all.yaml", configMap("other", "2"))
				p.belay(0, "deploy", "--only", "other")
				p.chart("app", deployment("web", "shop:3"))
				p.belay(0, "deploy")

				p.belay(0, "undo", "--only", "app")
				require.Equal(t, "shop:1", p.get("deployment/web", imagePath))
			})
		})
	}
}
