package e2e_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/util/rpcutil"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/belay/belay/e2e/proxy"
	"github.com/belay/belay/orchestrator/result"
)

func urnOf(p *project, token, name string) string {
	return p.expand("urn:pulumi:dev::$NS::kubernetes:" + token + "::" + name)
}

func TestGeneratedNamesCostNoBudget(t *testing.T) {
	p := newProgram(t, "idioms:auto-named:1")
	p.set("guards: {maxDeletes: 0}")
	p.belay(0, "deploy")
	fixed := p.liveUID("configmap/fixed")

	useProgram(p, "idioms:auto-named:2")
	deploy := p.belay(0, "deploy")
	require.Equal(t, "2 updated, 2 replaced", deploy.Summary)
	require.Equal(t, fixed, p.liveUID("configmap/fixed"))
	require.Contains(t, deploy.stdout, p.get("deployment/web", ".spec.template.spec.containers[0].envFrom[0].configMapRef.name"))
	require.Contains(t, deploy.stderr, "Deployment/web: ", "the provider's waiting lines")
	requireNoCanary(t, "the output", deploy.stdout+deploy.stderr)
}

func TestAPatchTakesNoFieldUnasked(t *testing.T) {
	p := newProgram(t, "idioms:patch,apply:1")
	p.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: patched}, data: {key: theirs, more: theirs}}\n---\n" +
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: patched-late}, data: {more: theirs}}")
	refusal := p.fails(4, result.ReasonConflict, "deploy", `data.more is owned by "kubectl-client-side-apply"`)

	// Of this one, no preview knows.
	useProgram(p, "idioms:apply:1")
	p.fails(1, result.ReasonFailed, "deploy", "conflict")
	require.Equal(t, "theirs", p.get("configmap/patched-late", ".data.more"))

	useProgram(p, "idioms:patch,apply:1")
	p.follow(refusal)
	require.Equal(t, "1 1", p.get("configmaps", ".items[*].data.more"))

	useProgram(p, "idioms:apply:1")
	removal := p.belay(0, "deploy", "--max-deletes", "0")
	require.Equal(t, []string{"update ConfigMap/patched"}, removal.changes())
	require.JSONEq(t, `"1"`, string(removal.fields("ConfigMap", "patched")["data.more"].Old))
	require.JSONEq(t, `{"key": "theirs"}`, p.get("configmap/patched", ".data"))
}

func TestPatchesAndTheirObjectsDoNotUndoEachOther(t *testing.T) {
	p := newProgram(t, "idioms:shifting:1")
	p.apply(configMap("theirs", "theirs"))
	p.belay(0, "deploy")

	useProgram(p, "idioms:shifting:2")
	p.belay(0, "deploy")
	require.JSONEq(t, `{"key": "base"}`, p.get("configmap/base", ".data"))
	require.JSONEq(t, `{"key": "2", "more": "steady"}`, p.get("configmap/replaced", ".data"))
	require.JSONEq(t, `{"key": "kept", "more": "steady"}`, p.get("configmap/given-up", ".data"))

	p.kubectl("delete", "configmap/theirs")
	p.belay(0, "destroy")
	require.Equal(t, "given-up", p.get("configmaps", ".items[?(@.data.key)].metadata.name"))
	require.Empty(t, p.liveUID("configmap/theirs"))
}

func TestTheServerDoesNotEchoAProgramsSecret(t *testing.T) {
	failed := newProgram(t, "idioms:invalid:1").launch("deploy").wait()
	require.Contains(t, failed.stdout, "Invalid value")
	requireNoCanary(t, "the output", failed.stdout+failed.stderr)
}

func TestReadingAnObjectIsNotOwningIt(t *testing.T) {
	p := newProgram(t, "idioms:get:1")
	p.apply(configMap("read", "theirs"))
	p.belay(0, "deploy")

	useProgram(p, "listed")
	p.write("listed.txt", "read ours plain\ncopy theirs plain\n")
	p.fails(4, result.ReasonNotOwned, "deploy", "ConfigMap/$NS/read")
	p.belay(0, "destroy")
	require.Equal(t, "theirs", p.get("configmaps", ".items[*].data.key"))
}

