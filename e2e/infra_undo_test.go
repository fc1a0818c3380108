package e2e_test

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/e2e/cluster"
	"github.com/belay/belay/orchestrator/result"
)

func newUndoneInfra(t *testing.T) infra {
	p := newInfra(t)
	p.edit("belay.yaml", "program: infra", "program: infra\n    guards: {maxDeletes: 99}")
	return p
}

// breakSource leaves a program that does not even start.
func (p infra) breakSource() { p.declare("  broken: {type: 'no:such:Type'}") }

// serverOf declares a Deployment that has the ConfigMap of the resource "settings".
func serverOf(image string) string {
	return resourceOf("web", "kubernetes:apps/v1:Deployment", "", "metadata: {name: web, namespace: $NS}, "+
		"spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: main, image: '"+
		image+`', envFrom: [{configMapRef: {name: "${settings.metadata.name}"}}]}]}}}`)
}

// drawnSettings is replaced under another name when its value changes.
func drawnSettings(value string) string {
	return resourceOf("settings", configMapType, "",
		fmt.Sprintf("metadata: {namespace: $NS}, immutable: true, data: {key: %q}", value))
}

func TestAProjectsOlderStateStillGetsItsReplacement(t *testing.T) {
	p := newInfra(t)
	p.declare(drawnSettings("a"), serverOf("shop:1"))
	p.belay(0, "deploy")
	older := p.belay(0, "snapshot").Snapshot
	p.declare(drawnSettings("a"), strings.ReplaceAll(serverOf("shop:1"), "{a: b}", "{a: b, tier: front}"))
	p.belay(0, "deploy")
	p.belay(0, "rollback", "--to", older)

	p.declare(drawnSettings("a"), serverOf("shop:2"))
	require.Equal(t, []string{"replace Deployment/web"}, p.belay(0, "deploy", "--adopt").changes())
	require.Empty(t, p.get("deployment/web", ".spec.selector.matchLabels.tier"))
	p.settled()
}

func TestAProjectsUndoIsAPlainUpOfTheEarlierSource(t *testing.T) {
	ours, theirs := newUndoneInfra(t), newInfraOn(newSerialProject(t), "")
	theirs.pulumi("stack", "init")
	const config = "config: {password: {type: string, secret: true}}"
	const tags = "urn:pulumi:dev::$NS::digitalocean:index/tag:Tag::"
	const oldTag, renamedTag = tags + "old", tags + "new"
	earlier := []string{
		tag("base", "base", "1", ""), tag("first", "first", "${base.name}", "deleteBeforeReplace: true"),
		"  read: {type: 'digitalocean:Tag', get: {id: found}}",
		tag("old", "old", "1", "aliases: ['"+renamedTag+"']"), tag("child", "child", "1", "parent: '${old}', dependsOn: ['${old}']"),
		tag("with", "with", "1", "deletedWith: '${base}'"), tag("ignoring", "ignoring", "1", "ignoreChanges: [region], protect: true"),
		mapOn("", "a", "${password}"), mapOn("", "b", "1"), mapOn("", "uid", "${b.metadata.uid}"),
		drawnSettings("1"), withOptions(serverOf("shop:1"), "ignoreChanges: [spec.paused]"),
		resourceOf("gone", configMapType, "", "metadata: {namespace: $NS}"),
		config, "outputs: {hidden: '${password}', plain: '${base.name}', drawn: '${settings.metadata.name}'}",
	}
	later := []string{
		tag("base", "base2", "1", ""), tag("first", "first2", "${base.name}", "deleteBeforeReplace: true"),
		tag("new", "old", "2", "aliases: ['"+oldTag+"']"), tag("child", "child", "2", "parent: '${new}'"),
		tag("ignoring", "ignoring", "2", ""), tag("added", "added", "1", ""),
		mapOn("", "a", "${base.name}"), mapOn("", "uid", "none"), drawnSettings("2"), serverOf("shop:2"),
		config, "outputs: {plain: '${base.name}', more: x}",
	}

	for _, p := range []infra{ours, theirs} {
		p.pulumi("config", "set", "--secret", "password", "CANARY-one")
		p.write("ocean/found", "1")
	}
	for _, program := range [][]string{earlier, later} {
		ours.declare(program...)
		ours.belay(0, "deploy")
		theirs.declare(program...)
		theirs.up()
	}

	ours.breakSource()
	planned := ours.belay(2, "undo", "--dry-run", "--out", "undo.plan")
	undone := ours.belay(0, "undo", "--plan", "undo.plan")
	require.Len(t, undone.Changes, len(planned.Changes))
	theirs.declare(earlier...)
	theirs.up()

	require.Equal(t, theirs.oceanSizes(), ours.oceanSizes())
	require.Equal(t, linksInState(theirs.project), linksInState(ours.project))
	require.Equal(t, ours.liveUID("configmap/b"), ours.get("configmap/uid", ".data.key"))
	drawn := ours.get("deployment/web", ".spec.template.spec.containers[0].envFrom[0].configMapRef.name")
	require.Equal(t, "1", ours.get("configmap/"+drawn, ".data.key"))
	require.JSONEq(t, `"`+drawn+`"`, string(undone.Outputs["drawn"]))
	for file, content := range ours.files(".belay") {
		requireNoCanary(t, file, content)
	}

	ours.declare(earlier...)
	ours.settled()
	ours.fails(4, result.ReasonNoRevision, "undo", "undone already")
}

