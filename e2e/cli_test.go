package e2e_test

import (
	"bytes"
	"context"
	"io"
	"os/exec"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/creack/pty"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/orchestrator/result"
)

func TestUsageErrorsExitSevenWithOneJSONDocument(t *testing.T) {
	p := newProject(t)
	p.write("k8s/all.yaml", configMap("a", "a"))
	for command, text := range map[string]string{
		"deploy dev":                              "--yes",
		"deploy dve --yes":                        `did you mean "dev"`,
		"deploy --yes":                            "--all",
		"deploy dev --nope":                       "--nope",
		"deploi dev":                              "deploy",
		"plan dev --max-deletes=-1":               "--max-deletes",
		"plan dev --allow-delete x":               "Kind/name",
		"plan --all --out p":                      "one stack",
		"drift dev --shard 0/2":                   "--all",
		"plan dev -f none.yaml":                   "belay init",
		"refresh dev --preflight-timeout forever": "forever",
	} {
		o := p.start(p.binary, append(strings.Fields(command), "--output", "json")...).expect(7)
		require.Equal(t, 7, o.document.ExitCode, command)
		require.Contains(t, o.stdout, strings.ReplaceAll(text, `"`, `\"`), command)
		require.Contains(t, o.stdout, `"stacks": [`)
	}
	require.Empty(t, p.proxy.Take())
	require.NoDirExists(t, p.path(".belay"))
}

func TestWhatTheServerRejectsIsFoundBeforeAnythingChanges(t *testing.T) {
	p := newProject(t)
	for manifest, text := range map[string]string{
		strings.Replace(deployment("web", "shop"), "replicas", "replica", 1):                   ".spec.replica: field not declared",
		strings.Replace(deployment("web", "shop"), "Deployment", "Deploymnet", 1):              "does not serve apps/v1 Deploymnet",
		strings.Replace(configMap("b", "a"), `"a"`, "1.10", 1):                                 "expected string",
		strings.Replace(configMap("b", "a"), "{name: b}", "{name: b, namespace: $NS-none}", 1): "does not exist",
		configMap("good", "b"): "declared twice; the first is at k8s/all.yaml:2",
	} {
		p.write("k8s/all.yaml", configMap("good", "a")+manifest)
		p.fails(7, result.ReasonInput, "deploy", "k8s/all.yaml:7", text)
	}
	require.Empty(t, writes(p.proxy.Take()))
}

func TestOutputOfKubectlGetDeploysFromPowerShell(t *testing.T) {
	p := newProject(t)
	p.apply(deployment("web", "shop") + job("migrate", "db", "") + secret("s", "hunter22") +
		"---\n{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}\n")
	exported := p.kubectl("get", "deployments,jobs,secrets,services", "-o", "yaml")
	powerShell := func(s string) string {
		b := []byte{0xFF, 0xFE}
		for _, unit := range utf16.Encode([]rune(strings.ReplaceAll(s, "\n", "\r\n"))) {
			b = append(b, byte(unit), byte(unit>>8))
		}
		return string(b)
	}
	p.write("mes données/EXPORT.YML", powerShell(exported))
	p.createNamespace(world.second)
	p.useServer(world.second.URL, world.second.Token)
	p.workloads("app: {manifests: [mes données]}")
	for _, file := range []string{"belay.yaml", "kubeconfig"} {
		p.write(file, powerShell(p.read(file)))
	}
	require.Len(t, p.belay(0, "deploy").Changes, 4)
	p.belay(0, "plan")
	p.belay(0, "drift")
}

func TestInitFindsWhatIsAtHand(t *testing.T) {
	p := newProject(t)
	shopExample(p)
	p.remove("shop/belay.yaml")
	p.write("shop/package.json", `{"name": "not a manifest"}`)
	p.write("shop/broken/app.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ name }}\n")
	written := p.start(p.binary, "-f", "shop/belay.yaml", "init").expect(0).stdout
	require.Contains(t, written, "left broken commented out")
	for _, part := range []string{"context: local", "kustomize: overlays/prod", "chart: ./charts/cache", "- k8s/"} {
		require.Contains(t, p.read("shop/belay.yaml"), part)
	}
	require.Contains(t, p.start(p.binary, "-f", "shop/belay.yaml", "validate").expect(0).stdout, "8 objects in 3 workloads")
	p.start(p.binary, "-f", "shop/belay.yaml", "init").expect(7)

	p.write("empty/.keep", "")
	p.env = []string{"HOME=" + p.path("empty")}
	require.Contains(t, p.start(p.binary, "-f", "empty/belay.yaml", "init").expect(0).stdout, "set cluster.context")
	p.start(p.binary, "-f", "empty/belay.yaml", "validate").expect(0)
}

func TestVersionSchemaAndCompletion(t *testing.T) {
	p := newProject(t)
	require.Regexp(t, `engine 3\.\d+\.\d+\nKubernetes provider 4\.`, p.start(p.binary, "version").expect(0).stdout)
	require.Contains(t, p.start(p.binary, "schema").expect(0).stdout, `"maxShrink"`)
	require.True(t, strings.HasPrefix(p.start(p.binary, "__complete", "deploy", "").expect(0).stdout, "dev\n"))
}

// onTerminal runs a deploy on a pseudo-terminal, with an answer typed ahead.
func onTerminal(p *project, answer string, env ...string) (string, int) {
	ctx, cancel := context.WithTimeout(p.t.Context(), 2*time.Minute)
	defer cancel()
	command := exec.CommandContext(ctx, p.binary, "deploy", "dev")
	command.Dir, command.Env = p.dir, append(env, p.env...)
	terminal, err := pty.Start(command)
	require.NoError(p.t, err)
	defer func() { _ = terminal.Close() }()
	_, err = io.WriteString(terminal, answer+"\n")
	require.NoError(p.t, err)
	var shown bytes.Buffer
	_, _ = io.Copy(&shown, terminal) // It ends in an error when the other side closes.
	_ = command.Wait()
	return shown.String(), command.ProcessState.ExitCode()
}

func TestOnATerminalBelayAsksFirst(t *testing.T) {
	p := newProject(t)
	p.write("k8s/all.yaml", configMap("a", "a"))
	shown, code := onTerminal(p, "n", "NO_COLOR=1")
	require.Equal(t, 1, code)
	require.Regexp(t, `(?s)create  ConfigMap/.*Go ahead\? \[y/N\].*Nothing was changed`, shown)
	require.NotContains(t, shown, "\x1b")
	require.Empty(t, p.uids("configmaps"))

	shown, code = onTerminal(p, "y")
	require.Equal(t, 0, code)
	require.Regexp(t, `\r\x1b\[J. \d+s dev: apply`, shown)
	require.Contains(t, shown, "\x1b[32m")
	require.Equal(t, 1, strings.Count(shown, "\x1b[32mcreate"), "the changes are shown once")
	require.NotContains(t, shown, "took ")
	require.Len(t, p.uids("configmaps"), 1)
}
