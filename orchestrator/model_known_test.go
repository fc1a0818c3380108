package orchestrator_test

import (
	"slices"
	"strings"
)

// forgive puts up with faults of belay's that are known. It comes between a run and the rules. Each goes when it is mended.
func forgive(h *history, t *trial) {
	if t.intent != nil {
		forgiveLingeringFields(h, t)
		forgiveDroppedMembers(h, t)
		forgiveThinEntries(h, t)
	}
}

// forgiveLingeringFields takes out a field that a program has applied and its state does not know of, after a failure or a
// rollback. The engine sees no reason to write that object.
func forgiveLingeringFields(h *history, t *trial) {
	for name, live := range h.project.look().objects {
		wanted, isWanted := t.intent.want[name]
		_, isSure := h.model.deployed[name]
		lingers := isWanted && !wanted.hasExtra && live.hasExtra && live == t.before.objects[name]
		if lingers && h.files.isProgram && !isSure {
			h.say("    by hand: take the extra field out of %s", name)
			h.project.patch(name, withoutExtra(name))
			t.before.objects[name] = h.project.look().objects[name]
		}
	}
}

func withoutExtra(name string) string {
	if name == theServer || name == theClaim {
		return "metadata: {labels: {extra: null}}"
	}
	return "data: {extra: null}"
}

// forgiveDroppedMembers doubts what has moved out of a release that --only uninstalls. Its entry goes with the release's.
func forgiveDroppedMembers(h *history, t *trial) {
	i := t.intent
	if !slices.Contains(i.only, chartWorkload) || len(i.want) > 0 {
		return
	}
	for name, owner := range h.model.owners {
		if owner == ours && h.model.mayBeInRelease(name) && !i.touches(name) {
			i.open[name] = false
		}
	}
}

// forgiveThinEntries deletes some of what a program has made during an outage of the cluster. If the answer to a create is lost,
// its entry has no inputs but the name, and the provider then replaces an object that has fields which cannot change.
func forgiveThinEntries(h *history, t *trial) {
	if !h.files.isProgram || t.fault == nil || t.isOK() || !strings.Contains(t.fault.name, "cluster") {
		return
	}
	for _, o := range h.project.list("configmaps,deployments,persistentvolumeclaims") {
		name, uid := o.GetKind()+"/"+o.GetName(), string(o.GetUID())
		isNew := t.before.objects[name].uid != uid && t.before.generated[uid].uid == ""
		wouldBeReplaced := name == theServer || name == theClaim || strings.HasPrefix(name, "ConfigMap/generated-")
		if isNew && wouldBeReplaced {
			h.say("    by hand: delete %s", name)
			h.project.delete(name)
		}
	}
}
