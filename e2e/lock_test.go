package e2e_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/orchestrator/result"
)

// chartRepository serves the project's folder repo as a chart repository.
type repository struct {
	url     string
	down    atomic.Bool
	indexes atomic.Int32
}

func chartRepository(p *project) *repository {
	repo, files := &repository{}, http.FileServer(http.Dir(p.path("repo")))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "index.yaml") {
			repo.indexes.Add(1)
		}
		if repo.down.Load() {
			http.Error(w, "down", http.StatusBadGateway)
			return
		}
		files.ServeHTTP(w, r)
	}))
	p.t.Cleanup(server.Close)
	repo.url = server.URL
	return repo
}

// publish puts a version of the chart app in the repository.
func publish(p *project, version, templates string) {
	p.chart("app", templates)
	p.helm("package", "charts/app", "--version", version, "--destination", "repo")
	p.helm("repo", "index", "repo")
	p.remove("charts")
}

func TestALockHoldsChartsAndOutlastsTheirRepository(t *testing.T) {
	p := newProject(t)
	repo := chartRepository(p)
	p.workloads("a: {helm: {chart: app, repo: "+repo.url+"}}", "b: {helm: {chart: app, repo: "+repo.url+"}}")
	publish(p, "1.0.0", configMap("{{ .Release.Name }}", "1"))

	p.belay(2, "plan")
	require.EqualValues(t, 1, repo.indexes.Load())
	repo.down.Store(true)
	p.fails(1, result.ReasonRepository, "plan")
	repo.down.Store(false)

	p.belay(0, "lock")
	publish(p, "2.0.0", configMap("{{ .Release.Name }}", "2"))
	repo.down.Store(true)
	require.Empty(t, p.belay(0, "deploy").warnings())
	require.Equal(t, "1 1", p.get("configmaps", ".items[*].data.key"))
	repo.down.Store(false)

	publish(p, "1.0.0", configMap("{{ .Release.Name }}", "forged"))
	p.env = append(p.env, "XDG_CACHE_HOME="+p.path("another-machine"))
	p.follow(p.fails(4, result.ReasonLockMismatch, "deploy", "sha256:"))
	p.belay(0, "deploy")
	require.Equal(t, "2 2", p.get("configmaps", ".items[*].data.key"))

	p.edit("belay.yaml", "chart: app,", "chart: app, version: 1.0.0,")
	p.fails(4, result.ReasonLockMismatch, "plan", "belay lock")
}

func TestInitFromTheClusterAdoptsWithoutAChange(t *testing.T) {
	p := newProject(t)
	repo := chartRepository(p)
	publish(p, "1.2.0", configMap("cm", "{{ .Values.db.host }}")+secret("creds", "{{ .Values.db.password }}"))
	p.helm("install", "shop", "repo/app-1.2.0.tgz", "--set", "db.host=db.example,db.password=CANARY-password")
	publish(p, "2.0.0", configMap("cm", "newer"))
	p.remove("belay.yaml")
	p.env = append(p.env, "KUBECONFIG="+p.path("kubeconfig"))
	before := p.uids("configmaps,secrets")

	asked := p.start(p.binary, "init", "--from-cluster", "--namespace", "$NS", "--project", "$NS").expect(0)
	require.Contains(t, asked.stdout, "Which repository has app 1.2.0?")
	requireNoCanary(t, "what is committed", asked.stdout+p.read("belay.yaml")+p.read("values/shop.values.yaml"))
	require.Contains(t, p.read("values/.gitignore"), "*.secret.yaml")
	p.fails(7, result.ReasonInput, "plan", "belay.yaml:", "CHOOSE-A-REPOSITORY")

	p.edit("belay.yaml", "CHOOSE-A-REPOSITORY", repo.url)
	require.Equal(t, []string{"adopt Release/shop"}, p.belay(0, "deploy", "--adopt").changes())
	require.Equal(t, before, p.uids("configmaps,secrets"))
	require.Equal(t, "db.example", p.get("configmap/cm", ".data.key"))
	p.belay(0, "plan")
}
