package e2e_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/orchestrator/result"
)

// charted is a project that deploys charts/app in one of the ways there are. use sets the values.
type charted struct {
	*project
	use func(values string)
}

func chartAsWorkload(t *testing.T) charted {
	p := newProject(t)
	return charted{p, func(values string) { p.workloads("app: {helm: {chart: charts/app, values: " + values + "}}") }}
}

func chartAsResource(t *testing.T, token string) charted {
	p := newInfra(t)
	return charted{p.project, func(values string) {
		p.declare(resourceOf("app", token, "", "name: app, namespace: $NS, chart: ../charts/app, values: "+values))
	}}
}

func forCharts(t *testing.T, test func(*testing.T, charted)) {
	t.Parallel()
	t.Run("workload", func(t *testing.T) { test(t, chartAsWorkload(t)) })
	t.Run("Release", func(t *testing.T) { test(t, chartAsResource(t, "kubernetes:helm.sh/v3:Release")) })
	t.Run("Chart", func(t *testing.T) { test(t, chartAsResource(t, "kubernetes:helm.sh/v4:Chart")) })
}

func passwordIn(p *project, name string) string {
	p.t.Helper()
	plain, err := base64.StdEncoding.DecodeString(p.get("secret/"+name, ".data.password"))
	require.NoError(p.t, err)
	return string(plain)
}

// checksummed is a Deployment whose pods read the Secret creds, and carry a checksum of the template of that name.
const checksummed = `---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {size: {{ .Values.size }} }}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}, annotations: {checksum: {{ include "creds" . | sha256sum | quote }} }}
    spec: {containers: [{name: main, image: shop, envFrom: [{secretRef: {name: creds}}]}]}
`

func generating(password string) string {
	creds := fmt.Sprintf("---\n{apiVersion: v1, kind: Secret, metadata: {name: creds}, data: {password: %s}}\n", password)
	return `{{ define "creds" }}` + creds + `{{ end }}{{ include "creds" . }}` + checksummed
}

const (
	drawn    = `{{ .Values.password | default (randAlphaNum 16) | b64enc | quote }} `
	lookedUp = `{{ with lookup "v1" "Secret" .Release.Namespace "creds" }}"{{ .data.password }}"{{ else }}` + drawn + `{{ end }} `
)

func TestAGeneratedPasswordStaysInAProjectAndAWorkload(t *testing.T) {
	forCharts(t, func(t *testing.T, p charted) {
		p.chart("app", generating(drawn))
		p.use("{size: a}")
		p.belay(0, "deploy")
		first, pods := passwordIn(p.project, "creds"), p.get("deployment/web", ".spec.template")

		p.use("{size: b}")
		p.edit("charts/app/Chart.yaml", "1.0.0", "2.0.0")
		deploy := p.belay(0, "deploy")
		require.Equal(t, "b", p.get("deployment/web", ".metadata.labels.size"))
		require.Equal(t, first, passwordIn(p.project, "creds"))
		require.Equal(t, pods, p.get("deployment/web", ".spec.template"))
		require.NotContains(t, deploy.changes(), "update Secret/creds")
		p.belay(0, "plan")

		p.fails(7, result.ReasonInput, "plan --regenerate Secret/$NS/other", "Secret/$NS/other")
		p.belay(0, "deploy", "--regenerate", "Secret/$NS/creds")
		require.NotEqual(t, first, passwordIn(p.project, "creds"))
		require.NotEqual(t, pods, p.get("deployment/web", ".spec.template"))

		p.use("{size: b, password: chosen}")
		p.belay(0, "deploy")
		require.Equal(t, "chosen", passwordIn(p.project, "creds"))
	})
}

func TestATakeOverFromHelmChangesNoValue(t *testing.T) {
	t.Parallel()
	for name, password := range map[string]string{"drawn": drawn, "looked up": lookedUp} {
		t.Run(name, func(t *testing.T) {
			p := chartAsWorkload(t)
			p.chart("app", generating(password))
			p.write("charts/app/templates/more.yaml", configMap("more", "a"))
			p.helm("install", "app", "charts/app", "--set", "size=a")
			first, pods := passwordIn(p.project, "creds"), p.get("deployment/web", ".spec.template")

			for _, values := range []string{"{size: a}", "{size: b}"} {
				p.use(values)
				p.belay(0, "deploy", "--adopt")
				require.Equal(t, first, passwordIn(p.project, "creds"))
				require.Equal(t, pods, p.get("deployment/web", ".spec.template"))
			}
			p.belay(0, "plan")
		})
	}
}

