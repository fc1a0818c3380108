package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/orchestrator/result"
)

// database is a StatefulSet with the claims data-db-0 and data-db-1. They are never bound, so it is never ready.
func database(retention string) string {
	return `---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, annotations: {pulumi.com/skipAwait: 'true'}}
spec:
  replicas: 2
  serviceName: one
  podManagementPolicy: Parallel
  persistentVolumeClaimRetentionPolicy: ` + retention + `
  selector: {matchLabels: {app: db}}
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: main, image: db}]}}
  volumeClaimTemplates:
    - {metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
`
}

// deployDatabase returns the UIDs of the StatefulSet and its claims.
func (d declaring) deployDatabase(retention string) map[string]string {
	if d.source != asProgram {
		d.edit("belay.yaml", "app: {", "app: {wait: false, ")
	}
	d.set("guards: {maxDeletes: 9}")
	d.declare(database(retention) + configMap("settings", "a"))
	d.belay(0, "deploy")

	eventually(d.t, "the claims are made", func() bool { return len(d.uids("pvc")) == 2 })
	return d.uids("pvc,statefulsets")
}

func TestClaimsThatARetentionPolicyWouldTakeMustBeNamed(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p declaring) {
		const retention = "{whenDeleted: Delete, whenScaled: Delete}"
		const first, second = "PersistentVolumeClaim/$NS/data-db-0", "PersistentVolumeClaim/$NS/data-db-1"
		const named = " --allow-delete StatefulSet/$NS/db"
		uids := p.deployDatabase(retention)
		settings := configMap("settings", "a")

		p.fails(4, result.ReasonProtected, "destroy"+named, first, second)

		p.declare(settings)
		p.fails(4, result.ReasonProtected, "deploy"+named, first, second)

		p.declare(strings.Replace(database(retention), "serviceName: one", "serviceName: two", 1) + settings)
		if p.source == asProgram {
			// The provider cannot preview the replacement of a StatefulSet, so the run ends before the gate.
			doesNotPass(p.project, "deploy", strings.Fields(named)...)
		} else {
			p.fails(4, result.ReasonProtected, "deploy"+named, first, second)
		}

		p.declare(strings.Replace(database(retention), "replicas: 2", "replicas: 1", 1) + settings)
		refusal := p.fails(4, result.ReasonProtected, "deploy", second)
		require.NotContains(t, refusal.Error.Message+refusal.Error.Hint, "data-db-0")
		require.Equal(t, uids, p.uids("pvc,statefulsets"))
		require.Equal(t, "2", p.get("statefulset/db", ".spec.replicas"))

		p.follow(refusal)
		eventually(t, "the named claim goes", func() bool { return p.liveUID("pvc/data-db-1") == "" })
		require.Equal(t, uids["PersistentVolumeClaim/data-db-0"], p.liveUID("pvc/data-db-0"))
	})
}

func TestRetainedClaimsNeedNoNaming(t *testing.T) {
	p := newDeclaring(t, asManifests)
	uids := p.deployDatabase("{whenDeleted: Retain, whenScaled: Retain}")

	p.edit("k8s/all.yaml", "replicas: 2", "replicas: 1")
	p.edit("k8s/all.yaml", "whenScaled: Retain", "whenScaled: Delete")
	p.fails(4, result.ReasonProtected, "deploy", "PersistentVolumeClaim/$NS/data-db-1")

	p.edit("k8s/all.yaml", "whenScaled: Delete", "whenScaled: Retain")
	p.belay(0, "deploy")
	p.belay(0, "destroy", "--allow-delete", "StatefulSet/$NS/db")
	delete(uids, "StatefulSet/db")
	require.Equal(t, uids, p.uids("pvc,statefulsets"))
}

