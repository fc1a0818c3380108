package e2e_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

// shopExample copies examples/shop into the project, in the project's namespace.
func shopExample(p *project) {
	require.NoError(p.t, os.CopyFS(p.path("shop"), os.DirFS(filepath.Join(world.root, "examples", "shop"))))
	p.edit("shop/k8s/base.yaml", "name: shop", "name: $NS")
	p.edit("shop/belay.yaml", "namespace: shop", "namespace: $NS")
	p.env = append(p.env, "KUBECONFIG="+p.path("kubeconfig"))
}

func TestCronJobExampleRunsUnderItsAccount(t *testing.T) {
	p := newProject(t)
	shopExample(p)
	p.start(p.binary, "-f", "shop/belay.yaml", "deploy", "demo", "--yes", "--adopt").expect(0)
	p.apply(example(t, "examples/cronjob/cronjob.yaml"))
	p.write("config/belay.yaml", p.get("configmap/belay-drift", `.data.belay\.yaml`))
	var args []string
	declared := p.get("cronjob/belay-drift", ".spec.jobTemplate.spec.template.spec.containers[0].args")
	require.NoError(t, json.Unmarshal([]byte(declared), &args))
	inPod(p, strings.TrimSpace(p.kubectl("create", "token", "belay-drift")))
	p.env = append(p.env, "BELAY_BACKEND=file://"+p.path("shop/.belay/state"), "TMPDIR=/nonexistent")
	require.Contains(t, p.start(p.binary, args...).expect(0).stdout, "no drift in 8 objects")
	p.kubectl("scale", "deployment/cache", "--replicas=1")
	require.Contains(t, p.start(p.binary, args...).expect(2).stdout, "spec.replicas: 2 -> 1")
}

func TestFleetExample(t *testing.T) {
	p := newProject(t)
	p.start(p.binary, "-f", filepath.Join(world.root, "examples/fleet/belay.yaml"), "validate").expect(0)
	p.start(p.binary, "-f", filepath.Join(world.root, "examples/gke/belay.yaml"), "validate").expect(0)
	p.apply(example(t, "examples/fleet/indexed-job.yaml"), "--dry-run=server")
}

func runShell(p *project, code int, script string, env ...string) {
	p.t.Helper()
	other := *p
	other.env = append(append(env, p.env...), "PATH="+filepath.Dir(built("belay"))+":"+p.path("bin")+":/usr/bin:/bin")
	other.start("/bin/bash", "-eo", "pipefail", "-c", script).expect(code)
}

// actionScripts returns those of the Action's steps: the one that installs belay, and the one that runs it.
func actionScripts(t *testing.T) (install, run string) {
	var action struct {
		Runs struct{ Steps []struct{ Run string } }
	}
	require.NoError(t, yaml.Unmarshal([]byte(example(t, "action.yml")), &action))
	return action.Runs.Steps[0].Run, action.Runs.Steps[1].Run
}

func runAction(p *project, code int, stack, command, args, ok string) {
	_, run := actionScripts(p.t)
	runShell(p, code, run,
		"GITHUB_ACTIONS=true", "GITHUB_OUTPUT=outputs", "RUNNER_TEMP="+p.path("tmp"), "INPUT_FILE=belay.yaml",
		"INPUT_STACK="+stack, "INPUT_KUBECONFIG="+p.read("kubeconfig"),
		"INPUT_COMMAND="+command, "INPUT_ARGS="+args, "INPUT_OK="+ok)
}

func TestCIExamplesRun(t *testing.T) {
	p := newProject(t)
	p.write("k8s/all.yaml", configMap("a", "a"))
	p.edit("belay.yaml", "  dev:", "  prod:")
	p.edit("belay.yaml", "kubeconfig: kubeconfig, ", "")

	install, _ := actionScripts(t)
	runShell(p, 0, install)
	step := func(code int, command, args, ok string) { runAction(p, code, "prod", command, args, ok) }
	step(0, "plan", "", "0 2")
	require.Contains(t, p.read("outputs"), "exit-code=2")
	step(2, "plan", "--max-deletes 3", "0")

	var comments atomic.Int32
	github := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && r.Header.Get("Authorization") == "Bearer dummy" {
			comments.Add(1)
		}
		_, _ = io.WriteString(w, "null")
	}))
	defer github.Close()
	p.write("event.json", `{"pull_request": {"number": 7}}`)
	p.env = append(p.env, "INPUT_COMMENT=true", "INPUT_TOKEN=dummy", "GITHUB_API_URL="+github.URL, "GITHUB_EVENT_PATH=event.json")
	step(0, "plan", "", "0 2")
	require.EqualValues(t, 1, comments.Load())

	step(7, "plan", "$(touch injected)", "0")
	require.NoFileExists(t, p.path("injected"))
	for _, content := range p.files("tmp") {
		require.NotContains(t, content, world.first.Token)
	}

	var gitlab map[string]struct{ Script []string }
	require.NoError(t, yaml.Unmarshal([]byte(example(t, "examples/ci/gitlab/.gitlab-ci.yml")), &gitlab))
	for _, job := range []string{"plan", "deploy", "drift", "refresh"} {
		runShell(p, 0, gitlab[job].Script[0], "KUBECONFIG=kubeconfig")
	}
	require.Contains(t, p.read("plan.md"), "1 to create")
}