func TestATakeOverKeepsAPasswordThatHasBeenRotated(t *testing.T) {
	p := chartAsWorkload(t)
	p.chart("app", secret("creds", "{{ randAlphaNum 16 }}"))
	p.helm("install", "app", "charts/app")
	p.kubectl("patch", "secret/creds", "-p", `{"stringData": {"password": "rotated"}}`)

	p.use("{}")
	p.belay(0, "deploy", "--adopt")
	require.Equal(t, "rotated", passwordIn(p.project, "creds"))
	p.belay(0, "plan")
}

func TestAChartGetsItsOwnSecretAsItIsLive(t *testing.T) {
	p := chartAsWorkload(t)
	p.chart("app", generating(lookedUp))
	p.use("{size: a}")
	p.belay(0, "deploy")

	p.kubectl("patch", "secret/creds", "-p", `{"stringData": {"password": "rotated"}}`)
	p.belay(0, "deploy")
	require.Equal(t, "rotated", passwordIn(p.project, "creds"))
	p.belay(0, "plan")

	p.use("{size: b}")
	p.belay(0, "deploy")
	p.belay(0, "undo", "--to", "1")
	require.Equal(t, "rotated a", passwordIn(p.project, "creds")+" "+p.get("deployment/web", ".metadata.labels.size"))
}

func TestASavedPlanCarriesWhatItHasGeneratedAnew(t *testing.T) {
	p := chartAsWorkload(t)
	p.chart("app", generating(drawn))
	p.use("{size: a}")
	p.belay(0, "deploy")
	first := passwordIn(p.project, "creds")

	p.belay(2, "plan", "--regenerate", "Release/$NS/app", "--out", "saved")
	require.Equal(t, first, passwordIn(p.project, "creds"))
	p.belay(0, "deploy", "--plan", "saved")
	require.NotEqual(t, first, passwordIn(p.project, "creds"))

	p.belay(0, "undo")
	require.Equal(t, first, passwordIn(p.project, "creds"))
}

func TestAChartV3KeepsWhatItHasGenerated(t *testing.T) {
	p := newProgram(t, "idioms:chart-v3:1")
	p.chart("app", secret("drawn", "{{ randAlphaNum 16 }}")+configMap("cm", "{{ .Values.v }}")+
		strings.ReplaceAll(generating(lookedUp), ".Values.size", ".Release.Name"))
	p.belay(0, "deploy")
	first := passwordIn(p, "drawn") + passwordIn(p, "creds")

	useProgram(p, "idioms:chart-v3:2")
	require.Contains(t, p.belay(0, "deploy").changes(), "update ConfigMap/cm")
	require.Equal(t, first, passwordIn(p, "drawn")+passwordIn(p, "creds"))
	p.belay(0, "plan")
}

func TestASecretOfAChartThatOnlyTheProviderGetsChangesOnlyWhenNamedInAProject(t *testing.T) {
	t.Parallel()
	for name, token := range map[string]string{"Release": "kubernetes:helm.sh/v3:Release", "Chart": "kubernetes:helm.sh/v4:Chart"} {
		t.Run(name, func(t *testing.T) {
			p := newInfra(t)
			p.chart("app", secret("creds", "{{ randAlphaNum 16 }}")+configMap("cm", "{{ .Values.size }}"))
			p.helm("package", "charts/app", "--destination", "served")
			repository := httptest.NewServer(http.FileServer(http.Dir(p.path("served"))))
			defer repository.Close()
			p.helm("repo", "index", "served", "--url", repository.URL)

			p.write("home/.cache/helm/repository/team-index.yaml", p.read("served/index.yaml"))
			p.write("home/.config/helm/repositories.yaml", "repositories: [{name: team, url: '"+repository.URL+"'}]")
			use := func(size string) {
				p.declare(resourceOf("app", token, "", "name: app, namespace: $NS, chart: team/app, values: {size: "+size+"}"))
			}
			use("a")
			p.belay(0, "deploy")
			first := passwordIn(p.project, "creds")
			use("b")
			p.belay(0, "deploy")
			require.Equal(t, first, passwordIn(p.project, "creds"))

			p.remove("served/index.yaml") // The provider has it in its cache.
			use("c")
			refusal := p.fails(4, result.ReasonProtected, "deploy", "Secret/$NS/creds", "data.password")
			require.Equal(t, first, passwordIn(p.project, "creds"))
			p.follow(refusal)
			require.Equal(t, "c", p.get("configmap/cm", ".data.key"))
		})
	}
}
