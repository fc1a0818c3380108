package render

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/base/text"
)

func kustomized(t *testing.T, kustomization string, files map[string]string) ([]Object, error) {
	files["kustomization.yaml"] = kustomization
	workloads, err := renderFiles(t, config.Workload{Kustomize: "."}, files)
	if err != nil {
		return nil, err
	}
	return workloads[0].Objects, nil
}

func TestTheLimitsHoldForAllThatKustomizeReads(t *testing.T) {
	files := map[string]string{"a.yaml": plain, "bomb.txt": plain + aliasBomb(), "big.bin": strings.Repeat("x", text.MaxFileSize+1)}
	for kustomization, want := range map[string]string{
		"resources: [bomb.txt]":                             "bomb.txt:15: aliases expand past the limit",
		"configMapGenerator: [{name: a, files: [big.bin]}]": "larger than the limit",
		"resources: [a.yaml]\npatches:\n- patch: |\n    " + strings.ReplaceAll(plain+aliasBomb(), "\n", "\n    "): "aliases expand",
	} {
		_, err := kustomized(t, kustomization, files)
		require.ErrorContains(t, err, want)
	}
}

func TestOneBuildCannotChangeTheNext(t *testing.T) {
	const widget = "{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}, spec: {parts: [{name: NAME}]}}"
	const kustomization = "resources: [a.yaml]\npatches: [{path: b.yaml}]\n"
	files := map[string]string{
		"a.yaml": strings.Replace(widget, "NAME", "a", 1), "b.yaml": strings.Replace(widget, "NAME", "b", 1),
		"schema.json": `{"definitions": {"Widget": {
			"x-kubernetes-group-version-kind": [{"group": "example.com", "version": "v1", "kind": "Widget"}],
			"properties": {"spec": {"properties": {"parts": {"type": "array", "items": {"type": "object"},
				"x-kubernetes-patch-merge-key": "name", "x-kubernetes-patch-strategy": "merge"}}}}}}}`,
	}

	for _, build := range []struct {
		schema string
		parts  int
	}{{"", 1}, {"openapi: {path: schema.json}", 2}, {"", 1}} {
		objects, err := kustomized(t, kustomization+build.schema, files)
		require.NoError(t, err)
		require.Len(t, objects[0].Object.Object["spec"].(map[string]any)["parts"], build.parts)
	}

	files["schema.json"] = "{not: [a schema"
	_, err := kustomized(t, kustomization+"openapi: {path: schema.json}", files)
	require.ErrorContains(t, err, "kustomize")
}
