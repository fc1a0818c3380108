package e2e_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/e2e/cluster"
	"github.com/belay/belay/e2e/proxy"
	"github.com/belay/belay/orchestrator/result"
)

// newReleases is a program with the Releases in releases.json, all of the chart app.
func newReleases(t *testing.T, releases, templates string) *project {
	p := newProgram(t, "idioms:releases:1")
	p.write("releases.json", releases)
	p.chart("app", templates)
	return p
}

func refusePatchOf(path string) proxy.Fault {
	return func(w http.ResponseWriter, r *http.Request) bool {
		patches := r.Method == http.MethodPatch && !r.URL.Query().Has("dryRun")
		return patches && strings.HasSuffix(r.URL.Path, path) && proxy.Page(http.StatusForbidden)(w, r)
	}
}

func TestTenReleasesOfWhichOneRequestFails(t *testing.T) {
	releases := func(v string) string {
		var all []string
		for i := range 10 {
			all = append(all, fmt.Sprintf(`"r%d": {"v": %q}`, i, v))
		}
		return "{" + strings.Join(all, ",") + "}"
	}
	p := newReleases(t, releases("a"), configMap("{{ .Release.Name }}", "{{ .Values.v }}"))

	var refused atomic.Bool
	p.proxy.Inject(func(w http.ResponseWriter, r *http.Request) bool {
		creates := r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/configmaps")
		return creates && !refused.Swap(true) && proxy.Page(http.StatusForbidden)(w, r)
	})
	p.belay(1, "deploy")
	p.belay(0, "deploy")
	require.Equal(t, strings.Repeat("a", 10), strings.ReplaceAll(p.get("configmaps", ".items[*].data.key"), " ", ""))

	p.write("releases.json", releases("b"))
	p.proxy.Inject(refusePatchOf("/configmaps/r4"))
	p.belay(1, "deploy")
	p.proxy.Inject(nil)
	p.belay(0, "refresh")
	require.Contains(t, p.belay(2, "plan", "--out", "saved").stdout, "mends a release that is failed")
	p.belay(0, "deploy", "--plan", "saved")
	require.Equal(t, strings.Repeat("b", 10), strings.ReplaceAll(p.get("configmaps", ".items[*].data.key"), " ", ""))
	require.Len(t, strings.Fields(p.helm("list", "--deployed", "--short")), 10)
	p.belay(0, "plan")
}

func TestAReleaseThatRolledItselfBackIsRetried(t *testing.T) {
	p := newReleases(t, `{"atomic": {"a": 1}}`, configMap("cm", "{{ .Values.added }}")+
		"{{ if .Values.added }}\n"+hookJob("check", "{{ .Files.Get `image` }}", "post-upgrade", "")+"{{ end }}")
	p.belay(0, "deploy")

	p.write("charts/app/image", cluster.ImageFails)
	p.write("releases.json", `{"atomic": {"a": 1, "added": "new"}}`)
	p.belay(1, "deploy")
	require.Contains(t, p.helm("list"), "deployed")

	p.write("charts/app/image", "good")
	p.belay(0, "deploy")
	require.Equal(t, "new", p.get("configmap/cm", ".data.key"))
}

func TestAReleaseThatIsUnreadyOrWasLeftPendingIsRetried(t *testing.T) {
	p := newReleases(t, `{"app": {}}`, deployment("web", cluster.ImageNeverPulled))
	deploy := p.launch("deploy")
	eventually(t, "Helm is waiting", func() bool { return len(p.uids("deployments")) == 1 })
	killRun(p, deploy)
	require.Contains(t, p.helm("list", "--all"), "pending-install")

	require.Equal(t, []string{"update Release/app"}, p.belay(1, "deploy").changes())
	p.chart("app", deployment("web", "good"))
	p.belay(0, "deploy")
	require.Equal(t, "good", inventoryOf(p)["Deployment/web"].value)
}

func TestDriftInAReleaseIsMended(t *testing.T) {
	p := newReleases(t, `{"app": {"v": "a"}}`,
		configMap("cm", "{{ .Values.v }}")+secret("creds", "{{ randAlphaNum 20 }}")+widget("w", "v1"))
	p.write("charts/app/crds/crd.yaml", crd("v1"))
	p.belay(0, "deploy")
	password := inventoryOf(p)["Secret/creds"].value
	drift := func() {
		p.kubectl("patch", "widgets.$NS.example/w", "--type=merge", "--patch", "spec: {size: 9}")
		p.kubectl("patch", "configmap/cm", "--patch", "data: {key: by-hand}")
		p.kubectl("delete", "secret/creds")
	}

	drift()
	p.belay(2, "drift")
	require.Equal(t, []string{"create Secret/creds", "update ConfigMap/cm", "update Widget/w"}, p.belay(0, "deploy").changes())
	require.Equal(t, password, inventoryOf(p)["Secret/creds"].value)
	p.belay(0, "drift")

	drift()
	p.write("releases.json", `{"app": {"v": "b"}}`)
	p.belay(0, "deploy")
	require.Equal(t, "1 b", p.get("widgets.$NS.example/w", ".spec.size")+" "+p.get("configmap/cm", ".data.key"))

	p.helm("rollback", "app", "1")
	p.belay(0, "deploy")
	require.Equal(t, "b", p.get("configmap/cm", ".data.key"))
	p.belay(0, "drift")
}

