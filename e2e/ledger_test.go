package e2e_test

import (
	"cmp"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/orchestrator/result"
)

func TestATwinInAnotherBackendMustAdopt(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p declaring) {
		p.declare(configMap("shared", "first"))
		p.belay(0, "deploy")
		uid := p.liveUID("configmap/shared")

		twin := declaring{p.elsewhere("$NS"), p.source}
		twin.binary = p.binary
		twin.write("belay.yaml", p.read("belay.yaml"))
		twin.declare(configMap("shared", "twin"))
		twin.follow(twin.fails(4, result.ReasonNotOwned, "deploy", "another backend"))

		for _, change := range p.belay(0, "destroy").Changes {
			require.Equal(t, result.Drop, change.Op, change.Name)
		}
		require.Equal(t, uid+" twin", p.get("configmap/shared", ".metadata.uid} {.data.key"))

		twin.belay(0, "destroy")
		require.Empty(t, p.uids("configmaps"))
	})
}

func TestTheBackendsIDSurvivesForgetAndRollback(t *testing.T) {
	p := deployed(t, 2)
	uids := p.uids("configmaps")

	p.belay(0, "forget")
	p.belay(0, "deploy")

	snapshots := p.belay(0, "snapshots").Snapshots
	p.belay(0, "rollback", "--to", snapshots[len(snapshots)-1].ID, "--max-shrink", "2")
	require.False(t, p.tracks("cm-0"), "the oldest snapshot is from before the first deploy")
	p.belay(0, "deploy")
	require.Equal(t, uids, p.uids("configmaps"))

	p.belay(0, "rollback", "--to", p.belay(0, "forget").Snapshot)
	require.Equal(t, []string{"delete ConfigMap/cm-0", "delete ConfigMap/cm-1"}, p.belay(0, "destroy").changes())
	require.Empty(t, p.uids("configmaps"))
}

func TestRunsThatChangeNothingUseUpNoSnapshots(t *testing.T) {
	p := deployed(t, 1)
	p.setTop("snapshots: {keep: 3}")
	p.write("k8s/all.yaml", configMaps(0, 1, "b"))
	p.belay(0, "deploy")
	p.belay(0, "refresh")
	before := p.belay(0, "snapshots").Snapshots

	for _, verb := range []string{"refresh", "deploy", "refresh", "refresh"} {
		p.belay(0, verb)
	}
	require.Equal(t, before, p.belay(0, "snapshots").Snapshots)
}

// hintedCommands returns the belay commands that a failure's hint quotes.
func hintedCommands(o outcome) []string {
	var commands []string
	for _, match := range regexp.MustCompile("`belay ([^`]*)`").FindAllStringSubmatch(cmp.Or(o.Error, o.document.Error).Hint, -1) {
		commands = append(commands, match[1])
	}
	return commands
}

func TestEachDamagedRecordHasAWayOut(t *testing.T) {
	p := deployed(t, 2)
	uids := p.uids("configmaps")

	for _, record := range []string{"baseline", "identity.json", "intent.json", "runs.json"} {
		p.write(p.expand(recordsDir+record), `{"form`)
		if record == "baseline" {
			p.fails(4, result.ReasonDamagedState, "drift")
		}
		if first := p.launch("deploy").wait(); first.code != 0 {
			commands := hintedCommands(first)
			require.NotEmpty(t, commands, "%s: %s", record, first.stdout)
			p.start(p.binary, strings.Fields(commands[0])...).expect(0)
			p.belay(0, "deploy")
		}

		require.NotContains(t, p.belay(0, "drift").warnings(), "damaged", record)
		p.belay(0, "status")
	}
	require.Equal(t, uids, p.uids("configmaps"))

	p.proxy.Switch(world.second.URL)
	p.fails(3, result.ReasonWrongCluster, "deploy")
	p.proxy.Switch(world.first.URL)
	require.Equal(t, []string{"delete ConfigMap/cm-0", "delete ConfigMap/cm-1"}, p.belay(0, "destroy").changes())
}

