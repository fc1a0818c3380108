package change

import (
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/drift"
	"github.com/belay/belay/internal/object"
)

// Restarts reports whether an update makes a controller replace its pods.
func (c *Change) Restarts() bool {
	rolls := c.Ref.Is("apps", "Deployment") || c.Ref.Is("apps", "StatefulSet") || c.Ref.Is("apps", "DaemonSet")
	if !rolls || c.Live == nil || c.Removes() || object.String(c.Live, "spec", "updateStrategy", "type") == "OnDelete" {
		return false
	}
	return slices.ContainsFunc(c.Diffs, func(d drift.Diff) bool { return blames("spec.template", d.Path) })
}

// SchemaChange returns the fields that a change adds to a definition and removes from it, each as version.path, and without
// those inside another. It is not ok for any other change.
func (c *Change) SchemaChange() (added, removed []string, ok bool) {
	if !c.Ref.IsCRD() || c.Live == nil || c.Sent == nil || !c.Writes() {
		return nil, nil, false
	}

	old, next := schemasOf(c.Live), schemasOf(c.Sent)
	return onlyIn(next, old, ""), onlyIn(old, next, ""), true
}

// fieldTree is the fields that a part of a definition has, each with its own.
type fieldTree map[string]fieldTree

func schemasOf(crd *object.Object) fieldTree {
	byVersion := fieldTree{}
	versions, _ := below(crd.Object, "spec", "versions").([]any)
	for _, version := range versions {
		name, _ := below(version, "name").(string)
		byVersion[name] = schemaOf(below(version, "schema", "openAPIV3Schema"))
	}
	return byVersion
}

func schemaOf(node any) fieldTree {
	for _, container := range []string{"items", "additionalProperties"} {
		if element, found := below(node, container).(map[string]any); found {
			return schemaOf(element)
		}
	}

	fields := fieldTree{}
	properties, _ := below(node, "properties").(map[string]any)
	for name, property := range properties {
		fields[name] = schemaOf(property)
	}
	return fields
}

func onlyIn(one, other fieldTree, prefix string) []string {
	var paths []string
	for _, name := range slices.Sorted(maps.Keys(one)) {
		if other[name] == nil {
			paths = append(paths, prefix+name)
		} else {
			paths = append(paths, onlyIn(one[name], other[name], prefix+name+".")...)
		}
	}
	return paths
}

func below(v any, names ...string) any {
	for _, name := range names {
		fields, _ := v.(map[string]any)
		v = fields[name]
	}
	return v
}

// blames reports whether a path is a field as the server names it, or inside that.
func blames(field string, path object.Path) bool {
	// For a StatefulSet the server blames all of spec, and lists in prose the fields that may change.
	if field == "spec" && len(path) > 1 && mutableInStatefulSet(path[1].Field) {
		return false
	}
	rest, ok := strings.CutPrefix(path.String(), field)
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}

func mutableInStatefulSet(field string) bool {
	return slices.Contains([]string{"replicas", "template", "updateStrategy", "minReadySeconds", "ordinals",
		"revisionHistoryLimit", "persistentVolumeClaimRetentionPolicy"}, field)
}
