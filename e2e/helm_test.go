package e2e_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/orchestrator/result"
)

const hook = "---\n{apiVersion: v1, kind: ConfigMap, " +
	"metadata: {name: hook, annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}}, data: {revision: '{{ .Release.Revision }}'}}\n"

func TestHelmReleaseLifecycle(t *testing.T) {
	p := newProject(t)
	const values = "{{ .Values.a }} {{ .Values.b }} {{ .Values.c }} {{ .Values.gone | default `null` }} {{ kindOf .Values.flag }}"
	p.chart("app", hook+configMap("values", values)+
		configMap("old", "x")+secret("random", "{{ randAlphaNum 20 }}")+claim)
	p.write("charts/app/Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0\n"+
		"dependencies: [{name: sub, version: 1.x, repository: 'file://../sub'}]\n")
	p.write("charts/app/values.yaml", "{a: chart, b: chart, c: chart, gone: chart}\n")
	p.chart("sub", configMap("sub", "{{ .Values.x }} {{ .Values.gone | default `null` }}"))
	p.write("charts/sub/values.yaml", "{gone: chart}\n")
	p.write("prod.yaml", "{b: file, c: file}\n")
	p.workloads("app: {wait: false, helm: {chart: ./charts/app, valuesFiles: [prod.yaml], " +
		"values: {c: inline, gone: null, flag: yes, sub: {x: 1, gone: }}}}")
	p.belay(0, "deploy")
	require.Regexp(t, `app\s.*\sdeployed\s+app-1.0.0`, p.helm("list"))
	require.Equal(t, "chart file inline null bool", p.get("configmap/values", ".data.key"))
	require.Equal(t, "1 null", p.get("configmap/sub", ".data.key"))
	require.Equal(t, "1", p.get("configmap/hook", ".data.revision"))
	require.NoDirExists(t, p.path("charts/app/charts"))
	p.belay(0, "plan")
	p.belay(0, "refresh")

	p.edit("charts/app/templates/all.yaml", configMap("old", "x"), configMap("new", "x"))
	p.edit("charts/app/templates/all.yaml", "{{ .Values.a }}", "edited")
	plan := p.belay(2, "plan", "--out", "saved")
	require.Equal(t, []string{
		"create ConfigMap/new", "delete ConfigMap/old", "replace ConfigMap/hook", "update ConfigMap/values", "update Release/app",
	}, plan.changes())
	require.Contains(t, string(plan.fields("ConfigMap", "values")["data.key"].New), "edited")
	p.fails(4, result.ReasonMaxDeletes, "deploy --max-deletes 0", "ConfigMap/$NS/old")
	p.belay(0, "deploy", "--plan", "saved")
	require.Equal(t, "2", p.get("configmap/hook", ".data.revision"))
	require.Empty(t, p.get("configmap/old", ".metadata.name"))

	p.follow(p.fails(4, result.ReasonProtected, "destroy", "PersistentVolumeClaim/$NS/data"))
	require.Empty(t, p.helm("list", "--all", "--short"))
	require.Empty(t, p.uids("secrets,pvc"))
}

// serveRegistry serves one chart, remote 1.10.0, as a chart repository and as an OCI registry.
func serveRegistry(p *project, password string) string {
	p.chart("remote", configMap("{{ .Release.Name }}", "{{ .Chart.Version }}"))
	p.helm("package", "charts/remote", "--version", "1.10.0")
	archive, config := p.read("remote-1.10.0.tgz"), `{"name":"remote","version":"1.10.0","apiVersion":"v2"}`
	digest := func(content string) string { return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(content))) }
	manifest := fmt.Sprintf(`{"schemaVersion":2,`+
		`"config":{"mediaType":"application/vnd.cncf.helm.config.v1+json","digest":%q,"size":%d},`+
		`"layers":[{"mediaType":"application/vnd.cncf.helm.chart.content.v1.tar+gzip","digest":%q,"size":%d}]}`,
		digest(config), len(config), digest(archive), len(archive))
	index := fmt.Sprintf(`{"schemaVersion":2,"manifests":[{"mediaType":%q,"digest":%q,"size":%d}]}`,
		ocispec.MediaTypeImageManifest, digest(manifest), len(manifest))
	files := map[string]string{
		"/v2/charts/remote/manifests/1.9.0": index, "/v2/charts/remote/manifests/" + digest(index): index,
		"/index.yaml": "apiVersion: v1\nentries:\n  remote:\n" +
			"  - {name: remote, version: 1.1.0, urls: [none.tgz]}\n  - {name: remote, version: 1.10.0, urls: [remote.tgz]}\n",
		"/remote.tgz": archive, "/v2/charts/remote/tags/list": `{"tags":["1.10.0"]}`,
		"/v2/charts/remote/manifests/1.10.0": manifest, "/v2/charts/remote/manifests/" + digest(manifest): manifest,
		"/v2/charts/remote/blobs/" + digest(config): config, "/v2/charts/remote/blobs/" + digest(archive): archive,
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		content, found := files[r.URL.Path]
		if _, given, _ := r.BasicAuth(); given != password {
			w.Header().Set("WWW-Authenticate", `Basic realm="charts"`)
			w.WriteHeader(http.StatusUnauthorized)
		} else if !found {
			http.NotFound(w, r)
		} else {
			w.Header().Set("Content-Type", ocispec.MediaTypeImageManifest)
			if content == index {
				w.Header().Set("Content-Type", ocispec.MediaTypeImageIndex)
			}
			w.Header().Set("Docker-Content-Digest", digest(content))
			w.Header().Set("Content-Length", fmt.Sprint(len(content)))
			_, _ = fmt.Fprint(w, content)
		}
	}))
	p.t.Cleanup(server.Close)
	return strings.TrimPrefix(server.URL, "http://")
}

