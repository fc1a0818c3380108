package scaffold

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/source/helm"
)

// installed returns the recovery of a release whose chart puts each template in a ConfigMap.
func installed(t *testing.T, values helm.Values, templates ...string) *recovery {
	manifest := "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: cm}\ndata:\n"
	for i, template := range templates {
		manifest += fmt.Sprintf("  k%d: '%s'\n", i, template)
	}
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, fstest.MapFS{
		"Chart.yaml":        {Data: []byte("{apiVersion: v2, name: app, version: 1.0.0}")},
		"templates/cm.yaml": {Data: []byte("{{ with .Values }}\n" + manifest + "{{ end }}")},
	}))
	chart, err := helm.Load(t.Context(), helm.Source{Chart: dir}, object.ReleaseRef("ns", "shop"), nil)
	require.NoError(t, err)
	render := func(values helm.Values) (fields, error) {
		rendering, err := chart.RenderWith(t.Context(), values, helm.Cluster{}, helm.Revision{Number: 1})
		if err != nil {
			return nil, err
		}
		return fieldsOf(rendering)
	}
	deployed, err := render(values)
	require.NoError(t, err)

	record, err := json.Marshal(values)
	require.NoError(t, err)
	var recorded helm.Values
	decoder := json.NewDecoder(bytes.NewReader(record))
	decoder.UseNumber()
	require.NoError(t, decoder.Decode(&recorded))

	r := newRecovery(helm.Installed{Name: "shop", Chart: "app"}, recorded, deployed)
	r.render = render
	return r
}

func TestNumbersGetTheTypesThatTheChartHad(t *testing.T) {
	const big = 123456789012
	set, file := helm.Int64(big), float64(big)
	for name, c := range map[string]struct {
		values    helm.Values
		templates []string
		// byText is set if it needs no chart.
		byText bool
	}{
		"from --set":       {helm.Values{"a": set}, []string{"{{ .a }}"}, true},
		"from a file":      {helm.Values{"a": file}, []string{"{{ .a }}", "{{ int64 .a }}"}, true},
		"past 53 bits":     {helm.Values{"a": helm.Int64(1<<53 + 1)}, []string{"{{ .a }}"}, true},
		"no whole numbers": {helm.Values{"a": 0.5, "b": 1e30}, []string{"{{ .a }} {{ .b }}"}, true},
		"beside chance":    {helm.Values{"a": set, "b": 3.0}, []string{"{{ randAlpha 9 }} {{ .a }} {{ .b }}"}, true},
		"one of each":      {helm.Values{"a": set, "b": file}, []string{"{{ .a }}", "{{ .b }}"}, false},
		"hashed":           {helm.Values{"a": set, "b": 1e7}, []string{"{{ print .a .b | sha256sum }}"}, false},
		"in pairs": {helm.Values{"a": set, "b": set, "c": file, "d": file},
			[]string{"{{ .a }} {{ .b }} {{ .c }} {{ .d }}"}, false},
		"not used": {helm.Values{"a": file}, []string{"x"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := installed(t, c.values, c.templates...)
			values, isChecked, err := r.values()
			require.NoError(t, err)
			require.True(t, isChecked)
			require.Equal(t, c.values, values)

			r.render = nil
			values, _, err = r.values()
			if !c.byText {
				require.ErrorContains(t, err, "what the release shop got for .a")
				return
			}
			require.NoError(t, err)
			require.Equal(t, c.values, values)
		})
	}
}

func TestSmallNumbersGetTheirTypesToo(t *testing.T) {
	given := helm.Values{"a": helm.Int64(3), "b": 3.0}
	for _, templates := range [][]string{
		{`{{ printf "%d" .a }}`, `{{ printf "%.1f" .b }}`},
		{`{{ eq .a 3 }}`, `{{ eq .b 3.0 }}`},
		{`{{ kindOf .a }} {{ kindOf .b }}`, `{{ randAlpha 9 }}`},
	} {
		values, _, err := installed(t, given, templates...).values()
		require.NoError(t, err, templates)
		require.Equal(t, given, values, templates)
	}
}

func TestValuesThatCannotBeRecoveredAreRefused(t *testing.T) {
	many := []any{3.0, 4.0, 5.0, 6.0, helm.Int64(7), helm.Int64(8), helm.Int64(9)}
	r := installed(t, helm.Values{"many": many}, `{{ range .many }}{{ kindOf . }}{{ end }}`)
	_, _, err := r.values()
	require.ErrorContains(t, err, ".many[6], and no values that belay can write render what is deployed")

	r = installed(t, helm.Values{"key": "a" + replacement}, "{{ b64enc .key }}")
	_, _, err = r.values()
	require.NoError(t, err, "the value may well have had that character")

	for key, line := range r.deployed {
		if line == "Ye+/vQ==" {
			r.deployed[key] = "Yf8=" // The chart was given the byte 0xFF.
		}
	}
	_, _, err = r.values()
	require.ErrorContains(t, err, "what the release shop got for .key")
}
