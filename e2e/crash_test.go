package e2e_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/e2e/cluster"
	"github.com/belay/belay/e2e/proxy"
	"github.com/belay/belay/orchestrator/result"
)

const (
	recordsDir = ".belay/state/belay/$NS/dev/"
	engineLock = ".belay/state/.pulumi/locks/organization/$NS/dev/theirs.json"
)

// childrenOf returns the processes that work in the project's TMPDIR: the command line of each, by its PID.
func childrenOf(p *project) map[int]string {
	found := map[int]string{}
	links, _ := filepath.Glob("/proc/[0-9]*/cwd")
	for _, link := range links {
		if dir, _ := os.Readlink(link); strings.HasPrefix(dir, p.path("tmp")) {
			line, _ := os.ReadFile(filepath.Join(filepath.Dir(link), "cmdline"))
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(link)))
			found[pid] = string(line)
		}
	}
	return found
}

func TestOneRunAtATime(t *testing.T) {
	p := deployed(t, 1)
	p.env = append(p.env, "USER=first")
	p.edit("k8s/all.yaml", `"a"`, `"b"`)
	reached, release := p.holdAt(providerWrites("/cm-0"))
	first := p.launch("deploy")
	p.reach(reached)
	for _, verb := range []string{"deploy", "refresh", "rollback", "destroy", "forget"} {
		p.fails(6, result.ReasonLease, verb, "first@", fmt.Sprint("pid ", first.Process.Pid))
	}
	require.Contains(t, p.pulumi(1, "refresh", "--yes").stderr, "locked", "plain pulumi is kept out too")
	waiting := p.launch("refresh", "--lock-timeout", "2m")
	release()
	first.expect(0)
	waiting.expect(0)
}

func TestRunStopsWhenItLosesItsLease(t *testing.T) {
	p := deployed(t, 1)
	p.edit("k8s/all.yaml", `"a"`, `"b"`)
	state := p.read(stateFile)
	reached, release := p.holdAt(providerWrites("/cm-0"))
	deploy := p.launch("deploy")
	p.reach(reached)
	require.Equal(t, "deploy", p.belay(0, "unlock").Lease.Command)
	require.Contains(t, deploy.expect(6).Error.Message, "lost its lease")
	require.Equal(t, state, p.read(stateFile))
	release()
	p.belay(0, "deploy")
}

func TestOnlyOwnEngineLocksAreCleared(t *testing.T) {
	p := deployed(t, 2)
	reached, release := p.holdAt(func(r *http.Request) bool { return !proxy.FromBelay(r) && strings.HasSuffix(r.URL.Path, "/cm-0") })
	refresh := p.launch("refresh")
	p.reach(reached)
	require.NoError(t, refresh.Process.Kill())
	refresh.wait()
	release()
	require.Len(t, p.files(".belay/state/.pulumi/locks"), 1, "the dead engine's lock")

	p.write(p.expand(engineLock), `{"pid":1,"username":"someone","hostname":"elsewhere","timestamp":"2020-01-02T03:04:05Z"}`)
	refusal := p.fails(6, result.ReasonEngineLock, "refresh", "someone@elsewhere", "2020-01-02")
	p.belay(0, "unlock")
	require.Len(t, p.files(".belay/state/.pulumi/locks"), 1, "theirs stays")
	p.follow(refusal)
	p.belay(0, "refresh")
}

func TestRollbackNeverOverwritesSomeoneElsesState(t *testing.T) {
	p := deployed(t, 3)
	killBeforeJudgement(p)
	p.belay(0, "unlock")
	p.write("theirs.json", p.start(p.binary, "export", "dev", "--snapshot", "2").expect(0).stdout)
	p.pulumi(0, "stack", "import", "--file", p.path("theirs.json"))
	p.pulumi(0, "state", "delete", "--yes", "urn:pulumi:dev::$NS::kubernetes:core/v1:ConfigMap::$NS/cm-1")
	theirs := p.read(stateFile)
	p.fails(4, result.ReasonForeignWrite, "refresh", "rollback dev --to")
	require.Equal(t, theirs, p.read(stateFile))
}

