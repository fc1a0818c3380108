package plan

import (
	"slices"
	"strings"

	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/object"
)

// Restarts reports whether an update makes a controller replace its pods.
func (c *Change) Restarts() bool {
	rolls := c.Ref.Is("apps", "Deployment") || c.Ref.Is("apps", "StatefulSet") || c.Ref.Is("apps", "DaemonSet")
	if !rolls || c.Live == nil || c.Removes() || object.String(c.Live, "spec", "updateStrategy", "type") == "OnDelete" {
		return false
	}
	return slices.ContainsFunc(c.Diffs, func(d diff.Diff) bool { return blames("spec.template", d.Path) })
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
