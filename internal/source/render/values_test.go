package render

import (
	"math"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/source/helm"
)

func chartWith(t *testing.T, valuesFile string) (*helm.Chart, error) {
	workload := config.Workload{Helm: &config.Helm{Chart: "./chart", ValuesFiles: []string{"values.yaml"}}}
	workloads, err := renderFiles(t, workload, map[string]string{
		"chart/Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0}", "values.yaml": valuesFile,
	})
	if err != nil {
		return nil, err
	}
	return workloads[0].Chart, nil
}

func FuzzAnyTextReachesTheChartAsItWas(f *testing.F) {
	for _, seed := range []string{
		"", " ", "1", "1e3", "0123", "0o17", "0x1F", "1_000", "1:30", ".inf", ".NaN", "~", "null", "Yes", "oFF", "n", "=", "<<",
		"2024-01-02", "2024-01-02T03:04:05Z", "${HOME}", "$${HOME}", "{{ .x }}", "a: b", "#", "*a", "!int64 5", "%YAML 1.1",
		"a\nb", "a\n", "a\n\n", "\na", " a\nb", "a \nb", "a\n b", "a\n\tb", "a\r\nb", "---\na\n...\n%YAML 1.2\n", "# a\nb",
		"\x00\x1b\x7f", "\u0085", "a\u2028b\n", "\u00a0a", "\ufeffa\n\ufeffb", "\ufffe", "😀\né", strings.Repeat("long key ", 200),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		s = strings.ToValidUTF8(s, string(utf8.RuneError))
		values := helm.Values{"list": []any{s, helm.Values{s: s}}, "map": helm.Values{s: helm.Values{"a": s}}, "z": s}
		encoded, err := EncodeValues(values)
		require.NoError(t, err)

		chart, err := chartWith(t, string(encoded))
		require.NoError(t, err)
		require.Equal(t, values, chart.Values)
	})
}

func TestOtherValuesReachTheChartWithTheirTypes(t *testing.T) {
	same := []any{nil, true, helm.Values{}, []any{}, []any{nil}, 3.0, 0.1, 1e-7, 123456789012.0, 1e19, 1e21, math.MaxFloat64}
	encoded, err := EncodeValues(helm.Values{"same": same, "zero": math.Copysign(0, -1),
		"integers": []any{helm.Int64(3), helm.Values{"a.b": helm.Int64(math.MinInt64)}}})
	require.NoError(t, err)

	chart, err := chartWith(t, string(encoded))
	require.NoError(t, err)
	require.Equal(t, same, chart.Values["same"])
	require.True(t, math.Signbit(chart.Values["zero"].(float64)))
	require.Equal(t, []any{int64(3), helm.Values{"a.b": int64(math.MinInt64)}}, chart.Values["integers"])
}

func TestTheTagForAnInteger(t *testing.T) {
	chart, err := chartWith(t, "a: &a {id: !int64 5}\nb: *a\nc: {<<: *a}\nd: {<<: *a, id: 6}")
	require.NoError(t, err)
	five := helm.Values{"id": int64(5)}
	require.Equal(t, helm.Values{"a": five, "b": five, "c": five, "d": helm.Values{"id": 6.0}}, chart.Values)

	_, err = chartWith(t, "a: 1\nb: !int64 1.5")
	require.ErrorContains(t, err, "values.yaml:2: !int64 takes a whole number")

	tagged, err := chartWith(t, "id: !int64 1000000")
	require.NoError(t, err)
	untagged, err := chartWith(t, "id: 1000000")
	require.NoError(t, err)
	require.NotEqual(t, untagged.Digest, tagged.Digest, "a chart with the same digest is not rendered again")
}

func TestValuesThatLookEncryptedAreNotEncoded(t *testing.T) {
	_, err := EncodeValues(helm.Values{"sops": helm.Values{"mac": ciphertextMark + "data:x]"}})
	require.ErrorContains(t, err, "encrypted file")
}
