package e2e_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/cluster/clustertest"
)

// tab is one of a headless Chromium, which reaches nothing but the reports that it is given.
type tab struct {
	t *testing.T
	// ctx is the browser's, which chromedp takes with each action.
	ctx context.Context
}

func openTab(t *testing.T) tab {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.NoSandbox, chromedp.WindowSize(1280, 800),
		chromedp.WSURLReadTimeout(2*time.Minute), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	allocated, closeBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(allocated)
	t.Cleanup(func() { closeTab(); closeBrowser() })

	b := tab{t: t, ctx: ctx}
	b.do(chromedp.EmulateViewport(1280, 800))
	return b
}

func (b tab) do(actions ...chromedp.Action) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Run(b.ctx, actions...))
}

// show opens a report. With BELAY_SCREENSHOTS set to a folder, it saves there what a reader sees first.
func (b tab) show(name, page string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, page) }))
	b.t.Cleanup(server.Close)
	b.do(chromedp.Navigate(server.URL))
	b.photograph(name)
}

func (b tab) photograph(name string) {
	if dir := os.Getenv("BELAY_SCREENSHOTS"); dir != "" {
		var picture []byte
		b.do(chromedp.CaptureScreenshot(&picture))
		require.NoError(b.t, os.WriteFile(filepath.Join(dir, name+".png"), picture, 0o600))
	}
}

// texts returns that of each element which a reader can see, and with inView, without scrolling.
func (b tab) texts(selector string, inView bool) (texts []string) {
	b.do(chromedp.Evaluate(fmt.Sprintf(`[...document.querySelectorAll(%q)].filter((e) => {
		const box = e.getBoundingClientRect();
		return e.checkVisibility() && (!%t || box.top >= 0 && box.top < innerHeight - 10);
	}).map((e) => e.innerText.replace(/\s+/g, " ").trim())`, selector, inView), &texts))
	return texts
}

// expectChanges waits until just so many are listed.
func (b tab) expectChanges(count int) {
	b.t.Helper()
	eventually(b.t, fmt.Sprint(count, " changes"), func() bool { return len(b.texts(".entry", false)) == count })
}

func (b tab) run(script string) { b.do(chromedp.Evaluate(script+"; true", new(bool))) }

func (b tab) click(selector string) { b.do(chromedp.Click(selector, chromedp.ByQuery)) }

func (b tab) find(words string) {
	b.run(`location.hash = ""`)
	eventually(b.t, "no filter", func() bool { return len(b.texts("#clear", false)) == 0 })
	b.do(chromedp.SendKeys("[name=find]", words, chromedp.ByQuery))
}

func htmlOf(p *project, code int, verb string, flags ...string) string {
	return p.start(p.binary, append([]string{verb, "--yes", "--output", "html"}, flags...)...).expect(code).stdout
}

// eightCharts has each chart's version 2 restart two Deployments and delete a ConfigMap. That of pg also deletes a claim.
func eightCharts(p *project, version string) {
	var workloads []string
	for _, name := range []string{"api", "cache", "mail", "pg", "pgbouncer", "queue", "search", "web"} {
		image := "example.com/team/" + name + ":" + version + "@sha256:" + strings.Repeat(version, 64)
		templates := deployment(name+"-a", image) + deployment(name+"-b", image) +
			hookConfigMap(name+"-hook", "pre-install,pre-upgrade", "")
		for i := range 6 {
			templates += configMap(fmt.Sprint(name, "-", i, ", labels: {helm.sh/chart: v", version, "}"), "restart delete pg")
		}
		if version == "1" {
			templates += configMap(name+"-old", "1")
		}
		if version == "1" && name == "pg" {
			templates += "---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: pg-data}, " +
				"spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}\n"
		}
		p.chart(name, templates)
		workloads = append(workloads, name+": {wait: false, helm: {chart: charts/"+name+", secretValuesFiles: []}}")
	}
	p.workloads(workloads...)
}

