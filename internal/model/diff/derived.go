package diff

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/belay/belay/internal/model/object"
)

// isOutdated reports whether the server has derived a field from another of the same map, which is about to change.
// It derives a field only where there is none, so the old value would stay, and would win or be in the way.
func (l leaver) isOutdated(parent, field spot) bool {
	isDeclared := field.next != nil && field.next != ""
	if isDeclared || object.RefOf(l.object).IsCustom() {
		return false
	}

	switch field.name() {
	case "serviceAccount", "serviceAccountName":
		was, is := accountIn(parent.old), accountIn(parent.next)
		isNamed := was != "" || is != ""
		return isNamed && is != accountIn(parent.live)
	case "rollingUpdate":
		strategy := textOf(parent.next, "type")
		return strategy != "" && strategy != "RollingUpdate"
	case "imagePullPolicy":
		return l.isDefaulted(field) && outlivesItsImage(field.live, parent)
	default:
		return false
	}
}

// isDefaulted reports whether nobody has chosen a field's value. A client-side apply owns the server's defaults too, so
// only its copy of what it sent tells.
func (l leaver) isDefaulted(field spot) bool {
	sent := l.object.GetAnnotations()[corev1.LastAppliedConfigAnnotation]
	if sent != "" && !strings.Contains(sent, strconv.Quote(field.name())) {
		field.owners = slices.DeleteFunc(slices.Clone(field.owners), func(c claim) bool {
			return c.Manager == "kubectl-client-side-apply"
		})
	}
	return !l.foreign(field)
}

// outlivesItsImage reports whether a container's pull policy is the default of an image that it is leaving, and not of the
// next. After an edit by hand, the policy may stem from the image that was declared.
func outlivesItsImage(policy any, container spot) bool {
	old, live, next := textOf(container.old, "image"), textOf(container.live, "image"), textOf(container.next, "image")
	changesImage := next != "" && next != live
	if !changesImage || policy == defaultPullPolicy(next) {
		return false
	}
	followsFromOld := old != "" && policy == defaultPullPolicy(old)
	return policy == defaultPullPolicy(live) || followsFromOld
}

func textOf(fields any, name string) string {
	text, _ := fieldOf(fields, name).(string)
	return text
}

// isDeclaredAccount reports whether a field names the account that its pod is declared with. The server keeps that under two
// names, so whoever owns the other has not chosen its value.
func isDeclaredAccount(live *object.Object, pod, field spot) bool {
	namesAccount := field.name() == "serviceAccount" || field.name() == "serviceAccountName"
	if !namesAccount || object.RefOf(live).IsCustom() {
		return false
	}
	return field.live == accountIn(pod.next)
}

func accountIn(pod any) string {
	return cmp.Or(textOf(pod, "serviceAccountName"), textOf(pod, "serviceAccount"))
}

func defaultPullPolicy(image string) string {
	name, _, pinned := strings.Cut(image, "@")
	_, tag, tagged := strings.Cut(name[strings.LastIndex(name, "/")+1:], ":")
	isBare := !tagged && !pinned
	if tag == "latest" || isBare {
		return "Always"
	}
	return "IfNotPresent"
}
