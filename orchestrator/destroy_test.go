package orchestrator_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/cluster/clustertest"
	"github.com/belay/belay/internal/store/bucket/buckettest"
	"github.com/belay/belay/orchestrator/result"
)

func TestDestroyWithNoStateFailsWhileTheStacksObjectsAreLive(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p *project) {
		p.declare(configMap("a", "1"))
		p.belay(0, "destroy")
		p.belay(0, "deploy")

		p.backend = &buckettest.Memory{}
		p.fails(4, result.ReasonNotOwned, "destroy", "ConfigMap/shop/a", "Check backend")
		p.belay(0, "deploy", "--adopt")
		p.belay(0, "destroy")

		p.backend = &buckettest.Memory{}
		p.belay(0, "destroy")
	})
}

func TestDestroyWithNoStateTakesNoFailureForAnEmptyCluster(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p *project) {
		p.create(crd("v1"))
		p.declare(widget("w"))
		p.belay(0, "deploy")

		p.backend = &buckettest.Memory{}
		p.fault = answering(on("/widgets"), clustertest.ForeignNotFound)
		p.doesNotPass("destroy")
	})
}

func TestDestroyWithNoStateReadsByNameWhatItMayNotList(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.declare(configMap("a", "1"))
		p.belay(0, "deploy")

		p.backend = &buckettest.Memory{}
		p.cluster.Deny("list", "configmaps")
		p.fails(4, result.ReasonNotOwned, "destroy", "ConfigMap/shop/a")
	})
}

func TestDestroyWithNoStateDoesNotPassOverAReleaseThatItCannotRead(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.use(asRelease)
		p.declare(secret("login", "CANARY-1"))
		p.belay(0, "deploy")

		p.backend = &buckettest.Memory{}
		p.cluster.Deny("list", "secrets")
		p.doesNotPass("destroy")
	})
}

func TestDestroyWithNoStateLooksInAProgramsNamespaceIfItMayNotLookInAll(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.use(asProgram)
		p.declare(configMap("a", "1"))
		p.belay(0, "deploy")

		p.backend = &buckettest.Memory{}
		p.fault = answering(on("/v1/configmaps"), clustertest.Status(http.StatusForbidden))
		p.fails(4, result.ReasonNotOwned, "destroy", "ConfigMap/shop/a")
	})
}

func TestABrokenKindThatTheStackNeverHadHoldsUpNoDestroy(t *testing.T) {
	forSources(t, []source{asManifests, asRelease}, func(t *testing.T, p *project) {
		p.create(crd("v1"))
		p.declare(configMap("a", "1") + hookJob("migrate", "tool", "pre-install", ""))
		p.belay(0, "deploy")

		p.fault = answering(on("/widgets"), clustertest.ForeignNotFound)
		for range 2 { // The second has no state.
			p.belay(0, "destroy", "--remove")
		}
		require.Empty(t, p.uids("configmaps,jobs"))
	})
}

func TestRemovalLeavesANamespaceThatHoldsSomeoneElsesObject(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.addLikeDev("pr-*")
		p.declare(configMap("a", "1"))
		p.belay(0, "deploy", "--stack", "pr-7")
		p.create(configMap("theirs, namespace: pr-7", "keep"))

		require.Contains(t, p.belay(0, "destroy", "--stack", "pr-7", "--remove").warnings(), "Namespace/pr-7 stays")
		require.NotEmpty(t, p.liveUID("namespace/pr-7"))
		require.Equal(t, "keep", p.get("configmaps", ".data.key"))
	})
}

func TestRemovalAsksAboutAHookThatHoldsDataAndLeavesOneThatIsKept(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.use(asRelease)
		p.declare(configMap("a", "1") + hookConfigMap("kept", "pre-install", "helm.sh/resource-policy: keep") +
			strings.Replace(claim, "name: data", "name: data, annotations: {helm.sh/hook: pre-install}", 1))
		p.belay(0, "deploy")

		p.follow(p.fails(4, result.ReasonProtected, "destroy --remove", "not removed"))
		require.Empty(t, p.liveUID("persistentvolumeclaim/data"))
		require.NotEmpty(t, p.liveUID("configmap/kept"))
		require.Empty(t, p.backend.Contents(recordsDir))
	})
}

func TestAStackIsNotRemovedWhileItsHooksCannotBeListed(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.use(asRelease)
		p.declare(configMap("a", "1") + hookJob("migrate", "tool", "pre-install", ""))
		p.belay(0, "deploy")
		p.belay(0, "destroy")

		listsJobs := func(r request) bool { return r.toCluster() && strings.HasSuffix(r.path, "/jobs") }
		p.fault = answering(listsJobs, clustertest.ForeignNotFound)
		p.doesNotPass("destroy", "--remove")
		require.NotEmpty(t, p.stored(stateFile))

		p.fault = nil
		p.belay(0, "destroy", "--remove")
		require.Empty(t, p.uids("jobs"))
	})
}

func TestAStackIsNotRemovedWhileTheCustomKindOfItsHookIsBroken(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.use(asRelease)
		p.create(crd("v1"))
		p.declare(configMap("a", "1") + widget("w, annotations: {helm.sh/hook: pre-install}"))
		p.belay(0, "deploy")
		p.belay(0, "destroy")

		p.fault = answering(on("/widgets"), clustertest.ForeignNotFound)
		p.doesNotPass("destroy", "--remove")
		require.NotEmpty(t, p.stored(stateFile))

		p.fault = nil
		p.belay(0, "destroy", "--remove")
		require.Empty(t, p.uids("widgets"))
	})
}

