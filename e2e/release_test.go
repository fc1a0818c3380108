package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/e2e/cluster"
	"github.com/belay/belay/orchestrator/result"
)

func TestHelmsConventionsHold(t *testing.T) {
	p := newProject(t)
	kept := configMap("kept, annotations: {helm.sh/resource-policy: keep}", "a")
	p.chart("app", kept+configMap("cm", "{{ .Values.n }} {{ .Release.Revision }} {{ .Release.IsUpgrade }}"))
	p.write("charts/app/templates/NOTES.txt", "This is number {{ .Values.n }}.")
	p.write("charts/app/values.schema.json", `{"properties": {"n": {"type": "integer"}}}`)
	deploy := func(n int) {
		p.workloads(fmt.Sprintf("app: {helm: {chart: charts/app, values: {'n': %d}}}", n))
		p.belay(0, "deploy")
	}

	p.workloads("app: {helm: {chart: charts/app, values: {'n': text}}}")
	p.fails(7, result.ReasonInput, "deploy", "want integer")
	deploy(1)
	require.Equal(t, "1 1 false", p.get("configmap/cm", ".data.key"))
	require.Equal(t, "Helm", p.get("configmap/cm", `.metadata.labels.app\.kubernetes\.io/managed-by`))
	require.Equal(t, "app", p.get("configmap/cm", `.metadata.annotations.meta\.helm\.sh/release-name`))

	for n := 2; n <= 11; n++ {
		deploy(n)
	}
	require.Equal(t, "11 11 true", p.get("configmap/cm", ".data.key"))
	require.Contains(t, p.helm("get", "notes", "app"), "This is number 11.")
	require.Equal(t, 9, strings.Count(p.helm("history", "app"), "superseded"), "ten revisions are kept")

	uid := p.liveUID("configmap/kept")
	p.belay(0, "destroy")
	require.Equal(t, map[string]string{"ConfigMap/kept": uid}, p.uids("configmaps"))
	deploy(1)
	require.Equal(t, uid, p.liveUID("configmap/kept"))
}

func TestAdoptFromEitherDriverAndFromAFailedRelease(t *testing.T) {
	for _, driver := range []string{"secret", "configmap"} {
		t.Run(driver, func(t *testing.T) {
			p := newProject(t)
			helm := func(code int, args ...string) string {
				other := *p
				other.env = []string{"HOME=" + world.scratch, "HELM_DRIVER=" + driver}
				return other.start(p.toolPath("helm"), append(args, "-n", p.ns, "--kubeconfig", "kubeconfig")...).expect(code).stdout
			}
			p.chart("app", configMap("cm", "a")+configMap("old", "a"))
			helm(0, "install", "app", "charts/app")
			p.chart("app", configMap("cm", "b")+configMap("broken", "a")+hookJob("check", cluster.ImageFails, "post-upgrade", ""))
			helm(1, "upgrade", "app", "charts/app")
			uid := p.liveUID("configmap/cm")

			p.chart("app", configMap("cm", "c"))
			p.workloads("app: {helm: {chart: charts/app}}")
			p.belay(0, "deploy", "--adopt", "--max-deletes", "2")
			require.Equal(t, uid, p.liveUID("configmap/cm"))
			require.Len(t, p.uids("configmaps"), 1)
			require.Regexp(t, `app\s+\S+\s+3\s.*deployed`, helm(0, "list"))
			p.belay(0, "plan")
			p.belay(0, "drift")

			p.belay(0, "destroy")
			require.Empty(t, helm(0, "list", "--all", "--short"))
		})
	}
}

func TestALiveHelmUpgradeIsNotOverrun(t *testing.T) {
	p := newProject(t)
	p.chart("app", configMap("cm", "a"))
	p.helm("install", "app", "charts/app")
	p.chart("app", configMap("cm", "b")+hookJob("slow", cluster.ImageNeverPulled, "pre-upgrade", ""))
	upgrade := p.startTool("helm", "upgrade", "app", "charts/app")
	eventually(t, "Helm is in its hook", func() bool { return len(p.uids("jobs")) == 1 })

	p.chart("app", configMap("cm", "c"))
	p.workloads("app: {helm: {chart: charts/app}}")
	refusal := p.fails(6, result.ReasonLease, "deploy --adopt", "Helm may be working on Release/$NS/app")
	require.Empty(t, takeWrites(p))

	require.NoError(t, upgrade.Process.Kill())
	upgrade.wait()
	commands := strings.Split(refusal.Error.Hint, "`")
	p.kubectl(strings.Fields(commands[len(commands)-2])[1:]...)
	p.belay(0, "deploy", "--adopt")
	require.Equal(t, "c", p.get("configmap/cm", ".data.key"))
}

func TestSomeoneElsesReleaseOfTheSameNameIsNotOurs(t *testing.T) {
	p := newProject(t)
	p.chart("app", configMap("cm", "ours"))
	p.workloads("app: {helm: {chart: charts/app}}")
	p.set("guards: {maxShrink: 100%}")
	p.belay(0, "deploy")
	p.helm("uninstall", "app")
	p.chart("theirs", configMap("cm", "theirs"))
	p.helm("install", "app", "charts/theirs")

	p.fails(4, result.ReasonNotOwned, "deploy", "Release/$NS/app")
	p.belay(0, "destroy")
	require.Equal(t, "theirs", p.get("configmap/cm", ".data.key"))
	require.Contains(t, p.helm("list"), "theirs-1.0.0")
}

func TestAReleaseThatHasChangedSinceThePlanIsNotOverwritten(t *testing.T) {
	p := newProject(t)
	p.workloads("app: {helm: {chart: charts/app}}")
	p.chart("app", configMap("cm", "a"))
	p.belay(0, "deploy")

	p.helm("upgrade", "app", "charts/app")
	require.Equal(t, []string{"changed Release/app"}, p.belay(2, "drift").changes(), "a revision alone is drift")

	p.chart("app", configMap("cm", "b"))
	shown, code := answerLate(p, "deploy", func() { p.helm("rollback", "app", "1") })
	require.NotZero(t, code, shown)
	require.Contains(t, shown, "stale-plan")
	require.Equal(t, "a", p.get("configmap/cm", ".data.key"))
}