func TestAProjectsFailedDeployEndsEarlyAndGoesBackToWhatStillExists(t *testing.T) {
	p := newUndoneInfra(t)
	release := resourceOf("r", "kubernetes:helm.sh/v3:Release", "",
		"name: app, namespace: $NS, chart: ../charts/app, values: {password: {fn::secret: CANARY-value}}")
	p.chart("app", deployment("inner", "shop:1"))
	p.declare(drawnSettings("1"), serverOf("shop:1"), release)
	p.belay(0, "deploy")
	before := p.uids("configmaps,deployments")

	p.chart("app", deployment("inner", cluster.ImageNeverPulled)+configMap("added", "a")+statefulSet("shop:1"))
	p.declare(drawnSettings("2"), serverOf(cluster.ImageNeverPulled), release)
	started := time.Now()
	failed := p.fails(1, result.ReasonNotReady, "deploy --fail-fast --undo-on-failure", "stuck for 20s", "ImagePullBackOff")
	require.Less(t, time.Since(started), 4*time.Minute, "Helm waits for five minutes, and the provider for ten")
	require.True(t, failed.Undone, failed.stdout)
	require.Equal(t, before, p.uids("configmaps,deployments"))
	require.NotEmpty(t, p.liveUID("statefulset/db"), "it holds data")
	require.Equal(t, "shop:1", p.get("deployment/inner", imagePath))

	p.chart("app", deployment("inner", "shop:1"))
	p.declare(drawnSettings("1"), serverOf("shop:1"), release)
	p.settled()
}

// The stack has no revision from before its chart and its file of values have changed.
func TestAReleaseOfPlainPulumisIsUndoneWithItsFiles(t *testing.T) {
	p := newUndoneInfra(t)
	declare := func(version, properties string) {
		p.chart("app", configMap("inner", version+" {{ .Values.v }}"))
		p.chart("other", configMap("other", "{{ .Values.v }}"))
		p.write("infra/values.yaml", "v: file-"+version+"\n")
		p.declare(
			resourceOf("r", "kubernetes:helm.sh/v3:Release", "", "name: app, namespace: $NS, chart: ../charts/app"+properties),
			resourceOf("other", "kubernetes:helm.sh/v3:Release", "",
				"name: other, namespace: $NS, chart: ../charts/other, valueYamlFiles: [{fn::fileAsset: values.yaml}]"))
	}
	values := func() string {
		return p.get("configmap/inner", ".data.key") + "," + p.get("configmap/other", ".data.key")
	}
	declare("1", "")
	p.up()

	p.chart("app", configMap("inner", "2 {{ .Values.v }}"))
	p.edit("infra/Pulumi.yaml", "charts/app", "charts/app, values: {v: given}")
	p.belay(0, "deploy")
	declare("3", ", values: {v: given}")
	p.belay(0, "deploy")
	require.Equal(t, "3 given,file-3", values())

	p.remove("charts")
	p.breakSource()
	p.belay(0, "undo", "--to", "1")
	require.Equal(t, "1 ,file-1", values())
	require.NotContains(t, p.read(stateFile), "belay-run-")
	p.belay(0, "undo", "--to", "3")
	require.Equal(t, "3 given,file-3", values())
	p.belay(0, "undo", "--to", "4")

	declare("1", "")
	p.settled()
}

