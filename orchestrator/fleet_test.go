package orchestrator_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/cluster/clustertest"
	"github.com/belay/belay/internal/store/bucket/buckettest"
	"github.com/belay/belay/orchestrator"
	"github.com/belay/belay/orchestrator/result"
)

// addLikeDev declares another stack with the same source.
func (p *project) addLikeDev(name string) {
	p.addStack(name, map[source]string{
		asManifests: "workloads: {app: {manifests: [k8s/]}}",
		asRelease:   "workloads: {app: {helm: {chart: charts/app}}}",
	}[p.source])
}

func TestPromotionTakesTheImagesOfTheLastGoodRevision(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p *project) {
		p.addLikeDev("staging")
		p.create("apiVersion: v1\nkind: Namespace\nmetadata: {name: staging}")
		p.declare(deployment("web", "shop:0") + deployment("cache", "redis:7"))
		p.fails(4, result.ReasonNoRevision, "deploy --images-from staging", "staging")
		p.fails(7, result.ReasonInput, "deploy --images-from stagin", "staging")
		p.fails(7, result.ReasonInput, "deploy --images-from dev")

		p.belay(0, "deploy", "--stack", "staging", "--image", "shop=shop:1")
		p.belay(1, "deploy", "--stack", "staging", "--image", "shop=shop:"+clustertest.ImageNeverPulled, "--timeout", "20s")
		require.Contains(t, p.belay(2, "plan", "--images-from", "staging", "--out", "saved").warnings(), "has not succeeded")

		p.belay(0, "deploy", "--stack", "staging", "--image", "shop=shop:2")
		p.belay(0, "deploy", "--plan", "saved")
		require.Equal(t, []string{"redis:7", "shop:1"}, p.belay(0, "status").LiveImages, "what was reviewed is deployed")

		p.belay(0, "deploy", "--images-from", "staging")
		p.deploysAndSettles()
		require.Equal(t, "redis:7 shop:2 redis:7 shop:2", p.get("deployments", imagePath))

		p.declare(deployment("web", "other:1") + deployment("cache", "valkey:8"))
		p.fails(7, result.ReasonInput, "deploy --images-from staging", "nothing that is to be deployed")
	})
}

func TestNoFleetTakesAMisspeltBackendForOneWithNoStacks(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.addLikeDev("pr-*")
		p.declare(configMap("a", "1"))
		p.belay(0, "deploy", "--stack", "pr-7")
		used := p.backend

		p.backend = &buckettest.Memory{}
		require.Contains(t, p.fleet(orchestrator.InReverse, "destroy"), "pr-* invalid")
		p.edit("belay.yaml", "  dev:", "  qa-*:")
		require.Equal(t, []string{"pr-* invalid", "qa-* invalid"}, p.fleet(orchestrator.Independently, "drift"))

		p.backend = used
		p.belay(0, "destroy", "--stack", "pr-7", "--remove")
		require.Empty(t, p.fleet(orchestrator.InReverse, "destroy"))
	})
}

func TestTheStacksOfAPatternComeAndGo(t *testing.T) {
	forSources(t, []source{asManifests, asRelease}, func(t *testing.T, p *project) {
		p.addLikeDev("pr-*")
		p.declare(configMap("a", "1") + hookJob("migrate", "tool", "pre-install", ""))
		require.Equal(t, []string{"dev ok", "pr-* ok"}, p.fleet(orchestrator.Offline, "validate"))
		require.Equal(t, []string{"dev ok"}, p.fleet(orchestrator.InOrder, "deploy"))
		cluster, backend := p.uids("namespaces,configmaps,secrets,jobs"), p.backend.Contents("")

		p.fails(7, result.ReasonInput, "deploy --stack pr-*")
		p.fails(7, result.ReasonInput, "deploy --stack qa-1")
		for _, name := range []string{"pr-7", "pr-71"} {
			p.belay(0, "deploy", "--stack", name)
		}
		require.Equal(t, "pr-7 pr-71 shop", p.get("configmap/a", ".metadata.namespace"))
		require.Equal(t, []string{"dev ok", "pr-7 ok", "pr-71 ok"}, p.fleet(orchestrator.Independently, "drift"))

		p.belay(0, "destroy", "--stack", "pr-7", "--remove")
		require.Equal(t, []string{"dev ok", "pr-71 ok"}, p.fleet(orchestrator.Independently, "drift"))
		for range 2 { // A job may be run again.
			p.belay(0, "destroy", "--stack", "pr-71", "--remove")
		}
		require.Equal(t, cluster, p.uids("namespaces,configmaps,secrets,jobs"))
		require.ElementsMatch(t, slices.Collect(maps.Keys(backend)), slices.Collect(maps.Keys(p.backend.Contents(""))))
	})
}

