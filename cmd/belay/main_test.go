package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/belay/belay/orchestrator/result"
)

// outcome is what a user sees of a command.
type outcome struct {
	code           int
	stdout, stderr string
}

// belay runs a command line in this process, with files in the place of a terminal.
func belay(t *testing.T, args ...string) outcome {
	for _, name := range []string{"GITHUB_ACTIONS", "GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY"} {
		t.Setenv(name, "")
	}
	dir := t.TempDir()
	create := func(name string) *os.File {
		f, err := os.Create(filepath.Join(dir, name))
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, f.Close()) })
		return f
	}
	read := func(name string) string {
		content, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		return string(content)
	}

	code := run(t.Context(), &app{stdin: create("in"), stdout: create("out"), stderr: create("err")}, args)
	return outcome{code, read("out"), read("err")}
}

// inProject goes to a folder with a stack dev, whose kubeconfig does not exist.
func inProject(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, content := range map[string]string{
		"belay.yaml": `project: shop
vars: {namespace: default}
stacks:
  dev:
    cluster: {kubeconfig: absent, context: dev}
    namespace: ${var.namespace}
    workloads: {web: {manifests: [web.yaml]}}`,
		"web.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: web}, stringData: {password: hunter2-hunter2}}",
	} {
		require.NoError(t, os.WriteFile(name, []byte(content), 0o600))
	}
}

func TestEachOutcomeHasItsExitCode(t *testing.T) {
	for outcome, code := range map[result.Outcome]int{
		result.OK: 0, result.Failed: 1, result.HasChanges: 2, result.Drifted: 2, result.PreflightFailed: 3, result.Refused: 4,
		result.RolledBack: 5, result.Locked: 6, result.Invalid: 7, result.Interrupted: 130, "unheard of": 1,
	} {
		require.Equal(t, code, exitCode(outcome), outcome)
	}
}

func TestMistakesExitWith7AndSayWhatToDo(t *testing.T) {
	inProject(t)
	for line, want := range map[string]string{
		"depoly dev":                       `did you mean "deploy"?`,
		"upgrade dev":                      "belay has `belay deploy`",
		"deploy dev --atomic":              "belay has --undo-on-failure",
		"validate dve":                     `did you mean "dev"?`,
		"plan":                             "give a stack's name, or --all",
		"plan dev --all":                   "not both",
		"plan dev prod":                    "takes one stack",
		"plan --all --out file":            "--out is for one stack",
		"plan --all --parallel 0":          "at least 1",
		"drift dev --shard 0/2":            "--shard goes with --all",
		"undo dev --to 0":                  "a number from 1 on",
		"validate dev -o yaml":             "--output takes",
		"validate dev -f other.yaml":       "belay init",
		"validate dev --var nmespace=a":    `did you mean "namespace"?`,
		"init --project a --project b":     "takes one value",
		"validate dev --var a=1 --var a=2": "another value already",
		"deploy dev":                       "Run it again with --yes",
	} {
		got := belay(t, strings.Fields(line)...)
		require.Equal(t, 7, got.code, line)
		require.Contains(t, got.stdout+got.stderr, want, line)
	}
}

func TestAValueThatHasLostItsNameIsNotRepeated(t *testing.T) {
	got := belay(t, "plan", "dev", "--var", "hunter2")
	require.Equal(t, 7, got.code)
	require.NotContains(t, got.stdout+got.stderr, "hunter2")
}

func TestAMistakeIsReportedInTheFormatAskedFor(t *testing.T) {
	got := belay(t, "plan", "--unheard-of", "-o", "json")
	var document struct {
		Command  string
		ExitCode int
		Error    result.Error
	}
	require.NoError(t, json.Unmarshal([]byte(got.stdout), &document))
	require.Equal(t, "plan", document.Command)
	require.Equal(t, 7, document.ExitCode)
	require.Equal(t, result.ReasonInput, document.Error.Reason)
}

func TestRenderPrintsOnlyTheManifest(t *testing.T) {
	inProject(t)
	masked := belay(t, "render", "dev", "--var", "namespace=other")
	require.Zero(t, masked.code, masked.stderr)
	require.NotContains(t, masked.stdout, "hunter2")

	var manifest struct{ Metadata struct{ Namespace string } }
	require.NoError(t, yaml.Unmarshal([]byte(masked.stdout), &manifest))
	require.Equal(t, "other", manifest.Metadata.Namespace)
}

func TestTheReferenceIsCurrent(t *testing.T) {
	var generated strings.Builder
	root := newRootCommand(&app{})
	root.SetArgs([]string{"reference"})
	root.SetOut(&generated)
	require.NoError(t, root.Execute())

	page, err := os.ReadFile("../../docs/commands.md")
	require.NoError(t, err)
	require.Equal(t, string(page), generated.String(), "run `make generate`")
}

func TestWrap(t *testing.T) {
	require.Equal(t, []string{"abc", "de", "f"}, wrap([]string{"abcde", "f"}, 3, 10))
	require.Equal(t, []string{"abc", "de", "  and 2 more"}, wrap([]string{"abcde", "f", "g"}, 3, 2))
	require.Len(t, wrap([]string{strings.Repeat("x", 100)}, 3, 10), 4)
}
