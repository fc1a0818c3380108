package config

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/orchestrator/result"
)

const head = "project: shop\nstacks:\n  prod:\n    cluster: {context: prod}\n"

func TestMistakesNameLineColumnAndCause(t *testing.T) {
	const cycle = "    workloads: {a: {kustomize: k, dependsOn: [b]}, b: {kustomize: k, dependsOn: [a]}}"

	for text, want := range map[string]string{
		"":                                      "b.yaml:1: the file is empty",
		"- a":                                   "b.yaml:1:1: the config must be a mapping",
		"project: a\n\tstacks:":                 "b.yaml:2:",
		head + "---\nproject: b":                "b.yaml:6: a second YAML document",
		head + "    namespce: x":                `b.yaml:5:5: unknown key "namespce"; did you mean "namespace"?`,
		head + "    cluster: {}":                `b.yaml:5:5: "cluster" is given twice; the first is on line 4`,
		head + "    after: staging":             "b.yaml:5:12: stacks.prod.after must be a list",
		head + "    after: [prod]":              "b.yaml:5:13: after forms a cycle: prod -> prod",
		head + "    after: [prd]":               `there is no stack "prd"; did you mean "prod"?`,
		head + "    guards: {maxShrink: 120%}":  "b.yaml:5:14: maxShrink",
		head + "    extends: base":              `b.yaml:5:14: there is no template "base"`,
		head + "    ignore: [{fields: [a..b]}]": "b.yaml:5:24: \"a..b\" is not a field path",
		head + "    workloads: {a: {}}":         "b.yaml:5:17: workload \"a\" needs exactly one of",

		head + "    workloads: {a: {kustomize: k, timeout: 5}}": "must be a duration",
		head + "    workloads: {A_b: {helm: {chart: c}}}":       "is not a release name",
		head + cycle:                                            "dependsOn forms a cycle: a -> b -> a",
		head + "snapshots: {keep: 1.5}":                         "must be a whole number",
		head + "engine: {env: [PULUMI_K8S_X]}":                  "never passed on",
		head + "backend: https://api.pulumi.com":                "b.yaml:5:1: Pulumi Cloud has no place",
		head + "backend: ftp://state":                           "b.yaml:5:1: backend must be",
		head + "records: file://records":                        "b.yaml:5:1: records is for",
		head + "backend: https://a.example\nrecords: file://r":  "a stack needs program or external",
		"project: a\nstacks: {p: {program: ., external: true}}": "only one of",
		"project: a\nstacks: {p: {program: ., config: {a: b}}}": "pulumi config set",
		"project: a\nstacks:\n  prod: {}":                       "b.yaml:3:3: cluster.context is required",
		"project: ../a\nstacks: {p: {external: true}}":          "is not a name",
		"a: &a [*a]": "refers to a node that contains it",
	} {
		_, err := parse("b.yaml", []byte(text))
		require.ErrorIs(t, err, result.ErrInvalid, text)
		require.ErrorContains(t, err, want, text)
	}
}

func TestASecretInPlaceOfAVariableIsNotRepeated(t *testing.T) {
	_, err := parse("b.yaml", []byte(head+"notify: [{slackEnv: 'https://hooks.example/CANARY'}]"))
	require.ErrorContains(t, err, "name of an environment variable")
	require.NotContains(t, err.Error(), "CANARY")
}

func TestTemplatesAnchorsAndScalars(t *testing.T) {
	c, err := parse("dir/b.yaml", []byte(`---
project: shop
x-cluster: &cluster {kubeconfig: k, context: base}
templates:
  app:
    workloads:
      web: {helm: {chart: c, repo: r, version: 1.10, values: {flag: yes, quoted: "yes", n: 1.10, deep: {a: 1, b: 2}, none: }}}
stacks:
  prod:
    extends: app
    cluster: {context: 2024, <<: *cluster}
    guards: {maxShrink: 0}
    workloads: {web: {helm: {values: {deep: {b: 3}}}}}
  test: {extends: app, cluster: *cluster}
---
`))
	require.NoError(t, err)
	prod := c.Stacks["prod"]
	require.Equal(t, Cluster{Kubeconfig: "k", Context: "2024"}, prod.Cluster)
	require.Equal(t, Budget("0"), prod.Guards.MaxShrink)
	require.Equal(t, "1.10", prod.Workloads["web"].Helm.Version)
	require.Equal(t, Values{"flag": true, "quoted": "yes", "false": 1.1, "deep": map[string]any{"a": 1.0, "b": 3.0}, "none": nil},
		prod.Workloads["web"].Helm.Values, "as Helm reads them, to which even the key n is false")
	require.Equal(t, map[string]any{"a": 1.0, "b": 2.0}, c.Stacks["test"].Workloads["web"].Helm.Values["deep"])
	require.Equal(t, "dir/b.yaml:7:20", c.Where("stacks.prod.workloads.web.helm.chart"))
	require.Equal(t, "dir/k", c.Path("k"))
}

func TestLoadTakesWindowsText(t *testing.T) {
	file := filepath.Join(t.TempDir(), "belay.yaml")
	require.NoError(t, os.WriteFile(file, []byte("\uFEFFproject: shop\r\nstacks:\r\n  prod: {external: true}\r\n"), 0o600))
	c, err := Load(file)
	require.NoError(t, err)
	require.Equal(t, "shop", c.Project)
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		head, head + "    workloads: {a: {helm: {chart: c, values: {a: [1, {b: }]}}}}",
		"a: &a {<<: [*a]}", "templates: {t: {}}\nstacks: {s: {extends: t}}", "? [a]\n: b",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if c, err := parse("b.yaml", data); err != nil {
			require.ErrorIs(t, err, result.ErrInvalid)
			require.Regexp(t, `^b\.yaml:\d+`, err.Error())
		} else {
			require.NotEmpty(t, c.Stacks)
		}
	})
}
