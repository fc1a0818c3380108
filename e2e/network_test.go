package e2e_test

import (
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/belay/belay/e2e/proxy"
	"github.com/belay/belay/orchestrator/result"
)

func TestEveryWriteLosesItsFirstAnswer(t *testing.T) {
	p := newProject(t)
	p.workloads("app: {manifests: [k8s/]}", "chart: {helm: {chart: charts/app}}")
	var lost sync.Map
	p.proxy.Inject(func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodGet {
			return false
		}
		if _, again := lost.LoadAndDelete(r.Method + r.URL.String()); again {
			return false
		}
		lost.Store(r.Method+r.URL.String(), true)
		p.proxy.Forward(discard{}, r)
		return proxy.Drop(w, r)
	})

	for _, version := range []string{"a", "b"} {
		p.write("k8s/all.yaml", configMap("kept", version)+configMap("only-"+version, version))
		p.chart("app", configMap("rendered", version)+hookConfigMap("hook", "pre-install,pre-upgrade", ""))
		p.belay(0, "deploy")
	}
	p.belay(0, "plan")
	require.NotContains(t, p.uids("configmaps"), "ConfigMap/only-a")
	require.Equal(t, "b", p.get("configmap/rendered", ".data.key"))
	require.Equal(t, "superseded deployed", p.kubectl("get", "secrets", "--output", "jsonpath={.items[*].metadata.labels.status}"))
}

func TestAServersOwnErrorIsShown(t *testing.T) {
	p := newProject(t)
	p.write("k8s/all.yaml", crd("v1", "v2")+widget("w", "v1"))
	p.belay(0, "deploy")

	convert := func(conversion string) {
		p.kubectl("patch", "crd/widgets.$NS.example", "--type=merge", "--patch", "spec: {conversion: "+conversion+"}")
	}
	convert("{strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: 'https://127.0.0.1:1'}}}")
	defer convert("{strategy: None, webhook: null}")
	eventually(t, "the conversion fails", func() bool { return p.launch("drift").wait().code != 0 })
	require.Contains(t, p.belay(3, "drift").Error.Message, "conversion webhook for")
}

func TestAScanGivesUpAListOfOthersObjects(t *testing.T) {
	p := deployed(t, 5)
	p.apply(configMap("a-neighbour", strings.Repeat("x", 900_000)), "--server-side")
	p.kubectl("delete", strings.ToLower(slices.Sorted(maps.Keys(p.uids("configmaps")))[2]))
	p.proxy.Take()

	require.Len(t, p.belay(2, "drift").Changes, 1)
	single := slices.DeleteFunc(p.proxy.Take(), func(r proxy.Request) bool { return !strings.Contains(r.Path, "/configmaps/") })
	require.GreaterOrEqual(t, len(single), 5)
}

func TestACancelledActionIsOnRecordWithinTenSeconds(t *testing.T) {
	p := deployed(t, 1)
	p.env = append(p.env, "GITHUB_ACTIONS=true")
	p.write("k8s/all.yaml", configMaps(1, "b"))
	var silent atomic.Bool
	reached := make(chan struct{})
	p.proxy.Inject(func(w http.ResponseWriter, r *http.Request) bool {
		if providerWrites("/configmaps/")(r) && !silent.Swap(true) {
			close(reached)
		}
		return silent.Load() && proxy.Delay(time.Minute)(w, r)
	})

	deploy := p.launch("deploy")
	p.reach(reached)
	cancelled := time.Now()
	require.NoError(t, deploy.Process.Signal(syscall.SIGINT))
	deploy.expect(130)
	require.Less(t, time.Since(cancelled), 10*time.Second)

	p.proxy.Inject(nil)
	require.Nil(t, p.belay(0, "status").Lease)
	p.belay(0, "deploy")
}

