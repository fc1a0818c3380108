package helm_test

import (
	"os"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
	"github.com/belay/belay/internal/source/helm"
)

func chartOf(t *testing.T, template string) *helm.Chart {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, fstest.MapFS{
		"Chart.yaml":          {Data: []byte("{apiVersion: v2, name: app, version: 1.0.0}")},
		"templates/NOTES.txt": {Data: []byte("revision {{ .Release.Revision }}")},
		"templates/all.yaml":  {Data: []byte("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  " + template)},
	}))
	chart, err := helm.Load(t.Context(), helm.Source{Chart: dir}, ot.Release("app"), helm.Values{})
	require.NoError(t, err)
	return chart
}

func TestARenderingIsKeptWhileWhatItAskedIsTheSame(t *testing.T) {
	crd := ot.Parse(t, "{kind: A, spec: {group: a.example, names: {kind: A}, versions: [{name: v1, served: true}]}}")
	const random = "random: {{ randAlpha 30 }}\n  "
	for template, kept := range map[string]bool{
		random: true,
		random + `a: {{ .Capabilities.APIVersions.Has "b.example/v1" }}`:                                   true,
		random + `a: {{ and false (.Capabilities.APIVersions.Has "a.example/v1") }}`:                       true,
		random + `a: {{ .Capabilities.APIVersions.Has "a.example/v1" }}`:                                   false,
		random + `a: {{ (deepCopy .).Capabilities.APIVersions.Has "a.example/v1/A" }}`:                     false,
		random + `a: {{ has "a.example/v1" .Capabilities.APIVersions }}`:                                   false,
		random + `a: {{ has "b.example/v1" .Capabilities.APIVersions }}`:                                   true,
		random + `a: {{ .Capabilities.KubeVersion.GitVersion }} {{ .Release.IsUpgrade }}`:                  true,
		random + `a: {{ lookup "v1" "Secret" "ns" "b" | len }} {{ toJson .Capabilities | sha1sum | len }}`: true,
	} {
		chart := chartOf(t, template)
		first, err := chart.Generate(t.Context(), helm.Cluster{}, helm.Revision{Number: 1}, helm.Deployed{})
		require.NoError(t, err, template)
		require.Equal(t, "revision 1", first.Notes)
		stored, err := helm.ParseRendering(first.Encode())
		require.NoError(t, err)

		renewed, err := chart.Renew(t.Context(), helm.Cluster{CRDs: []*object.Object{crd}}, stored, nil,
			helm.Revision{Number: 2, Upgrade: true}, helm.Deployed{})
		require.NoError(t, err)
		require.Equal(t, kept, first.Same(renewed), template)
	}
}

func TestTheRenderingOfAnUpgradeServesAnInstallOnlyIfTheChartCannotTell(t *testing.T) {
	for template, kept := range map[string]bool{"a: {{ randAlpha 30 }}": true, "a: {{ .Release.IsUpgrade }}": false} {
		chart := chartOf(t, template)
		upgrade, err := chart.Generate(t.Context(), helm.Cluster{}, helm.Revision{Number: 2, Upgrade: true}, helm.Deployed{})
		require.NoError(t, err)

		renewed, err := chart.Renew(t.Context(), helm.Cluster{}, upgrade, nil, helm.Revision{Number: 1}, helm.Deployed{})
		require.NoError(t, err)
		require.Equal(t, kept, upgrade.Same(renewed), template)
	}
}

func TestWhatAChartAsksAboutItselfDoesNotCount(t *testing.T) {
	crd := object.Ref{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition", Name: "things.a.example"}
	asked := helm.Asked{APIs: map[string]bool{"a.example/v1": false, "v1": true}, Lookups: []helm.Lookup{{Ref: ot.Secret("a")}}}
	require.True(t, asked.Open() && asked.Concerns(crd) && asked.Concerns(ot.Secret("a")))
	require.False(t, asked.Concerns(ot.Secret("b")))
	require.False(t, asked.Outside([]object.Ref{crd, ot.Secret("a")}).Open())
}

func TestAStoredRenderingOpensWhole(t *testing.T) {
	const stored = `{
		"chart": "abc", "revision": {"number": 2, "upgrade": true}, "manifest": "a: b", "notes": "log in with hunter2",
		"hooks": [{"name": "migrate", "kind": "Job", "path": "app/job.yaml", "manifest": "c: d", "events": ["pre-install"],
			"weight": 1, "policies": ["hook-succeeded"], "logs": ["hook-failed"]}],
		"unedited": {"documents": {"0": "a: c"}},
		"asked": {"kubeVersion": "v1.34.0", "apis": {"apps/v1": true}, "allAPIs": "def"},
		"examined": true, "derived": ["hunter2"], "maskedNotes": "log in with [secret]",
		"bases": {"field": "1"}, "frames": {"field": "2"}, "authorityKeys": {"digest": "key"}
	}`
	rendering, err := helm.ParseRendering([]byte(stored))
	require.NoError(t, err)
	require.Equal(t, "log in with [secret]", rendering.MaskedNotes)

	require.JSONEq(t, stored, string(rendering.Encode()))
}
