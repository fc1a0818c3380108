package e2e_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/e2e/cluster"
	"github.com/belay/belay/orchestrator/result"
)

func hookConfigMap(name, events, annotations string) string {
	return configMap(fmt.Sprintf("%s, annotations: {helm.sh/hook: '%s', %s}", name, events, annotations), "a")
}

// recordSteps returns a function that gives the creates and deletes of ConfigMaps and Jobs since its last call.
func (p *project) recordSteps() func() []string {
	var mu sync.Mutex
	var steps []string
	exists := map[string]bool{}
	p.proxy.Inject(func(_ http.ResponseWriter, r *http.Request) bool {
		concerned := strings.Contains(r.URL.Path, "/configmaps") || strings.Contains(r.URL.Path, "/jobs")
		if !concerned || r.Method == http.MethodGet || r.URL.Query().Has("dryRun") {
			return false
		}

		name := path.Base(r.URL.Path)
		if r.Method == http.MethodPost {
			body, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(strings.NewReader(string(body)))
			var sent metav1.PartialObjectMetadata
			_ = json.Unmarshal(body, &sent)
			name = sent.Name
		}

		mu.Lock()
		defer mu.Unlock()
		if makes := r.Method != http.MethodDelete; makes != exists[name] {
			exists[name] = makes
			steps = append(steps, map[bool]string{true: "+", false: "-"}[makes]+name)
		}
		return false
	})

	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		taken := steps
		steps = nil
		return taken
	}
}

func TestHooksRunAsHelmRunsThem(t *testing.T) {
	const succeeded = "helm.sh/hook-delete-policy: hook-succeeded"
	chart := hookJob("z-first", "tool", "pre-install,pre-upgrade", "helm.sh/hook-weight: '-5'") +
		hookConfigMap("spent", "pre-install,pre-upgrade", succeeded) +
		hookJob("a-last", "tool", "pre-install,pre-upgrade", "helm.sh/hook-weight: '10', "+succeeded) +
		hookJob("installed", "tool", "post-install", "") + hookJob("upgraded", "tool", "post-upgrade", "") +
		hookJob("leaving", "tool", "pre-delete", succeeded) + hookJob("left", "tool", "post-delete", "") +
		hookJob("test", cluster.ImageFails, "test", "") + hookJob("rollback", cluster.ImageFails, "pre-rollback", "") +
		configMap("member", "{{ .Values.key }}")

	p, peer := newProject(t), newSerialProject(t)
	p.chart("app", chart)
	peer.chart("app", chart)
	steps, peerSteps := p.recordSteps(), peer.recordSteps()
	helm := func(args ...string) []string {
		peer.helm(append(args, "--kubeconfig", "kubeconfig")...)
		return peerSteps()
	}

	p.workloads("app: {helm: {chart: charts/app, values: {key: a}}}")
	p.set("guards: {maxDeletes: 0}")
	require.Equal(t, []string{"create ConfigMap/member", "create ConfigMap/spent", "create Job/a-last", "create Job/installed",
		"create Job/z-first", "create Release/app"}, p.belay(0, "deploy").changes())
	installed := steps()
	require.Equal(t, []string{"+z-first", "+spent", "+a-last", "-a-last", "-spent", "+member", "+installed"}, installed)
	require.Equal(t, helm("install", "app", "charts/app", "--set", "key=a"), installed)

	p.edit("belay.yaml", "key: a", "key: b")
	require.Contains(t, p.belay(0, "deploy").changes(), "replace Job/z-first", "at no cost to the budget")
	require.Equal(t, helm("upgrade", "app", "charts/app", "--set", "key=b"), steps())

	p.belay(0, "deploy")
	require.Empty(t, steps())

	p.belay(0, "destroy")
	require.Equal(t, helm("uninstall", "app"), steps())
}

func TestAHookThatHoldsDataGoesOnlyWhenNamed(t *testing.T) {
	p := newProject(t)
	hooked := strings.Replace(claim, "{name: data}", "{name: data, annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}}", 1)
	p.chart("app", hooked+configMap("cm", "a"))
	p.workloads("app: {helm: {chart: charts/app}}")
	p.belay(0, "deploy")
	uids := p.uids("pvc")

	p.chart("app", hooked+configMap("cm", "b"))
	refusal := p.fails(4, result.ReasonProtected, "deploy", "PersistentVolumeClaim/$NS/data", "pre-upgrade hook")
	require.Equal(t, uids, p.uids("pvc"))
	p.follow(refusal)
	require.NotEqual(t, uids, p.uids("pvc"))
}

