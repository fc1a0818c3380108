package e2e_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/e2e/proxy"
	"github.com/belay/belay/e2e/pulumicloud"
	"github.com/belay/belay/orchestrator/result"
)

// tag declares one in the ocean, under a name in the program.
func tag(resource, name, size, options string) string {
	return fmt.Sprintf("  %s: {type: 'digitalocean:Tag', options: {%s}, properties: {name: %s, size: %q}}",
		resource, options, name, size)
}

func (p infra) oceanSizes() map[string]string {
	sizes := map[string]string{}
	for file, size := range p.files("ocean") {
		sizes[strings.TrimPrefix(file, p.path("ocean")+"/")] = size
	}
	return sizes
}

// ownTo matches what differs between any two runs.
var ownTo = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-][\d:]+)|` +
	`"(ciphertext|salt|secure|resourceVersion|startTime|endTime|kubeconfig)": ?("[^"]*"|\d+)|pulumi-kubernetes-[0-9a-f]{8}`)

// anonymousJSON returns some JSON without that, with its resources in the order of their URNs.
func anonymousJSON(p *project, text string) map[string]any {
	text = strings.NewReplacer(p.ns, "$NS", p.dir, "$DIR").Replace(text)
	text = ownTo.ReplaceAllStringFunc(text, func(own string) string {
		if name, _, isField := strings.Cut(own, `":`); isField {
			return name + `": ""`
		}
		return "own"
	})

	var parsed map[string]any
	require.NoError(p.t, json.Unmarshal([]byte(text), &parsed))
	checkpoint, _ := parsed["checkpoint"].(map[string]any)
	latest, _ := checkpoint["latest"].(map[string]any)
	resources, _ := latest["resources"].([]any)
	for _, resource := range resources {
		dropKeptKey(resource.(map[string]any))
	}
	slices.SortFunc(resources, func(a, b any) int {
		return strings.Compare(fmt.Sprint(a.(map[string]any)["urn"]), fmt.Sprint(b.(map[string]any)["urn"]))
	})
	return parsed
}

// dropKeptKey takes out the one thing that belay adds to a project's state.
func dropKeptKey(entry map[string]any) {
	inputs, _ := entry["inputs"].(map[string]any)
	internal, _ := inputs["__internal"].(map[string]any)
	kept, isThere := internal["belayKey"].(map[string]any)
	delete(internal, "belayKey")
	if kept["alone"] == true {
		delete(inputs, "__internal")
	}
	if isThere && len(inputs) == 0 {
		delete(entry, "inputs")
	}
}

// lastUpdate returns the newest record in the engine's history, but for what says which tool has run.
func (p infra) lastUpdate() map[string]any {
	history := p.files(".belay/state/.pulumi/history")
	maps.DeleteFunc(history, func(file, _ string) bool { return !strings.HasSuffix(file, ".history.json") })
	update := anonymousJSON(p.project, history[slices.Max(slices.Collect(maps.Keys(history)))])
	delete(update, "message")
	delete(update, "environment")
	return update
}

