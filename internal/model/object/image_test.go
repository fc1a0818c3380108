package object_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/belay/belay/internal/model/object"
)

func fromYAML(t *testing.T, text string) *object.Object {
	o := &object.Object{}
	require.NoError(t, yaml.Unmarshal([]byte(text), &o.Object))
	return o
}

func TestImageNames(t *testing.T) {
	digest := "@sha256:" + strings.Repeat("a", 64)
	for reference, name := range map[string]string{
		"web": "web", "web:1": "web", "docker.io/library/web:1": "web", "docker.io/shop/web" + digest: "shop/web",
		"example.com:5000/web": "example.com:5000/web", "example.com:5000/web:1" + digest: "example.com:5000/web",
	} {
		require.Equal(t, name, object.ImageName(reference))
		require.NoError(t, object.CheckImage(name, reference))
	}
	for _, reference := range []string{"", "web:", ":1", "web:1 ", "web:a\nb", "web@sha256:1"} {
		require.ErrorContains(t, object.CheckImage("web", reference), "not an image reference", reference)
	}
	require.ErrorContains(t, object.CheckImage("web:1", "web:2"), "no tag or digest")
	for _, tag := range []string{"2.0", "v3", "abcdef1", "latest"} {
		require.ErrorContains(t, object.CheckImages(map[string]string{"web": tag}), "web:"+tag)
	}
	require.ErrorContains(t, object.CheckImages(map[string]string{"web": "web:1", "docker.io/library/web": "web:2"}), "one image")
	require.NoError(t, object.CheckImages(map[string]string{"web": "web:1", "api": "other"}))
}

func TestWhereImagesAreEdited(t *testing.T) {
	const text = `{kind: Widget, data: {image: old}, spec: {image: EDITED, jobs: [{initContainers: [{image: EDITED}]}],
  selector: {image: old}, template: {metadata: {labels: {image: old}}}}}`
	o := fromYAML(t, strings.ReplaceAll(text, "EDITED", "old"))
	object.EditImages(o, func(string) string { return "EDITED" })
	require.Equal(t, fromYAML(t, text), o)
}

func TestWhatPodsNeed(t *testing.T) {
	o := fromYAML(t, `{apiVersion: apps/v1, kind: StatefulSet, metadata: {namespace: ns}, spec: {serviceName: db, template: {spec: {
  imagePullSecrets: [{name: pull}],
  volumes: [{configMap: {name: a}}, {secret: {secretName: b}},
  {projected: {sources: [{configMap: {name: c}}, {secret: {name: d}}]}}],
  initContainers: [{envFrom: [{configMapRef: {name: e}}, {secretRef: {name: f}}]}],
  containers: [{env: [{value: x}, {valueFrom: {configMapKeyRef: {name: a}}}, {valueFrom: {secretKeyRef: {name: g}}}]}]}}}}`)

	var needs []string
	for _, ref := range object.NeededBy(o) {
		needs = append(needs, ref.String())
	}
	require.ElementsMatch(t, strings.Fields(`ConfigMap/ns/a Secret/ns/b ConfigMap/ns/c Secret/ns/d ConfigMap/ns/e Secret/ns/f
		Secret/ns/g Secret/ns/pull Service/ns/db`), needs)
	require.Empty(t, object.NeededBy(fromYAML(t, "kind: ConfigMap")))
	require.Empty(t, object.NeededBy(nil))
}