func TestSignalsStopARunGracefully(t *testing.T) {
	p := newProject(t)
	p.write("k8s/all.yaml", configMap("a", "a")+deployment("web", cluster.ImageNeverPulled))
	deploy := p.launch("deploy")
	eventually(t, "the Deployment exists", func() bool { return len(p.uids("deployments")) == 1 })
	require.NoError(t, deploy.Process.Signal(syscall.SIGTERM))
	require.Equal(t, result.Interrupted, deploy.expect(130).Outcome)
	require.Len(t, p.entries(), 4, "what was in flight is recorded")
	require.NoFileExists(t, p.path(p.expand(recordsDir+"intent.json")))

	before := p.entries()
	reached, release := p.holdAt(func(r *http.Request) bool {
		return !proxy.FromBelay(r) && strings.HasSuffix(r.URL.Path, "/deployments/web")
	})
	defer release()
	refresh := p.launch("refresh")
	p.reach(reached)
	require.NoError(t, refresh.Process.Signal(syscall.SIGINT))
	refresh.expect(130)
	require.Len(t, p.entries(), len(before))
	require.NoFileExists(t, p.path(p.expand(recordsDir+"intent.json")))
	require.Empty(t, p.files(p.expand(recordsDir+"lease")))
	require.Empty(t, p.files(".belay/state/.pulumi/locks"))
	require.Empty(t, p.files("tmp"))
}

func TestKilledDeployOrphansNothing(t *testing.T) {
	p := deployed(t, 10)
	p.write("k8s/more.yaml", configMap("kept", "a")+configMap("abandoned", "a")+deployment("web", "shop"))
	p.edit("k8s/all.yaml", `{name: cm-0}`, `{name: cm-0, labels: {half: done}}`)
	reached, release := p.holdAt(providerWrites("/deployments/web"))
	deploy := p.launch("deploy")
	p.reach(reached)
	require.Len(t, childrenOf(p), 2, "the engine and the provider")
	require.NoError(t, deploy.Process.Kill())
	deploy.wait()
	eventually(t, "no child lives on", func() bool { return len(childrenOf(p)) == 0 })
	release()
	kept := p.get("configmap/kept", ".metadata.uid")
	require.Contains(t, p.belay(0, "drift").Warnings[0], "did not finish")

	p.write("k8s/more.yaml", configMap("kept", "a"))
	p.write("k8s/all.yaml", configMaps(10, "a"))
	want := []string{"delete ConfigMap/abandoned", "update ConfigMap/cm-0"}
	require.Equal(t, want, p.belay(2, "plan").changes())
	require.Equal(t, want, p.belay(0, "deploy").changes())
	require.Equal(t, kept, p.get("configmap/kept", ".metadata.uid"))
	require.Len(t, p.uids("configmaps,deployments"), 11)
	require.Empty(t, p.files("tmp"), "the dead run's work folder is swept")
}

func TestRetention(t *testing.T) {
	p := deployed(t, 2)
	p.setTop("snapshots: {keep: 1}")
	p.belay(0, "refresh")
	p.proxy.Inject(proxy.ToProvider("/cm-1", proxy.NotFound))
	p.belay(5, "refresh")
	last := p.belay(5, "refresh").Snapshot
	snapshots := p.belay(0, "snapshots").Snapshots
	require.Len(t, snapshots, 2, "the newest, and the last good one")
	require.Equal(t, last, snapshots[1].ID)
	require.WithinDuration(t, time.Now(), snapshots[1].Time, time.Hour)
	require.Len(t, p.files(".belay/state/.pulumi/history"), 2)

	for file, content := range p.files(p.expand(recordsDir + "snapshots")) {
		require.NotContains(t, content, "cm-1")
		require.NoError(t, os.WriteFile(file, []byte(content[:len(content)-8]+"AAAAAAAA"), 0o600))
	}
	p.fails(1, result.ReasonFailed, "rollback --to "+last, "checksum")
}

func TestFullDiskStopsTheRunWithNothingChanged(t *testing.T) {
	p := deployed(t, 3)
	p.edit("k8s/all.yaml", `"a"`, `"b"`)
	state := p.read(stateFile)
	p.write("full", `#!/bin/sh
exec unshare --map-root-user --mount sh -ec '
	mount -t tmpfs -o size=4k tmpfs `+recordsDir+`snapshots
	echo > `+recordsDir+`snapshots/filler
	exec "$0" "$@"' `+built("belay")+` "$@"`)
	p.binary, p.env = p.path("full"), append(p.env, "PATH=/usr/bin:/bin")
	p.proxy.Take()
	for _, verb := range []string{"deploy", "refresh"} {
		p.fails(1, result.ReasonBackend, verb, "no space left", "Nothing was changed")
	}
	require.Equal(t, state, p.read(stateFile))
	require.Empty(t, writes(p.proxy.Take()))
}

func TestAClosedTerminalStopsARunGracefully(t *testing.T) {
	p := newProject(t)
	p.write("k8s/all.yaml", deployment("web", cluster.ImageNeverPulled))
	deploy := p.launch("deploy")
	eventually(t, "the Deployment exists", func() bool { return len(p.uids("deployments")) == 1 })

	require.NoError(t, deploy.Process.Signal(syscall.SIGHUP))
	deploy.expect(130)
	require.True(t, tracks(p, "web"))
}
