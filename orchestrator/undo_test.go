package orchestrator_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/cluster/clustertest"
	"github.com/belay/belay/orchestrator/result"
)

func TestAKilledUndoCarriesOnAndBringsBackWhatOthersAdded(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.declare(secret("creds", "declared") + configMap("cm", "a"))
		p.belay(0, "deploy")
		p.patch("secret/creds", `{"stringData":{"issued":"CANARY-issued"}}`)
		data := p.get("secret/creds", ".data")
		p.declare(configMap("cm", "b"))
		p.belay(0, "deploy")

		p.killAt(func(r request) bool { return r.toCluster() && r.http.URL.Query().Get("fieldManager") == "belay-undo" }, "undo")

		p.belay(0, "undo")
		require.Equal(t, []string{"1 deploy ok", "2 deploy ok", "3 undo interrupted", "4 undo ok"}, p.history())
		require.Equal(t, []string{data, "a"}, []string{p.get("secret/creds", ".data"), p.get("configmap/cm", ".data.key")})

		p.declare(secret("creds", "changed") + configMap("cm", "a"))
		p.belay(0, "deploy")
		require.NotEmpty(t, p.get("secret/creds", ".data.issued"), "the next deploy keeps it")
	})
}

func TestUndoLeavesWhatItCannotTakeBack(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.workloads("app: {manifests: [k8s/], wait: false}")
		p.set("guards: {maxDeletes: 9}")
		p.declare(crd("v1") + job("migrate", "shop:1", "") + claim + configMap("forgotten", "a"))
		p.belay(0, "deploy")
		p.belay(0, "forget", "ConfigMap/shop/forgotten")
		p.create(configMap("theirs", "a"))
		p.declare(crd("v1", "v2") + job("migrate", "shop:2", "") + configMap("theirs", "b"))
		p.belay(0, "deploy", "--adopt", "--allow-delete", "PersistentVolumeClaim/shop/data")
		before := p.uids("jobs,configmaps")

		undone := p.belay(0, "undo")
		require.Equal(t, []string{"create PersistentVolumeClaim/data", "drop ConfigMap/theirs"}, undone.changes())
		require.Equal(t, before, p.uids("jobs,configmaps"))
		require.Equal(t, "v1 v2", p.get("customresourcedefinition/widgets.shop.example", ".spec.versions[*].name"))
		for _, said := range []string{"migrate: a Job is not run again", "an earlier definition", "data, without its data",
			"forgotten since"} {
			require.Contains(t, undone.warnings(), said)
		}
		p.belay(0, "drift")

		p.fails(4, result.ReasonProtected, "undo --to 2", "PersistentVolumeClaim/shop/data")
		p.fails(7, result.ReasonInput, "undo --to 9", "belay history dev")
	})
}

func TestUndoOnFailureLeavesDataAndNeedsNoBudget(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.workloads("app: {manifests: [k8s/]}")
		p.set("guards: {maxDeletes: 0}")
		p.set("onFailure: undo")
		p.declare(deployment("web", clustertest.ImageNeverPulled))
		first := p.belay(1, "deploy", "--timeout", "2s")
		require.False(t, first.Undone)
		require.Contains(t, first.warnings(), "no earlier good revision")

		p.declare(deployment("web", "shop:1"))
		p.belay(0, "deploy")
		p.declare(deployment("web", clustertest.ImageNeverPulled) + configMaps(0, 5, "a") + statefulSet("db"))
		p.edit("belay.yaml", "app: {", "extra: {helm: {chart: charts/extra}}\n      app: {")
		p.chart("extra", configMap("charted", "a")+strings.ReplaceAll(statefulSet("db"), "db", "cache"))

		failed := p.fails(1, result.ReasonNotReady, "deploy --timeout 8s", "ImagePullBackOff", "back at revision 2")
		require.True(t, failed.Undone)
		require.Contains(t, failed.warnings(), "StatefulSet/shop/db: it holds data")
		require.Equal(t, "shop:1", p.get("deployment/web", imagePath))
		require.ElementsMatch(t, []string{"StatefulSet/db", "StatefulSet/cache"},
			slices.Collect(maps.Keys(p.uids("configmaps,statefulsets"))))
		require.Equal(t, []string{"1 deploy failed", "2 deploy ok", "3 deploy failed", "4 undo ok"}, p.history())
		p.belay(0, "drift")

		p.edit("k8s/all.yaml", clustertest.ImageNeverPulled, "shop:2")
		p.belay(0, "deploy")
	})
}

