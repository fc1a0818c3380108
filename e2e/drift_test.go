package e2e_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	admission "k8s.io/api/admission/v1"
	"k8s.io/utils/ptr"

	"github.com/belay/belay/e2e/proxy"
	"github.com/belay/belay/orchestrator/result"
)

func TestDriftReportsExactlyWhatChanged(t *testing.T) {
	p := newProject(t)
	ingress, boutique := p.corpus()
	p.write("k8s/ingress.yaml", ingress)
	p.write("k8s/boutique.yaml", boutique)
	p.chart("cache", hook+configMap("cached", "a")+role+deployment("cache", "redis"))
	p.workloads("app: {manifests: [k8s/]}", "cache: {helm: {chart: charts/cache}}")
	p.belay(0, "deploy", "--adopt")
	eventually(t, "the Jobs delete themselves", func() bool { return len(p.uids("jobs")) == 0 })
	p.kubectl("delete", "configmap/hook")
	p.belay(0, "drift")

	p.kubectl("set", "image", "deployment/frontend", "server=hotfix")
	p.kubectl("patch", "configmap/cached", "-p", `{"data":{"key":"b"}}`)
	p.kubectl("delete", "role/reader")
	for range 2 {
		backend := p.files(".belay")
		p.proxy.Take()
		drift := p.belay(2, "drift")
		require.Equal(t, []string{"changed ConfigMap/cached", "changed Deployment/frontend", "missing Role/reader"}, drift.changes())
		image := drift.fields("Deployment", "frontend")["spec.template.spec.containers[name=server].image"]
		require.Equal(t, `"hotfix" kubectl-set`, string(image.New)+" "+image.Manager)
		require.NotZero(t, image.Time)
		require.Equal(t, `"a"`, string(drift.fields("ConfigMap", "cached")["data.key"].Old))
		for _, request := range p.proxy.Take() {
			require.Equal(t, http.MethodGet, request.Method)
			require.True(t, strings.HasPrefix(request.Agent, "belay/"), "no engine runs")
		}
		require.Equal(t, backend, p.files(".belay"))
		p.belay(0, "refresh")
	}
	p.belay(0, "deploy")
	p.belay(0, "drift")
}

// mutateOnAdmission installs an admission webhook that gives the project's Deployments a sidecar, and their image a mirror.
func mutateOnAdmission(p *project) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admission.AdmissionReview
		if json.NewDecoder(r.Body).Decode(&review) != nil {
			return
		}
		patch := `[{"op":"replace","path":"/spec/template/spec/containers/0/image","value":"mirror/shop"},` +
			`{"op":"add","path":"/spec/template/spec/containers/0","value":{"name":"sidecar","image":"mesh"}}]`
		review.Response = &admission.AdmissionResponse{
			UID: review.Request.UID, Allowed: true, PatchType: ptr.To(admission.PatchTypeJSONPatch), Patch: []byte(patch),
		}
		_ = json.NewEncoder(w).Encode(review)
	}))
	server.TLS = world.first.TLS()
	server.StartTLS()
	p.t.Cleanup(server.Close)
	ca, err := json.Marshal(world.first.CA)
	require.NoError(p.t, err)
	p.apply(`{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: $NS},
  webhooks: [{name: m.example.com,
  admissionReviewVersions: [v1], sideEffects: None, clientConfig: {url: "` + server.URL + `", caBundle: ` + string(ca) + `},
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}},
  rules: [{apiGroups: [apps], apiVersions: [v1], operations: [CREATE], resources: [deployments]}]}]}`)
	p.write("probe.yaml", deployment("probe", "shop"))
	eventually(p.t, "the webhook is in effect", func() bool {
		return strings.Contains(p.kubectl("create", "--dry-run=server", "-o", "yaml", "-f", "probe.yaml"), "sidecar")
	})
}

