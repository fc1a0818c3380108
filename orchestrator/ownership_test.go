package orchestrator_test

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/orchestrator/result"
)

func TestOwnership(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.create(configMap("shared", "by hand"))
		uids := p.uids("configmaps")
		p.declare(configMap("shared", "ours"))
		p.follow(p.fails(4, result.ReasonNotOwned, "deploy", "ConfigMap/shop/shared", "--adopt"))
		require.Equal(t, "ours", p.get("configmap/shared", ".data.key"))

		p.edit("belay.yaml", "project: shop", "project: rival")
		p.fails(4, result.ReasonOtherStack, "deploy --adopt", "belongs to shop/dev")
		p.belay(0, "deploy", "--adopt", "--force-conflicts")

		p.edit("belay.yaml", "project: rival", "project: shop")
		p.fails(4, result.ReasonOtherStack, "deploy", "belongs to rival/dev")
		require.Equal(t, []string{"drop ConfigMap/shared"}, p.belay(0, "destroy").changes())
		require.Equal(t, uids, p.uids("configmaps"))
	})
}

func TestANamesakeIsNotDeleted(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.deployConfigMaps(2)
		p.delete("configmap/cm-0")
		p.create(configMap("cm-0", "someone else's"))
		p.belay(0, "refresh")
		p.declare(configMaps(1, 2, "a"))
		require.Equal(t, []string{"drop ConfigMap/cm-0"}, p.belay(0, "deploy").changes())
		require.Len(t, p.uids("configmaps"), 2)

		p.delete("configmap/cm-1")
		p.belay(0, "refresh")
		p.create(configMap("cm-1", "someone else's"))
		p.fails(4, result.ReasonNotOwned, "deploy")
	})
}

func TestATwinInAnotherBackendMustAdopt(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p *project) {
		p.declare(configMap("shared", "first"))
		p.belay(0, "deploy")
		uid := p.liveUID("configmap/shared")

		twin := p.elsewhere("shop")
		twin.use(p.source)
		twin.declare(configMap("shared", "twin"))
		twin.fails(4, result.ReasonNotOwned, "deploy", "another backend")
		twin.belay(0, "deploy", "--adopt")

		for _, change := range p.belay(0, "destroy").Changes {
			require.Equal(t, result.Drop, change.Op, change.Name)
		}
		require.Equal(t, uid+" twin", p.get("configmap/shared", ".metadata.uid} {.data.key"))

		twin.belay(0, "destroy")
		require.Empty(t, p.uids("configmaps"))
	})
}

func TestANamesakeThatArrivesJustBeforeTheDeleteSurvives(t *testing.T) {
	forSources(t, []source{asManifests, asProgram}, func(t *testing.T, p *project) {
		p.declare(configMap("by-deploy", "a") + configMap("by-destroy", "a"))
		p.belay(0, "deploy")
		p.declare(configMap("by-destroy", "a"))

		for _, verb := range []string{"deploy", "destroy"} {
			name := "by-" + verb
			reached, release := p.holdAt(deletes("/configmaps/" + name))
			run := p.launch(verb, "--timeout", "5s")
			p.reach(reached)

			p.delete("configmap/" + name)
			p.create(configMap(name, "theirs"))
			theirs := p.liveUID("configmap/" + name)
			release()
			run.wait()
			require.Equal(t, theirs, p.liveUID("configmap/"+name), verb)

			p.belay(0, verb)
			require.Equal(t, theirs, p.liveUID("configmap/"+name), "the next %s", verb)
			require.False(t, p.tracks(name))
		}
	})
}

func TestWhatIsNoLongerTheStacksIsLeft(t *testing.T) {
	forSources(t, []source{asManifests, asProgram}, func(t *testing.T, p *project) {
		untilDestroy := configMap("taken-2", "a") + configMap("namesake-2", "a") + configMap("ours", "a")
		p.declare(configMap("taken-1", "a") + configMap("namesake-1", "a") + untilDestroy)
		p.belay(0, "deploy")

		rival := p.elsewhere("rival")
		loseTo := func(n string) {
			rival.write("k8s/"+n+".yaml", configMap("taken-"+n, "theirs"))
			rival.belay(0, "deploy", "--adopt", "--force-conflicts")
			p.delete("configmap/namesake-" + n)
			p.create(configMap("namesake-"+n, "theirs"))
		}

		loseTo("1")
		want := p.uids("configmaps")
		p.declare(untilDestroy)
		require.Equal(t, []string{"drop ConfigMap/namesake-1", "drop ConfigMap/taken-1"}, p.belay(0, "deploy").changes())
		require.Equal(t, want, p.uids("configmaps"))

		loseTo("2")
		want = p.uids("configmaps")
		delete(want, "ConfigMap/ours")
		require.Equal(t, []string{"delete ConfigMap/ours", "drop ConfigMap/namesake-2", "drop ConfigMap/taken-2"},
			p.belay(0, "destroy").changes())
		require.Equal(t, want, p.uids("configmaps"))
	})
}