func TestRemovalFindsAHookThatItMayNotList(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.use(asRelease)
		p.declare(configMap("a", "1") + hookJob("migrate", "tool", "pre-install", ""))
		p.belay(0, "deploy")
		p.belay(0, "destroy")

		p.cluster.Deny("list", "jobs")
		p.belay(0, "destroy", "--remove")
		require.Empty(t, p.liveUID("job/migrate"))
	})
}

func TestAStackIsNotRemovedWhileAFinalizerHoldsItsHook(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.use(asRelease)
		p.declare(configMap("a", "1") + hookConfigMap("free", "pre-install", "") + hookConfigMap("held", "pre-install", ""))
		p.belay(0, "deploy")
		p.patch("configmap/held", "metadata: {finalizers: [shop.example/hold]}")

		results := p.doesNotPass("destroy", "--remove", "--timeout", "5s").results()
		require.Equal(t, "failed", results["ConfigMap/held"])
		require.Equal(t, "applied", results["ConfigMap/free"])
		require.Contains(t, p.doesNotPass("destroy", "--remove", "--timeout", "5s").Error.Message, "shop.example/hold")
		require.NotEmpty(t, p.stored(stateFile))

		p.patch("configmap/held", "metadata: {finalizers: null}")
		p.belay(0, "destroy", "--remove")
		require.Empty(t, p.backend.Contents(recordsDir))
	})
}

func TestNoDestroyTakesAKindThatIsNotServedForEmpty(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.use(asRelease)
		p.create(crd("v1"))
		p.declare(configMap("a", "1") + widget("w, annotations: {helm.sh/hook: pre-install}"))
		p.belay(0, "deploy")
		p.belay(0, "destroy")

		p.patch("customresourcedefinition/widgets.shop.example", "spec: {versions: [{name: v1, served: false, storage: true}]}")
		p.fails(1, result.ReasonFailed, "destroy --remove", "Widget", "not served")
		require.NotEmpty(t, p.stored(stateFile))

		p.use(asManifests)
		p.declare(widget("w"))
		p.backend = &buckettest.Memory{}
		p.fails(3, result.ReasonAPIGroup, "destroy", "Widget")
	})
}

func TestDestroyWithNoStateFailsIfItMayNotListWhatTheFilesHave(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.declare(configMap("a", "1"))
		p.belay(0, "deploy")

		p.backend = &buckettest.Memory{}
		p.declare(configMap("renamed", "1"))
		p.cluster.Deny("list", "configmaps")
		p.fails(3, result.ReasonPermissions, "destroy", "ConfigMap")
	})
}

func TestRemovalWithNoStateClaimsNoRemoval(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p *project) {
		p.declare(configMap("a", "1"))
		require.Equal(t, "nothing to destroy", p.belay(0, "destroy", "--remove").Summary)
	})
}

func TestRemovalDeletesEachNamespaceThatTheStackHasBeenIn(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.declare(configMap("a", "1"))
		for _, namespace := range []string{"first", "second"} {
			p.workloads("app: {manifests: [k8s/], namespace: " + namespace + "}")
			p.belay(0, "deploy")
		}
		p.belay(0, "destroy", "--remove")
		require.Empty(t, p.liveUID("namespace/first")+p.liveUID("namespace/second"))
	})
}

func TestRemovalLeavesTheHooksOfAReleaseThatIsForgotten(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.use(asRelease)
		p.declare(configMap("a", "1") + hookConfigMap("settings", "pre-install", ""))
		p.belay(0, "deploy")
		p.belay(0, "forget", "--only", "app")

		p.belay(0, "destroy", "--remove")
		require.NotEmpty(t, p.liveUID("configmap/settings"))
	})
}

func TestRemovalNamesAHookWithNoMarkAndLeavesIt(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.use(asRelease)
		p.declare(configMap("a", "1") + hookConfigMap("ours", "pre-install", "") + hookConfigMap("helms", "pre-install", ""))
		p.belay(0, "deploy")
		p.belay(0, "destroy")
		p.delete("configmap/helms")
		p.create(hookConfigMap("helms", "pre-install", ""))

		removed := p.belay(0, "destroy", "--remove")
		require.Equal(t, []string{"delete ConfigMap/ours"}, removed.changes())
		require.Contains(t, removed.warnings(), "ConfigMap/shop/helms")
		require.NotEmpty(t, p.liveUID("configmap/helms"))
	})
}

func TestRemovalLeavesWhatSomeoneHasTakenOrKept(t *testing.T) {
	takers := map[string]func(p *project, name string){
		"another stack": func(p *project, name string) {
			p.patchAs("belay/shop/other", name, "metadata: {annotations: {pulumi.com/patchFieldManager: belay/shop/other}}")
		},
		"a project": func(p *project, name string) {
			p.patchAs("pulumi-kubernetes-0a1b2c3d", name, "metadata: {labels: {team: other}}")
		},
		"a release": func(p *project, name string) {
			p.patchAs("helm", name, "metadata: {labels: {app.kubernetes.io/managed-by: Helm}, "+
				"annotations: {meta.helm.sh/release-name: other, meta.helm.sh/release-namespace: shop}}")
		},
		"its annotation": func(p *project, name string) {
			p.patch(name, "metadata: {annotations: {helm.sh/resource-policy: keep}}")
		},
	}
	for taker, take := range takers {
		t.Run(taker, func(t *testing.T) {
			scenario(t, func(t *testing.T, p *project) {
				p.use(asRelease)
				p.workloads("app: {helm: {chart: charts/app}}", "side: {manifests: [side.yaml], namespace: side}")
				p.write("side.yaml", configMap("b", "1"))
				p.declare(configMap("a", "1") + hookConfigMap("hook", "pre-install", ""))
				p.belay(0, "deploy")
				p.belay(0, "destroy")

				take(p, "configmap/hook")
				take(p, "namespace/side")
				require.Empty(t, p.belay(0, "destroy", "--remove").changes())
			})
		})
	}
}
