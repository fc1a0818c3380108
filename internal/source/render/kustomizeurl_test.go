package render

import (
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/base/https"
	"github.com/belay/belay/internal/base/https/httpstest"
	"github.com/belay/belay/internal/model/object"
)

func jsonMap(name, value string) string {
	return fmt.Sprintf(`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": %q}, "data": {"v": %q}}`+"\n", name, value)
}

func yamlMap(name string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + "}\ndata: {v: '1'}\n"
}

func serving(t *testing.T, content string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, content) }))
	t.Cleanup(server.Close)
	return server.URL
}

// summary lists ConfigMaps as name=value.
func summary(objects []Object) string {
	var parts []string
	for _, o := range objects {
		parts = append(parts, o.GetName()+"="+object.String(o.Object, "data", "v"))
	}
	return strings.Join(parts, " ")
}

func TestAFetchedResourceLosesNoDocument(t *testing.T) {
	for name, content := range map[string]string{
		"dashes":           yamlMap("a") + "---\n" + yamlMap("b"),
		"JSON values":      jsonMap("a", "1") + jsonMap("b", "1"),
		"dots":             yamlMap("a") + "...\n" + yamlMap("b"),
		"carriage returns": strings.ReplaceAll(yamlMap("a")+"---\n"+yamlMap("b"), "\n", "\r"),
		"UTF-16":           utf16Of(yamlMap("a")+"---\n"+yamlMap("b"), true),
	} {
		objects, err := kustomized(t, "resources: ['"+serving(t, content)+"/install?format=any']", map[string]string{})
		require.NoError(t, err, name)
		require.Equal(t, "a=1 b=1", summary(objects), name)
	}
}

func TestKustomizeFindsADocumentWhateverComesBeforeAndAfterIt(t *testing.T) {
	last := strings.TrimSpace(jsonMap("b", "1"))
	for _, first := range []string{yamlMap("a"), "--- " + jsonMap("a", "1"), yamlMap("a") + "---\n"} {
		for _, start := range []string{"--- ", "---\t", "--- !!map ", "--- &b ", "--- # b\n", "---\n", "...\n--- ", "...\n"} {
			for _, end := range []string{"", "\n", " # b", "\n---", "\n...", "\n--- null"} {
				for _, newline := range []string{"\n", "\r\n", "\r"} {
					content := strings.ReplaceAll(first+start+last+end, "\n", newline)
					for _, file := range []string{"all.yaml", serving(t, content)} {
						objects, err := kustomized(t, "resources: ['"+file+"']", map[string]string{"all.yaml": content})
						require.NoError(t, err, "%q", content)
						require.Equal(t, "a=1 b=1", summary(objects), "%q", content)
					}
				}
			}
		}
	}
}

func TestAFaultyDownloadIsRefusedByItsURL(t *testing.T) {
	for content, want := range map[string]string{
		yamlMap("a") + yamlMap("b"):      `/all.yaml:5: the key "apiVersion" is also at line 1`,
		jsonMap("a", "1") + `{"kind": "`: "unexpected end of stream",
		plain + aliasBomb():              "aliases expand past the limit",
		"<html>Sign in</html>":           "it holds no Kubernetes objects",
	} {
		address := serving(t, content) + "/all.yaml"
		_, err := kustomized(t, "resources: ['"+address+"']", map[string]string{})
		require.ErrorContains(t, err, want)
		require.ErrorContains(t, err, address)
	}
}

func TestEveryFieldThatTakesAURLIsReadByBelay(t *testing.T) {
	patches := serving(t, jsonMap("a", "2")+jsonMap("b", "2")) + "/patch.json"
	transformer := "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: p}, path: '" + patches + "'}"
	more := serving(t, jsonMap("c", "1")+jsonMap("d", "1")) + "/more.json"
	files := map[string]string{
		"maps.yaml": yamlMap("a") + "---\n" + yamlMap("b"), "transformer.yaml": transformer,
		"component/kustomization.yaml": "kind: Component\nresources: ['" + more + "']",
	}

	for field, want := range map[string]string{
		"patches: [{path: '" + patches + "'}]":                    "a=2 b=2",
		"PATCHES: [{Path: '" + patches + "'}]":                    "a=2 b=2",
		"patchesStrategicMerge: ['" + patches + "']":              "a=2 b=2",
		"transformers: [transformer.yaml]":                        "a=2 b=2",
		`transformers: ["` + transformer + `"]`:                   "a=2 b=2",
		"transformers: ['" + serving(t, transformer) + "/t.yml']": "a=2 b=2",
		"bases: ['" + more + "']":                                 "a=1 b=1 c=1 d=1",
		"components: [component]":                                 "a=1 b=1 c=1 d=1",

		"configMapGenerator: [{name: a, behavior: merge, files: ['" + serving(t, "{}{}") + "/v']}]":    "a={}{} b=1",
		"configMapGenerator: [{name: a, behavior: merge, files: ['v=" + serving(t, "x") + "/other']}]": "a=x b=1",
		"configMapGenerator: [{name: a, behavior: merge, literals: ['v=" + more + "']}]":               "a=" + more + " b=1",
	} {
		objects, err := kustomized(t, "resources: [maps.yaml]\n"+field, files)
		require.NoError(t, err, field)
		require.Equal(t, want, summary(objects), field)
	}
}

