package plan

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
)

// Restarts reports whether an update makes a controller replace its pods.
func (c *Change) Restarts() bool {
	rolls := c.Ref.Is("apps", "Deployment") || c.Ref.Is("apps", "StatefulSet") || c.Ref.Is("apps", "DaemonSet")
	switch {
	case !rolls, c.Live == nil, c.Removes():
		return false
	case object.String(c.Live, "spec", "updateStrategy", "type") == "OnDelete":
		return false
	}
	return slices.ContainsFunc(c.Diff.Fields, func(d diff.Diff) bool { return blames("spec.template", d.Path) })
}

// blames reports whether a path is a field as the server names it, or inside that.
func blames(field string, path object.Path) bool {
	// For a StatefulSet the server blames all of spec, and lists in prose the fields that may change.
	isInSpec := field == "spec" && len(path) > 1
	if isInSpec && mutableInStatefulSet(path[1].Field) {
		return false
	}
	rest, ok := strings.CutPrefix(path.String(), field)
	if !ok {
		return false
	}
	return rest == "" || strings.ContainsAny(rest[:1], ".[")
}

func mutableInStatefulSet(field string) bool {
	return slices.Contains([]string{"replicas", "template", "updateStrategy", "minReadySeconds", "ordinals",
		"revisionHistoryLimit", "persistentVolumeClaimRetentionPolicy"}, field)
}

// Retention returns the change as a StatefulSet's retention policy sees it.
func (c *Change) Retention() inventory.Retention {
	if c.Removes() || c.Live == nil {
		return inventory.Retention{Live: c.Live}
	}
	if c.Desired == nil || !c.Ref.Is("apps", "StatefulSet") {
		return inventory.Retention{}
	}

	next := c.Live.DeepCopy()
	for _, field := range []string{"replicas", "ordinals.start", "persistentVolumeClaimRetentionPolicy.whenScaled"} {
		path := strings.Split("spec."+field, ".")
		removed := func(d diff.Diff) bool { return d.Path.String() == "spec."+field }
		if value, _, _ := unstructured.NestedFieldNoCopy(c.Desired.Object, path...); value != nil {
			_ = unstructured.SetNestedField(next.Object, value, path...) // The server's spec is a map.
		} else if slices.ContainsFunc(c.Diff.Fields, removed) {
			unstructured.RemoveNestedField(next.Object, path...)
		}
	}
	return inventory.Retention{Live: c.Live, Next: next}
}

// Forces reports whether a field is one of those that cannot be changed in place.
func (d Diff) Forces(path object.Path) bool {
	return slices.ContainsFunc(d.Forcing, func(field string) bool { return blames(field, path) })
}