func TestThePlanAndTheGateSeeInsideARelease(t *testing.T) {
	database := strings.NewReplacer("kind: Deployment", "kind: StatefulSet", "replicas: 1", "replicas: 0").
		Replace(deployment("db", "db"))
	p := newReleases(t, `{"app": {"v": "a", "disk": true}}`, configMap("cm", "{{ .Values.v }}")+configMap("same", "a")+
		configMap("drawn", "{{ randAlphaNum 20 }}")+hookJob("migrate", "db", "pre-upgrade", "")+
		"{{ if .Values.disk }}\n"+database+"{{ end }}\n")
	p.helm("install", "app", "charts/app", "--set", "v=old,disk=true")
	uids := p.uids("configmaps,statefulsets")
	p.follow(p.fails(4, result.ReasonNotOwned, "deploy", "Release/$NS/app", "--adopt"))
	require.Equal(t, uids, p.uids("configmaps,statefulsets"))
	require.Equal(t, "a", p.get("configmap/cm", ".data.key"))
	p.belay(0, "plan")

	p.write("releases.json", `{"app": {"v": "b"}}`)
	refusal := p.fails(4, result.ReasonProtected, "deploy", "StatefulSet/$NS/db")
	require.Equal(t, []string{"delete StatefulSet/db", "replace Job/migrate", "update ConfigMap/cm", "update Release/app"},
		refusal.changes())
	require.JSONEq(t, `"b"`, string(refusal.fields("ConfigMap", "cm")["data.key"].New))
	require.Equal(t, "a", p.get("configmap/cm", ".data.key"))

	p.belay(2, "plan", "--allow-delete", "StatefulSet/$NS/db", "--max-deletes", "1", "--out", "saved")
	for _, c := range p.belay(0, "deploy", "--plan", "saved").Changes {
		require.Equal(t, result.ResultApplied, c.Result, c.Name)
	}
	require.Empty(t, p.uids("statefulsets"))
}

func TestAProgramsReleaseShowsItsChartAndAtFirstItsNotes(t *testing.T) {
	p := newReleases(t, `{"app": {"v": "a"}}`,
		`{{ $_ := set .Values "drawn" (randAlphaNum 20) }}`+"\n"+configMap("cm", "{{ .Values.v }}{{ .Values.drawn }}"))
	p.write("charts/app/templates/NOTES.txt", "Welcome to {{ .Release.Name }}. Use {{ .Values.drawn }}")
	chartOf := func(changes []result.Change) *result.Chart {
		return changes[slices.IndexFunc(changes, func(c result.Change) bool { return c.Kind == "Release" })].Chart
	}

	installed := chartOf(p.belay(0, "deploy").Changes)
	require.Equal(t, "Welcome to app. Use [secret]", installed.Notes)
	p.write("releases.json", `{"app": {"v": "b"}}`)
	require.Equal(t, &result.Chart{Name: "app", From: installed.To, To: installed.To}, chartOf(p.belay(0, "deploy").Changes))
}

func TestAChartsSkippedHooksGetAWarning(t *testing.T) {
	p := newProgram(t, "idioms:chart:1")
	p.chart("app", configMap("{{ .Release.Name }}", "a")+hookJob("migrate", "db", "pre-install", "")+
		hookJob("test", "db", "test", ""))
	warnings := strings.Join(p.belay(2, "plan").Warnings, "\n")
	require.Contains(t, warnings,
		p.expand("the Chart chart leaves out these Helm hooks, which a Release would run:\n  - Job/$NS/migrate"))
	require.NotContains(t, warnings, "/test")
}

func TestAnEditedLocalChartIsUpgraded(t *testing.T) {
	p := newReleases(t, `{"web": {}}`, configMap("web", "a"))
	p.write("charts/app/values.yaml", "unused: 1")
	p.belay(0, "deploy")
	p.belay(0, "plan")

	p.chart("app", configMap("web", "b"))
	require.Contains(t, p.belay(0, "deploy").changes(), "update ConfigMap/web")
	require.Equal(t, "b", p.get("configmap/web", ".data.key"))
}