func TestAnUnforeseenReplacementIsGatedAsItComes(t *testing.T) {
	p := newProgram(t, "idioms:late-replacement:1")
	p.belay(0, "deploy")
	uid := p.liveUID("deployment/unforeseen")

	useProgram(p, "idioms:late-replacement:2")
	refusal := p.fails(4, result.ReasonMaxDeletes, "deploy --max-deletes 0", "Deployment/$NS/unforeseen")
	require.Equal(t, uid, p.liveUID("deployment/unforeseen"))
	require.Contains(t, refusal.Error.Hint, "--max-deletes 1")

	require.Equal(t, []string{"replace Deployment/unforeseen"}, p.belay(0, "deploy", "--max-deletes", "1").changes())
	require.NotEqual(t, uid, p.liveUID("deployment/unforeseen"))
}

func TestAProgramWithAnotherCloudMayMakeWhatNoPreviewShows(t *testing.T) {
	p := newProgram(t, "idioms:cloud:1")
	cloud := serveGoogle(p)
	p.belay(0, "deploy")
	useProgram(p, "idioms:cloud,late-values:1")
	require.NotEmpty(t, p.belay(0, "deploy").Outputs["address"])

	useProgram(p, "idioms:cloud,late-values:11")
	require.Contains(t, p.belay(0, "deploy", "--max-deletes", "9").changes(), "create Cluster/cloud-1")
	cloud.update(func() { require.Len(t, cloud.clusters, 2) })
}

// TestAChangedKubeconfigAndAChartThatLosesItsProvider are two ways in which plain Pulumi deletes live objects.
func TestAChangedKubeconfigAndAChartThatLosesItsProvider(t *testing.T) {
	p := newProgram(t, "idioms:provider:1")
	p.chart("app", configMap("from-chart", "a"))
	p.env = append(p.env, "KUBECONFIG="+world.second.Kubeconfig)
	give := func(settings map[string]any) {
		encoded, err := json.Marshal(settings)
		require.NoError(t, err)
		p.write("provider.json", string(encoded))
	}
	give(map[string]any{"kubeconfig": p.read("kubeconfig")})
	p.belay(0, "deploy")
	uids := p.uids("configmaps")

	give(map[string]any{"kubeconfig": world.first.Kubeconfig, "suppressDeprecationWarnings": true})
	require.Empty(t, p.belay(0, "deploy").Changes)
	useProgram(p, "idioms:provider:2")
	require.Empty(t, p.belay(0, "deploy").Changes)
	require.Equal(t, uids, p.uids("configmaps"))

	p.write("moved.kubeconfig", strings.Replace(p.read("kubeconfig"), "    user: local", "    user: local\n    namespace: moved", 1))
	give(map[string]any{"kubeconfig": "moved.kubeconfig"})
	require.Contains(t, p.belay(0, "plan").Warnings[0], "they stay there")

	for _, setting := range []string{"deleteUnreachable", "skipUpdateUnreachable", "renderYamlToDirectory"} {
		give(map[string]any{setting: "true"})
		p.fails(4, result.ReasonForeignProvider, "plan", setting)
	}
}

func TestARefreshBehind404sAndAProviderThatCannotConnect(t *testing.T) {
	p := newReleases(t, `{"app": {}}`, configMap("inside", "a"))
	useProgram(p, "idioms:releases,auto-named:1")
	p.belay(0, "deploy")
	before := p.entries()

	p.proxy.Inject(proxy.ToProvider("/namespaces/", proxy.NotFound))
	p.fails(5, result.ReasonUnconfirmed, "deploy", "exists")
	require.Equal(t, before, p.entries())

	p.proxy.Inject(proxy.ToProvider("/openapi/", proxy.Page(http.StatusForbidden)))
	useProgram(p, "idioms:releases,auto-named:2")
	failure := p.belay(1, "deploy", "--events")
	require.Contains(t, failure.Error.Message, "unreachable")
	require.NotContains(t, failure.stdout+failure.stderr, "PULUMI_K8S_DELETE_UNREACHABLE")
}