func TestChartSources(t *testing.T) {
	p := newProject(t)
	open, closed := serveRegistry(p, ""), serveRegistry(p, "CANARY-registry")
	const login = "usernameEnv: CHART_USER, passwordEnv: CHART_PASSWORD"
	p.chart("parent", "")
	p.write("charts/parent/Chart.yaml", "apiVersion: v2\nname: parent\nversion: 1.0.0\n"+
		"dependencies: [{name: remote, version: ^1.2, repository: 'http://"+open+"'}]\n")
	p.workloads("archive: {helm: {chart: remote-1.10.0.tgz}}", "parent: {helm: {chart: charts/parent}}",
		"repo: {helm: {chart: remote, repo: 'http://"+open+"', version: 1.10}}",
		"private-repo: {helm: {chart: remote, repo: 'http://"+closed+"', "+login+"}}",
		"oci: {helm: {chart: 'oci://"+open+"/charts/remote'}}",
		"private-oci: {helm: {chart: 'oci://"+closed+"/charts/remote', version: 1.10.0, "+login+"}}",
		"under-an-index: {helm: {chart: 'oci://"+closed+"/charts/remote:1.9.0', "+login+"}}")
	p.env = append(p.env, "CHART_USER=me", "CHART_PASSWORD=wrong")
	p.fails(7, result.ReasonInput, "deploy", "belay.yaml:10", "belay.yaml:12", "401")
	p.env = append(p.env, "CHART_PASSWORD=CANARY-registry")
	p.belay(0, "deploy")
	require.Equal(t, strings.TrimSpace(strings.Repeat("1.10.0 ", 7)), p.get("configmaps", ".items[*].data.key"))
	require.NotContains(t, p.read(stateFile), "CANARY")
}

func TestAdoptAReleaseThatHelmInstalled(t *testing.T) {
	p := newProject(t)
	p.chart("app", configMap("a", "{{ .Values.key }}"))
	p.helm("install", "app", "charts/app", "--set", "key=old")
	uids := p.uids("configmaps")
	p.workloads("app: {helm: {chart: charts/app, values: {key: new}}}")
	p.follow(p.fails(4, result.ReasonNotOwned, "deploy", "Release/$NS/app"))
	require.Equal(t, uids, p.uids("configmaps"))
	require.Equal(t, "new", p.get("configmap/a", ".data.key"))

	p.helm("rollback", "app", "1")
	p.belay(2, "drift")
	p.belay(0, "deploy")
	require.Equal(t, "new", p.get("configmap/a", ".data.key"))

	p.edit("belay.yaml", "project: $NS", "project: rival")
	p.fails(4, result.ReasonOtherStack, "deploy --adopt", "$NS/dev")
	p.edit("belay.yaml", "project: rival", "project: $NS")
	p.helm("uninstall", "app")
	require.Equal(t, []string{"drop Release/app"}, p.belay(0, "refresh").changes())
}

func TestChartBringsTheCRD(t *testing.T) {
	p := newProject(t)
	p.chart("operator", widget("own", "v1"))
	p.write("charts/operator/crds/crd.yaml", crd("v1"))
	p.write("k8s/all.yaml", widget("ours", "v1"))
	p.workloads("operator: {helm: {chart: charts/operator}}", "app: {manifests: [k8s/]}")
	require.Contains(t, p.belay(2, "plan").changes(), "create Widget/ours")
	p.belay(0, "deploy")
	require.Len(t, p.uids("widgets.$NS.example"), 2)
	p.belay(0, "plan")
	p.belay(0, "drift")
}

func TestDestroyOfReleasesThatHoldACRDAndItsInstance(t *testing.T) {
	p := newProject(t)
	p.chart("crds", crd("v1"))
	p.chart("app", widget("w", "v1"))
	p.workloads("crds: {helm: {chart: charts/crds}}", "app: {helm: {chart: charts/app}, dependsOn: [crds]}")
	p.belay(0, "deploy")
	p.follow(p.fails(4, result.ReasonProtected, "destroy", "Widget/$NS/w"))
	require.Empty(t, p.helm("list", "--all", "--short"))
	require.Len(t, p.entries(), 2)
}

