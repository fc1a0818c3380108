package e2e_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/e2e/proxy"
	"github.com/belay/belay/orchestrator/result"
)

const module = "github.com/belay/belay"

func buildLibraryUser(root string) (string, error) { return buildOutside(root, "e2e/testdata/library") }

// buildOutside builds a folder of a source tree as a module of its own, which can import nothing internal.
func buildOutside(root, folder string) (string, error) {
	dir, dirErr := os.MkdirTemp(world.scratch, "library-")
	mod, modErr := os.ReadFile(filepath.Join(root, "go.mod"))
	sum, sumErr := os.ReadFile(filepath.Join(root, "go.sum"))
	if err := errors.Join(dirErr, modErr, sumErr); err != nil {
		return "", err
	}

	own := strings.Replace(string(mod), module, "example.com/user", 1) +
		fmt.Sprintf("require %s v0.0.0\nreplace %s => %q\n", module, module, root)
	err := errors.Join(
		os.CopyFS(dir, os.DirFS(filepath.Join(root, folder))),
		os.WriteFile(filepath.Join(dir, "go.mod"), []byte(own), 0o600),
		os.WriteFile(filepath.Join(dir, "go.sum"), sum, 0o600))
	if err != nil {
		return "", err
	}

	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", "user", ".")
	build.Dir = dir
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return filepath.Join(dir, "user"), nil
}

// useProgram makes p.belay run a scenario of testdata/library, and cli makes it run the command line again.
func useProgram(p *project, scenario string) {
	var err error
	p.binary, err = world.library()
	require.NoError(p.t, err)
	p.env = append(p.env, "SCENARIO="+scenario)
}

func withCLI(p *project) { p.binary = built("belay") }

func newProgram(t *testing.T, scenario string) *project {
	p := newProject(t)
	p.stack("")
	useProgram(p, scenario)
	return p
}

// stockPath has the stock Pulumi CLI, and plugins for it, as a user of plain Pulumi would have them.
func stockPath(p *project) string {
	self, err := os.Executable()
	require.NoError(p.t, err)
	require.NoError(p.t, os.MkdirAll(p.path("bin"), 0o700))
	programs := map[string]string{
		"pulumi": built("pulumi"), "pulumi-resource-kubernetes": built("belay"), "pulumi-resource-gcp": self,
		policyPlugin: self,
	}
	for name, target := range programs {
		if err := os.Symlink(target, p.path("bin/"+name)); !os.IsExist(err) {
			require.NoError(p.t, err)
		}
	}
	return "PATH=" + p.path("bin")
}

// plainPulumi returns the project as a user of plain Pulumi has it.
func plainPulumi(p *project) *project {
	other := *p
	other.env = append([]string{stockPath(p), "HOME=" + p.path("owner"), "USER=owner",
		"PULUMI_BACKEND_URL=file://" + p.path(".belay/state"), "PULUMI_SKIP_UPDATE_CHECK=true",
		"PULUMI_DISABLE_REGISTRY_RESOLVE=true", "PULUMI_FALLBACK_TO_STATE_SECRETS_MANAGER=true",
		"PULUMI_SKIP_CHECKPOINTS=true", "PULUMI_K8S_CLIENT_QPS=1000"}, p.env...)
	require.NoError(p.t, os.MkdirAll(p.path(".belay/state"), 0o700))
	return &other
}

func (p *project) pulumi(code int, args ...string) outcome {
	p.t.Helper()
	p.write("owner/Pulumi.yaml", "name: $NS\nruntime: go\n")
	args = append([]string{"--cwd", "owner", "--non-interactive", "--stack", "dev"}, args...)
	o := plainPulumi(p).start(built("pulumi"), args...).wait()
	require.Equal(p.t, code == 0, o.code == 0, o.stdout+o.stderr)
	return o
}

func plainUp(p *project, env ...string) outcome {
	p.t.Helper()
	return runPlain(p, 0, "plain-up", env...)
}

func runPlain(p *project, code int, verb string, env ...string) outcome {
	p.t.Helper()
	owner := plainPulumi(p)
	owner.env = append(owner.env, env...)
	program, err := world.library()
	require.NoError(p.t, err)
	return owner.start(program, verb).expect(code)
}

func TestProgramLandsOnThePinnedProvider(t *testing.T) {
	p := newProgram(t, "everything")
	p.chart("app", configMap("from-chart", "a"))
	p.chart("release", secret("from-release", "{{ .Values.password }}"))
	p.write("group.yaml", configMap("from-group", "a"))
	require.NoError(t, world.first.WriteKubeconfig(p.path("own.kubeconfig"), world.first.URL, world.first.Token))
	require.Len(t, p.belay(2, "plan").Changes, 9)
	deploy := p.belay(0, "deploy")
	require.Equal(t, `"typed" "[secret]"`, string(deploy.Outputs["name"])+" "+string(deploy.Outputs["hidden"]))
	requireNoCanary(t, "the state", p.read(stateFile))
	checked := 0
	for _, raw := range p.entries() {
		var entry struct {
			URN, Type, Provider string
			Custom              bool
			Dependencies        []string
		}
		require.NoError(t, json.Unmarshal(raw, &entry))
		if entry.Custom && strings.HasPrefix(entry.Type, "kubernetes:") {
			checked++
			require.Contains(t, entry.Provider, "pulumi:providers:kubernetes::belay::", entry.URN)
		}
		if strings.HasSuffix(entry.URN, "::forgotten") || strings.HasSuffix(entry.URN, "::late") {
			require.NotEmpty(t, entry.Dependencies, entry.URN)
		}
	}
	require.Equal(t, 8, checked)
	uids := p.uids("configmaps,secrets")

	before := p.entries()
	p.proxy.Inject(proxy.ToProvider("/configmaps/typed", proxy.NotFound))
	p.fails(5, result.ReasonUnconfirmed, "refresh")
	require.Equal(t, before, p.entries())
	p.proxy.Inject(nil)

	useProgram(p, "everything:2")
	for _, change := range p.belay(0, "deploy", "--max-deletes", "0").Changes {
		require.Equal(t, "in the state only", change.Note, change.Name)
	}
	require.Equal(t, uids, p.uids("configmaps,secrets"))
	require.Contains(t, p.read(stateFile), "Forgetful2")

	p.belay(0, "drift")
	p.kubectl("patch", "configmap/from-group", "-p", `{"data":{"key":"b"}}`)
	require.Equal(t, []string{"changed ConfigMap/from-group"}, p.belay(2, "drift").changes())
	p.belay(2, "plan", "--out", "saved")
	require.Equal(t, []string{"update ConfigMap/from-group"}, p.belay(0, "deploy", "--plan", "saved").changes())

	require.NoError(t, world.first.WriteKubeconfig(p.path("own.kubeconfig"), world.second.URL, world.first.Token))
	p.fails(4, result.ReasonForeignProvider, "deploy", "provider late", world.second.URL)
	p.belay(0, "destroy")
	require.Empty(t, p.uids("configmaps,secrets"))
}