func TestAHookDoesNotDeleteAStrangersNamesake(t *testing.T) {
	p := newProject(t)
	p.apply(configMap("setup", "theirs"))
	p.chart("app", hookConfigMap("setup", "pre-install", "")+configMap("cm", "a"))
	p.workloads("app: {helm: {chart: charts/app}}")
	p.fails(4, result.ReasonNotOwned, "deploy --max-deletes 1", "ConfigMap/$NS/setup")
	require.Equal(t, "theirs", p.get("configmap/setup", ".data.key"))
}

func TestAFailedHookStopsTheReleaseAndDriftStillLooks(t *testing.T) {
	p := newProject(t)
	p.workloads("app: {helm: {chart: charts/app}}")
	p.chart("app", configMap("cm", "a")+job("migrate", "db:1", ""))
	p.belay(0, "deploy")
	before := p.uids("jobs")

	p.chart("app", configMap("cm", "a")+job("migrate", "db:2", "")+
		hookJob("check", cluster.ImageFails, "pre-upgrade", "helm.sh/hook-delete-policy: hook-failed"))
	p.fails(1, result.ReasonNotReady, "deploy", "pre-upgrade hook Job/$NS/check")
	require.Equal(t, before, p.uids("jobs"), "the replacement comes after the hook, and the hook has gone by its policy")
	require.Contains(t, p.helm("list", "--all"), "failed")

	p.kubectl("patch", "configmap/cm", "--patch", "data: {key: by-hand}")
	require.Contains(t, p.belay(2, "drift").stdout, "by-hand")
}

func TestAHookThatADeadRunLeftDoesNotBlockTheNext(t *testing.T) {
	p := newProject(t)
	p.workloads("app: {helm: {chart: charts/app}}")
	p.set("guards: {maxDeletes: 0}")
	withHook := func(image string) {
		p.chart("app", configMap("cm", "a")+hookJob("migrate", image, "pre-install", "helm.sh/hook-delete-policy: hook-succeeded"))
	}

	withHook(cluster.ImageNeverPulled)
	deploy := p.launch("deploy")
	eventually(t, "the hook runs", func() bool { return len(p.uids("jobs")) == 1 })
	p.kill(deploy)

	withHook("db")
	p.belay(0, "deploy")
	require.Empty(t, p.uids("jobs"))
	require.Equal(t, "a", p.get("configmap/cm", ".data.key"))
}

func TestAFailingPreDeleteHookKeepsTheRelease(t *testing.T) {
	p := newProject(t)
	p.workloads("app: {helm: {chart: charts/app}}")
	p.chart("app", configMap("cm", "a")+hookJob("backup", cluster.ImageFails, "pre-delete", ""))
	p.belay(0, "deploy")

	p.fails(1, result.ReasonNotReady, "destroy", "pre-delete hook Job/$NS/backup", "--no-hooks")
	require.Len(t, p.uids("configmaps"), 1)
	p.helm("uninstall", "app", "--no-hooks")
	p.belay(0, "destroy")
}

func TestReleasesMayShareTheNameOfAHook(t *testing.T) {
	p := newProject(t)
	p.workloads("a: {helm: {chart: charts/app}}", "b: {helm: {chart: charts/app}}", "c: {dependsOn: [a], helm: {chart: charts/app}}")
	for _, value := range []string{"a", "b"} {
		p.chart("app", configMap("{{ .Release.Name }}", value)+hookConfigMap("shared", "pre-install,pre-upgrade", ""))
		p.belay(0, "deploy")
	}
	p.belay(0, "plan")
}

func TestAHookMayStandInForAnObjectOfItsRelease(t *testing.T) {
	p := newProject(t)
	p.workloads("app: {helm: {chart: charts/app}}")
	for _, value := range []string{"first", "second"} {
		p.chart("app", configMap("both", "object")+configMap("other", value)+
			hookConfigMap("both", "pre-install,pre-upgrade", "helm.sh/hook-delete-policy: 'hook-succeeded,before-hook-creation'"))
		p.belay(0, "deploy")
		require.Equal(t, "object", p.get("configmap/both", ".data.key"))
		p.belay(0, "plan")
		p.belay(0, "drift")
	}

	p.chart("app", configMap("both", "object")+hookConfigMap("both", "post-upgrade", ""))
	p.fails(4, result.ReasonStillDeclared, "deploy", "whose name a hook")
}
