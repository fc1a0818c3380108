package render

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/source/helm"
)

const plain = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  text: |\n    é\n    ---\n"

func utf16Of(s string, littleEndian bool) string {
	var b []byte
	for _, unit := range utf16.Encode([]rune("\uFEFF" + s)) {
		if littleEndian {
			unit = unit>>8 | unit<<8
		}
		b = append(b, byte(unit>>8), byte(unit))
	}
	return string(b)
}

func renderFiles(t *testing.T, workload config.Workload, files map[string]string) ([]*Workload, error) {
	dir := filepath.Join(t.TempDir(), "my [dossier] é")
	for name, content := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}

	stack := config.Stack{Workloads: map[string]config.Workload{"w": workload}}
	cfg := &config.Config{File: filepath.Join(dir, "belay.yaml"), Stacks: map[string]config.Stack{"s": stack}}
	noEnv := func(string) string { return "" }
	return Stack(t.Context(), Input{Config: cfg, Stack: "s", Getenv: noEnv, Redactor: &redact.Redactor{}})
}

func TestEveryFormMeansTheSame(t *testing.T) {
	const asJSON = `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a"},"data":{"text":"é\n---\n"}}`
	crlf := strings.ReplaceAll(plain, "\n", "\r\n")
	for name, content := range map[string]string{
		"plain.yaml":   plain,
		"CRLF.YML":     crlf,
		"bom.yml":      "\uFEFF" + plain,
		"le.yaml":      utf16Of(crlf, true),
		"be.yaml":      utf16Of(plain, false),
		"empties.yaml": "%YAML 1.1\n# comment\n---\n--- # note\n" + plain + "...\n---\n# comment\n---\nnull\n",
		"one.JSON":     "\t" + asJSON,
		"list.json":    `{"kind":"List","apiVersion":"v1","items":[` + asJSON + `]}{"kind":"List","items":[]}`,
		"inline.yaml":  "--- " + asJSON + "\n",
		"typed.yaml":   "apiVersion: v1\nkind: ConfigMapList\nitems:\n- {metadata: {name: a}, data: {text: \"é\\n---\\n\"}}",
		"merge.yaml": "kind: List\nx: &x {apiVersion: v1, kind: Other}\nitems:\n" +
			"- <<: *x\n  kind: ConfigMap\n  metadata: {name: a, labels: }\n  data: {text: \"é\\n---\\n\"}",
		"get.yaml": strings.Replace(plain, "  name: a\n",
			"  name: a\n  uid: u\n  resourceVersion: '1'\n  creationTimestamp: null\n  managedFields: []\n", 1) + "status: {}\n",
	} {
		for _, pattern := range []string{"k8s", "k8s/**/*", "k8s/sub dir/" + name} {
			workloads, err := renderFiles(t, config.Workload{Manifests: []string{pattern, pattern}}, map[string]string{
				"k8s/sub dir/" + name: content, "k8s/README.md": "no", "k8s/.hidden/x.yaml": "no",
			})
			require.NoError(t, err, name)
			require.Len(t, workloads[0].Objects, 1, name)
			encoded, err := workloads[0].Objects[0].MarshalJSON()
			require.NoError(t, err)
			require.JSONEq(t, asJSON, string(encoded), name)
		}
	}

	workloads, err := renderFiles(t, config.Workload{Kustomize: "."}, map[string]string{
		"kustomization.yaml": utf16Of("resources: [a.yaml]\r\n", true), "a.yaml": utf16Of(crlf, true),
	})
	require.NoError(t, err)
	require.Equal(t, "é\n---\n", object.String(workloads[0].Objects[0].Object, "data", "text"))
}

func TestScalarsAreKubectlsAndHelms(t *testing.T) {
	objects, err := Parse("a.yaml", []byte(plain+"spec: {a: yes, b: 0644, c: 1e3, d: 2001-01-01, e: '1.10', f: 9007199254740993}"))
	require.NoError(t, err)
	require.Equal(t, map[string]any{
		"a": true, "b": int64(420), "c": int64(1000), "d": "2001-01-01", "e": "1.10", "f": int64(9007199254740993),
	}, objects[0].Object.Object["spec"])

	release := config.Workload{Helm: &config.Helm{Chart: "c", ValuesFiles: []string{"v.yaml", "empty.yaml"}}}
	workloads, err := renderFiles(t, release, map[string]string{
		"c/Chart.yaml": "{apiVersion: v2, name: c, version: 1.0.0}",
		"v.yaml":       utf16Of("a: off\r\nb: 3\r\n", true),
		"empty.yaml":   "# nothing\n",
	})
	require.NoError(t, err)
	require.Equal(t, map[string]any{"a": false, "b": 3.0}, workloads[0].Chart.Values)
}

