package e2e_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// initBinds runs init afresh, and reports whether it gives the stack the kubeconfig's only context.
func (p infra) initBinds() bool {
	p.remove("belay.yaml")
	p.start(p.binary, "init").expect(0)
	require.Contains(p.t, p.read("belay.yaml"), "program: infra")
	return strings.Contains(p.read("belay.yaml"), "    cluster:\n      context: local\n")
}

func TestInitBindsOnlyAContextThatTheStackHasUsed(t *testing.T) {
	p := newInfra(t)
	require.True(t, p.initBinds(), "a new stack")

	p.declare(p.providerAt("own", p.proxy.URL), mapOn("own", "a", "1"))
	p.up()
	require.False(t, p.initBinds(), "every provider has a kubeconfig of its own")

	p.declare(p.providerAt("own", p.proxy.URL), mapOn("own", "a", "1"), mapOn("", "b", "1"))
	p.up()
	require.True(t, p.initBinds(), "the default provider has an object there")

	require.NoError(t, world.second.WriteKubeconfig(p.path("kubeconfig"), world.second.URL, world.second.Token))
	require.False(t, p.initBinds(), "the context is another cluster's")

	p.useServer(p.proxy.URL, "expired")
	require.False(t, p.initBinds(), "the cluster does not tell")

	p.useServer(p.proxy.URL, world.first.Token)
	p.remove("bin/pulumi")
	require.False(t, p.initBinds(), "Pulumi does not tell")
}

func TestInitKnowsAReleaseByMoreThanItsName(t *testing.T) {
	p := newInfra(t)
	p.chart("app", configMap("cm", "{{ .Values.tier }}"))
	require.NoError(t, os.Rename(p.path("charts"), p.path("infra/charts"))) // Beside the project, it would be a workload.
	p.declare(resourceOf("app", "kubernetes:helm.sh/v3:Release", "",
		`name: app, namespace: $NS, chart: ./charts/app, values: {tier: prod, token: {"fn::secret": CANARY}}`))
	p.up()
	p.env = append(p.env, "PULUMI_CONFIG_PASSPHRASE=") // init needs none.
	require.True(t, p.initBinds())

	p.helm("uninstall", "app")
	p.helm("install", "app", "infra/charts/app", "--set", "tier=dev")
	require.False(t, p.initBinds())
}

func TestInitFromTheClusterKeepsEachValue(t *testing.T) {
	p := newProject(t)
	const template = `
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}}
data:
  {{- range $name, $value := .Values }}
  {{ $name }}: {{ printf "%T %v" $value $value | b64enc }}
  {{- end }}
`
	p.chart("app", template)
	p.chart("outer", "")
	require.NoError(t, os.CopyFS(p.path("charts/outer/charts/app"), os.DirFS(p.path("charts/app"))))
	p.write("given.txt", `{float: 123456789012, small: 3, half: 0.5, octal: "0123", word: "no", date: "2024-01-02",
		nothing: {a: null}, empty: {map: {}, list: []},
		 lines: " a\n\tb \r\n\n", odd: "\N\L\x7f\uFEFF", variable: "${HOME}", keys: {"<<": {a: b}}}`)
	p.helm("install", "flat", "charts/app", "-f", "given.txt", "--set", "int=123456789012,few=3,exact=9007199254740993")
	p.helm("install", "nested", "charts/outer", "--set", "app.int=1000000,app.few=3", "--set-json", "app.float=1000000")
	p.remove("belay.yaml")
	p.env = append(p.env, "KUBECONFIG="+p.path("kubeconfig"))
	before := p.get("configmaps", ".items[*].data")

	p.start(p.binary, "init", "--from-cluster", "--namespace", "$NS", "--project", "$NS").expect(0)
	p.belay(0, "deploy", "--adopt")
	require.Equal(t, before, p.get("configmaps", ".items[*].data"))
	p.belay(0, "plan")

	// Another version of the chart is rendered afresh.
	p.edit("charts/app/Chart.yaml", "1.0.0", "1.0.1")
	p.edit("charts/outer/Chart.yaml", "1.0.0", "1.0.1")
	p.belay(0, "deploy")
	require.Equal(t, before, p.get("configmaps", ".items[*].data"))
}

func TestInitAddsMoreNamespacesToAFile(t *testing.T) {
	p := newProject(t)
	p.chart("app", configMap("cm", "{{ .Values.tier }}"))
	for _, suffix := range []string{"-a", "-b", "-c"} {
		p.helm("install", "app", "charts/app", "--set", "tier=x"+suffix, "--namespace", "$NS"+suffix, "--create-namespace")
	}
	p.remove("belay.yaml")
	p.env = append(p.env, "KUBECONFIG="+p.path("kubeconfig"))

	p.start(p.binary, "init", "--from-cluster", "-n", "$NS-a", "-n", "$NS-b", "--project", "$NS").expect(0)
	p.write("belay.yaml", p.read("belay.yaml")+"# A note of ours.\n")
	before := p.read("belay.yaml")
	p.start(p.binary, "init", "--from-cluster", "-n", "$NS-b", "-n", "$NS-c").expect(0)
	for line := range strings.Lines(before) {
		require.Contains(t, p.read("belay.yaml"), line)
	}

	p.belay(0, "deploy", "--adopt")
	require.Equal(t, []string{"app-1.0.0"}, p.belay(0, "status").Charts)
	for _, suffix := range []string{"-a", "-b", "-c"} {
		require.Equal(t, "x"+suffix, p.kubectl("get", "configmap/cm", "--namespace", "$NS"+suffix, "-o", "jsonpath={.data.key}"))
		require.Contains(t, p.helm("history", "app", "--namespace", "$NS"+suffix), "belay")
	}
}