func TestASignalEndsARendering(t *testing.T) {
	p := newProject(t)
	p.workloads("app: {helm: {chart: charts/app}}")
	p.chart("app", `{{ lookup "v1" "ConfigMap" "$NS" "begun" }}{{ range until 90000 }}{{ range until 90000 }}{{ end }}{{ end }}`)
	reached, release := p.holdAt(func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/begun") })

	plan := p.launch("plan")
	p.reach(reached)
	release()
	time.Sleep(300 * time.Millisecond)
	require.NoError(t, plan.Process.Signal(syscall.SIGTERM))
	plan.expect(130)
}

func logInWith(p *project, user clientcmdapi.AuthInfo) {
	kubeconfig, err := clientcmd.LoadFromFile(p.path("kubeconfig"))
	require.NoError(p.t, err)
	for name := range kubeconfig.AuthInfos {
		kubeconfig.AuthInfos[name] = &user
	}
	require.NoError(p.t, clientcmd.WriteToFile(*kubeconfig, p.path("kubeconfig")))
}

func TestACredentialPluginThatHangsIsNamed(t *testing.T) {
	p := newProject(t)
	p.write("k8s/all.yaml", configMap("a", "a"))
	p.write("login", "#!/bin/sh\nexec /bin/sleep 20 >/dev/null 2>&1")
	require.NoError(t, os.Chmod(p.path("login"), 0o700))
	logInWith(p, clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
		APIVersion: "client.authentication.k8s.io/v1", Command: p.path("login"), InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
	}})

	p.fails(3, result.ReasonTimeout, "preflight --preflight-timeout 1s", "the credential plugin", "gave no credentials")
}

func TestARotatedRefreshTokenIsKept(t *testing.T) {
	p := newProject(t)
	p.write("k8s/all.yaml", configMap("a", "a"))
	// Each token has expired already, so that every request renews it.
	idToken := "e30." + base64.RawURLEncoding.EncodeToString([]byte(`{"exp":1}`)) + ".e30"
	var rotations atomic.Int32
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.Method == http.MethodGet:
			_, _ = fmt.Fprintf(w, `{"token_endpoint":"http://%s/token"}`, r.Host)
		case r.FormValue("refresh_token") == fmt.Sprint("refresh-", rotations.Load()):
			_, _ = fmt.Fprintf(w, `{"access_token":"x","id_token":%q,"refresh_token":"refresh-%d"}`, idToken, rotations.Add(1))
		default:
			http.Error(w, `{"error":"invalid_grant"}`, http.StatusBadRequest)
		}
	}))
	defer issuer.Close()
	p.proxy.Inject(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Header.Get("Authorization") == "Bearer "+idToken {
			r.Header.Set("Authorization", "Bearer "+world.first.Token)
		}
		return false
	})
	logInWith(p, clientcmdapi.AuthInfo{AuthProvider: &clientcmdapi.AuthProviderConfig{Name: "oidc", Config: map[string]string{
		"idp-issuer-url": issuer.URL, "client-id": "belay", "refresh-token": "refresh-0",
	}}})

	p.belay(0, "preflight")
	p.belay(0, "preflight")
	require.Contains(t, p.read("kubeconfig"), fmt.Sprint("refresh-token: refresh-", rotations.Load()))
}

func TestPreflightWarnsOfARightThatCostsACheck(t *testing.T) {
	p := newProject(t)
	p.write("k8s/all.yaml", deployment("web", "web"))
	require.Empty(t, p.belay(0, "preflight").Warnings)

	p.useServer(p.proxy.URL, p.account("[{apiGroups: [apps], resources: [deployments, statefulsets], verbs: ['*']}, "+
		"{apiGroups: ['', autoscaling], resources: ['*'], verbs: [list]}]"))
	require.Equal(t, []string{
		p.expand("without list on replicasets.apps in the namespace $NS, belay cannot tell why pods are not ready"),
	}, p.belay(0, "preflight").Warnings)
}

// discard takes an answer that is to be lost.
type discard struct{}

func (discard) Header() http.Header         { return http.Header{} }
func (discard) WriteHeader(int)             {}
func (discard) Write(b []byte) (int, error) { return len(b), nil }
