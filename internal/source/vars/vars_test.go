package vars_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/source/vars"
)

const head = "project: shop\nstacks:\n  prod:\n    cluster: {context: prod}\n"

func noEnv(string) string { return "" }

func load(t *testing.T, text string) *config.Config {
	t.Helper()
	file := filepath.Join(t.TempDir(), "b.yaml")
	require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
	c, err := config.Load(file)
	require.NoError(t, err)
	return c
}

func TestAValueStaysText(t *testing.T) {
	c := load(t, head+`    workloads:
      a:
        helm: {chart: c, values: {deep: [{v: "${var.v}"}], escaped: "$${var.v}"}}
        patches: [{target: {kind: K}, patch: 'data: {v: "${var.v}"}'}]
vars: {v: a}`)

	for _, value := range []string{"", "1.10", "true", "null", "a: b\n- c", `"`, "${var.v}", "{{ .Values }}", "*a", "$1"} {
		resolved, err := vars.Resolve(c, "prod", map[string]string{"v": value}, noEnv)
		require.NoError(t, err)
		workload := resolved.Config.Stacks["prod"].Workloads["a"]
		require.Equal(t, config.Values{"deep": []any{map[string]any{"v": value}}, "escaped": "${var.v}"}, workload.Helm.Values)

		var patch struct{ Data map[string]any }
		require.NoError(t, yaml.Unmarshal([]byte(workload.Patches[0].Patch), &patch))
		require.Equal(t, map[string]any{"v": value}, patch.Data)
	}
}

func TestWhichValueCounts(t *testing.T) {
	c := load(t, head+"    namespace: ${var.v}\n    vars: {v: stack}\nvars: {v: {default: top, env: V}}")
	for want, from := range map[string]struct {
		given map[string]string
		env   string
	}{"stack": {}, "env": {env: "env"}, "given": {map[string]string{"v": "given"}, "env"}} {
		resolved, err := vars.Resolve(c, "prod", from.given, func(name string) string { return map[string]string{"V": from.env}[name] })
		require.NoError(t, err)
		require.Equal(t, want, resolved.Config.Stacks["prod"].Namespace)
	}

	_, err := vars.Resolve(c, "prod", map[string]string{"v": "Not a name"}, noEnv)
	require.ErrorContains(t, err, "b.yaml:5:")
}

func TestAFileWithoutVarsIsNotExpanded(t *testing.T) {
	c := load(t, head+`    workloads: {a: {helm: {chart: c, values: {v: "${var.v} $${var.v}"}}}}`)
	resolved, err := vars.Resolve(c, "prod", nil, noEnv)
	require.NoError(t, err)
	require.Equal(t, "${var.v} $${var.v}", resolved.Config.Stacks["prod"].Workloads["a"].Helm.Values["v"])
}

func TestAMissingValueIsAnErrorOnlyWhereItIsNeeded(t *testing.T) {
	c := load(t, head+"    namespace: ${var.v}\nvars: {v: {env: V}}")
	resolved, err := vars.Resolve(c, "prod", nil, noEnv)
	require.NoError(t, err)

	require.NoError(t, resolved.Require(func(setting string) bool { return setting == "backend" }))
	err = resolved.Require(func(setting string) bool { return setting == "stacks.prod.namespace" })
	require.True(t, fault.Is(err, fault.Input))
	require.ErrorContains(t, err, "the variable v has no value; set V, or give it with --var v=VALUE")
}

func TestAnUndeclaredVariableIsRefused(t *testing.T) {
	_, err := vars.Resolve(load(t, head+"vars: {tag: a}"), "prod", map[string]string{"tga": "b"}, noEnv)
	require.True(t, fault.Is(err, fault.Input))
	require.ErrorContains(t, err, `did you mean "tag"?`)
}

func TestAWholeValueHasTheTypeOfItsDefault(t *testing.T) {
	for _, c := range []struct{ written, given, want string }{
		{"false", "true", "true"},
		{"{default: false}", "False", "false"},
		{"2", "1000000", "1000000"},
		{"2", "0.5", "0.5"},
		{`"2"`, "3", `"3"`},
		{"1.10", "1.20", `"1.20"`},
		{"{default: 2, secret: true}", "3", `"3"`},
		{"false", "yes", ""},
		{"2", "010", ""},
	} {
		loaded := load(t, head+`    workloads:
      a:
        helm: {chart: c, values: {whole: "${var.v}", part: "v${var.v}"}}
        patches: [{target: {kind: K}, patch: '{whole: "${var.v}", text: !!str "${var.v}"}'}]
vars: {v: `+c.written+"}")

		resolved, err := vars.Resolve(loaded, "prod", map[string]string{"v": c.given}, noEnv)
		require.NoError(t, err, c)
		require.NoError(t, resolved.Require(func(string) bool { return false }), "a drift check needs no such value")
		err = resolved.Require(func(string) bool { return true })
		if c.want == "" {
			require.ErrorContains(t, err, "put the default in quotes", c)
			continue
		}
		require.NoError(t, err, c)

		workload := resolved.Config.Stacks["prod"].Workloads["a"]
		values, err := json.Marshal(workload.Helm.Values)
		require.NoError(t, err)
		require.JSONEq(t, `{"whole": `+c.want+`, "part": "v`+c.given+`"}`, string(values), c)
		require.YAMLEq(t, "{whole: "+c.want+", text: '"+c.given+"'}", workload.Patches[0].Patch, c)
	}
}
