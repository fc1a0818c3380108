package orchestrator_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/cluster/clustertest"
	"github.com/belay/belay/internal/report"
	"github.com/belay/belay/orchestrator/result"
)

func TestATokenFollowsItsAccount(t *testing.T) {
	const account = "---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: bot}}\n"
	const token = "---\n{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token, " +
		"metadata: {name: bot, annotations: {kubernetes.io/service-account.name: bot}}}\n"

	for _, workloads := range [][]string{
		{"app: {manifests: [token.yaml, account.yaml]}"},
		{"a: {manifests: [token.yaml]}", "b: {manifests: [account.yaml]}"},
	} {
		t.Run(fmt.Sprint(len(workloads), " workloads"), func(t *testing.T) {
			scenario(t, func(t *testing.T, p *project) {
				p.workloads(workloads...)
				p.write("token.yaml", token)
				p.write("account.yaml", account)

				isOfAccount := func(r request) bool { return r.writesCluster() && strings.Contains(r.path, "serviceaccounts") }
				reached, release := p.holdAt(isOfAccount)
				run := p.launch("deploy")
				p.reach(reached)
				time.Sleep(time.Second)
				require.Empty(t, p.liveUID("secret/bot"))
				release()
				run.expect(0)
			})
		})
	}
}

func TestPreflightWaitsOutABusyServerWhicheverRequestMeetsIt(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.declare(configMap("a", "1"))
		for _, path := range []string{"selfsubjectaccessreviews", "namespaces/kube-system"} {
			until := time.Now().Add(20 * time.Second)
			p.fault = func(r request, _ func()) answer {
				if strings.HasSuffix(r.path, path) && time.Now().Before(until) {
					return clustertest.Status(http.StatusTooManyRequests)
				}
				return nil
			}
			p.belay(0, "deploy")
			require.True(t, time.Now().After(until))
		}
	})
}

func TestRenderShowsEachTextHarmlessly(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		long := strings.Repeat("word ", 16) + "::error::folded"
		for _, value := range []string{"\x1b[2J", "\u009b2J \x7f", "a\u202eb", "a\n::add-mask::b\n", "##[error]a", long} {
			p.declare(configMap("a", value))
			manifest := p.belay(0, "render").Manifest
			require.NotRegexp(t, `(?m)[\x1b\x7f\x{9b}\x{202e}]|^\s*::|##\[`, manifest)
			require.Equal(t, value, contentOf(parse(t, manifest)[0]).value)
		}
	})
}

func TestWhatOnlyTheNotesMakeOfASecretIsMasked(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.workloads("app: {helm: {chart: charts/app, values: {password: 'canary!horse.battery'}}}")
		p.chart("app", secret("login", "{{ .Values.password }}"))
		p.write("charts/app/templates/NOTES.txt", "Use {{ .Values.password | upper }} or {{ .Values.password | trunc 9 }} "+
			"or {{ .Values.password | sha256sum }} now.")

		changes := p.belay(0, "deploy").Changes
		release := changes[slices.IndexFunc(changes, func(c result.Change) bool { return c.Chart != nil })]
		require.Equal(t, "Use [secret] or [secret] or [secret] now.", release.Chart.Notes)
	})
}

func TestAChartsNotesComeWithTheFirstInstallThatSucceeds(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.use(asRelease)
		p.declare(deployment("web", clustertest.ImageNeverPulled))
		p.write("charts/app/templates/NOTES.txt", "Welcome.")
		p.belay(1, "deploy")

		p.declare(deployment("web", "shop:1"))
		var shown strings.Builder
		report.Text(&shown, []*result.Report{p.belay(0, "deploy").Report}, report.Style{})
		require.Contains(t, shown.String(), "Welcome.")
	})
}

func TestAChartsNotesComeWithItsInstallAndHoldNoSecret(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.workloads("app: {helm: {chart: charts/app, values: {password: CANARY-given, port: 8080}}}")
		p.chart("app", secret("login", "{{ .Values.password }}"))
		p.write("charts/app/templates/NOTES.txt", "Port {{ .Values.port }}: {{ .Values.password }} {{ .Values.password | b64enc }}")

		var shown strings.Builder
		report.Text(&shown, []*result.Report{p.belay(0, "deploy").Report}, report.Style{})
		require.Contains(t, shown.String(), "notes of the chart app, in app:\n    Port 8080: [secret] [secret]\n")

		p.edit("belay.yaml", "8080", "8081")
		require.NotContains(t, p.belay(0, "deploy").stdout, "Port")
	})
}
