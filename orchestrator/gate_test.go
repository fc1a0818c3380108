package orchestrator_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/orchestrator/result"
)

func TestDeletesAndReplacementsAreCounted(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.declare(configMaps(0, 9, "a") + deployment("web", "shop"))
		p.belay(0, "deploy")
		before := p.uids("configmaps,deployments")

		p.declare(configMaps(2, 9, "a") +
			strings.Replace(deployment("web", "shop"), "matchLabels: {app: web}", "matchLabels: {app: web, tier: a}", 1))
		plan := p.fails(4, result.ReasonMaxDeletes, "plan", "3 objects, and maxDeletes allows 2")
		require.Equal(t, []string{"delete ConfigMap/cm-0", "delete ConfigMap/cm-1", "replace Deployment/web"}, plan.changes())
		require.True(t, plan.fields("Deployment", "web")["spec.selector.matchLabels.tier"].ForcesReplace)
		refusal := p.fails(4, result.ReasonMaxDeletes, "deploy", "--max-deletes 3")
		require.Equal(t, before, p.uids("configmaps,deployments"))

		p.follow(refusal)
		after := p.uids("configmaps,deployments")
		require.Len(t, after, 8)
		require.NotEqual(t, before["Deployment/web"], after["Deployment/web"])
		p.belay(0, "plan")
		p.belay(0, "refresh")
	})
}

func TestKindsThatHoldDataGoOnlyWhenNamed(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		volume := "---\n{apiVersion: v1, kind: PersistentVolume, metadata: {name: shop}, " +
			"spec: {storageClassName: none, accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /none}}}\n"
		p.write("k8s/data.yaml", claim+statefulSet("db")+volume+"---\n{apiVersion: v1, kind: Namespace, metadata: {name: shop-data}}\n")
		p.write("k8s/crd.yaml", crd("v1"))
		p.write("k8s/widget.yaml", widget("ours"))
		p.write("k8s/keep.yaml", configMap("keep", "a"))
		p.workloads("app: {manifests: [k8s/], wait: false}")
		p.set("guards: {maxDeletes: 100%}")
		p.belay(0, "deploy")
		p.create(widget("theirs"))
		p.create(secret("precious, namespace: shop-data", "a"))

		p.remove("k8s/crd.yaml")
		p.fails(4, result.ReasonStillDeclared, "deploy --allow-delete CustomResourceDefinition/widgets.shop.example",
			"Widget/shop/ours")
		p.remove("k8s/widget.yaml")
		p.remove("k8s/data.yaml")
		p.fails(4, result.ReasonProtected, "destroy", "StatefulSet/shop/db")
		refusal := p.fails(4, result.ReasonProtected, "deploy --allow-delete statefulset/shop/db",
			"Widget/shop/theirs", "Secret/shop-data/precious", "PersistentVolumeClaim/shop/data", "PersistentVolume/shop")
		require.Len(t, p.uids("widgets,persistentvolumeclaims,statefulsets"), 4)
		p.follow(refusal)
		require.Empty(t, p.uids("persistentvolumeclaims,statefulsets"))
	})
}

func TestSavedPlan(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.deployConfigMaps(5)
		save := func(flags ...string) { p.belay(2, "plan", append(flags, "--out", "saved")...) }
		p.edit("k8s/all.yaml", `"a"`, `"b"`)
		save()
		p.write("k8s/more.yaml", configMap("more", "a"))
		p.fails(4, result.ReasonStalePlan, "deploy --plan saved", "the workloads have changed")
		save()
		p.patch("configmap/cm-0", `{"data":{"key":"c"}}`)
		p.fails(4, result.ReasonStalePlan, "deploy --plan saved", "the cluster has changed")
		save()
		p.belay(0, "forget", "ConfigMap/shop/cm-4")
		p.fails(4, result.ReasonStalePlan, "deploy --plan saved", "the state has changed")
		require.Equal(t, "a", p.get("configmap/cm-1", ".data.key"))

		p.declare(configMaps(2, 5, "b"))
		save("--max-deletes", "2")
		p.belay(0, "deploy", "--plan", "saved")
		require.Equal(t, "b", p.get("configmap/cm-2", ".data.key"))
		p.fails(4, result.ReasonStalePlan, "deploy --plan saved")
		p.write("saved", "not a plan")
		p.fails(7, result.ReasonInput, "deploy --plan saved", "not a belay-plan")
	})
}

func TestGuardsOfOnesOwn(t *testing.T) {
	forSources(t, []source{asManifests, asProgram}, func(t *testing.T, p *project) {
		p.set(`guards: {maxDeletes: 9, namespaces: [shop], protect: [{kind: ConfigMap, name: "keep-*"}]}`)
		p.declare(configMap("keep-a", "a") + configMap("keep-b", "a") + configMap("stays", "a"))
		p.belay(0, "deploy")

		p.declare(configMap("stays", "a") + configMap("shop, namespace: default", "a"))
		p.fails(4, result.ReasonForeignNamespace, "deploy --allow-delete ConfigMap/*/*", "ConfigMap/default/shop")

		p.declare(configMap("stays", "a"))
		p.fails(4, result.ReasonProtected, "deploy --allow-delete ConfigMap/shop/keep-a", "keep-b, by guards.protect")
		p.fails(4, result.ReasonProtected, "destroy", "keep-a")
		require.Len(t, p.uids("configmaps"), 3)
		p.belay(0, "deploy", "--allow-delete", "ConfigMap/shop/keep-*")
		require.Len(t, p.uids("configmaps"), 1)
	})
}