func TestDestroyOfAReleaseLeavesWhatAnotherStackTook(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.use(asRelease)
		p.declare(configMap("taken", "a") + configMap("ours", "a"))
		p.belay(0, "deploy")

		rival := p.elsewhere("rival")
		rival.write("k8s/all.yaml", configMap("taken", "theirs"))
		rival.belay(0, "deploy", "--adopt", "--force-conflicts")
		uid := p.liveUID("configmap/taken")

		p.belay(0, "destroy", "--timeout", "5s")
		require.Equal(t, map[string]string{"ConfigMap/taken": uid}, p.uids("configmaps"))
	})
}

func TestARefreshDoesNotMakeAStrangersObjectTheStacks(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.declare(configMap("a", "ours") + configMap("b", "ours"))
		p.belay(0, "deploy")
		p.declare(configMap("b", "ours"))
		p.belay(0, "deploy", "--max-deletes", "1")
		p.create(configMap("a", "theirs"))
		theirs := p.liveUID("configmap/a")

		p.belay(0, "rollback")
		p.belay(0, "refresh")
		require.True(t, p.tracks("a"))
		p.belay(0, "destroy")
		require.Equal(t, map[string]string{"ConfigMap/a": theirs}, p.uids("configmaps"))
	})
}

func TestACreateLeavesWhatSomeoneHasMadeSinceThePlan(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p *project) {
		p.declare(configMap("cm", "ours"))
		p.beforeFirst(providerWrites("/configmaps"), func() { p.create(configMap("cm", "theirs")) })
		p.fails(4, result.ReasonNotOwned, "deploy", "ConfigMap/shop/cm", "since the plan")

		p.belay(0, "destroy")
		require.Equal(t, "theirs", p.get("configmap/cm", ".data.key"))
	})
}

func TestANamespaceThatBelayMadeMayBeDeclaredLater(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.edit("belay.yaml", "namespace: shop", "namespace: shop-own")
		p.declare(configMap("settings", "a"))
		p.belay(0, "deploy")
		uid := p.liveUID("namespace/shop-own")

		p.write("k8s/namespace.yaml", "apiVersion: v1\nkind: Namespace\nmetadata: {name: shop-own, labels: {owner: shop}}\n")
		p.belay(0, "deploy")
		require.Equal(t, uid+" shop", p.get("namespace/shop-own", ".metadata.uid} {.metadata.labels.owner"))
	})
}

func TestPlanWarnsOfOrphans(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.deployConfigMaps(1)
		p.create(configMap("bystander", "a"))
		backup := p.backend.Contents("")
		p.write("k8s/more.yaml", configMap("orphan", "a"))
		p.belay(0, "deploy")
		require.Empty(t, p.belay(0, "plan").Warnings)

		p.unstore("")
		for key, content := range backup {
			p.store(key, content)
		}
		p.remove("k8s/more.yaml")
		warnings := p.belay(0, "plan").warnings()
		require.Contains(t, warnings, "ConfigMap/shop/orphan")
		require.NotContains(t, warnings, "bystander")

		p.belay(0, "destroy")
		require.Len(t, p.uids("configmaps"), 2, "an orphan is reported, and never deleted")
	})
}

func TestAnAdoptionShowsWhatItWritesOver(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p *project) {
		p.create(configMap("a", "theirs") + secret("login", "CANARY-1"))
		p.declare(configMap("a", "1") + secret("login", "CANARY-2"))
		for _, o := range []outcome{p.belay(2, "plan", "--adopt"), p.belay(0, "deploy", "--adopt")} {
			require.JSONEq(t, `"theirs"`, string(o.fields("ConfigMap", "a")["data.key"].Old))
		}
	})
}

func TestAnAdoptionShowsNoLiveValueWhereTheProgramHasASecret(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.use(asProgram)
		p.create("apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\n" +
			"spec: {selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {containers: [" +
			"{name: main, image: 'shop:1', args: [old, CANARY-1], env: [{name: A, value: CANARY-2}]}]}}}")
		p.options.Program = func(ctx *pulumi.Context) error {
			labels := pulumi.ToMap(map[string]any{"app": "web"})
			container := pulumi.Map{"name": pulumi.String("main"), "image": pulumi.String("shop:2"),
				"args": pulumi.Array{pulumi.String("new"), pulumi.ToSecret("CANARY-3")},
				"env":  pulumi.Array{pulumi.Map{"name": pulumi.String("A"), "value": pulumi.ToSecret("CANARY-4")}}}
			pod := pulumi.Map{"metadata": pulumi.Map{"labels": labels}, "spec": pulumi.Map{"containers": pulumi.Array{container}}}
			inputs := pulumi.Map{"apiVersion": pulumi.String("apps/v1"), "kind": pulumi.String("Deployment"),
				"metadata": pulumi.Map{"name": pulumi.String("web")},
				"spec":     pulumi.Map{"selector": pulumi.Map{"matchLabels": labels}, "template": pod}}
			return ctx.RegisterResource("kubernetes:apps/v1:Deployment", "web", inputs, &registered{})
		}

		// Each run is searched for secrets.
		require.Contains(t, p.fails(4, result.ReasonNotOwned, "plan").stdout, "shop:2")
		p.belay(0, "deploy", "--adopt", "--force-conflicts")
	})
}