func aliasBomb() string {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	return bomb
}

func TestMistakesNameFileLineAndCause(t *testing.T) {
	bomb, second := aliasBomb(), plain+"---\n# comment\n"
	for _, mistake := range []struct{ content, want string }{
		{"# nothing\n", "renders no objects"},
		{second + "metadata: {name: b}", "a.yaml:11: the object has no kind"},
		{second + "apiVersion: v1\nkind: Pod", "a.yaml:11: the Pod has no metadata.name"},
		{second + "kind: Pod\nspec: [\nb: c", "a.yaml:13:"},
		{second + "just text", "a.yaml:11: this is not a Kubernetes object"},
		{second + "kind: Pod\nmetadata:\n  name: {{ .Values.name }}", "a.yaml:13: this is an unrendered template"},
		{second + "{{- if .Values.on }}\nkind: Pod\n{{- end }}", "a.yaml:11: this is an unrendered template"},
		{
			second + "{apiVersion: v1, kind: Pod, metadata: {name: '${NAME}'}}",
			"a.yaml:11: the name or namespace of this Pod is an unrendered template",
		},
		{second + "{apiVersion: v1, kind: Pod, metadata: {name: 12}}", "must be strings"},
		{second + "{apiVersion: v1, kind: Pod, metadata: {generateName: a}}", "generateName"},
		{second + "{apiVersion: v1, kind: Pod, metadata: {name: b, labels: {a: yes}}}", "the labels of Pod/b must all be strings"},
		{"kind: List\nitems:\n- {apiVersion: v1, kind: Pod, metadata: {name: b}}\n- kind: Pod", "a.yaml:4: the Pod has no apiVersion"},
		{plain + "caf\xe9: 1", "a.yaml:9: the text is neither UTF-8"},
		{plain + plain, `a.yaml:9: the key "apiVersion" is also at line 1`},
		{"{\"kind\": \"Pod\",\n\"kind\": \"Pod\"}", `a.yaml:2: the key "kind" is also at line 1`},
		{"kind: List\nitems: {kind: Pod}", "a.yaml:1: a List needs items"},
		{second + "kind: Pod\nmetadata:\n  name: b\n\tnamespace: c", "a.yaml:14: there is a tab in the indentation"},
		{second + "kind: Pod\nmetadata:\n\u00a0\u00a0name: b", "a.yaml:13: there is an invisible character (U+00A0)"},
		{second + "apiVersion: v1\nkind: Pod\nmetadata:\n  name:\u2003b", "a.yaml:14: there is an invisible character (U+2003)"},
		{plain + "  key: pg://u:ENC[AES256_GCM,data:x,iv:y,tag:z,type:str]@h",
			"a.yaml:1: ConfigMap/a has a value that is still encrypted"},
		{bomb, "a.yaml:7: aliases expand past the limit"},
		{"a: " + strings.Repeat("[", 300) + strings.Repeat("]", 300), "a.yaml:1: nesting is deeper than the limit"},
		{strings.Repeat("---\na: b\n", MaxObjects+1), "more than the limit of 100000 objects"},
		{strings.Repeat("#", text.MaxFileSize+1), "larger than the limit of 64 MiB"},
	} {
		_, err := renderFiles(t, config.Workload{Manifests: []string{"a.yaml"}}, map[string]string{"a.yaml": mistake.content})
		require.True(t, fault.Is(err, fault.Input), err)
		require.ErrorContains(t, err, mistake.want)
	}
	for pattern, want := range map[string]string{"*.yml": "the glob *.yml matches nothing", "none": "none: no such file"} {
		_, err := renderFiles(t, config.Workload{Manifests: []string{pattern}}, map[string]string{"a.yaml": plain})
		require.ErrorContains(t, err, "stacks.s.workloads.w.manifests.0: "+want)
	}
	_, err := renderFiles(t, config.Workload{Kustomize: "."}, map[string]string{
		"kustomization.yaml": "resources: [a.yaml]", "a.yaml": bomb,
	})
	require.ErrorContains(t, err, "a.yaml:7: aliases expand past the limit")
}