func TestAProjectsUndoTakesBackWhatPlainPulumiHasDeployed(t *testing.T) {
	p := newUndoneInfra(t)
	p.write("ocean/theirs", "1")
	p.declare(mapOn("", "a", "1"))
	p.belay(0, "deploy")
	p.declare(mapOn("", "a", "2"), tag("imported", "theirs", "2", "import: theirs")) // The state gets no trace of that.
	p.up()

	undone := p.belay(0, "undo")
	require.Equal(t, []string{"1 deploy ok", "2 pulumi up ok", "3 undo ok"}, historyOf(p.project))
	require.Equal(t, "1", p.get("configmap/a", ".data.key"))
	require.Equal(t, map[string]string{"theirs": "2"}, p.oceanSizes())
	require.Contains(t, undone.warnings(), "it was adopted")

	p.declare(mapOn("", "a", "1"))
	p.settled()
}

func TestAProjectsUndoTakesBackWhatTheRevisionIgnores(t *testing.T) {
	p := newUndoneInfra(t)
	earlier := []string{withOptions(mapOn("", "a", "1"), "ignoreChanges: [data.key]"),
		tag("kept", "kept", "1", "retainOnDelete: true")}
	p.declare(earlier...)
	p.belay(0, "deploy")
	p.declare(mapOn("", "a", "2"))
	p.belay(0, "deploy")

	p.follow(p.fails(4, result.ReasonNotOwned, "undo", "Tag/kept", "--adopt"))
	require.Equal(t, "1", p.get("configmap/a", ".data.key"))
	require.Contains(t, p.read(stateFile), "data.key")
	p.declare(earlier...)
	p.settled()
}

func TestAProjectsUndoWritesOverNothingThatAReplacementHasRetained(t *testing.T) {
	for _, later := range []string{"retainOnDelete: true", ""} {
		t.Run("then with "+cmp.Or(later, "no option"), func(t *testing.T) {
			p := newUndoneInfra(t)
			earlier := []string{mapOn("", "a", "1"), tag("kept", "old", "1", "retainOnDelete: true")}
			p.declare(earlier...)
			p.belay(0, "deploy")
			p.declare(mapOn("", "a", "1"), tag("kept", "new", "2", later))
			both := []string{"create Tag/kept", "drop Tag/kept"}
			require.Equal(t, both, p.belay(2, "plan").changes())
			require.Equal(t, both, p.belay(0, "deploy").changes())

			p.follow(p.fails(4, result.ReasonNotOwned, "undo", "Tag/kept", "--adopt"))
			require.Equal(t, "1", p.oceanSizes()["old"])
			require.Equal(t, later != "", p.oceanSizes()["new"] != "")
			p.declare(earlier...)
			p.settled()
		})
	}
}

func TestAProjectsUndoMakesAnewWhatWasRetainedAndHasGoneSince(t *testing.T) {
	p := newUndoneInfra(t)
	p.declare(mapOn("", "a", "1"), tag("kept", "kept", "1", "retainOnDelete: true"))
	p.belay(0, "deploy")
	p.declare(mapOn("", "a", "1"))
	require.Contains(t, p.belay(0, "deploy").stderr, "dropped Tag/kept")
	require.NoError(t, os.Remove(p.path("ocean/kept")))

	require.Contains(t, p.belay(0, "undo").warnings(), "makes these anew")
	require.Equal(t, map[string]string{"kept": "1"}, p.oceanSizes())
}

func TestAProjectsUndoTakesBackTheRetainedObjectWithADrawnName(t *testing.T) {
	p := newUndoneInfra(t)
	declare := func(value string) {
		properties := "metadata: {namespace: $NS}, immutable: true, data: {key: '" + value + "'}"
		p.declare(withOptions(resourceOf("m", "kubernetes:core/v1:ConfigMap", "", properties), "retainOnDelete: true"))
	}
	declare("1")
	first := p.belay(0, "deploy").Changes[0].Name
	declare("2")
	second := p.belay(0, "deploy")

	undone := p.belay(0, "undo", "--adopt")
	require.Contains(t, second.changes(), "drop ConfigMap/"+first)
	require.Contains(t, undone.changes(), "adopt ConfigMap/"+first)
	declare("1")
	p.settled()
}