func TestPromotionExample(t *testing.T) {
	p := newProject(t)
	p.remove("belay.yaml")
	require.NoError(t, os.CopyFS(p.dir, os.DirFS(filepath.Join(world.root, "examples", "promotion"))))
	p.edit("belay.yaml", "shop-", "$NS-")
	p.edit("belay.yaml", "context: staging", "context: local")
	p.edit("belay.yaml", "context: prod", "context: local")
	p.env = append(p.env, "KUBECONFIG="+p.path("kubeconfig"), "PAYMENTS_KEY=CANARY-payments")
	p.edit("belay.yaml", "soak: 2m", "soak: 2s")
	p.env = append(p.env, "PATH="+filepath.Dir(p.toolPath("kubectl")))

	runJobs(p, "promote.yml", "plan", "staging", "prod")
	const format = "jsonpath={range .items[*]}{.metadata.name} {.spec.replicas} {.spec.minReadySeconds} {" + imagePath + "};{end}"
	require.Equal(t, "mail-catcher 1  example.com/tools/mail-catcher:1;web 1  example.com/shop/web:1234567;",
		p.kubectl("get", "deployments", "-n", "$NS-staging", "-o", format))
	require.Equal(t, "web 3 1 example.com/shop/web:1234567;", p.kubectl("get", "deployments", "-n", "$NS-prod", "-o", format))

	runJobs(p, "review.yml", "deploy")
	require.Contains(t, p.kubectl("get", "deployments", "-n", "$NS-pr-7", "-o", format), "web:1234567")
	runJobs(p, "review.yml", "remove")
	require.Empty(t, p.liveUID("namespace/"+p.ns+"-pr-7"))
}

// runJobs runs belay as some jobs of a workflow would, for the pull request 7.
func runJobs(p *project, file string, jobs ...string) {
	var workflow struct {
		Jobs map[string]struct {
			Steps []struct {
				With struct{ Command, Stack, Args string }
			}
		}
	}
	filled := strings.NewReplacer("${{ github.sha }}", "1234567", "${{ github.event.number }}", "7")
	require.NoError(p.t, yaml.Unmarshal([]byte(filled.Replace(example(p.t, "examples/ci/github/"+file))), &workflow))

	for _, job := range jobs {
		for _, step := range workflow.Jobs[job].Steps {
			if with := step.With; with.Command != "" {
				args := append([]string{with.Command, with.Stack, "--yes"}, strings.Fields(with.Args)...)
				ran := p.start(p.binary, args...).expect(map[string]int{"plan": 2}[with.Command])
				requireNoCanary(p.t, job, ran.stdout+ran.stderr)
			}
		}
	}
}

func TestGettingStartedWithCharts(t *testing.T) {
	p := newProject(t)
	p.remove("belay.yaml")
	p.env = []string{"KUBECONFIG=" + p.path("kubeconfig"), "TMPDIR=" + p.path("tmp"), "HOME=" + p.path("tmp")}
	followTrack(p, "Charts and manifests")
}

func TestGettingStartedInAProject(t *testing.T) {
	p := newInfraOn(newProject(t), "")
	p.remove("belay.yaml")
	p.remove("infra/Pulumi.yaml")
	followTrack(p.project, "A Pulumi project")
}

// followTrack runs every shell block under a heading of the guide, in order.
func followTrack(p *project, heading string) {
	_, track, _ := strings.Cut(example(p.t, "docs/getting-started.md"), "\n## "+heading+"\n")
	track, _, _ = strings.Cut(track, "\n## ")
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(track, -1)
	require.Greater(p.t, len(blocks), 5)

	kubectl := p.toolPath("kubectl")
	for _, block := range blocks {
		// On a terminal belay asks. A comment at the end of a block gives the exit code of its last command.
		script, code := `belay() { command belay "$@" --yes; }; kubectl() { `+kubectl+` "$@"; }`+"\n"+block[1], 0
		if exit := regexp.MustCompile(`# exits (\d)\n$`).FindStringSubmatch(block[1]); exit != nil {
			code = int(exit[1][0] - '0')
		}
		runShell(p, code, strings.ReplaceAll(strings.ReplaceAll(script, "my-context", "local"), "tryout", p.ns+"-tryout"))
	}
}

func TestCommandReferenceIsCurrent(t *testing.T) {
	p := newProject(t)
	reference := p.start(p.binary, "reference").expect(0).stdout
	require.Equal(t, example(t, "docs/commands.md"), reference, "run make generate")
	require.NotContains(t, reference, "```sh\n\n```", "each command has an example")
}

func TestProgramExample(t *testing.T) {
	p := newProject(t)
	require.NoError(t, os.CopyFS(p.path("program"), os.DirFS(filepath.Join(world.root, "examples", "program"))))
	p.edit("program/belay.yaml", "namespace: default", "namespace: $NS")
	program, err := buildOutside(world.root, "examples/program")
	require.NoError(t, err)
	p.env, p.dir = append(p.env, "KUBECONFIG="+p.path("kubeconfig")), p.path("program")

	require.Contains(t, p.start(program, "plan", "dev").expect(0).stdout, "3 to create")
	require.Contains(t, p.start(program, "deploy", "dev").expect(0).stdout, "3 created")
	p.edit("Pulumi.dev.yaml", "Hello", "Welcome")
	require.Contains(t, p.start(program, "deploy", "dev").expect(0).stdout, "1 updated, 1 replaced")
	require.Contains(t, p.start(p.binary, "outputs", "dev").expect(0).stdout, p.get("service/web", ".spec.clusterIP"))
	p.start(p.binary, "drift", "dev").expect(0)
}
