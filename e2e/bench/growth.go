package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"
)

// dimension is one way in which a stack can be large. Each is measured at a size that real stacks have, and at ten times that.
type dimension struct {
	name  string
	usual int
	// write gives the files of a stack of some size. All of it differs from one version to the next.
	write func(files map[string]string, size int, version string)
}

// revisions is the dimension whose size is a number of earlier deploys.
const revisions = "revisions"

func dimensions() []dimension {
	return []dimension{
		{"fields of a CRD", 300, writeFields},
		{"keys of a ConfigMap", 1000, writeKeys},
		{"items of a list", 200, writeItems},
		{"patches", 30, writePatches},
		{"releases", 20, writeReleases},
		{"hooks", 20, writeHooks},
		{"stacks", 5, writeStacks},
		{revisions, 20, writeRevisions},
	}
}

func growthCases(belay string) []benchCase {
	all := deploying("belay", []string{belay, "deploy", "--all", "--yes"}, first, unchanged, allChanged).
		with(drift, belay, "drift", "--all")

	var cases []benchCase
	for _, d := range dimensions() {
		for _, size := range []int{d.usual, 10 * d.usual} {
			cases = append(cases, benchCase{name: fmt.Sprintf("Growth: %d %s", size, d.name),
				stack: stack{dimension: &d, objects: size}, contenders: []contender{all}, long: true})
		}
	}
	return cases
}

// repeated has a text once for each number up to a size, which $I stands for.
func repeated(format string, size int) string {
	var b strings.Builder
	for n := range size {
		b.WriteString(strings.ReplaceAll(format, "$I", strconv.Itoa(n)))
	}
	return b.String()
}

func withManifest(files map[string]string, manifest string) {
	files["belay.yaml"] += "    workloads:\n      app:\n        manifests: [objects.yaml]\n"
	files["objects.yaml"] = manifest
}

func writeFields(files map[string]string, size int, version string) {
	properties := repeated("field$I: {type: string, description: "+version+"}, ", size)
	withManifest(files, `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.$NS.example.com}
spec:
  group: $NS.example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {`+properties+"}}}}")
}

func writeKeys(files map[string]string, size int, version string) {
	withManifest(files, "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: keys}\ndata:\n"+repeated("  key$I: "+version+"\n", size))
}

func writeItems(files map[string]string, size int, version string) {
	variables := repeated("{name: V$I, value: "+version+"}, ", size)
	withManifest(files, strings.Replace(manifest(9, "web", true, ""), "{name: A, value: b}", variables, 1))
}

// writePatches has ten objects for each patch.
func writePatches(files map[string]string, size int, version string) {
	withManifest(files, objects(stack{objects: 10 * size}, "o-", "v0"))
	patch := "          - {target: {name: o-$I}, patch: 'data: {more: " + version + "}'}\n"
	files["belay.yaml"] += "        patches:\n" + repeated(patch, size)
}

func withChart(files map[string]string, templates string, releases int) {
	files["chart/Chart.yaml"] = "apiVersion: v2\nname: bench\nversion: 1.0.0\n"
	files["chart/templates/all.yaml"] = templates
	files["belay.yaml"] += "    workloads:\n" + repeated("      r$I: {helm: {chart: chart}}\n", releases)
}

func writeReleases(files map[string]string, size int, version string) {
	withChart(files, objects(stack{objects: 3}, "{{ .Release.Name }}-", version), size)
}

func writeHooks(files map[string]string, size int, version string) {
	hook := manifest(0, "hook-$I, annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}", false, version)
	withChart(files, manifest(0, "main", false, version)+repeated(hook, size), 1)
}

// writeStacks has each come after the first.
func writeStacks(files map[string]string, size int, version string) {
	withManifest(files, manifest(0, "main", false, version))
	files["chart/Chart.yaml"] = "apiVersion: v2\nname: bench\nversion: 1.0.0\n"
	files["chart/templates/all.yaml"] = manifest(0, "'{{ .Release.Name }}'", false, version)
	files["belay.yaml"] += repeated("  s$I: {after: [dev], cluster: {context: local}, namespace: $NS, "+
		"workloads: {r$I: {helm: {chart: chart}}}}\n", size-1)
}

func writeRevisions(files map[string]string, size int, version string) {
	withManifest(files, objects(stack{objects: 10}, "o-", version))
	files["belay.yaml"] += fmt.Sprintf("snapshots: {keep: %d}\n", size)
}

// age gives a stack as many revisions as its size.
func (b *bench) age(ctx context.Context, s *site, w stack, deploy []string) error {
	for s.version < w.objects {
		if err := s.write(w); err != nil {
			return err
		}
		if _, err := b.measure(ctx, s, deploy); err != nil {
			return err
		}
	}
	return nil
}
