package drift

import (
	"cmp"
	"strings"

	"github.com/belay/belay/internal/object"
)

// isOutdated reports whether the server has derived a field from another of the same map, which is about to change.
// It derives a field only where there is none, so the old value would stay, and would win or be in the way.
func (l leaver) isOutdated(parent, field spot) bool {
	if declared := field.next; declared != nil && declared != "" || object.RefOf(l.object).IsCustom() {
		return false
	}

	switch field.name() {
	case "serviceAccount", "serviceAccountName":
		was, is := accountIn(parent.old), accountIn(parent.next)
		return (was != "" || is != "") && is != accountIn(parent.live)
	case "rollingUpdate":
		strategy := textOf(parent.next, "type")
		return strategy != "" && strategy != "RollingUpdate"
	case "imagePullPolicy":
		image := textOf(parent.next, "image")
		return image != "" && !l.foreign(field) && defaultPullPolicy(image) != field.live &&
			defaultPullPolicy(image) != defaultPullPolicy(textOf(parent.live, "image"))
	default:
		return false
	}
}

func textOf(fields any, name string) string {
	text, _ := fieldOf(fields, name).(string)
	return text
}

func accountIn(pod any) string {
	return cmp.Or(textOf(pod, "serviceAccountName"), textOf(pod, "serviceAccount"))
}

func defaultPullPolicy(image string) string {
	name, _, pinned := strings.Cut(image, "@")
	_, tag, tagged := strings.Cut(name[strings.LastIndex(name, "/")+1:], ":")
	if tag == "latest" || !tagged && !pinned {
		return "Always"
	}
	return "IfNotPresent"
}