func TestProgramGetsTheGate(t *testing.T) {
	p := newProgram(t, "group")
	p.apply(configMap("existing", "by hand"))
	p.write("group.yaml", crd("v1")+configMap("existing", "a")+deployment("web", "shop:1"))
	p.fails(4, result.ReasonNotOwned, "deploy", "ConfigMap/$NS/existing")
	p.belay(0, "deploy", "--adopt")

	autoscale(p, "web")
	p.edit("group.yaml", "shop:1", "shop:2")
	p.belay(0, "deploy")
	require.Equal(t, "4 shop:2", p.get("deployment/web", ".spec.replicas} {.spec.template.spec.containers[0].image"))

	p.apply(configMap("existing", "theirs"), "--server-side", "--force-conflicts", "--field-manager=argocd")
	p.fails(4, result.ReasonConflict, "deploy", "argocd")
	p.write("group.yaml", configMap("other", "a"))
	p.fails(4, result.ReasonProtected, "deploy", "CustomResourceDefinition/widgets", "maxDeletes")
}

func TestApplyIsBoundToThePlan(t *testing.T) {
	p := newProgram(t, "vanishing")
	p.belay(0, "deploy")
	useProgram(p, "vanishing:after-the-preview")
	require.NotZero(t, p.launch("deploy", "--max-deletes", "100%").wait().code)
	require.Len(t, p.uids("configmaps"), 10)
}

func TestRenameThatNoPreviewCanSeeDeletesNothing(t *testing.T) {
	p := newProgram(t, "computed")
	p.belay(0, "deploy")
	uid := p.get("configmap/computed", ".metadata.uid")
	useProgram(p, "computed:2")
	p.fails(4, result.ReasonStalePlan, "deploy --max-deletes 100%", "ConfigMap/$NS/computed")
	require.Equal(t, uid, p.get("configmap/computed", ".metadata.uid"))
	p.belay(0, "deploy", "--max-deletes", "100%")
	require.Equal(t, uid, p.get("configmap/computed", ".metadata.uid"))
}

func TestKilledProgramsPendingCreatesAreSettled(t *testing.T) {
	p := newProgram(t, "stack")
	// The server makes each object, and the provider never hears of it.
	created := make(chan struct{}, 10)
	p.proxy.Inject(func(_ http.ResponseWriter, r *http.Request) bool {
		if !providerWrites("/configmaps/")(r) {
			return false
		}
		p.proxy.Forward(discard{}, r)
		created <- struct{}{}
		<-r.Context().Done()
		return true
	})
	deploy := p.launch("deploy")
	eventually(t, "both creates", func() bool { return len(created) == 2 })
	require.NoError(t, deploy.Process.Kill())
	deploy.wait()
	p.proxy.Inject(nil)
	require.Contains(t, p.start(built("belay"), "export", "dev").expect(0).stdout, "pending_operations")
	uids := p.uids("configmaps")

	p.belay(0, "deploy")
	require.NotContains(t, p.read(stateFile), "pending_operations")
	require.Equal(t, uids, p.uids("configmaps"), "the auto-named object is tracked, not made a second time")
}

func TestOrchestratorsInOneProcessShareNothing(t *testing.T) {
	p := newProgram(t, "stack")
	p.createNamespace(world.second)
	p.write("belay.yaml", "project: $NS\nstacks:\n  one: {cluster: {context: local}}\n  two: {cluster: {context: local}}\n")
	require.NoError(t, world.first.WriteKubeconfig(p.path("one.kubeconfig"), world.first.URL, world.first.Token))
	require.NoError(t, world.first.WriteKubeconfig(p.path("two.kubeconfig"), world.second.URL, world.first.Token))
	p.start(p.binary, "deploy", "one,two").expect(0)
	require.Equal(t, "one a", p.get("configmaps", ".items[*].data.key"))
	require.Equal(t, "two a",
		p.kubectl("get", "configmaps", "-o", "jsonpath={.items[*].data.key}", "--kubeconfig", world.second.Kubeconfig))
}

func TestStockCLIAsTheEngine(t *testing.T) {
	p := newProgram(t, "stack")
	p.env = append(p.env, "STOCK=1", stockPath(p))
	p.belay(0, "deploy")
	withCLI(p)
	p.setTop("engine: {pulumi: bin/pulumi}")
	p.belay(0, "refresh")
	p.edit("belay.yaml", "bin/pulumi", "bin/none")
	p.fails(7, result.ReasonInput, "refresh", "belay.yaml:1", "bin/none")
}