func TestNoFalseAlarms(t *testing.T) {
	p := newProject(t)
	mutateOnAdmission(p)
	p.write("k8s/all.yaml", deployment("web", "shop")+secret("login", "CANARY-one")+configMap("tuned", "a")+`---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: $NS},
  webhooks: [{name: v.example.com,
  admissionReviewVersions: [v1], sideEffects: None, clientConfig: {url: "https://127.0.0.1:1", caBundle: Cg==}}]}
`)
	p.chart("cache", deployment("cache", "redis")+configMap("cache-tuned", "a")+configMap("version", "1"))
	p.workloads("app: {manifests: [k8s/]}", "cache: {helm: {chart: charts/cache}}")
	p.set(`ignore: [{kind: ConfigMap, name: "*tuned", fields: [data.key]}]`)
	p.belay(0, "deploy")
	require.Equal(t, "mesh mirror/shop", p.get("deployment/web", ".spec.template.spec.containers[*].image"))

	p.kubectl("label", "deployment/web", "team=other")
	p.kubectl("annotate", "secret/login", "seen=yes")
	p.kubectl("patch", "validatingwebhookconfiguration/$NS", "--field-manager=cainjector", "--type=json",
		"-p", `[{"op":"replace","path":"/webhooks/0/clientConfig/caBundle","value":"Y2E="}]`)
	for _, name := range []string{"web", "cache"} {
		autoscale(p, name)
	}
	for _, name := range []string{"tuned", "cache-tuned"} {
		p.kubectl("patch", "configmap/"+name, "-p", `{"data":{"key":"by hand"}}`)
	}
	p.belay(0, "drift")
	p.belay(0, "plan")

	p.edit("charts/cache/templates/all.yaml", `"1"`, `"2"`)
	p.edit("k8s/all.yaml", "{name: tuned}", "{name: tuned, labels: {new: label}}")
	p.edit("k8s/all.yaml", "sideEffects: None", "sideEffects: None, timeoutSeconds: 3")
	p.belay(0, "deploy")
	require.Equal(t, "by hand by hand 2", p.get("configmaps", ".items[*].data.key"))
	require.Equal(t, "4 4", p.get("deployments", ".items[*].spec.replicas"))
	require.Equal(t, "Y2E=", p.get("validatingwebhookconfiguration/$NS", ".webhooks[0].clientConfig.caBundle"))

	p.kubectl("patch", "secret/login", "-p", `{"stringData":{"password":"CANARY-two"}}`)
	field := p.belay(2, "drift").fields("Secret", "login")["data.password"]
	require.Equal(t, result.Field{Path: "data.password", Secret: true, Manager: "kubectl-patch", Time: field.Time}, field)
}

func TestDriftNeverTakesAFailedReadForNoDrift(t *testing.T) {
	p := deployed(t, 520)
	p.proxy.Take()
	p.belay(0, "drift")
	lists := 0
	for _, r := range p.proxy.Take() {
		require.NotContains(t, r.Path, "/configmaps/")
		if strings.HasSuffix(r.Path, "/configmaps") {
			lists++
		}
	}
	require.Equal(t, 2, lists, "two pages")
	for _, code := range []int{200, 403, 404, 500} {
		p.proxy.Inject(proxy.On("/configmaps", proxy.Page(code)))
		require.Empty(t, p.belay(3, "drift").Changes)
	}
	p.proxy.Inject(proxy.On("/configmaps", func(http.ResponseWriter, *http.Request) bool {
		p.proxy.Switch(world.second.URL)
		return false
	}))
	require.Empty(t, p.fails(3, result.ReasonWrongCluster, "drift").Changes)
	p.proxy.Switch(world.first.URL)
	p.proxy.Inject(nil)
	p.useServer(p.proxy.URL, p.account("[{apiGroups: [''], resources: [configmaps], verbs: [get]}]"))
	p.kubectl("delete", "configmap/cm-7")
	require.Equal(t, []string{"missing ConfigMap/cm-7"}, p.belay(2, "drift").changes())
}