func TestTheCallerGetsWhatTheAutomationAPIGives(t *testing.T) {
	p := newProgram(t, "idioms:config,export,log:1")
	p.write("elsewhere/Pulumi.dev.yaml", "\ufeffconfig:\r\n  colour: blue\r\n  $NS:size: small\r\n")
	p.set("config: {size: large}")
	flags := []string{"--dir", "elsewhere", "--password", "CANARY-password", "--pulumi", built("pulumi"), "--events"}
	p.env = append(p.env, stockPath(p))

	deploy := p.belay(0, "deploy", flags...)
	require.Equal(t, "blue large ", p.get("configmap/configured", ".data.key"))
	require.Equal(t, "CANARY-password", inventoryOf(p)["Secret/configured"].value)
	require.Contains(t, deploy.Warnings, "a warning about [secret]")
	require.Contains(t, deploy.stderr, "apply a line of the program's")
	require.Contains(t, deploy.stderr, `"summaryEvent"`)
	requireNoCanary(t, "the output", deploy.stdout+deploy.stderr)
	for file, content := range p.files(".belay") {
		requireNoCanary(t, file, content)
	}

	p.write("elsewhere/Pulumi.dev.yaml", "config:\n  colour: blue\n size: [\n")
	p.fails(1, result.ReasonInput, "plan --dir elsewhere", "Pulumi.dev.yaml")

	withCLI(p)
	p.proxy.Inject(proxy.Drop)
	require.JSONEq(t, `"[secret]"`, string(p.belay(0, "outputs").Outputs["hidden"]))
	require.JSONEq(t, `"CANARY-1"`, string(p.belay(0, "outputs", "--show-secrets").Outputs["hidden"]))
}

func TestTargetsAndForcedReplacement(t *testing.T) {
	p := newProgram(t, "listed")
	p.write("listed.txt", "a 1 plain\nb 1 plain\nc 1 plain\n")
	p.belay(0, "deploy")
	p.kubectl("patch", "configmap/c", "--patch", "data: {key: by-hand}")

	p.write("listed.txt", "a 2 plain\nb 2 plain\nc 1 plain\nd 1 plain\n")
	require.Equal(t, []string{"update ConfigMap/a"}, p.belay(0, "deploy", "--target", urnOf(p, "core/v1:ConfigMap", "a")).changes())
	require.Equal(t, "2 1 by-hand", p.get("configmaps", ".items[*].data.key"))
	require.Equal(t, []string{"changed ConfigMap/c"}, p.belay(2, "drift").changes())

	uid, replace := p.liveUID("configmap/a"), "--replace "+urnOf(p, "core/v1:ConfigMap", "a")
	p.fails(4, result.ReasonMaxDeletes, "deploy --max-deletes 0 "+replace, "--replace")
	require.Contains(t, p.belay(0, "deploy", strings.Fields(replace)...).changes(), "replace ConfigMap/a")
	require.NotContains(t, []string{"", uid}, p.liveUID("configmap/a"))
}

const policyPlugin = "pulumi-analyzer-policy-test"

// policyPack forbids the resource named forbidden, and frowns on the one named frowned.
type policyPack struct {
	pulumirpc.UnimplementedAnalyzerServer
}

func servePolicyPack() {
	served, err := rpcutil.ServeWithOptions(rpcutil.ServeOptions{Init: func(server *grpc.Server) error {
		pulumirpc.RegisterAnalyzerServer(server, policyPack{})
		return nil
	}})
	if err == nil {
		fmt.Println(served.Port)
		<-served.Done
	}
}

func (policyPack) GetPluginInfo(context.Context, *emptypb.Empty) (*pulumirpc.PluginInfo, error) {
	return &pulumirpc.PluginInfo{}, nil
}

func (policyPack) GetAnalyzerInfo(context.Context, *emptypb.Empty) (*pulumirpc.AnalyzerInfo, error) {
	return &pulumirpc.AnalyzerInfo{Name: "names"}, nil
}

func (policyPack) Analyze(_ context.Context, r *pulumirpc.AnalyzeRequest) (*pulumirpc.AnalyzeResponse, error) {
	level, violates := map[string]pulumirpc.EnforcementLevel{
		"forbidden": pulumirpc.EnforcementLevel_MANDATORY, "frowned": pulumirpc.EnforcementLevel_ADVISORY}[r.GetName()]
	if !violates {
		return &pulumirpc.AnalyzeResponse{}, nil
	}
	return &pulumirpc.AnalyzeResponse{Diagnostics: []*pulumirpc.AnalyzeDiagnostic{
		{PolicyPackName: "names", PolicyName: "no-" + r.GetName(), Message: "choose another", EnforcementLevel: level}}}, nil
}

