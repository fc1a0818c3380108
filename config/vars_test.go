package config

import (
	"testing"

	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"
)

func noEnv(string) string { return "" }

func mustParse(t *testing.T, text string) *Config {
	t.Helper()
	c, err := parse("b.yaml", []byte(text))
	require.NoError(t, err)
	return c
}

func TestAValueStaysText(t *testing.T) {
	c := mustParse(t, head+`    workloads:
      a:
        helm: {chart: c, values: {deep: [{v: "${var.v}"}], escaped: "$${var.v}"}}
        patches: [{target: {kind: K}, patch: 'data: {v: "${var.v}"}'}]
vars: {v: a}`)

	for _, value := range []string{"", "1.10", "true", "null", "a: b\n- c", `"`, "${var.v}", "{{ .Values }}", "*a", "$1"} {
		resolved, err := c.Resolve("prod", map[string]string{"v": value}, noEnv)
		require.NoError(t, err)
		workload := resolved.Config.Stacks["prod"].Workloads["a"]
		require.Equal(t, Values{"deep": []any{map[string]any{"v": value}}, "escaped": "${var.v}"}, workload.Helm.Values)

		var patch struct{ Data map[string]any }
		require.NoError(t, yaml.Unmarshal([]byte(workload.Patches[0].Patch), &patch))
		require.Equal(t, map[string]any{"v": value}, patch.Data)
	}
}

func TestWhichValueCounts(t *testing.T) {
	c := mustParse(t, head+"    namespace: ${var.v}\n    vars: {v: stack}\nvars: {v: {default: top, env: V}}")
	for want, from := range map[string]struct {
		given map[string]string
		env   string
	}{"stack": {}, "env": {env: "env"}, "given": {map[string]string{"v": "given"}, "env"}} {
		resolved, err := c.Resolve("prod", from.given, func(name string) string { return map[string]string{"V": from.env}[name] })
		require.NoError(t, err)
		require.Equal(t, want, resolved.Config.Stacks["prod"].Namespace)
	}

	_, err := c.Resolve("prod", map[string]string{"v": "Not a name"}, noEnv)
	require.ErrorContains(t, err, "b.yaml:5:")
}

func TestAFileWithoutVarsIsNotExpanded(t *testing.T) {
	c := mustParse(t, head+`    workloads: {a: {helm: {chart: c, values: {v: "${var.v} $${var.v}"}}}}`)
	resolved, err := c.Resolve("prod", nil, noEnv)
	require.NoError(t, err)
	require.Equal(t, "${var.v} $${var.v}", resolved.Config.Stacks["prod"].Workloads["a"].Helm.Values["v"])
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