func TestStatusNotificationsAndMetrics(t *testing.T) {
	p := newProject(t)
	var mu sync.Mutex
	received := map[string][]string{}
	hooks := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		if received[r.URL.Path] = append(received[r.URL.Path], string(body)); strings.Contains(r.URL.Path, "CANARY") {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	defer hooks.Close()
	p.env = append(p.env, "HOOK="+hooks.URL+"/hook", "SLACK="+hooks.URL+"/slack", "BROKEN="+hooks.URL+"/CANARY",
		"GITHUB_ACTOR=robot", "GITHUB_SHA=abc123")
	p.setTop("notify: [{webhookEnv: HOOK}, {slackEnv: SLACK, on: [drift]}, {webhookEnv: BROKEN, on: [drift]}]")
	p.write("k8s/all.yaml", configMaps(3, "a"))
	uid := p.belay(0, "deploy").Cluster.UID

	p.kubectl("patch", "configmap/cm-0", "-p", `{"data":{"key":"<!channel>"}}`)
	drift := p.belay(2, "drift", "--metrics-file", "belay.prom")
	require.Equal(t, []string{"could not notify the URL in BROKEN: it answered 502"}, drift.Warnings)
	require.Contains(t, p.read("belay.prom"), p.expand(`belay_drifted_objects{project="$NS",stack="dev",command="drift"} 1`))
	require.Contains(t, p.read("belay.prom"), `outcome="drifted"} 1`)
	p.write("k8s/all.yaml", configMaps(1, "a"))
	p.belay(4, "deploy")
	p.proxy.Inject(proxy.ToProvider("/cm-1", proxy.NotFound))
	p.belay(5, "refresh")
	p.proxy.Inject(proxy.Page(401))
	p.belay(3, "drift", "--metrics-file", "belay.prom")
	require.NotContains(t, p.read("belay.prom"), "belay_drifted_objects{")

	mu.Lock()
	defer mu.Unlock()
	require.Len(t, received["/hook"], 4)
	for i, event := range []string{"drift", "refusal", "rollback", "failure"} {
		require.Contains(t, received["/hook"][i], `"event":"`+event+`"`)
	}
	var slack struct{ Text string }
	require.Len(t, received["/slack"], 1)
	require.NoError(t, json.Unmarshal([]byte(received["/slack"][0]), &slack))
	require.Contains(t, slack.Text, "&lt;!channel&gt;")
	require.Len(t, received["/CANARY"], 3, "retries are bounded")

	status := p.belay(0, "status")
	require.Equal(t, uid, status.Cluster.UID)
	require.Nil(t, status.Lease)
	require.Len(t, status.Runs, 3)
	require.Equal(t, "refresh rolled-back abc123",
		status.Runs[0].Command+" "+string(status.Runs[0].Outcome)+" "+status.Runs[0].Commit)
	require.True(t, strings.HasPrefix(status.Runs[0].Who, "robot@"))
}

func TestHostileNamesAndValuesStayText(t *testing.T) {
	p := newProject(t)
	const name = "<img src=x>```@all ##[error]\\e[31m\\n::error::name"
	p.write("k8s/all.yaml", configMap("a", "a")+strings.Replace(role, "reader", `"`+name+`"`, 1))
	p.env = append(p.env, "GITHUB_ACTIONS=true", "GITHUB_STEP_SUMMARY=summary.md", "GITHUB_OUTPUT=outputs")
	shown := p.start(p.binary, "deploy", "dev", "--yes").expect(0).stderr
	p.kubectl("delete", "roles", "--all")
	p.kubectl("patch", "configmap/a", "-p", `{"data":{"key":"\n::stop-commands::x\n\u001b[2J\u009b </details> `+"````"+` [a](b)"}}`)
	for _, format := range []string{"text", "json", "markdown"} {
		drift := p.start(p.binary, "drift", "dev", "--output", format).expect(2)
		require.Contains(t, drift.stdout, "stop-commands")
		shown += drift.stdout + drift.stderr
	}
	for line := range strings.Lines(shown + p.read("summary.md")) {
		require.NotRegexp(t, `\x1b|\x{9b}|##\[|^\s*::(error|stop)`, line)
	}
	fence := ""
	for line := range strings.Lines(p.read("summary.md")) {
		switch line = strings.TrimSpace(line); {
		case fence == "" && strings.HasPrefix(line, "```"):
			fence = strings.TrimSuffix(line, "text")
		case fence != "" && strings.HasPrefix(line, fence):
			fence = ""
		case fence == "":
			require.NotRegexp(t, `<img|@all|\[a\]`, line)
		}
	}
	require.Contains(t, p.read("outputs"), "exit-code=2\noutcome=drifted\nchanges=2\n")

	p.write("k8s/all.yaml", "\nkind: ConfigMap\n")
	require.Contains(t, p.belay(7, "plan").stderr, "::error title=belay plan dev,file=k8s/all.yaml,line=2::")
	require.Contains(t, p.read("summary.md"), "## belay plan: invalid")
}

func example(t *testing.T, path string) string {
	content, err := os.ReadFile(filepath.Join(world.root, path))
	require.NoError(t, err)
	return string(content)
}