func TestPolicyPacks(t *testing.T) {
	p := newProgram(t, "listed")
	p.env = append(p.env, stockPath(p))
	p.write("policy/PulumiPolicy.yaml", "runtime: test\n")
	p.write("listed.txt", "frowned 1 plain\nforbidden 1 plain\n")
	p.fails(1, result.ReasonFailed, "deploy --policy-pack policy", "ConfigMap/forbidden: violates the policy names/no-forbidden")
	require.Empty(t, p.uids("configmaps"))

	p.write("listed.txt", "frowned 1 plain\n")
	require.Contains(t, strings.Join(p.belay(0, "deploy", "--policy-pack", "policy").Warnings, "\n"),
		"names/no-frowned: choose another")
}

func TestTheWayBackToPlainPulumi(t *testing.T) {
	t.Parallel()
	for name, goBack := range map[string]func(p *project, snapshot string){
		"undo":     func(p *project, _ string) { p.belay(2, "adopt", "--undo", "--dry-run"); p.belay(0, "adopt", "--undo") },
		"rollback": func(p *project, snapshot string) { p.belay(0, "rollback", "--to", snapshot) },
	} {
		t.Run(name, func(t *testing.T) {
			p := newProgram(t, "group")
			p.edit("kubeconfig", "    user: local", "    user: local\n    namespace: $NS")
			p.env = append(p.env, "KUBECONFIG="+p.path("kubeconfig"))
			p.write("group.yaml", deployment("web", "shop:1")+crd("v1")+widget("w", "v1"))
			plainUp(p)
			uids := p.uids("deployments,widgets.$NS.example")

			withCLI(p)
			snapshot := p.belay(0, "adopt").Snapshot
			useProgram(p, "group")
			p.edit("group.yaml", "shop:1", "shop:2")
			p.belay(0, "deploy")

			withCLI(p)
			goBack(p, snapshot)
			p.fails(4, result.ReasonNotAdopted, "refresh")
			edits := strings.NewReplacer("shop:2", "shop:3", ", tier: a", "", "size: 1", "size: 2")
			p.write("group.yaml", edits.Replace(p.read("group.yaml")))
			plainUp(p)
			require.Equal(t, uids, p.uids("deployments,widgets.$NS.example"))
			require.Equal(t, `shop:3 {"app":"web"}`,
				inventoryOf(p)["Deployment/web"].value+" "+p.get("deployment/web", ".spec.template.metadata.labels"))
			require.Equal(t, "2", p.get("widgets.$NS.example/w", ".spec.size"))
			require.NotContains(t, p.get("deployment/web", ".metadata.annotations"), "belay")

			runPlain(p, 0, "plain-destroy")
			require.Empty(t, p.uids("deployments"))
		})
	}
}

func TestCheckAndPinUnderPlainPulumi(t *testing.T) {
	p := newProgram(t, "group")
	p.edit("kubeconfig", "    user: local", "    user: local\n    namespace: $NS")
	p.write("group.yaml", configMap("cm", "a"))
	plainUp(p, "KUBECONFIG="+p.path("kubeconfig"))
	uids := p.uids("configmaps")

	useProgram(p, "pin")
	p.env = append(p.env, "KUBECONFIG="+p.path("kubeconfig"), "CLUSTER_UID="+p.get("namespace/kube-system", ".metadata.uid"))
	for _, server := range []string{p.proxy.URL, world.first.URL} {
		require.NoError(t, world.first.WriteKubeconfig(p.path("own.kubeconfig"), server, world.first.Token))
		plainUp(p)
		require.Equal(t, uids, p.uids("configmaps"))
	}
	requireNoCanary(t, "the state", p.read(stateFile))

	require.NoError(t, world.first.WriteKubeconfig(p.path("own.kubeconfig"), world.second.URL, world.first.Token))
	require.Contains(t, runPlain(p, 2, "plain-up").stderr, "wrong cluster")
}
