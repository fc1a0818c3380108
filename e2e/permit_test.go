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
func watchDeletes(p *project) func() map[string]string {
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
		seen := watchDeletes(p.project)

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

// answerLate runs a verb on a pseudo-terminal, calls meanwhile once the question is on the screen, and then says yes.
func answerLate(p *project, verb string, meanwhile func()) (string, int) {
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
func takeWrites(p *project) []proxy.Request { return writes(p.proxy.Take()) }

func TestARunThatWakesWithoutItsLeaseStartsNoWrite(t *testing.T) {
	const objects, parallel = 30, 2
	p := deployed(t, 1)
	p.setTop("engine: {parallel: 2}")
	p.write("k8s/all.yaml", configMaps(objects, "stale"))

	reached, release := p.holdAt(providerWrites("/configmaps"))
	sleeper := p.launch("deploy")
	p.reach(reached)
	require.NoError(t, sleeper.Process.Signal(syscall.SIGSTOP))
	unrenewed := time.After(7 * time.Second)
	release()

	p.belay(0, "unlock")
	p.write("k8s/all.yaml", configMaps(objects, "fresh"))
	p.belay(0, "deploy")
	<-unrenewed

	require.NoError(t, sleeper.Process.Signal(syscall.SIGCONT))
	sleeper.expect(6)
	require.LessOrEqual(t, strings.Count(p.get("configmaps", ".items[*].data.key"), "stale"), parallel)

	p.belay(0, "deploy")
	p.belay(0, "plan")
}
