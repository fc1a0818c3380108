package e2e_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/e2e/cluster"
	"github.com/belay/belay/orchestrator/result"
)

func TestAJobThatVanishedUnseenHasNotSucceeded(t *testing.T) {
	p := newProject(t)
	p.write("k8s/all.yaml", job("migrate", cluster.ImageNeverPulled, "ttlSecondsAfterFinished: 0"))
	p.fails(1, result.ReasonNotReady, "deploy --timeout 1s", "migrate")

	eventually(t, "the Job fails and goes", func() bool {
		p.kubectl("delete", "pods", "--all", "--wait=false")
		return len(p.uids("jobs")) == 0
	})
	doesNotPass(p, "deploy", "--timeout", "1s")
}

const finalizer = "belay.example/keep"

func pinObject(p *project, object string) {
	p.kubectl("patch", object, "--type=merge", "-p", `{"metadata":{"finalizers":["`+finalizer+`"]}}`)
}

func unpinObject(p *project, object string) {
	p.kubectl("patch", object, "--type=merge", "-p", `{"metadata":{"finalizers":null}}`)
}

// TestADeleteThatAFinalizerHoldsIsNotDone is for the real provider. The orchestrator's tests have every source.
func TestADeleteThatAFinalizerHoldsIsNotDone(t *testing.T) {
	forSources(t, []source{asProgram}, func(t *testing.T, p declaring) {
		p.set("guards: {maxShrink: 0}")
		p.declare(configMap("by-deploy", "a") + configMap("by-destroy", "a"))
		p.belay(0, "deploy")
		p.declare(configMap("by-destroy", "a"))

		for _, verb := range []string{"deploy", "destroy"} {
			name := "by-" + verb
			pinObject(p.project, "configmap/"+name)

			for _, attempt := range []string{"first", "second"} {
				held := p.belay(1, verb, "--timeout", "2s")
				t.Log("the", attempt, verb+":", held.Error.Message)
				require.Contains(t, held.Error.Message, finalizer)
				require.Equal(t, "failed", held.results()["ConfigMap/"+name])
				assert.True(t, tracks(p.project, name) || tracks(p.project, "app"),
					"an entry of the object or its release stays until it has gone")
				require.Less(t, held.Seconds, 40.0)
			}

			unpinObject(p.project, "configmap/"+name)
			p.belay(0, verb)
			require.False(t, tracks(p.project, name))
		}
	})
}

// serveWidgets turns the only version of crd's kind on or off, and waits until discovery shows it.
func serveWidgets(p *project, served bool) {
	definition := crd("v1")
	if !served {
		definition = strings.Replace(definition, "served: true", "served: false", 1)
	}
	p.apply(definition)

	eventually(p.t, "discovery follows the definition", func() bool {
		return strings.Contains(p.kubectl("get", "--raw", "/apis"), p.ns+".example/v1") == served
	})
}

// TestAKindThatIsNotServedIsNotGone is for the real provider. The orchestrator's tests have every source.
func TestAKindThatIsNotServedIsNotGone(t *testing.T) {
	forSources(t, []source{asProgram}, func(t *testing.T, p declaring) {
		p.set("guards: {maxShrink: 9, maxDeletes: 9}")
		serveWidgets(p.project, true)
		p.declare(widget("hidden", "v1") + configMap("settings", "a"))
		p.belay(0, "deploy")

		serveWidgets(p.project, false)
		p.declare(configMap("settings", "a"))
		p.launch("refresh", "--preflight-timeout", "0s").wait()
		require.True(t, tracks(p.project, "hidden"), "refresh")
		for _, verb := range []string{"deploy", "destroy"} {
			doesNotPass(p.project, verb, "--timeout", "2s", "--preflight-timeout", "0s")
			require.True(t, tracks(p.project, "hidden"), verb)
		}

		serveWidgets(p.project, true)
		require.Contains(t, p.belay(0, "destroy").changes(), "delete Widget/hidden")
		require.Empty(t, p.uids("widgets.$NS.example"))
	})
}

func TestWhatTheServerRewritesIsNoFailure(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p declaring) {
		const defaulted = "---\napiVersion: v1\nkind: Service\nmetadata: {name: web, annotations: {}}\n" +
			"spec: {type: '', clusterIP: '', selector: {app: web}, ports: [{port: 80, targetPort: 0, nodePort: 0}]}\n"
		mutateOnAdmission(p.project)
		manifests := deployment("web", "shop") + secret("login", "hunter22")
		if p.source == asManifests {
			// The others would wait for endpoints, which pods with no address never give.
			manifests += defaulted
		}
		p.declare(manifests)

		require.Equal(t, "applied", p.belay(0, "deploy", "--timeout", "30s").results()["Deployment/web"])
		require.Equal(t, "mesh mirror/shop", p.get("deployment/web", ".spec.template.spec.containers[*].image"))
		p.belay(0, "drift")
	})
}

func TestAFieldRemovedFromAnAdoptedObjectGoes(t *testing.T) {
	forSources(t, []source{asManifests, asProgram}, func(t *testing.T, p declaring) {
		const before = "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings, labels: {old: a}}\ndata: {key: a, old: a}\n"
		p.apply(before)
		uid := p.liveUID("configmap/settings")
		p.declare(before)
		p.belay(0, "deploy", "--adopt")

		p.declare(configMap("settings", "a"))
		p.belay(0, "deploy")
		require.Equal(t, "a", p.get("configmap/settings", ".data.key}{.data.old}{.metadata.labels.old"))
		require.Equal(t, uid, p.liveUID("configmap/settings"))
		p.belay(0, "plan")
	})
}

func TestAFailedDeployTellsAppliedFailedAndSkippedApart(t *testing.T) {
	p := newProject(t)
	p.write("k8s/all.yaml", configMap("last", "a")+configMap("old", "a"))
	require.Equal(t, map[string]string{"ConfigMap/last": "applied", "ConfigMap/old": "applied"}, p.belay(0, "deploy").results())

	p.workloads("first: {manifests: [first.yaml]}", "migrate: {manifests: [job.yaml], dependsOn: [first]}",
		"app: {manifests: [k8s/], dependsOn: [migrate]}")
	p.write("first.yaml", configMap("first", "a"))
	p.write("job.yaml", job("migrate", cluster.ImageFails, ""))
	p.write("k8s/all.yaml", configMap("last", "b"))
	require.NotContains(t, p.belay(2, "plan").stdout, `"result"`)
	require.Equal(t, map[string]string{
		"ConfigMap/first": "applied", "Job/migrate": "failed", "ConfigMap/last": "skipped", "ConfigMap/old": "skipped",
	}, p.belay(1, "deploy").results())
	require.Equal(t, "a a", p.kubectl("get", "configmap", "last", "old", "-o", "jsonpath={.items[*].data.key}"))

	p.write("first.yaml", configMap("first", "b"))
	p.write("job.yaml", job("migrate", cluster.ImageFails+":2", ""))
	shown := p.start(p.binary, "deploy", "dev", "--yes", "--max-deletes", "2").expect(1).stdout
	for _, line := range []string{
		"ConfigMap/$NS/first.*: applied", "Job/$NS/migrate.*: failed", "ConfigMap/$NS/last.*: skipped",
		"ConfigMap/$NS/old.*: skipped", "1 applied, 1 failed, 2 skipped",
	} {
		require.Regexp(t, p.expand(line), shown)
	}
}
