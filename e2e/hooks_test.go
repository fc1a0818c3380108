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
func recordSteps(p *project) func() []string {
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
	steps, peerSteps := recordSteps(p), recordSteps(peer)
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
