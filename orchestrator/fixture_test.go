package orchestrator_test

import (
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/cluster/clustertest"
	"github.com/belay/belay/internal/store/bucket/buckettest"
	"github.com/belay/belay/orchestrator"
)

// The fixture runs verbs on a fake cluster, engine, backend and clock. Its helpers have the names of those in e2e.
//
//	func TestSomething(t *testing.T) {
//		forSources(t, everySource(), func(t *testing.T, p *project) {
//			p.declare(configMap("a", "1"))
//			p.belay(0, "deploy")
//			p.patch("configmap/a", "data: {key: edited}")
//			require.Equal(t, []string{"changed ConfigMap/a"}, p.belay(2, "drift").changes())
//		})
//	}

// namespace is that of the stack shop/dev, which each project has.
const namespace = "shop"

const kubeconfig = `{apiVersion: v1, kind: Config, clusters: [{name: local, cluster: {server: "` + clustertest.Host + `"}}],
  contexts: [{name: local, context: {cluster: local}}]}`

func TestMain(m *testing.M) {
	debug.SetGCPercent(800) // A run makes much garbage, and keeps little.
	m.Run()
}

// project is a user's folder, with the cluster and the backend of its stack.
type project struct {
	folder
	admin
	t       *testing.T
	backend *buckettest.Memory
	source  source
	// options are those of each run. Set Program here.
	options orchestrator.Options
	// fault, if set, sees the requests of each run that is started while it is.
	fault interceptor
}

// scenario runs a test in a bubble, where waiting takes no time. The stack has the manifests in k8s/.
func scenario(t *testing.T, test func(*testing.T, *project)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		test(t, newProject(t, newAdmin(t)))
		time.Sleep(time.Hour) // A goroutine that is still there afterwards has leaked, which fails the test.
	})
}

func newProject(t *testing.T, cluster admin) *project {
	p := &project{t: t, folder: folder{t: t, dir: t.TempDir()}, admin: cluster, backend: &buckettest.Memory{}, source: asManifests}
	p.options.Env = []string{"USER=tester", "GITHUB_SHA=c0ffee"}
	p.write("kubeconfig", kubeconfig)
	p.workloads("app: {manifests: [k8s/]}")
	return p
}

// elsewhere returns a project of the given name, with a folder and a backend of its own, in the same namespace.
func (p *project) elsewhere(name string) *project {
	other := newProject(p.t, p.admin)
	other.edit("belay.yaml", "project: shop", "project: "+name)
	return other
}

// source is one way to declare objects. A promise holds for all of them alike.
type source string

const (
	asManifests source = "manifests"
	asProgram   source = "program"
	asRelease   source = "release"
)

func everySource() []source { return []source{asManifests, asProgram, asRelease} }

// forSources runs a scenario once for each source.
func forSources(t *testing.T, sources []source, test func(*testing.T, *project)) {
	t.Parallel()
	for _, from := range sources {
		t.Run(string(from), func(t *testing.T) {
			scenario(t, func(t *testing.T, p *project) {
				p.use(from)
				test(t, p)
			})
		})
	}
}

// use writes belay.yaml anew, for the source that declare is to go by.
func (p *project) use(from source) {
	p.source = from
	switch from {
	case asManifests:
		p.workloads("app: {manifests: [k8s/]}")
	case asProgram:
		p.stack("")
	case asRelease:
		p.workloads("app: {helm: {chart: charts/app}}")
	}
}

// declare makes these the stack's only objects.
func (p *project) declare(manifests string) {
	switch p.source {
	case asManifests:
		p.write("k8s/all.yaml", manifests)
	case asProgram:
		p.options.Program = programOf(parse(p.t, manifests))
	case asRelease:
		p.chart("app", manifests)
	}
}

// deployConfigMaps deploys cm-0 and so on, each with the value "a".
func (p *project) deployConfigMaps(count int) {
	p.declare(configMaps(0, count, "a"))
	p.belay(0, "deploy")
}

// deploysAndSettles requires that one deploy is enough.
func (p *project) deploysAndSettles() {
	p.t.Helper()
	p.belay(0, "deploy")
	p.belay(0, "plan")
	p.belay(0, "drift")
}

// folder holds a project's files.
type folder struct {
	t   *testing.T
	dir string
}

func (f folder) path(name string) string { return filepath.Join(f.dir, name) }

func (f folder) write(name, content string) {
	require.NoError(f.t, os.MkdirAll(filepath.Dir(f.path(name)), 0o700))
	require.NoError(f.t, os.WriteFile(f.path(name), []byte(content), 0o600))
}

func (f folder) read(name string) string {
	content, err := os.ReadFile(f.path(name))
	require.NoError(f.t, err)
	return string(content)
}

func (f folder) edit(name, from, to string) {
	f.t.Helper()
	require.Contains(f.t, f.read(name), from)
	f.write(name, strings.ReplaceAll(f.read(name), from, to))
}

func (f folder) remove(name string) { require.NoError(f.t, os.RemoveAll(f.path(name))) }

func (f folder) chart(name, templates string) {
	f.write("charts/"+name+"/Chart.yaml", "apiVersion: v2\nname: "+name+"\nversion: 1.0.0\n")
	f.write("charts/"+name+"/templates/all.yaml", templates)
}

// workloads writes belay.yaml with the given workloads, each on one line.
func (f folder) workloads(lines ...string) {
	f.stack("workloads:\n      " + strings.Join(lines, "\n      "))
}

func (f folder) stack(settings string) {
	f.write("belay.yaml", "project: shop\nstacks:\n  dev:\n    cluster: {kubeconfig: kubeconfig, context: local}\n"+
		"    namespace: "+namespace+"\n    "+settings+"\n")
}

// addStack declares another, with a namespace of its name.
func (f folder) addStack(name, settings string) {
	f.write("belay.yaml", f.read("belay.yaml")+"  "+name+":\n    cluster: {kubeconfig: kubeconfig, context: local}\n"+
		"    namespace: "+strings.Replace(name, "pr-*", "${stack}", 1)+"\n    "+settings+"\n")
}

// set adds a setting to the stack, and setTop to the config.
func (f folder) set(line string) { f.edit("belay.yaml", "  dev:\n", "  dev:\n    "+line+"\n") }

func (f folder) setTop(line string) { f.write("belay.yaml", line+"\n"+f.read("belay.yaml")) }

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(100 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "never happened: %s", what)
	}
}