func TestARuleThatProtectsNothingIsNotPassedOver(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.set("guards: {protect: [{kind: ConfigMap}]}")
		p.declare(configMap("a", "1"))
		require.Empty(t, p.belay(0, "deploy").warnings())

		config := p.read("belay.yaml")
		with := func(rule string) { p.write("belay.yaml", strings.Replace(config, "kind: ConfigMap", rule, 1)) }
		for _, kind := range []string{"configmaps", "cm", "ConfigMap.v1"} {
			with("kind: " + kind)
			p.fails(7, result.ReasonInput, "destroy", "write ConfigMap")
		}
		with("kind: Cluster.example.com}, {workload: apq")
		require.Regexp(t, `(?s)protects nothing.*did you mean "app"`, p.belay(0, "plan").warnings())
	})
}

func TestProtectAndRetainOnDeleteOutliveAnUpdateOfTheEntry(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.deployConfigMaps(4)
		p.setOption("cm-0", "retainOnDelete")
		p.setOption("cm-1", "protect")
		p.setOption("cm-2", "retainOnDelete")
		p.declare(configMaps(0, 4, "b"))
		p.belay(0, "deploy")
		uids := p.uids("configmaps")

		p.declare(configMaps(1, 4, "b"))
		require.Equal(t, []string{"drop ConfigMap/cm-0"}, p.belay(0, "deploy", "--max-deletes", "0").changes())

		p.declare(configMaps(2, 3, "b"))
		p.fails(4, result.ReasonProtected, "deploy --max-deletes 9", "cm-1")
		p.fails(4, result.ReasonProtected, "destroy", "cm-1")
		require.Equal(t, uids, p.uids("configmaps"), "a refusal comes before anything goes")

		p.belay(0, "forget", "ConfigMap/shop/cm-1")
		require.Equal(t, []string{"delete ConfigMap/cm-3", "drop ConfigMap/cm-2"}, p.belay(0, "destroy").changes())
		delete(uids, "ConfigMap/cm-3")
		require.Equal(t, uids, p.uids("configmaps"))
	})
}

func TestAnOperatorsDataGoesOnlyWhenNamed(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p *project) {
		asQueue := strings.NewReplacer("Widget", "WorkQueue", "widgets", "workqueues").Replace
		p.create(asQueue(crd("v1")))
		p.declare(configMap("cm", "a") + asQueue(widget("orders")))
		p.belay(0, "deploy")

		p.declare(configMap("cm", "a"))
		p.fails(4, result.ReasonProtected, "deploy", "WorkQueue/shop/orders")
		require.NotEmpty(t, p.liveUID("workqueue/orders"))
		p.belay(0, "deploy", "--allow-delete", "WorkQueue/shop/orders")
		require.Empty(t, p.liveUID("workqueue/orders"))
	})
}

func TestASchemaLosesAFieldInUseOnlyWhenNamed(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p *project) {
		withFields := func(fields string) string {
			return strings.Replace(crd("v1"), "x-kubernetes-preserve-unknown-fields: true",
				"properties: {spec: {type: object, properties: {"+fields+"} } }", 1)
		}
		p.declare(withFields("size: {type: integer}, unused: {type: string}, other: {type: string}"))
		p.belay(0, "deploy")
		p.create(widget("theirs"))

		p.declare(withFields("size: {type: integer}, other: {type: string}"))
		p.belay(0, "deploy")
		p.declare(withFields("other: {type: string}"))
		p.fails(4, result.ReasonProtected, "deploy", "Widget/shop/theirs: spec.size")
		require.Equal(t, "1", p.get("widget/theirs", ".spec.size"))
		p.belay(0, "deploy", "--allow-delete", "CustomResourceDefinition/widgets.shop.example")
	})
}

func TestRoutineReleaseCostsNoBudget(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.workloads("app: {kustomize: k}")
		p.set("guards: {maxDeletes: 0}")
		p.write("k/all.yaml", job("migrate", "shop", ""))
		release := func(version, generators string) {
			p.write("k/kustomization.yaml", "resources: [all.yaml]\nimages: [{name: shop, newTag: "+version+"}]\n"+
				"configMapGenerator: ["+generators+"]")
		}

		release("v1", "{name: conf, literals: [V=1]}, {name: other, literals: [V=1]}")
		p.belay(0, "deploy")
		release("v2", "{name: conf, literals: [V=2]}, {name: other, literals: [V=1]}")
		require.Len(t, p.belay(0, "deploy").Changes, 3)
		release("v3", "{name: conf, literals: [V=3]}")
		p.fails(4, result.ReasonMaxDeletes, "deploy", "--max-deletes 1")
	})
}

// setOption turns an option on in an entry, as a stack that plain Pulumi made may have it.
func (p *project) setOption(name, option string) {
	for _, raw := range p.entries() {
		var entry map[string]any
		require.NoError(p.t, json.Unmarshal(raw, &entry))
		if entry["id"] == namespace+"/"+name {
			p.store(stateFile, strings.Replace(p.stored(stateFile), string(raw), `{"`+option+`":true,`+string(raw[1:]), 1))
			return
		}
	}
	p.t.Fatalf("the state has no entry for %s", name)
}