func TestAProjectsRemovalNamesTheHooksOfItsRelease(t *testing.T) {
	p := newUndoneInfra(t)
	p.chart("app", configMap("inner", "1")+configMap("hook, annotations: {helm.sh/hook: pre-install}", "1"))
	p.declare(resourceOf("r", "kubernetes:helm.sh/v3:Release", "", "name: app, namespace: $NS, chart: ../charts/app"))
	p.belay(0, "deploy")
	p.belay(0, "destroy")

	require.Contains(t, p.belay(0, "destroy", "--remove").warnings(), "ConfigMap/"+p.ns+"/hook")
	require.NotEmpty(t, p.liveUID("configmap/hook"))
}

func TestAnUndoOnPulumiCloud(t *testing.T) {
	p, _ := newCloudInfra(t)
	declare := func(value string) {
		p.chart("app", configMap("inner", value))
		p.declare(mapOn("", "a", value), mapOn("", "b", "${password}"), tag("red", "red", value, ""),
			resourceOf("r", "kubernetes:helm.sh/v3:Release", "", "name: app, namespace: $NS, chart: ../charts/app"),
			"config: {password: {type: string, secret: true}}")
	}
	for _, value := range []string{"2", "3"} {
		declare(value)
		p.belay(0, "deploy")
	}

	p.breakSource()
	p.belay(0, "undo")
	require.Equal(t, "2 CANARY-one 2", p.get("configmaps", ".items[*].data.key"))
	require.Equal(t, map[string]string{"red": "2"}, p.oceanSizes())
	declare("2")
	p.settled()
}

func TestAProjectKeepsItsHistoryUnderANewPassphrase(t *testing.T) {
	p := newUndoneInfra(t)
	for _, value := range []string{"1", "2"} {
		p.declare(mapOn("", "a", value))
		p.belay(0, "deploy")
	}

	p.start("/bin/sh", "-c", "echo another | pulumi stack change-secrets-provider passphrase --stack dev --cwd infra").expect(0)
	p.env = append(p.env, "PULUMI_CONFIG_PASSPHRASE=another")
	p.belay(0, "undo")
	require.Equal(t, "1", p.get("configmap/a", ".data.key"))

	p.declare(mapOn("", "a", "1"))
	p.settled()
}

// volumeAndClaim has a volume of a class of its own, which the cluster would delete with its claim.
const volumeAndClaim = `{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NS}, spec: {storageClassName: $NS,
  capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], persistentVolumeReclaimPolicy: Delete,
  csi: {driver: none, volumeHandle: $NS}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data, namespace: $NS}
spec: {storageClassName: $NS, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
`

func TestAKeptVolumeIsBoundAgain(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p declaring) {
		const named = " --allow-delete PersistentVolumeClaim/$NS/data"
		volume, claim, _ := strings.Cut(volumeAndClaim, "---\n")
		policy := func() string { return p.get("pv/$NS", ".spec.persistentVolumeReclaimPolicy") }
		p.apply(volume)
		p.declare(claim + configMap("cm", "a"))
		p.belay(0, "deploy")

		p.declare(configMap("cm", "a"))
		p.fails(4, result.ReasonProtected, "deploy", "--keep-volumes")
		require.Contains(t, p.belay(2, "plan", strings.Fields(named)...).stdout, "the delete is final")
		p.belay(0, "deploy", strings.Fields(named+" --keep-volumes")...)
		require.Empty(t, p.liveUID("pvc/data"))
		require.Equal(t, "Retain", policy())
		require.Equal(t, p.ns, p.belay(0, "status").Volumes[0].Name)

		require.NotContains(t, p.belay(0, "undo").warnings(), "without its data")
		require.Equal(t, p.ns, p.get("pvc/data", ".spec.volumeName"))
		require.Equal(t, "Delete", policy())
		require.Empty(t, p.belay(0, "status").Volumes)
		p.belay(0, "drift")
	})
}