func TestTwentyReleasesSideBySide(t *testing.T) {
	p := newProject(t)
	kinds := []struct{ path, manifest string }{
		{"/api/v1/namespaces/$NS/configmaps", configMap("NAME", "a")},
		{"/apis/apps/v1/namespaces/$NS/deployments", deployment("NAME", "shop")},
		{"/apis/rbac.authorization.k8s.io/v1/namespaces/$NS/roles", strings.Replace(role, "reader", "NAME", 1)},
		{"/apis/networking.k8s.io/v1/namespaces/$NS/networkpolicies",
			"---\n{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: NAME}, spec: {podSelector: {}}}\n"},
		{"/apis/policy/v1/namespaces/$NS/poddisruptionbudgets",
			"---\n{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: NAME}, spec: {maxUnavailable: 1}}\n"},
	}
	var workloads []string
	for i := range 20 {
		name := fmt.Sprint("r", i)
		p.chart(name, strings.ReplaceAll(kinds[i%5].manifest+kinds[(i+1)%5].manifest, "NAME", name))
		workloads = append(workloads, fmt.Sprintf("%s: {wait: false, helm: {chart: charts/%s}}", name, name))
	}
	p.workloads(workloads...)
	for range 2 {
		// No release gets past its first write until all twenty are there.
		waiting := make(chan struct{}, 100)
		_, release := p.holdAt(func(r *http.Request) bool {
			first := r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/secrets")
			if first {
				waiting <- struct{}{}
			}
			return first
		})
		deploy := p.launch("deploy")
		eventually(t, "twenty installs at once", func() bool { return len(waiting) == 20 })
		release()
		require.Len(t, deploy.expect(0).Changes, 60)
		require.Len(t, strings.Fields(p.helm("list", "--short")), 20)
		p.belay(0, "destroy")
	}
	requests := p.proxy.Take()
	for _, kind := range kinds {
		path, seen := p.expand(kind.path), 0
		resource := regexp.MustCompile(path[strings.LastIndex(path, "/"):] + `(/|$)`)
		for _, r := range requests {
			if resource.MatchString(r.Path) {
				require.True(t, strings.HasPrefix(r.Path, path), "%s %s", r.Method, r.Path)
				seen++
			}
		}
		require.Positive(t, seen)
	}
}

// TestAReleaseGoesBackToHelm follows docs/helm.md.
func TestAReleaseGoesBackToHelm(t *testing.T) {
	for _, helm := range []string{"helm", "helm@4"} {
		t.Run(helm, func(t *testing.T) {
			p := newProject(t)
			role := "---\napiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: $NS}\n"
			twoKeys := strings.Replace(configMap("a", "1"), `"}`, `", old: x}`, 1)
			p.chart("app", role+deployment("web", "shop:1")+configMap("goes", "1")+twoKeys)
			p.tool(helm, "install", "app", "charts/app")
			p.write("rest.yaml", configMap("rest", "1"))
			p.workloads("app: {helm: {chart: charts/app}}", "rest: {manifests: [rest.yaml]}")
			p.edit("charts/app/templates/all.yaml", "shop:1", "shop:2")
			p.belay(0, "deploy", "--adopt")
			uid := p.liveUID("deployment/web")

			p.belay(0, "forget", "--only", "app")
			p.workloads("rest: {manifests: [rest.yaml]}")
			p.chart("app", role+deployment("web", "shop:3")+configMap("a", "2"))
			p.tool(helm, "upgrade", "app", "charts/app")
			require.Equal(t, "shop:3", p.get("deployment/web", imagePath))
			require.JSONEq(t, `{"key": "2"}`, p.get("configmap/a", ".data"))
			require.Empty(t, p.liveUID("configmap/goes"))
			require.Empty(t, p.belay(0, "plan").Warnings)

			p.write("stale.yaml", p.read("belay.yaml")+"      app: {helm: {chart: charts/app}}\n")
			p.fails(4, result.ReasonNotOwned, "deploy -f stale.yaml")

			if helm == "helm@4" {
				p.edit("charts/app/templates/all.yaml", "replicas: 1", "replicas: 2")
				p.tool(helm, "upgrade", "app", "charts/app", "--server-side=true", "--force-conflicts")
				require.Equal(t, "2", p.get("deployment/web", ".spec.replicas"))
			}
			p.belay(0, "destroy")
			require.Equal(t, uid, p.liveUID("deployment/web"))
			p.tool(helm, "uninstall", "app")
			require.Empty(t, p.liveUID("deployment/web"))
		})
	}
}