func TestTheJournalGivesPlainPulumisStateInAProject(t *testing.T) {
	ours, theirs := newInfra(t), newInfraOn(newSerialProject(t), "")
	theirs.pulumi("stack", "init")
	const settings = "config: {password: {type: string, secret: true}}\noutputs: {hidden: '${password}', plain: '${base.name}'}"
	get := "  read: {type: 'digitalocean:Tag', get: {id: found}}"
	for _, p := range []infra{ours, theirs} {
		p.edit("belay.yaml", "program: infra", "program: infra\n    guards: {maxDeletes: 9}")
		p.pulumi("config", "set", "--secret", "password", "CANARY-one")
		p.pulumi("config", "set", "--path", "sizes.small", "1")
		p.write("ocean/found", "1")
		p.write("ocean/theirs", "1")
	}

	for step, program := range [][]string{
		{tag("base", "base", "1", ""), tag("first", "first", "${base.name}", "deleteBeforeReplace: true"), get,
			tag("old", "old", "1", ""), tag("child", "child", "1", "parent: '${old}', dependsOn: ['${old}']"),
			tag("kept", "kept", "1", "retainOnDelete: true"), tag("with", "with", "1", "deletedWith: '${base}'"),
			mapOn("", "a", "${password}"), mapOn("", "b", "1")},
		{tag("base", "base2", "1", ""), tag("first", "first2", "${base.name}", "deleteBeforeReplace: true"),
			tag("renamed", "old", "2", "aliases: ['urn:pulumi:dev::$NS::digitalocean:index/tag:Tag::old']"),
			tag("child", "child", "1", "parent: '${renamed}', dependsOn: ['${renamed}'], protect: true"),
			tag("imported", "theirs", "1", "import: theirs"), mapOn("", "a", "${base.name}")},
		{tag("base", "base2", "2", "ignoreChanges: [region]"), tag("renamed", "old", "2", ""),
			tag("child", "child", "1", "parent: '${renamed}'")},
	} {
		for _, p := range []infra{ours, theirs} {
			p.declare(append(program, settings)...)
		}
		ours.belay(0, "deploy")
		theirs.up()
		require.Equal(t, anonymousJSON(theirs.project, theirs.read(stateFile)),
			anonymousJSON(ours.project, ours.read(stateFile)), "step %d", step)
		require.Equal(t, theirs.lastUpdate(), ours.lastUpdate(), "step %d", step)
		require.Equal(t, theirs.oceanSizes(), ours.oceanSizes(), "step %d", step)
	}
	require.Contains(t, ours.pulumi("stack", "history").stdout, "belay run")
	require.Regexp(t, `^file://\S+ $`, ours.read("ocean-login"), "a plugin has the user's own login")

	ours.belay(0, "destroy")
	theirs.pulumi("destroy", "--yes", "--skip-preview")
	require.Equal(t, theirs.lastUpdate(), ours.lastUpdate())
	require.Equal(t, theirs.oceanSizes(), ours.oceanSizes())
}

// fromAPath has the engine start the ocean's plugin with no shim.
const fromAPath = "plugins: {providers: [{name: digitalocean, path: ../bin}]}"

func TestEachWayToACloudIsGuardedInAProject(t *testing.T) {
	t.Parallel()
	t.Run("the journal", func(t *testing.T) { checkCloudGuards(newInfra(t), fromAPath) })
	t.Run("whole checkpoints", func(t *testing.T) {
		p := newInfra(t)
		p.env = append(p.env, "PULUMI_DISABLE_JOURNALING=true")
		checkCloudGuards(p, fromAPath)
	})
	t.Run("a shim, on Pulumi Cloud", func(t *testing.T) {
		p, _ := newCloudInfra(t)
		checkCloudGuards(p, "")
		require.Contains(t, p.read("ocean-login"), pulumicloud.Token)

		p.declare(tag("pink", "red", "1", ""), fromAPath)
		p.fails(4, result.ReasonForeignProvider, "deploy", "pulumi-resource-digitalocean")
	})
}

func checkCloudGuards(p infra, plugins string) {
	p.edit("belay.yaml", "program: infra", "program: infra\n    guards: {maxDeletes: 9}")
	red, blue, green := tag("red", "red", "1", ""), tag("blue", "blue", "1", ""), tag("green", "green", "1", "")
	p.declare(mapOn("", "a", "1"), red, blue, green, plugins)
	p.belay(0, "deploy")
	deployed := p.oceanSizes()

	// The program changes between the preview and the update.
	for value, inUpdate := range [][]string{{blue, green}, {tag("red", "pink", "1", ""), blue, green}} {
		changed := mapOn("", "a", fmt.Sprint("late-", value))
		p.declare(changed, red, blue, green, plugins)
		reached, release := p.holdAt(func(r *http.Request) bool { return !proxy.FromBelay(r) && r.URL.Query().Has("dryRun") })
		run := p.launch("deploy")
		p.reach(reached)
		p.declare(append(inUpdate, changed, plugins)...)
		release()
		require.Equal(p.t, result.ReasonStalePlan, run.expect(4).Error.Reason)
		require.Equal(p.t, deployed, p.oceanSizes())
	}

	p.declare(mapOn("", "a", "late-1"), tag("pink", "red", "2", ""), blue, plugins)
	require.Subset(p.t, p.belay(0, "deploy").changes(), []string{"create Tag/pink", "drop Tag/red", "delete Tag/green"})
	require.Equal(p.t, map[string]string{"red": "2", "blue": "1"}, p.oceanSizes())
	p.pulumi("preview", "--expect-no-changes")
}

