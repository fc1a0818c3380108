package e2e_test

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/e2e/proxy"
	"github.com/belay/belay/internal/report"
	"github.com/belay/belay/orchestrator/result"
)

const passphrase = "CANARY-passphrase"

// project is a user's folder, with one stack, dev, that reaches the first cluster through a proxy.
// In its files and commands, $NS stands for its namespace, which is also the project's name.
type project struct {
	t       *testing.T
	dir, ns string
	proxy   *proxy.Proxy
	env     []string
	binary  string
}

func newProject(t *testing.T) *project {
	t.Parallel()
	return newSerialProject(t)
}

func newSerialProject(t *testing.T) *project {
	p := &project{t: t, dir: t.TempDir(), ns: "t" + strings.ToLower(rand.Text()[:8]), binary: built("belay"),
		proxy: proxy.Start(world.first.URL, world.first.TLS())}
	t.Cleanup(p.proxy.Close)
	// There is no PATH, so no pulumi, kubectl or helm, and no HOME.
	p.env = []string{
		"PULUMI_CONFIG_PASSPHRASE=" + passphrase, "TMPDIR=" + p.path("tmp"), "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION=true",
		"GOGC=400", // The tests start thousands of short processes, and have more memory than time.
	}
	require.NoError(t, os.Mkdir(p.path("tmp"), 0o700))
	p.useServer(p.proxy.URL, world.first.Token)
	p.createNamespace(world.first)
	p.workloads("app: {manifests: [k8s/]}")
	return p
}

func (p *project) path(name string) string { return filepath.Join(p.dir, name) }

func (p *project) expand(s string) string { return strings.ReplaceAll(s, "$NS", p.ns) }

func (p *project) write(name, content string) {
	require.NoError(p.t, os.MkdirAll(filepath.Dir(p.path(name)), 0o700))
	require.NoError(p.t, os.WriteFile(p.path(name), []byte(p.expand(content)), 0o700))
}

func (p *project) read(name string) string {
	content, err := os.ReadFile(p.path(p.expand(name)))
	require.NoError(p.t, err)
	return string(content)
}

func (p *project) edit(name, from, to string) {
	p.t.Helper()
	require.Contains(p.t, p.read(name), p.expand(from))
	p.write(name, strings.ReplaceAll(p.read(name), p.expand(from), to))
}

func (p *project) remove(name string) { require.NoError(p.t, os.RemoveAll(p.path(p.expand(name)))) }

func (p *project) useServer(url, token string) {
	require.NoError(p.t, world.first.WriteKubeconfig(p.path("kubeconfig"), url, token))
}

// workloads writes belay.yaml with the given workloads, each on one line.
func (p *project) workloads(lines ...string) {
	p.stack("workloads:\n      " + strings.Join(lines, "\n      "))
}

func (p *project) stack(settings string) {
	p.write("belay.yaml", "project: $NS\nstacks:\n  dev:\n    cluster: {kubeconfig: kubeconfig, context: local}\n"+
		"    namespace: $NS\n    "+settings+"\n")
}

// set adds a setting to the stack, and setTop to the config.
func (p *project) set(line string) { p.edit("belay.yaml", "  dev:\n", "  dev:\n    "+line+"\n") }

func (p *project) setTop(line string) { p.write("belay.yaml", line+"\n"+p.read("belay.yaml")) }

// running is a process that a test has started.
type running struct {
	*exec.Cmd
	t              *testing.T
	stdout, stderr bytes.Buffer
}

// outcome is how a process ended. Report is the first stack's, if the output was JSON.
type outcome struct {
	*result.Report
	document       report.Document
	code           int
	stdout, stderr string
}

func (p *project) start(program string, args ...string) *running {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	p.t.Cleanup(cancel)
	args = slices.Clone(args)
	for i := range args {
		args[i] = p.expand(args[i])
	}
	r := &running{Cmd: exec.CommandContext(ctx, program, args...), t: p.t}
	r.Dir, r.Env, r.Stdout, r.Stderr = p.dir, p.env, &r.stdout, &r.stderr
	require.NoError(p.t, r.Start())
	return r
}