func TestKustomizeGetsNoSecondTryAtAURL(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) == 1 {
			w.WriteHeader(http.StatusPartialContent)
		}
		_, _ = fmt.Fprint(w, jsonMap("a", "1")+jsonMap("b", "1"))
	}))
	defer server.Close()

	_, err := kustomized(t, "resources: ['"+server.URL+"/all.yaml']", map[string]string{})
	require.ErrorContains(t, err, "it answered 206")
}

func TestAKustomizationFollowsNoRedirectOutOfTLS(t *testing.T) {
	_, err := kustomized(t, "resources: ['"+httpstest.Downgrading(t).URL+"/org/repo/all.yaml']", map[string]string{})
	require.ErrorIs(t, err, https.ErrDowngrade)
}

func TestAKustomizationLosesNoPartOfItself(t *testing.T) {
	files := map[string]string{"a.yaml": yamlMap("a"), "b.yaml": yamlMap("b")}
	for kustomization, want := range map[string]string{
		"resources: [a.yaml]\n---\nresources: [b.yaml]": "kustomization.yaml:3: a second document",
		"resources: [a.yaml]\nresources: [b.yaml]":      `kustomization.yaml:2: the key "resources" is also at line 1`,
	} {
		_, err := kustomized(t, kustomization, files)
		require.ErrorContains(t, err, want)
	}

	objects, err := kustomized(t, "---\nresources: [a.yaml]\n---\n# The end.\n", files)
	require.NoError(t, err)
	require.Len(t, objects, 1)
}

func TestTheOriginOfADownloadIsItsURL(t *testing.T) {
	server := serving(t, yamlMap("a"))
	kustomization := "buildMetadata: [originAnnotations]\nresources: ['" + server + "/org/repo/all.yaml']"
	objects, err := kustomized(t, kustomization, map[string]string{})
	require.NoError(t, err)
	require.Equal(t, "path: all.yaml\nrepo: "+server+"/org/repo\n", objects[0].GetAnnotations()["config.kubernetes.io/origin"])
}

func TestARemoteBaseIsClonedAndReadStrictly(t *testing.T) {
	git, err := exec.LookPath("git")
	require.NoError(t, err)
	root := t.TempDir()
	repository := filepath.Join(root, "org", "repo")
	require.NoError(t, os.MkdirAll(filepath.Join(repository, "base"), 0o700))
	for name, content := range map[string]string{
		"kustomization.yaml": "resources: [all.json, '" + serving(t, jsonMap("c", "1")+jsonMap("d", "1")) + "/more.json']",
		"all.json":           jsonMap("a", "1") + jsonMap("b", "1"),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(repository, "base", name), []byte(content), 0o600))
	}
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	for _, args := range []string{"init", "add .", "-c user.name=t -c user.email=t@example.com commit -m base", "tag v1",
		"rm -r base", "-c user.name=t -c user.email=t@example.com commit -m later"} {
		command := exec.CommandContext(t.Context(), git, strings.Fields(args)...)
		command.Dir = repository
		output, err := command.CombinedOutput()
		require.NoError(t, err, string(output))
	}
	server := httptest.NewServer(&cgi.Handler{Path: git, Args: []string{"http-backend"},
		Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"}})
	defer server.Close()

	objects, err := kustomized(t, "resources: ['"+server.URL+"/org/repo//base?ref=v1']", map[string]string{})
	require.NoError(t, err)
	require.Equal(t, "a=1 b=1 c=1 d=1", summary(objects))
}