func TestDriftAndARotatedTokenInAProject(t *testing.T) {
	t.Parallel()
	t.Run("a folder", func(t *testing.T) { checkCloudDrift(newInfra(t)) })
	t.Run("Pulumi Cloud", func(t *testing.T) {
		p, _ := newCloudInfra(t)
		checkCloudDrift(p)
	})
}

func checkCloudDrift(p infra) {
	rotate := func(token string) {
		p.write("ocean-token", token)
		p.pulumi("config", "set", "--secret", "digitalocean:token", token)
	}
	rotate("CANARY-first")
	p.declare(mapOn("", "a", "1"), tag("red", "red", "1", ""), tag("blue", "blue", "1", ""))
	p.belay(0, "deploy", "--max-deletes", "9")

	p.write("ocean/red", "by hand")
	p.pulumi("refresh", "--yes", "--skip-preview")
	require.NoError(p.t, os.Remove(p.path("ocean/blue")))
	rotate("CANARY-second")
	drift := p.start(p.binary, "drift", "dev").expect(2).stdout
	require.Regexp(p.t, `changed digitalocean:Tag/red\s+size: "1" -> "by hand"`, drift)
	require.Contains(p.t, drift, "missing digitalocean:Tag/blue")
	require.Equal(p.t, []string{"create Tag/blue", "update Tag/red"}, p.belay(2, "plan").changes())
	p.belay(0, "deploy")
	require.Equal(p.t, map[string]string{"red": "1", "blue": "1"}, p.oceanSizes())

	p.write("ocean-token", "nobody's")
	p.fails(3, result.ReasonCloud, "drift", "401", "--skip-clouds")
	p.belay(0, "deploy", "--skip-clouds")

	// The engine makes no default provider for a program that has lost its last resource.
	rotate("CANARY-third")
	p.declare(mapOn("", "a", "1"))
	p.belay(0, "deploy", "--max-deletes", "2")
	require.Empty(p.t, p.oceanSizes())
}

// Each record of the journal reaches the bucket, and the run is killed before it hears of that.
func TestAKillAtEachEntryLosesNothingInAProject(t *testing.T) {
	folder := newProject(t)
	backend, bucket, credentials := s3Backend(folder)
	p := newInfraOn(folder, backend)
	p.env = append(p.env, credentials...)
	p.edit("belay.yaml", "program: infra", "program: infra\n    guards: {maxDeletes: 9}")
	p.write("belay.yaml", "backend: "+backend+"\n"+p.read("belay.yaml"))
	p.pulumi("stack", "init")
	declare := func(n int32) {
		p.declare(tag("t", fmt.Sprint("t", n), "1", ""), resourceOf("m", "kubernetes:core/v1:ConfigMap", "",
			fmt.Sprintf("metadata: {name: m%d, namespace: $NS}, data: {key: '${t.name}'}", n)))
	}
	declare(0)
	p.belay(0, "deploy")

	for nth, wasKilled := int32(1), true; wasKilled; nth++ {
		declare(nth)
		var records atomic.Int32
		var deploy atomic.Pointer[running]
		bucket.Inject(func(w http.ResponseWriter, r *http.Request) bool {
			if r.Method != http.MethodPut || !strings.Contains(r.URL.Path, "/steps/") || records.Add(1) != nth {
				return false
			}
			bucket.Forward(discard{}, r)
			_ = deploy.Load().Process.Signal(syscall.SIGKILL) // The engine goes with it.
			http.Error(w, "", http.StatusBadGateway)
			return true
		})
		deploy.Store(p.launch("deploy"))
		deploy.Load().wait()
		wasKilled = records.Load() >= nth
		bucket.Inject(nil)

		if wasKilled {
			require.Contains(t, p.startPulumi("refresh", "--yes", "--skip-preview").wait().stderr, "locked", "entry %d", nth)
			p.belay(0, "unlock")
		}
		p.belay(0, "deploy")
		require.Equal(t, map[string]string{fmt.Sprint("t", nth): "1"}, p.oceanSizes(), "entry %d", nth)
		require.Len(t, p.uids("configmaps"), 1, "entry %d", nth)
	}
	p.pulumi("preview", "--expect-no-changes")
}
