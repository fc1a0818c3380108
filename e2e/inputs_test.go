package e2e_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/orchestrator/result"
)

func archiveOf(t *testing.T, files map[string]string) string {
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	packed := tar.NewWriter(zipped)
	for name, content := range files {
		require.NoError(t, packed.WriteHeader(&tar.Header{Name: name, Size: int64(len(content))}))
		_, err := io.WriteString(packed, content)
		require.NoError(t, err)
	}
	require.NoError(t, errors.Join(packed.Close(), zipped.Close()))
	return archive.String()
}

// peakMemory watches a process until it ends. Its rusage would count the memory of the one that has started it.
func peakMemory(pid int) (peak int) {
	highWater := regexp.MustCompile(`VmHWM:\s*(\d+) kB`)
	for ; ; time.Sleep(5 * time.Millisecond) {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // One that has ended has no such line.
		match := highWater.FindSubmatch(status)
		if match == nil {
			return peak
		}
		kilobytes, _ := strconv.Atoi(string(match[1]))
		peak = kilobytes << 10
	}
}

func TestInputPastALimitIsRefusedInLittleMemory(t *testing.T) {
	const chart, template = "app: {helm: {chart: charts/app}}", "charts/app/templates/all.yaml"
	aliases := "text: &text " + strings.Repeat("x", 1<<20) + "\nlist: [" + strings.Repeat("*text, ", 3000) + "]\n"
	subchart := map[string]string{"sub/Chart.yaml": "{apiVersion: v2, name: sub, version: 1.0.0}"}
	var copies string
	for i := range 15 {
		subchart[fmt.Sprint("sub/file", i)] = strings.Repeat("0", 4<<20)
		copies += fmt.Sprintf("- {op: copy, from: /spec, path: /spec/a%d}\n- {op: copy, from: /spec, path: /spec/b%[1]d}\n", i)
	}
	packed := archiveOf(t, subchart)

	for name, c := range map[string]struct {
		workload, blamed string
		files            map[string]string
	}{
		"aliases in values":     {chart, "values.yaml:2", map[string]string{"charts/app/values.yaml": aliases}},
		"aliases in a template": {chart, "all.yaml", map[string]string{template: aliases}},
		"a text that doubles": {chart, "all.yaml",
			map[string]string{template: `{{ $s := "x" }}{{ range 40 }}{{ $s = print $s $s }}{{ end }}`}},
		"archives in a chart": {chart, "b.tgz",
			map[string]string{"charts/app/charts/a.tgz": packed, "charts/app/charts/b.tgz": packed}},
		"a patch that copies": {"app: {manifests: [w.yaml], patches: [{target: {kind: Widget}, path: p.yaml}]}", "belay.yaml:7",
			map[string]string{"w.yaml": widget("w", "v1"), "p.yaml": copies}},
		"a pipe": {"app: {manifests: [k8s/]}", "k8s/pipe.yaml", nil},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t)
			p.workloads(c.workload)
			p.chart("app", configMap("a", "1"))
			p.write("k8s/all.yaml", configMap("a", "1"))
			require.NoError(t, syscall.Mkfifo(p.path("k8s/pipe.yaml"), 0o600))
			for file, content := range c.files {
				p.write(file, content)
			}

			p.env = append(p.env, "GOGC=100")
			run := p.launch("validate")
			peak := peakMemory(run.Process.Pid)
			refusal := run.expect(7).Error.Message
			require.Contains(t, refusal, c.blamed)
			require.Regexp(t, "the limit of|FIFO", refusal)
			require.Less(t, peak, 500<<20)
		})
	}
}

func TestControlCharactersAreDeployedAsTheyAre(t *testing.T) {
	const value = "it\u00e2\u0080\u0099s \u007f \u0085 \ufffe \u202e"
	forSources(t, []source{asManifests, asRelease}, func(t *testing.T, p declaring) {
		for _, text := range []string{value, value + "!"} {
			p.declare(configMap("a", text))
			p.belay(0, "deploy")
			require.Equal(t, text, p.get("configmap/a", ".data.key"))
		}
		p.belay(0, "refresh")
		p.belay(0, "plan")
		p.belay(0, "undo")
		require.Equal(t, value, p.get("configmap/a", ".data.key"))
	})
}

func TestControlCharactersPassThroughPatches(t *testing.T) {
	const value = "\u0080 \u007f \u0085"
	asManifestAndChart(t, func(p *project, declare func(string)) {
		declare(configMap("a", value))
		p.write("merge.yaml", fmt.Sprintf("data: {merged: %+q}", value))
		p.write("operations.yaml", fmt.Sprintf("[{op: add, path: /data/added, value: %+q}]", value))
		p.edit("belay.yaml", "app: {",
			"app: {patches: [{target: {name: a}, path: merge.yaml}, {target: {name: a}, path: operations.yaml}], ")
		deploysAndSettles(p)
		for _, key := range []string{"key", "merged", "added"} {
			require.Equal(t, value, p.get("configmap/a", ".data."+key))
		}
	})
}

func TestAListOfSeveralTypesIsRefreshed(t *testing.T) {
	const spec = `{"first": [null, {"a": 1}], "mixed": [{"a": [[1], {}]}, "text"]}`
	p := newProject(t)
	p.write("k8s/all.yaml", crd("v1")+widgetWith(spec)+configMap("a", "1"))
	p.belay(0, "deploy")
	p.kubectl("delete", "configmap/a")
	deploysAndSettles(p)
	p.belay(0, "refresh")
	require.JSONEq(t, spec, p.get("widgets.$NS.example/w", ".spec"))
}

func TestANullInAListIsAValue(t *testing.T) {
	const spec = `{"maps": [{"a": 1}, null], "texts": ["a", null]}`
	p := newProject(t)
	live := func() string { return p.get("widgets.$NS.example/w", ".spec") }
	p.write("k8s/all.yaml", crd("v1")+widgetWith(spec))
	p.belay(0, "deploy")

	for _, edit := range []string{`{"texts": ["a", "edited"]}`, `{"maps": [null, {"a": 1}]}`} {
		p.kubectl("patch", "widgets.$NS.example/w", "--type=merge", "-p", `{"spec": `+edit+`}`)
		p.belay(2, "drift")
		p.belay(0, "refresh")
		p.belay(0, "deploy")
		require.JSONEq(t, spec, live())
	}

	p.write("k8s/all.yaml", crd("v1")+widgetWith(`{"maps": [[1], {"b": 1}]}`))
	p.belay(0, "deploy")
	p.belay(0, "undo")
	require.JSONEq(t, spec, live())
}

func TestASavedPlanOutlivesAnIdleRefresh(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p declaring) {
		p.declare(deployment("web", "shop:1") + secret("login", "CANARY"))
		p.belay(0, "deploy")
		p.declare(deployment("web", "shop:2") + secret("login", "CANARY"))
		p.belay(2, "plan", "--out", "saved")

		p.belay(0, "refresh")
		p.belay(0, "deploy", "--plan", "saved")
		require.Equal(t, "shop:2", p.get("deployment/web", imagePath))
		p.fails(4, result.ReasonStalePlan, "deploy --plan saved")
	})
}
