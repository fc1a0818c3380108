package e2e_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/orchestrator/result"
)

func TestVarsAndImagesReachTheClusterThroughASavedPlan(t *testing.T) {
	const awkward = `a: [1, "{{ .Release.Name }}"] # ${var.token}`
	p := newProject(t)
	p.workloads("web: {manifests: [k8s/]}",
		`app: {helm: {chart: charts/app, secretValuesFiles: [], values: {text: "${var.text}", hidden: "${var.token}"}}}`)
	p.setTop("vars: {text: plain, token: {env: TOKEN, secret: true}}")
	p.write("k8s/all.yaml", deployment("web", "docker.io/library/shop:1"))
	p.chart("app", deployment("api", "shop:1")+hookJob("hook", "shop:1", "pre-install", "")+
		"---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: cm}\ndata: {{ toJson .Values }}\n")

	p.fails(7, result.ReasonInput, "plan", "belay.yaml:", "set TOKEN")
	p.fails(7, result.ReasonInput, "plan --var token=a --var txet=a", `did you mean "text"`)
	p.fails(7, result.ReasonInput, "plan --var token=a --image shpo=shop:2", `did you mean "shop"`)

	planned := p.belay(2, "plan", "--var", "text="+awkward, "--var", "token=CANARY-token",
		"--image", "shop=shop:2", "--out", "a.plan")
	deployed := p.belay(0, "deploy", "--plan", "a.plan")
	require.Equal(t, awkward+" CANARY-token", p.get("configmap/cm", ".data.text")+" "+p.get("configmap/cm", ".data.hidden"))
	require.Equal(t, "shop:2 shop:2 shop:2", p.get("deployments,jobs", ".items[*]"+imagePath))
	require.Contains(t, p.helm("get", "manifest", "app"), "shop:2", "so that a helm rollback keeps it")

	history := p.belay(0, "history", "--revision", "1")
	require.Contains(t, history.stdout, `"shop": "shop:2"`)
	requireNoCanary(t, "the reports, the plan and the backend",
		planned.stdout+deployed.stdout+history.stdout+p.read("a.plan")+fmt.Sprint(p.files(".belay")))
	p.belay(0, "drift") // It needs no value.
}

func TestRenderGivesKubectlWhatDeployApplies(t *testing.T) {
	p := newProject(t)
	p.workloads("web: {manifests: [k8s/]}", "app: {helm: {chart: charts/app}}")
	p.write("k8s/all.yaml", deployment("web", "shop:1")+secret("creds", "CANARY-password"))
	p.chart("app", configMap("cm", "{{ .Capabilities.KubeVersion.Minor }}"))
	p.remove("kubeconfig")
	render := func(flags ...string) string {
		return p.start(p.binary, append([]string{"render", "dev"}, flags...)...).expect(0).stdout
	}

	requireNoCanary(t, "the rendering", render())
	require.NotContains(t, render("--only", "app"), "Deployment")
	require.NoDirExists(t, p.path(".belay"))

	p.apply(render("--show-secrets", "--kube-version", "1.21", "--image", "shop=shop:2"))
	require.Equal(t, "21 shop:2", p.get("configmap/cm", ".data.key")+" "+p.get("deployment/web", imagePath))
	require.Equal(t, "Q0FOQVJZLXBhc3N3b3Jk", p.get("secret/creds", ".data.password"))
}

func TestWordsOfOtherToolsSuggestBelaysOwn(t *testing.T) {
	p := newProject(t)
	for typed, want := range map[string]string{
		"diff dev": "belay plan", "apply": "belay deploy", "deplyo": `"deploy"`, "deploy dev --atomic": "--undo-on-failure",
	} {
		require.Contains(t, p.start(p.binary, strings.Fields(typed)...).expect(7).stderr, want)
	}
	require.NotContains(t, p.start(p.binary, "frobnicate").expect(7).stderr, "mean")
}

func TestASecretVariableStaysOutOfLocksNamesAndEncodedValues(t *testing.T) {
	p := newProject(t)
	repo := chartRepository(p)
	p.workloads(`app: {helm: {chart: app, repo: "` + repo.url + `/${var.token}/..", version: 1.0.0, secretValuesFiles: [],
        values: {name: cm, basic: "u:${var.token}"}}}`)
	p.setTop("vars: {token: {env: TOKEN, secret: true}}")
	p.env = append(p.env, "TOKEN=canary-token")
	publish(p, "1.0.0", configMap("{{ .Values.name }}", "{{ b64enc .Values.basic }}"))

	p.belay(0, "lock")
	require.NotContains(t, p.read("belay.lock"), "canary")
	shown := p.belay(2, "plan").stdout + p.belay(0, "render").stdout
	require.NotContains(t, shown, base64.StdEncoding.EncodeToString([]byte("u:canary-token")))

	p.edit("belay.yaml", "name: cm", `name: "x-${var.token}"`)
	require.NotContains(t, p.fails(7, result.ReasonInput, "deploy", "after a secret variable").stdout, "canary")
}
