package e2e_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"os/exec"
	"path"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/e2e/proxy"
	"github.com/belay/belay/orchestrator/result"
)

// watchDeletes returns a function that lists the UID precondition of each DELETE so far, by the object's name.
// A name that was ever deleted without one has "".
func (p *project) watchDeletes() func() map[string]string {
	var mu sync.Mutex
	seen := map[string]string{}
	p.proxy.Inject(func(_ http.ResponseWriter, r *http.Request) bool {
		if !deletes("")(r) {
			return false
		}

		body, _ := io.ReadAll(r.Body) // A body that cannot be read has no precondition.
		r.Body = io.NopCloser(bytes.NewReader(body))
		var options struct {
			DryRun        []string
			Preconditions struct{ UID string }
		}
		_ = json.Unmarshal(body, &options)

		mu.Lock()
		defer mu.Unlock()
		name := path.Base(r.URL.Path)
		if uid, again := seen[name]; len(options.DryRun) == 0 && (!again || uid != "") {
			seen[name] = options.Preconditions.UID
		}
		return false
	})

	return func() map[string]string {
		mu.Lock()
		defer mu.Unlock()
		return maps.Clone(seen)
	}
}

func TestEveryDeleteCarriesTheUIDThatWasSeen(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p declaring) {
		p.declare(configMap("first", "a") + configMap("last", "a") + deployment("web", "shop"))
		p.belay(0, "deploy")
		before := p.uids("configmaps,deployments")
		seen := p.watchDeletes()

		p.declare(configMap("last", "a") + reselected("web", "shop"))
		p.belay(0, "deploy", "--max-deletes", "2")
		require.Equal(t, map[string]string{"first": before["ConfigMap/first"], "web": before["Deployment/web"]}, seen())

		successor := p.liveUID("deployment/web")
		p.belay(0, "destroy")
		require.Equal(t, before["ConfigMap/last"], seen()["last"])
		require.Equal(t, successor, seen()["web"])
		for name, uid := range seen() {
			require.NotEmpty(t, uid, "%s was deleted with no precondition", name)
		}
	})
}