func TestPlanWarnsOfOrphans(t *testing.T) {
	p := deployed(t, 1)
	p.apply(configMap("bystander", "a"))
	require.NoError(t, os.CopyFS(p.path("backup"), os.DirFS(p.path(".belay"))))
	p.write("k8s/more.yaml", configMap("orphan", "a"))
	p.belay(0, "deploy")
	require.Empty(t, p.belay(0, "plan").Warnings)

	p.remove(".belay")
	require.NoError(t, os.Rename(p.path("backup"), p.path(".belay")))
	p.remove("k8s/more.yaml")
	warnings := p.belay(0, "plan").warnings()
	require.Contains(t, warnings, p.expand("ConfigMap/$NS/orphan"))
	require.NotContains(t, warnings, "bystander")

	p.belay(0, "destroy")
	require.Len(t, p.uids("configmaps"), 2, "an orphan is reported, and never deleted")
}

func TestPlanTellsALiveDeployFromADeadOne(t *testing.T) {
	p := deployed(t, 1)
	p.write("k8s/all.yaml", configMaps(0, 1, "b"))
	reached, release := p.holdAt(providerWrites("/cm-0"))
	defer release()
	deploy := p.launch("deploy")
	p.reach(reached)

	const alive, dead = "in progress|is running|under way", "did not finish|died"
	during := p.belay(2, "plan").warnings()
	require.Regexp(t, alive, during)
	require.NotRegexp(t, dead, during)

	p.kill(deploy)
	after := p.belay(2, "plan").warnings()
	require.Regexp(t, dead, after)
	require.NotRegexp(t, alive, after)
}

func TestRollbackNamesTheCloudResourcesThatItWouldForget(t *testing.T) {
	p := newProject(t)
	p.google()
	p.write("belay.yaml", gkeStack)
	p.belay(0, "deploy")

	p.write("belay.yaml", gkeStack+"        extra: {nodes: 1}\n")
	added := p.belay(0, "deploy")
	p.fails(4, result.ReasonWouldShrink, "rollback --to "+added.Snapshot, "NodePool/extra")

	// The entries keep their URNs, and get other IDs.
	p.write("belay.yaml", strings.Replace(p.read("belay.yaml"), "europe-west4", "europe-west1", 1))
	moved := p.belay(0, "deploy", "--max-deletes", "9",
		"--allow-delete", "Cluster/shop,NodePool/general,NodePool/batch,NodePool/extra")
	entries := p.entries()
	p.fails(4, result.ReasonWouldShrink, "rollback --to "+moved.Snapshot, "Cluster/shop", "NodePool/general")
	require.Equal(t, entries, p.entries())
}

func TestAHintIsNeverWiderThanTheCommand(t *testing.T) {
	p := deployed(t, 2)
	p.write("k8s/more.yaml", configMap("second", "a"))
	snapshot := p.belay(0, "deploy").Snapshot
	p.write("k8s/most.yaml", configMap("third", "a"))
	p.belay(0, "deploy")

	// A hint that repeats the verb must keep what narrows it.
	requireKept := func(narrowing string, words ...string) {
		t.Helper()
		o := p.launch(words[0], words[1:]...).wait()
		require.NotZero(t, o.code, words)
		t.Log(words, cmp.Or(o.Error, o.document.Error).Hint)

		for _, command := range hintedCommands(o) {
			if strings.HasPrefix(command, words[0]) && !strings.Contains(command, "--help") {
				require.Regexp(t, narrowing, command, words)
			}
		}
	}

	requireKept("--plan", "deploy", "--plan", "missing")
	requireKept("^forget dev [^-]", "forget", "nonsense")
	requireKept("^forget dev [^-]", "forget", "ConfigMap/$NS/cm-9")
	requireKept("--to", "rollback", "--to", "99")
	requireKept("--to "+snapshot, "rollback", "--to", snapshot)

	p.proxy.Switch(world.second.URL)
	requireKept("--dry-run", "adopt", "--dry-run")
	p.useServer(p.proxy.URL, "expired")
	requireKept("--dry-run", "adopt", "--dry-run")
}