func TestBrowserOnARefusedPlan(t *testing.T) {
	p := newProject(t)
	eightCharts(p, "1")
	p.belay(0, "deploy")
	eightCharts(p, "2")
	b := openTab(t)
	b.show("refused", htmlOf(p, 4, "plan", "dev"))

	require.Equal(t, []string{"Total 9 16 48 8 8"}, b.texts("tfoot tr", true))
	require.Contains(t, b.texts("tbody tr", true), "pg 2 2 6 1 1 chart pg 1.0.0 pg:1 -> pg:2")
	require.Regexp(t, "^delete PersistentVolumeClaim/.*/pg-data .* refused", b.texts(".entry", true)[0])

	for words, count := range map[string]int{"restart": 16, "delete": 9, "pg": 12, "pg delete": 2, "hook": 8} {
		b.find(words)
		b.expectChanges(count)
	}
	b.find("web-3")
	require.Len(t, b.texts(".entry", true), 1, "what was folded is in view")
	b.find("")
	b.click("#unfold")
	require.Empty(t, b.texts("details:not([open])", false))
	b.do(chromedp.Reload())
	require.Empty(t, b.texts("details:not([open])", false), "the address has the folds")

	b.click(`a[href="#change=restart&stack=dev&workload=pg"]`)
	b.expectChanges(2)
	b.photograph("filtered")
	b.do(chromedp.Reload())
	b.expectChanges(2)
	var chosen string
	b.do(chromedp.Value("[name=workload]", &chosen, chromedp.ByQuery))
	require.Equal(t, "pg", chosen)

	b.click(".entry:not([hidden]) > .link")
	eventually(t, "all is back", func() bool { return len(b.texts(".overview", false)) == 1 })
	b.do(chromedp.Reload())
	require.Contains(t, b.texts(".entry:target", true)[0], "pg-a")
	b.run("history.back()")
	b.expectChanges(2)

	b.do(chromedp.EmulateViewport(375, 700))
	b.photograph("phone")
	var isApart, fits bool
	b.do(chromedp.Evaluate(`((old) => old.getBoundingClientRect().bottom <= old.nextElementSibling.getBoundingClientRect().top + 1)(
		document.querySelector(".entry:not([hidden]) del"))`, &isApart))
	b.do(chromedp.Evaluate("document.documentElement.scrollWidth <= innerWidth", &fits))
	require.True(t, isApart && fits, "the old value is above the new one, and the page fits")

	b.run(`document.querySelector(".entry:not([hidden]) > .link").focus()`)
	for range 5 {
		b.do(chromedp.KeyEvent(kb.Tab, chromedp.KeyModifiers(input.ModifierShift)))
		require.Len(t, b.texts(":focus", true), 1)
	}
}

func TestBrowserOnEachEndOfADeploy(t *testing.T) {
	p := newProject(t)
	p.env = append(p.env, "GITHUB_SHA=c0ffee")
	declare := func(value, image string) { p.write("k8s/all.yaml", configMap("a", value)+deployment("web", image)) }
	b := openTab(t)

	declare("<script>document.body.remove()</script>", "shop:1")
	b.show("allowed", htmlOf(p, 2, "plan", "dev"))
	require.Contains(t, b.texts(".stack > summary", true)[0], "the guards allow it")
	b.show("applied", htmlOf(p, 0, "deploy", "dev"))
	require.Subset(t, b.texts("dl > div", true), []string{"Commit c0ffee", "Revision 1"})
	require.Regexp(t, `Started 20\d\d-.*Cluster https://127`, b.texts("dl", true)[0])
	require.Equal(t, []string{"applied", "applied"}, b.texts(".tag", true))

	declare("2", clustertest.ImageNeverPulled)
	b.show("undone", htmlOf(p, 1, "deploy", "dev", "--timeout", "5s", "--undo-on-failure"))
	require.Contains(t, b.texts(".stack > summary", true)[0], "undone, back at revision 1")
	require.Equal(t, []string{"Failed", "Other changes in app", "The undo to revision 1"}, b.texts("h2", false))
	b.find("failed")
	b.expectChanges(1)

	reached, release := p.holdAt(providerWrites("/configmaps"))
	run := p.start(p.binary, "deploy", "dev", "--yes", "--output", "html")
	p.reach(reached)
	require.NoError(t, run.Process.Signal(os.Interrupt))
	time.Sleep(time.Second)
	release()
	b.show("interrupted", run.expect(130).stdout)
	require.Contains(t, b.texts("pre.error", true)[0], "interrupted")

	p.write("belay.yaml", p.read("belay.yaml")+"  broken: {cluster: {kubeconfig: kubeconfig, context: local}, "+
		"workloads: {app: {manifests: [none.yaml]}}}\n")
	b.show("fleet", htmlOf(p, 7, "plan", "--all"))
	require.Equal(t, []string{"broken", "dev"}, b.texts("#fleet tbody th", true))
	require.Contains(t, b.texts(".stack > summary", true)[0], "broken")
	b.find("broken")
	b.expectChanges(0)
	require.Contains(t, b.texts("pre.error", true)[0], "none.yaml")
	require.Len(t, b.texts(".stack", false), 1)
}