func TestANamesakeThatArrivesJustBeforeTheDeleteSurvives(t *testing.T) {
	forSources(t, []source{asManifests, asProgram}, func(t *testing.T, p declaring) {
		p.declare(configMap("by-deploy", "a") + configMap("by-destroy", "a"))
		p.belay(0, "deploy")
		p.declare(configMap("by-destroy", "a"))

		for _, verb := range []string{"deploy", "destroy"} {
			name := "by-" + verb
			reached, release := p.holdAt(deletes("/configmaps/" + name))
			run := p.launch(verb, "--timeout", "5s")
			p.reach(reached)

			p.kubectl("delete", "configmap", name)
			p.apply(configMap(name, "theirs"))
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
	forSources(t, []source{asManifests, asProgram}, func(t *testing.T, p declaring) {
		untilDestroy := configMap("taken-2", "a") + configMap("namesake-2", "a") + configMap("ours", "a")
		p.declare(configMap("taken-1", "a") + configMap("namesake-1", "a") + untilDestroy)
		p.belay(0, "deploy")

		rival := p.elsewhere("rival")
		loseTo := func(n string) {
			rival.write("k8s/"+n+".yaml", configMap("taken-"+n, "theirs"))
			rival.belay(0, "deploy", "--adopt", "--force-conflicts")
			p.kubectl("delete", "configmap", "namesake-"+n)
			p.apply(configMap("namesake-"+n, "theirs"))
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
	p := newDeclaring(t, asRelease)
	p.declare(configMap("taken", "a") + configMap("ours", "a"))
	p.belay(0, "deploy")

	rival := p.elsewhere("rival")
	rival.write("k8s/all.yaml", configMap("taken", "theirs"))
	rival.belay(0, "deploy", "--adopt", "--force-conflicts")
	uid := p.liveUID("configmap/taken")

	p.belay(0, "destroy", "--timeout", "5s")
	require.Equal(t, map[string]string{"ConfigMap/taken": uid}, p.uids("configmaps"))
}

func TestAProgramsProtectAndRetainOnDeleteHold(t *testing.T) {
	p := newProgram(t, "listed")
	for _, value := range []string{"a", "b"} {
		p.write("listed.txt", strings.ReplaceAll("guarded V protect\nkept V retain\nkept-longer V retain\n", "V", value))
		p.belay(0, "deploy")
	}
	uids := p.uids("configmaps")

	p.write("listed.txt", "kept-longer b retain\n")
	p.fails(4, result.ReasonProtected, "deploy --max-deletes 9", "guarded")
	p.fails(4, result.ReasonProtected, "destroy", "guarded")
	require.Equal(t, uids, p.uids("configmaps"))

	p.write("listed.txt", "guarded b plain\nkept-longer b retain\n")
	require.Contains(t, p.belay(0, "deploy", "--max-deletes", "0").changes(), "drop ConfigMap/kept")
	require.Equal(t, []string{"delete ConfigMap/guarded", "drop ConfigMap/kept-longer"}, p.belay(0, "destroy").changes())
	delete(uids, "ConfigMap/guarded")
	require.Equal(t, uids, p.uids("configmaps"))
}

// setOption turns an option on in an entry, as a stack that plain Pulumi made may have it.
func (p *project) setOption(name, option string) {
	for _, raw := range p.entries() {
		var entry map[string]any
		require.NoError(p.t, json.Unmarshal(raw, &entry))
		if entry["id"] == p.ns+"/"+name {
			p.edit(p.expand(stateFile), string(raw), `{"`+option+`":true,`+string(raw[1:]))
			return
		}
	}
	p.t.Fatalf("the state has no entry for %s", name)
}

func TestProtectAndRetainOnDeleteOutliveAnUpdateOfTheEntry(t *testing.T) {
	p := deployed(t, 4)
	p.setOption("cm-0", "retainOnDelete")
	p.setOption("cm-1", "protect")
	p.setOption("cm-2", "retainOnDelete")
	p.write("k8s/all.yaml", configMaps(0, 4, "b"))
	p.belay(0, "deploy")
	uids := p.uids("configmaps")

	p.write("k8s/all.yaml", configMaps(1, 4, "b"))
	require.Equal(t, []string{"drop ConfigMap/cm-0"}, p.belay(0, "deploy", "--max-deletes", "0").changes())

	p.write("k8s/all.yaml", configMaps(2, 3, "b"))
	p.fails(4, result.ReasonProtected, "deploy --max-deletes 9", "cm-1")
	p.fails(4, result.ReasonProtected, "destroy", "cm-1")
	require.Equal(t, uids, p.uids("configmaps"), "a refusal comes before anything goes")

	p.belay(0, "forget", "ConfigMap/$NS/cm-1")
	require.Equal(t, []string{"delete ConfigMap/cm-3", "drop ConfigMap/cm-2"}, p.belay(0, "destroy").changes())
	delete(uids, "ConfigMap/cm-3")
	require.Equal(t, uids, p.uids("configmaps"))
}

func TestAHelmHookMayNotDeleteAClaim(t *testing.T) {
	p := newDeclaring(t, asRelease)
	// By default Helm deletes a hook's earlier object before it makes the next.
	hook := strings.Replace(claim, "{name: data}", "{name: data, annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}}", 1)
	p.declare(hook + configMap("settings", "a"))
	p.belay(0, "deploy")
	uid := p.liveUID("pvc/data")
	require.NotEmpty(t, uid)

	p.declare(hook + configMap("settings", "b"))
	blocked := p.doesNotPass("deploy", "--timeout", "5s")
	require.Equal(t, uid, p.liveUID("pvc/data"))
	require.Contains(t, blocked.Error.Message, p.expand("PersistentVolumeClaim/$NS/data"))

	p.follow(blocked)
	require.NotEqual(t, uid, p.liveUID("pvc/data"))
	require.Equal(t, "b", p.get("configmap/settings", ".data.key"))
}

// answerLate runs a verb on a pseudo-terminal, calls meanwhile once the question is on the screen, and then says yes.
func (p *project) answerLate(verb string, meanwhile func()) (string, int) {
	ctx, cancel := context.WithTimeout(p.t.Context(), 2*time.Minute)
	defer cancel()
	command := exec.CommandContext(ctx, p.binary, verb, "dev")
	command.Dir, command.Env = p.dir, append([]string{"NO_COLOR=1"}, p.env...)
	terminal, err := pty.Start(command)
	require.NoError(p.t, err)
	defer func() { _ = terminal.Close() }()

	var shown bytes.Buffer
	for !strings.Contains(shown.String(), "[y/N]") {
		_, err := io.CopyN(&shown, terminal, 1)
		require.NoError(p.t, err, "there was no question: %s", &shown)
	}

	meanwhile()
	_, err = io.WriteString(terminal, "y\n")
	require.NoError(p.t, err)

	_, _ = io.Copy(&shown, terminal) // It ends in an error when the other side closes.
	_ = command.Wait()
	return shown.String(), command.ProcessState.ExitCode()
}

// takeWrites returns the writes since the proxy was last asked.
func (p *project) takeWrites() []proxy.Request { return writes(p.proxy.Take()) }

func TestTheClusterIsProvedAgainAfterThePrompt(t *testing.T) {
	p := newProject(t)
	p.createNamespace(world.second)
	p.write("k8s/all.yaml", configMaps(0, 2, "a"))
	switchDuring := func(verb string) {
		shown, code := p.answerLate(verb, func() {
			p.proxy.Switch(world.second.URL)
			p.proxy.Take()
		})
		require.Equal(t, 3, code, shown)
		require.Contains(t, shown, string(result.ReasonWrongCluster))
		require.Empty(t, p.takeWrites(), verb)
		p.proxy.Switch(world.first.URL)
	}

	switchDuring("deploy")
	p.belay(0, "deploy")
	entries := p.entries()

	p.write("k8s/all.yaml", configMaps(1, 3, "b"))
	switchDuring("deploy")
	switchDuring("destroy")
	require.Equal(t, entries, p.entries())
	p.belay(0, "deploy")
}

// limitedOnBoth returns the tokens of two accounts, one on each cluster, that may touch only the namespace's ConfigMaps.
func (p *project) limitedOnBoth() (first, second string) {
	first = p.account("[{apiGroups: [''], resources: [configmaps], verbs: [get, list, watch, create, patch, update, delete]}]")

	p.createNamespace(world.second)
	p.kubectl("apply", "-f", "by-hand.yaml", "--kubeconfig", world.second.Kubeconfig)
	second = p.kubectl("create", "token", "limited", "--kubeconfig", world.second.Kubeconfig)
	return first, strings.TrimSpace(second)
}

// The dead run meant to delete every object, so that all of them are missing is just what recovery expects to see.
func TestRecoveryOnTheWrongClusterLosesNoEntry(t *testing.T) {
	t.Parallel()
	for command, left := range map[string]int{"destroy": 0, "deploy --max-deletes 3": 1} {
		words := strings.Fields(command)
		t.Run(words[0], func(t *testing.T) {
			p := newProject(t)
			right, wrong := p.limitedOnBoth()
			p.useServer(p.proxy.URL, right)
			p.write("k8s/all.yaml", configMaps(0, 3, "a"))
			p.belay(0, "deploy")

			p.write("k8s/all.yaml", configMap("new", "a"))
			reached, release := p.holdAt(deletes("/cm-2"))
			run := p.launch(words[0], words[1:]...)
			p.reach(reached)
			eventually(t, "the others are deleted", func() bool { return len(p.uids("configmaps")) == 1+left })
			p.kill(run)
			release()
			entries := p.entries()
			require.True(t, p.tracks("cm-2"))

			p.proxy.Switch(world.second.URL)
			p.useServer(p.proxy.URL, wrong)
			p.proxy.Take()
			for _, next := range []string{command, "refresh --max-shrink 9"} {
				p.fails(3, result.ReasonWrongCluster, next)
				require.Equal(t, entries, p.entries(), next)
			}
			require.Empty(t, p.takeWrites())

			p.proxy.Switch(world.first.URL)
			p.useServer(p.proxy.URL, right)
			require.Contains(t, p.belay(0, words[0], words[1:]...).changes(), "delete ConfigMap/cm-2")
			require.Len(t, p.uids("configmaps"), left)
		})
	}
}

func TestARunThatWakesWithoutItsLeaseStartsNoWrite(t *testing.T) {
	const objects, parallel = 30, 2
	p := deployed(t, 1)
	p.setTop("engine: {parallel: 2}")
	p.write("k8s/all.yaml", configMaps(0, objects, "stale"))

	reached, release := p.holdAt(providerWrites("/configmaps"))
	sleeper := p.launch("deploy")
	p.reach(reached)
	require.NoError(t, sleeper.Process.Signal(syscall.SIGSTOP))
	unrenewed := time.After(7 * time.Second)
	release()

	p.belay(0, "unlock")
	p.write("k8s/all.yaml", configMaps(0, objects, "fresh"))
	p.belay(0, "deploy")
	<-unrenewed

	require.NoError(t, sleeper.Process.Signal(syscall.SIGCONT))
	sleeper.expect(6)
	require.LessOrEqual(t, strings.Count(p.get("configmaps", ".items[*].data.key"), "stale"), parallel)

	p.belay(0, "deploy")
	p.belay(0, "plan")
}

func TestARefreshDoesNotMakeAStrangersObjectTheStacks(t *testing.T) {
	p := newProject(t)
	p.write("k8s/all.yaml", configMap("a", "ours")+configMap("b", "ours"))
	p.belay(0, "deploy")
	p.write("k8s/all.yaml", configMap("b", "ours"))
	p.belay(0, "deploy", "--max-deletes", "1")
	p.kubectl("create", "configmap", "a", "--from-literal=whose=theirs")
	theirs := p.liveUID("configmap/a")

	p.belay(0, "rollback")
	p.belay(0, "refresh")
	require.True(t, p.tracks("a"))
	p.belay(0, "destroy")
	require.Equal(t, map[string]string{"ConfigMap/a": theirs}, p.uids("configmaps"))
}