func (r *running) wait() outcome {
	_ = r.Wait() // The exit code says how it went.
	o := outcome{code: r.ProcessState.ExitCode(), stdout: r.stdout.String(), stderr: r.stderr.String(), Report: &result.Report{}}
	if json.Unmarshal(r.stdout.Bytes(), &o.document) == nil && len(o.document.Stacks) > 0 {
		o.Report = o.document.Stacks[0]
	}
	return o
}

func (r *running) expect(code int) outcome {
	r.t.Helper()
	o := r.wait()
	if o.code != code {
		var shown strings.Builder
		if report.Text(&shown, o.document.Stacks, report.Style{}); shown.Len() == 0 {
			shown.WriteString(o.stdout)
		}
		tail := func(s string, n int) string { return s[max(len(s)-n, 0):] }
		r.t.Fatalf("%v exited %d, not %d\n%s\n%s", r.Args, o.code, code, tail(shown.String(), 2500), tail(o.stderr, 700))
	}
	return o
}

// launch starts a verb on the stack dev, with JSON output.
func (p *project) launch(verb string, flags ...string) *running {
	return p.start(p.binary, append([]string{verb, "dev", "--yes", "--output", "json"}, flags...)...)
}

// belay runs a verb on the stack dev, and checks its exit code and the contract of its JSON.
func (p *project) belay(code int, verb string, flags ...string) outcome {
	p.t.Helper()
	o := p.launch(verb, flags...).expect(code)
	require.Equal(p.t, 1, o.document.SchemaVersion, o.stdout)
	require.Equal(p.t, code, o.document.ExitCode)
	if code != 0 && code != 2 {
		require.NotEmpty(p.t, cmp.Or(o.Error, o.document.Error).Hint)
	}
	return o
}

// fails runs a verb that must fail for a reason, with each of the texts in its message or hint.
func (p *project) fails(code int, reason result.Reason, command string, texts ...string) outcome {
	p.t.Helper()
	words := strings.Fields(command)
	o := p.belay(code, words[0], words[1:]...)
	failure := cmp.Or(o.Error, o.document.Error)
	require.Equal(p.t, reason, failure.Reason, failure.Message)
	for _, text := range texts {
		require.Contains(p.t, failure.Message+"\n"+failure.Hint, p.expand(text))
	}
	return o
}

// follow runs the last command in a refusal's hint, as it is written.
func (p *project) follow(refusal outcome) {
	p.t.Helper()
	p.start(p.binary, argumentsIn(refusal.Error.Hint)...).expect(0)
}

// argumentsIn also reads a verb of the library, as the flags that testdata/library turns into its options.
func argumentsIn(hint string) []string {
	if call := regexp.MustCompile("`([A-Z]\\w+)`[^`]* with the options for `([^`]+)`").FindStringSubmatch(hint); call != nil {
		return append([]string{strings.ToLower(call[1]), "dev"}, strings.Fields(call[2])...)
	}
	parts := strings.Split(hint, "`")
	return strings.Fields(parts[len(parts)-2])[1:]
}

// changes lists the changes as "op Kind/name".
func (o outcome) changes() []string {
	list := []string{}
	for _, c := range o.Changes {
		list = append(list, fmt.Sprintf("%s %s/%s", c.Op, c.Kind, c.Name))
	}
	slices.Sort(list)
	return list
}

func (o outcome) fields(kind, name string) map[string]result.Field {
	fields := map[string]result.Field{}
	for _, c := range o.Changes {
		for _, f := range c.Fields {
			if c.Kind == kind && c.Name == name {
				fields[f.Path] = f
			}
		}
	}
	return fields
}

const stateFile = ".belay/state/.pulumi/stacks/$NS/dev.json"

// entries returns the state's resources, as they are stored.
func (p *project) entries() []json.RawMessage {
	var checkpoint struct {
		Checkpoint struct {
			Latest struct{ Resources []json.RawMessage }
		}
	}
	require.NoError(p.t, json.Unmarshal([]byte(p.read(stateFile)), &checkpoint))
	return checkpoint.Checkpoint.Latest.Resources
}

// files returns the content of every file below a folder of the project.
func (p *project) files(dir string) map[string]string {
	files := map[string]string{}
	require.NoError(p.t, filepath.WalkDir(p.path(dir), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			content, readErr := os.ReadFile(path)
			files[path], err = string(content), readErr
		}
		return err
	}))
	return files
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(90 * time.Second); !condition(); time.Sleep(50 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "never happened: %s", what)
	}
}