func TestAFailedUndoReportsBothErrors(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.declare(configMap("cm", "a"))
		p.belay(0, "deploy")
		p.declare(configMap("cm", "b") + job("migrate", clustertest.ImageFails, ""))
		p.fault = answering(deletes(""), rejectsWith("no deletes today"))

		failed := p.fails(1, result.ReasonNotReady, "deploy --undo-on-failure", "BackoffLimitExceeded", "no deletes today",
			"belay undo dev --to 1")
		require.False(t, failed.Undone)
		p.fault = nil
		p.follow(failed)
		require.Empty(t, p.uids("jobs"))
	})
}

func TestADeployThatOnlyWaitsMakesItsRevisionGood(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.workloads(`app: {manifests: [k8s/], readyWhen: [{kind: Widget, ready: "status.phase == 'Up'"}]}`)
		p.setTop("snapshots: {keep: 2}")
		p.create(crd("v1"))
		p.declare(configMap("cm", "a"))
		p.belay(0, "deploy")

		p.declare(configMap("cm", "b") + widget("w"))
		p.fails(1, result.ReasonNotReady, "deploy --timeout 1s", "To go back to revision 1, run `belay undo dev --yes`")
		p.patch("widget/w", "status: {phase: Up}")
		p.belay(0, "deploy")

		p.fault = answering(providerWrites("/configmaps/"), rejectsWith("not now"))
		p.edit("k8s/all.yaml", `"b"`, `"c"`)
		for range 2 {
			p.belay(1, "deploy")
		}
		p.fault = nil
		require.Equal(t, []string{"3 deploy ok", "4 deploy failed", "5 deploy failed"}, p.history())

		for key, part := range p.backend.Contents(recordsDir + "content/") {
			p.store(key, part[:40])
		}
		p.fails(4, result.ReasonNoRevision, "undo", "damaged")
		p.declare(configMap("cm", "c"))
		p.belay(0, "deploy")
		p.belay(0, "destroy")
		p.belay(0, "undo")
		require.Equal(t, "c", p.get("configmap/cm", ".data.key"))
	})
}

func TestUndoOnFailureKeepsTheClaimsAndSecretsOfADatabase(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.workloads("db: {manifests: [k8s/], wait: false}", "after: {manifests: [after.yaml], dependsOn: [db]}")
		p.declare(shedding("db", 1, "shop:1"))
		p.write("after.yaml", role)
		p.belay(0, "deploy")

		fresh := strings.Replace(shedding("fresh", 1, "shop:1"), "containers:", "imagePullSecrets: [{name: creds}], containers:", 1)
		p.declare(shedding("db", 2, "shop:2") + fresh + secret("creds", "a") + configMap("unused", "a"))
		p.write("after.yaml", role+job("migrate", clustertest.ImageFails, ""))
		p.create(strings.Replace(claim, "name: data", "name: data-db-1", 1))

		failed := p.fails(1, result.ReasonNotReady, "deploy --undo-on-failure", "but for what the warnings name")
		require.Equal(t, "2 shop:1", p.get("statefulset/db", ".spec.replicas")+" "+p.get("statefulset/db", imagePath))
		require.Equal(t, []string{"Secret/creds"}, slices.Collect(maps.Keys(p.uids("secrets,configmaps"))))
		require.Contains(t, failed.warnings(), "the number of pods of StatefulSet/shop/db")
	})
}

func TestUndoForgetsWhatAReleaseHasTakenBack(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.workloads("app: {helm: {chart: charts/app}}")
		kept := configMap("kept, annotations: {helm.sh/resource-policy: keep}", "a")
		for _, templates := range []string{kept, "", configMap("kept", "b")} {
			p.chart("app", configMap("base", "a")+templates)
			p.belay(0, "deploy")
		}

		require.Contains(t, p.belay(0, "undo").warnings(), "kept: it was adopted")
		require.Equal(t, "b", p.get("configmap/kept", ".data.key"))
	})
}