func TestAServiceIsNotReplacedByOneWhoseAddressIsTaken(t *testing.T) {
	service := func(name, address string) string {
		return fmt.Sprintf("---\n{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {clusterIP: %q, ports: [{port: 80}]}}\n",
			name, address)
	}
	p := newProject(t)
	p.apply(service("theirs", ""))
	p.write("k8s/all.yaml", service("web", ""))
	p.belay(0, "deploy")
	uids := p.uids("services")

	p.write("k8s/all.yaml", service("web", p.kubectl("get", "service/theirs", "-o", "jsonpath={.spec.clusterIP}")))
	require.Contains(t, p.belay(7, "deploy", "--max-deletes", "9").Error.Message, "theirs has it")
	require.Equal(t, uids, p.uids("services"))
}

func TestAPolicysWordsAreNoReasonToReplace(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p declaring) {
		p.declare(deployment("web", "shop:1"))
		p.belay(0, "deploy")
		uid := p.liveUID("deployment/web")

		forbidTo(p.project, "UPDATE", "spec.template: field is immutable until the audit ends")
		p.declare(deployment("web", "shop:2"))
		refused := doesNotPass(p.project, "deploy", "--max-deletes", "9", "--timeout", "5s")
		require.Equal(t, uid, p.liveUID("deployment/web"))
		require.Contains(t, refused.Error.Message, "until the audit ends")
	})
}

func TestAReplacementThatCannotBeMadeLeavesTheOldObject(t *testing.T) {
	forSources(t, []source{asManifests, asProgram}, func(t *testing.T, p declaring) {
		afterSettings := func(manifest string) string {
			const order = "  annotations: {config.kubernetes.io/depends-on: /namespaces/$NS/ConfigMap/settings}\n"
			return strings.Replace(manifest, "  name: web\n", "  name: web\n  namespace: $NS\n"+order, 1)
		}
		settings := func(value string) string {
			return strings.Replace(configMap("settings", value), "{name: settings}", "{name: settings, namespace: $NS}", 1)
		}
		p.declare(settings("a") + afterSettings(deployment("web", "shop")))
		p.belay(0, "deploy")
		uid := p.liveUID("deployment/web")

		// The plan has passed by the time that the first write arrives.
		p.declare(settings("b") + afterSettings(reselected("web", "shop")))
		reached, release := p.holdAt(providerWrites("/configmaps/settings"))
		run := p.launch("deploy", "--max-deletes", "9", "--timeout", "5s")
		p.reach(reached)
		require.Equal(t, uid, p.liveUID("deployment/web"), "a replacement waits for its place in the order")
		forbidTo(p.project, "CREATE", "no new Deployments here")
		release()

		late := run.wait()
		require.Equal(t, uid, p.liveUID("deployment/web"))
		require.NotZero(t, late.code)
		require.Contains(t, late.Error.Message, "no new Deployments here")

		early := doesNotPass(p.project, "deploy", "--max-deletes", "9", "--timeout", "5s")
		require.Equal(t, uid, p.liveUID("deployment/web"))
		require.Contains(t, early.Error.Message, "no new Deployments here")
		require.True(t, tracks(p.project, "web"))
	})
}

func TestAQuotaWithNoRoomForBothStopsAReplacement(t *testing.T) {
	p := newProject(t)
	p.write("k8s/all.yaml", deployment("web", "shop"))
	p.belay(0, "deploy")
	uid := p.liveUID("deployment/web")
	p.apply("apiVersion: v1\nkind: ResourceQuota\nmetadata: {name: one}\nspec: {hard: {count/deployments.apps: 1}}")
	eventually(t, "the quota has counted", func() bool { return strings.Contains(p.get("resourcequota/one", ".status.used"), "1") })

	p.write("k8s/all.yaml", reselected("web", "shop"))
	failed := p.fails(1, result.ReasonFailed, "deploy --max-deletes 1", "exceeded quota", "Nothing was changed")
	require.NotContains(t, failed.Error.Hint, "undo")
	require.Equal(t, uid, p.liveUID("deployment/web"))
}
