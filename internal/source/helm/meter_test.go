package helm

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"

	"github.com/belay/belay/internal/base/limit"
	ot "github.com/belay/belay/internal/model/object/objecttest"
)

func chartWith(t *testing.T, template, values string) *chart.Chart {
	loaded, err := loader.LoadFiles([]*loader.BufferedFile{
		{Name: "Chart.yaml", Data: []byte("{apiVersion: v2, name: app, version: 1.0.0}")},
		{Name: "values.yaml", Data: []byte(values)},
		{Name: "templates/NOTES.txt", Data: []byte(template)},
		{Name: "templates/_helpers.tpl", Data: []byte(`{{ define "name" }} a name {{ end }}{{ define "empty" }}{{ end }}`)},
	})
	require.NoError(t, err)
	return loaded
}

func notesOf(t *testing.T, loaded *chart.Chart) (string, error) {
	c := &Chart{Name: "app", Digest: strings.Repeat("0", 12), loaded: loaded, Values: Values{}}
	rendering, err := c.Generate(t.Context(), Cluster{}, Revision{}, Deployed{})
	return rendering.Notes, err
}

// TestMeteringChangesNoOutputAndNoError strings pieces together at random, and compares with Helm's engine alone.
func TestMeteringChangesNoOutputAndNoError(t *testing.T) {
	const values = `{text: " {{- .Values.word }} {", word: w, list: [1, 2], nested: '{{ tpl .Values.text . -}} ', number: 3}`
	pieces := []string{" ", "\n", "text", "} ", `< include "name" . >`, `< template "name" >`, `< include "empty" . >`,
		`< range .Values.list > x < end >`, `< range $i, $e := until 2 > < continue > < else > y < end >`,
		`< if false > a < else if include "name" . > b < end >`, `< tpl .Values.nested . >`, `< . | tpl (print "{{ 1 }}" ")") >`,
		`< $x:=tpl (.Values).text $|upper >< $x >`, `< "{{ range }} tpl }}" >`, "< `{{ include \"a\" }}` >", `< '"' >`,
		`</* {{ range "}} */>`, `< repeat 2 "ab" >`, `< 2 | until >`, `< tpl .Values.number . >`, `< .Values.no.such >`, `{{ "`,
		`< $y := 1 > < $y = include "name" . > < $y >`, `< $y := 1 >< $y=.Values.none > < $y.a >`, `< 3 | indent (int "2") >`}

	ot.ForSeeds(t, 300, func(t *testing.T, dice ot.Dice) {
		var template strings.Builder
		for range 4 {
			piece := strings.NewReplacer("< ", "<", " >", ">").Replace(ot.Pick(dice, pieces...))
			for _, r := range piece {
				delimiters := map[rune]string{'<': ot.Pick(dice, "{{", "{{- "), '>': ot.Pick(dice, "}}", " -}}")}
				template.WriteString(cmp.Or(delimiters[r], string(r)))
			}
		}

		loaded := chartWith(t, template.String(), values)
		top, err := chartutil.ToRenderValues(loaded, nil, chartutil.ReleaseOptions{}, nil)
		require.NoError(t, err)
		files, helmsErr := engine.Render(loaded, top)
		notes, err := notesOf(t, loaded)
		require.Equal(t, fmt.Sprint(helmsErr), fmt.Sprint(err), template.String())
		require.Equal(t, files["app/templates/NOTES.txt"], notes, template.String())
	})
}

func TestARunawayTemplateIsNamed(t *testing.T) {
	for template, cause := range map[string]string{
		"{{ tpl .Values.host . }}": "limit of 100 levels",
		`{{ until 3000000000 }}`:   "limit of 10000000",
		`{{ define "f" }}{{ include "f" . }}{{ end }}{{ include "f" . }}`: "limit of 1000 levels",
	} {
		_, err := notesOf(t, chartWith(t, template, "host: 'api.{{ tpl .Values.host . }}'"))
		require.ErrorContains(t, err, cause)
		require.ErrorContains(t, err, "app/templates/NOTES.txt")
		require.Less(t, len(err.Error()), 1000)
	}
}

// All the steps that the limit allows take many seconds, so the meter begins near it.
func TestEachLoopAndCallIsAStep(t *testing.T) {
	const left = 6
	runWithFewStepsLeft := func(template string) error {
		c := &Chart{Name: "app", Digest: strings.Repeat("0", 12), loaded: chartWith(t, template, "")}
		attempt := trial{templates: rewritten(c.loaded, onlyMetered), values: Values{}}
		nearLimit := &meter{steps: maxSteps - left}
		_, err := c.execute(t.Context(), c.asking(t.Context(), newReader(Cluster{}), attempt, nearLimit), attempt)
		return err
	}

	steps := []string{`{{ range 1 }}{{ end }}`, `{{ include "name" . }}`, `{{ template "name" }}`, `{{ tpl "{{ 1 }}" . }}`}
	for _, step := range steps {
		require.NoError(t, runWithFewStepsLeft(strings.Repeat(step, left)), step)
		require.ErrorIs(t, runWithFewStepsLeft(strings.Repeat(step, left+1)), limit.ErrPassed, step)
	}

	err := runWithFewStepsLeft("{{ range 99999 }}{{ range 99999 }}{{ end }}{{ end }}")
	require.EqualError(t, err, "app/templates/NOTES.txt: its loops and includes take more than the limit of 10000000 steps")
}

// A text that doubles may meet the limit on memory first, so this one is made before the templates run.
func TestAVariableTakesNoTextPastTheLimit(t *testing.T) {
	loaded := chartWith(t, `{{ $s := "" }}{{ $s = .Values.text }}`, "")
	long := strings.Repeat("x", maxRendered+1)

	loaded.Values = Values{"text": long[1:]}
	_, err := notesOf(t, loaded)
	require.NoError(t, err)

	loaded.Values = Values{"text": long}
	_, err = notesOf(t, loaded)
	require.ErrorContains(t, err, "a variable's text is longer than the limit of 32 MiB")
}

func TestAFunctionThatMustSucceedFails(t *testing.T) {
	for template, cause := range map[string]string{
		`{{ mustToToml .Values.conf }}`:               "nil element",
		`{{ dict "a" (float64 "NaN") | mustToYaml }}`: "NaN",
		`{{ repeat 5000000 (repeat 500 "a") }}`:       "limit of 32 MiB",
		`{{ "a" | nindent 1073741824 }}`:              "limit of 10000000",
	} {
		_, err := notesOf(t, chartWith(t, template, "conf: {ports: [1, null]}"))
		require.ErrorContains(t, err, cause, template)
	}

	notes, err := notesOf(t, chartWith(t, `{{ "ab" | repeat 2 }} {{ mustToYaml .Values.none }}{{ "c" | indent (int "2") }}`, ""))
	require.NoError(t, err)
	require.Equal(t, "abab null  c", notes)
}

func TestWhatHelm4Takes(t *testing.T) {
	loaded := chartWith(t, `{{ mustToYaml .Values.a }} {{ tpl "{{ .Values.a | mustToToml }}" . }}`, "a: {b: c}")
	loaded.Schema = []byte(`{"properties": {"a": {"$ref": "urn:example:unknown#/a"}}}`)
	notes, err := notesOf(t, loaded)
	require.NoError(t, err)
	require.Equal(t, "b: c b = \"c\"\n", notes)

	loaded.Schema = []byte(`{"properties": {"a": {"$ref": "urn:example:a"}},
		"$defs": {"a": {"$id": "urn:example:a", "type": "string"}}}`)
	_, err = notesOf(t, loaded)
	require.ErrorContains(t, err, "want string")
}