func TestAnUndoGoesToWhatWasDifferentAndOnlyOnce(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p *project) {
		for _, value := range []string{"1", "2", "3"} {
			p.declare(configMap("cm", value) + secret("creds", "CANARY-"+value))
			p.belay(0, "deploy")
		}
		p.patch("configmap/cm", `{"data":{"key":"by hand"}}`)
		p.belay(0, "deploy")

		p.options.Program = nil // As on the command line.
		require.Contains(t, p.belay(0, "undo").Summary, "back at revision 2")
		refused := p.fails(4, result.ReasonNoRevision, "undo", "undone already", "--to 1")
		require.Equal(t, "2", p.get("configmap/cm", ".data.key"))

		p.belay(0, "undo", "--to", "1")
		require.Equal(t, "1", p.get("configmap/cm", ".data.key"), refused.Error.Hint)
		p.belay(0, "drift")
	})
}

func TestAStuckPodEndsADeployEarlyAndIsUndone(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p *project) {
		p.declare(deployment("web", "shop:1") + configMap("cm", "1"))
		p.belay(0, "deploy")
		p.declare(deployment("web", clustertest.ImageNeverPulled) + configMap("cm", "2"))

		started := time.Now()
		failed := p.fails(1, result.ReasonNotReady, "deploy --fail-fast --undo-on-failure --timeout 5m", "stuck", "ImagePullBackOff")
		require.Less(t, time.Since(started), time.Minute)
		require.Contains(t, failed.stderr, "waiting for Deployment/shop/web")
		require.True(t, failed.Undone)
		require.Equal(t, "shop:1 1", p.get("deployment/web", imagePath)+" "+p.get("configmap/cm", ".data.key"))
	})
}

func TestTheHistoryShowsWhatAPersonChoosesBy(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p *project) {
		for _, version := range []string{"1", "2"} {
			p.declare(deployment("web", "shop:"+version))
			p.belay(0, "deploy", "--message", "version-"+version)
		}
		p.belay(0, "undo")

		var shown []string
		for _, r := range p.belay(0, "history").Revisions {
			shown = append(shown, fmt.Sprint(r.LiveImages, r.Message))
		}
		require.Equal(t, []string{"[shop:1]version-1", "[shop:2]version-2", "[shop:1]version-1"}, shown)
	})
}

func TestNoUndoGoesBackToAnotherKindOfSource(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		for _, from := range []source{asManifests, asProgram} {
			p.use(from)
			p.declare(configMap("cm", string(from)))
			p.belay(0, "deploy", "--max-deletes", "9")
		}
		p.fails(4, result.ReasonNoRevision, "undo", "it is of workloads, and the stack is now of an inline program")
	})
}

// shedding is a StatefulSet whose claims go with their pods.
func shedding(name string, replicas int, image string) string {
	return fmt.Sprintf(`---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: %[1]s}
spec:
  replicas: %[2]d
  podManagementPolicy: Parallel
  persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}
  selector: {matchLabels: {app: %[1]s}}
  template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: main, image: %[3]q}]}}
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
`, name, replicas, image)
}

// history lists the revisions as "ID command outcome", oldest first.
func (p *project) history() []string {
	p.t.Helper()
	var list []string
	for _, r := range slices.Backward(p.belay(0, "history").Revisions) {
		list = append(list, fmt.Sprint(r.ID, " ", r.Command, " ", r.Outcome))
	}
	return list
}

func TestARollbackOfAHealthyStateAsksWhetherAnUndoWasMeant(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p *project) {
		for _, value := range []string{"1", "2"} {
			p.declare(configMap("a", value))
			p.belay(0, "deploy")
		}
		require.Contains(t, p.launch("rollback").wait().warnings(), "Did you mean to take the cluster back to revision 1?")

		p.belay(0, "undo")
		require.Contains(t, p.launch("rollback").wait().warnings(), "Did you mean to take the cluster back? Then choose a revision")

		p.unstore(stateFile)
		require.NotContains(t, p.belay(0, "rollback").warnings(), "Did you mean")
	})
}