func TestNoDocumentIsDropped(t *testing.T) {
	first, second := "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}", strings.Replace(plain, "name: a", "name: b", 1)
	for _, between := range []string{"\n---\n", "\n--- # note\n", "\n...\n", "\n...\n---\n", "\u0085---\u0085", "\n---\n---\n"} {
		for _, lineEnd := range []string{"\n", "\r\n", "\r"} {
			content := strings.ReplaceAll(first+between+second, "\n", lineEnd)
			for _, workload := range []config.Workload{{Manifests: []string{"a.yaml"}}, {Kustomize: "."}} {
				workloads, err := renderFiles(t, workload, map[string]string{"a.yaml": content, "kustomization.yaml": "resources: [a.yaml]"})
				require.NoError(t, err, "%q", content)
				require.Len(t, workloads[0].Objects, 2, "%q", content)
			}
		}
	}

	stream := `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a"}}` + "\n"
	objects, err := kustomized(t, "resources: [a.json]",
		map[string]string{"a.json": stream + strings.Replace(stream, `"a"`, `"b"`, 1)})
	require.NoError(t, err)
	require.Len(t, objects, 2)
	for _, joined := range []string{plain + second, "  " + first + "\n" + second, "  kind: Pod\n  metadata: {name: a}\n" + second} {
		files := map[string]string{"a.yaml": joined}
		_, err = kustomized(t, "resources: [a.yaml]", files)
		require.ErrorContains(t, err, "a.yaml:")
		objects, err = kustomized(t, "configMapGenerator: [{name: a, files: [key=a.yaml]}]", files)
		require.NoError(t, err, "a generator takes any text")
		require.Equal(t, joined, object.String(objects[0].Object, "data", "key"))
	}

	_, err = ChartObjects([]helm.File{{Text: plain + second}})
	require.ErrorContains(t, err, "put --- between")
	recorded, err := ReleaseObjects([]helm.File{{Text: plain + second}})
	require.NoError(t, err, "what Helm has installed must open")
	require.Len(t, recorded, 1)
}

func TestNoErrorQuotesASecret(t *testing.T) {
	for _, broken := range []string{
		"{k: !!int CANARY}", "{k: *CANARY}", "CANARY", "[CANARY]", "{k: [CANARY]}", "{k: &CANARY [*CANARY]}", "{[CANARY]: v}",
		"{k: {{CANARY}}}", "{k: 'CANARY}", "{k: !!binary CANARY!}", "{k: 4711.4711}", "{~: CANARY}",
	} {
		files := map[string]string{"a.yaml": "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData: " + broken}
		_, asManifest := renderFiles(t, config.Workload{Manifests: []string{"a.yaml"}}, files)
		_, inKustomization := kustomized(t, "resources: [a.yaml]", files)
		require.Error(t, asManifest, broken)
		require.NotRegexp(t, `CANARY|4711\.`, fmt.Sprint(asManifest, inKustomization), broken)
	}

	for kustomization, file := range map[string]string{
		"resources: [a.yaml]":                              "kind: Secret\nstringData: {k: CANARY}",
		"resources: [./a.yaml]":                            "metadata: {name: a}\nstringData: {k: CANARY}",
		"secretGenerator: [{name: a, literals: [CANARY]}]": "",
		"secretGenerator: [{name: a, envs: [a.yaml]}]":     "K=CANARY\xff",
		"patches: [{patch: 'stringData: {k: CANARY}'}]":    "",
	} {
		_, err := kustomized(t, kustomization, map[string]string{"a.yaml": file})
		require.Error(t, err, kustomization)
		require.NotRegexp(t, "CANARY|67 65 78", err.Error())
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		plain, "---\n" + plain + "...\n", `{"kind":"List","items":[null]} 1`,
		"a: &a [*a]", "--- {{", "kind: List\nitems: [{kind: List}]",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		objects, err := Parse("a.yaml", data)
		if err != nil {
			require.ErrorAs(t, err, new(*text.LineError))
		}
		for _, o := range objects {
			require.NotEmpty(t, o.GetName())
			require.Equal(t, object.Digest(o.Object.Object), object.Digest(o.DeepCopy().Object))
		}
	})
}