func TestOnlyNeedsNothingOfTheOtherWorkloads(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.workloads("web: {manifests: [web.yaml]}", "db: {helm: {chart: charts/db, values: {password: '${var.password}'}}}")
		p.set("vars: {password: {env: PASSWORD, secret: true}}")
		p.write("web.yaml", configMap("web", "1")+configMap("old", "1"))
		p.chart("db", secret("login", "{{ .Values.password }}"))
		p.options.Env = append(p.options.Env, "PASSWORD=CANARY-1")
		p.belay(0, "deploy")

		p.options.Env = nil
		p.cluster.Deny("get", "secrets")
		p.cluster.Deny("list", "secrets")
		p.write("web.yaml", configMap("web", "2")+configMap("old", "1"))
		require.Equal(t, []string{"update ConfigMap/web"}, p.belay(0, "deploy", "--only", "web").changes())

		p.write("web.yaml", configMap("web", "2"))
		refusal := p.fails(4, result.ReasonMayHaveMoved, "deploy --only web", "ConfigMap/shop/old", "db")
		require.NotEmpty(t, p.liveUID("configmap/old"))
		p.follow(refusal)
		require.Empty(t, p.liveUID("configmap/old"))
		require.NotEmpty(t, p.liveUID("secret/login"))
	})
}

func TestAnAccountWithoutSecretsSeesAllElse(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p *project) {
		p.declare(configMap("a", "1") + secret("login", "CANARY-1"))
		p.belay(0, "deploy")
		p.cluster.Deny("get", "secrets")
		p.cluster.Deny("list", "secrets")

		for _, verb := range []string{"plan", "drift"} {
			require.Contains(t, p.fails(3, result.ReasonPermissions, verb).Unseen, "Secret/shop/login")
		}

		p.declare(configMap("a", "2") + secret("login", "CANARY-1"))
		require.Contains(t, p.belay(3, "plan", "--out", "saved").changes(), "update ConfigMap/a")
		require.NoFileExists(t, p.path("saved"))
		require.Empty(t, p.doesNotPass("deploy").sent(request.writesCluster))

		p.patch("configmap/a", "data: {key: edited}")
		drifted := p.belay(2, "drift")
		require.Equal(t, []string{"changed ConfigMap/a"}, drifted.changes())
		require.Contains(t, drifted.Unseen, "Secret/shop/login")
	})
}

func TestADeployOfAnotherWorkloadVouchesForNoFailedImage(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.workloads("web: {manifests: [web.yaml]}", "jobs: {manifests: [jobs.yaml]}")
		p.addStack("staging", "verify: {command: [/bin/sh, -c, 'test ! -e broken']}\n"+
			"    workloads: {web: {manifests: [web.yaml]}, jobs: {manifests: [jobs.yaml]}}")
		p.write("web.yaml", deployment("web", "shop"))
		p.write("jobs.yaml", deployment("jobs", "worker:1"))
		p.belay(0, "deploy", "--stack", "staging", "--image", "shop=example.com/shop:1")

		p.write("broken", "")
		p.belay(1, "deploy", "--stack", "staging", "--image", "shop=example.com/shop:2")
		p.remove("broken")
		p.belay(0, "deploy", "--stack", "staging", "--only", "jobs", "--image", "worker=worker:2")
		require.Contains(t, p.belay(0, "deploy", "--images-from", "staging").warnings(), "a deploy of web in staging has failed")
		require.Equal(t, []string{"example.com/shop:1", "worker:2"}, p.belay(0, "status").LiveImages)

		p.belay(0, "deploy", "--stack", "staging", "--only", "web", "--image", "shop=example.com/new/shop:3")
		p.belay(0, "deploy", "--images-from", "staging")
		require.Equal(t, []string{"example.com/new/shop:3", "worker:2"}, p.belay(0, "status").LiveImages)
	})
}
