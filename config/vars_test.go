package config

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func mustParse(t *testing.T, text string) *Config {
	t.Helper()
	c, err := parse("b.yaml", []byte(text))
	require.NoError(t, err)
	return c
}

func TestMistakesInTheDailySettings(t *testing.T) {
	const workload = "    workloads: {a: {kustomize: k, "
	for text, want := range map[string]string{
		"    namespace: ${var.tga}\nvars: {tag: a}":          `no variable "tga"; did you mean "tag"?`,
		"    namespace: ${var.s}\nvars: {s: {secret: true}}": "is secret, and so is only for",

		"    extends: t\n    workloads: {dgb: null}\ntemplates: {t: {workloads: {dbg: {kustomize: k}}}}": `"dgb" to turn off`,

		"vars: {a: '${var.b}', b: c}":                   "cannot use another variable",
		"    guards: {protect: [{}]}":                   "a protect rule needs",
		workload + "patches: [{}]}}":                    "one of patch and path",
		workload + "readyWhen: [{kind: K}]}}":           "needs kind and ready",
		workload + "needs: [b]}}":                       `belay has "dependsOn"`,
		workload + "postRenderer: x}}":                  `belay has "patches"`,
		workload + "skipCRDs: true}}":                   `belay has "crds: skip"`,
		workload + "chart: c}}":                         "it belongs under helm",
		workload + "}}\n    images: {'web:1': 'web:2'}": "with no tag or digest",
	} {
		_, err := parse("b.yaml", []byte(head+text))
		require.ErrorContains(t, err, want, text)
	}

	_, err := parse("b.yaml", []byte(head+"    zebra: 1"))
	require.NotContains(t, err.Error(), "mean")
}

func TestNullTurnsOffAWorkloadInOneStack(t *testing.T) {
	c := mustParse(t, `project: shop
templates:
  t: {cluster: {context: c}, workloads: {a: {kustomize: k}, b: {kustomize: k, dependsOn: [a]}}}
stacks:
  first: {extends: t, workloads: {a: null}}
  second: {extends: t}`)

	require.Equal(t, []string{"b"}, keys(c.Stacks["first"].Workloads))
	require.Empty(t, c.Stacks["first"].Workloads["b"].DependsOn)
	require.Equal(t, []string{"a"}, c.Stacks["second"].Workloads["b"].DependsOn)
}
