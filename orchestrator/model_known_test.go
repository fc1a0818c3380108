package orchestrator_test

import (
	"slices"
	"strings"
)

// forgive puts up with faults of belay's that are known. It comes between a run and the rules. Each goes when it is mended.
func forgive(h *history, t *trial) {
	forgiveLingeringSelector(h, t)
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

// forgiveThinEntries deletes what a broken run of a program may have given an entry with no inputs but the name: an object whose
// create has lost its answer, or one that was to be adopted. The provider would replace it if it has fields that cannot change.
func forgiveThinEntries(h *history, t *trial) {
	if !h.files.isProgram || t.fault == nil || t.isOK() {
		return
	}
	for _, o := range h.project.list("configmaps,deployments,persistentvolumeclaims") {
		name, uid := o.GetKind()+"/"+o.GetName(), string(o.GetUID())
		wasThere := t.before.objects[name].uid == uid
		isNew := !wasThere && t.before.generated[uid].uid == ""
		mayBeThin := isNew && strings.Contains(t.fault.name, "cluster") || wasThere && h.model.owners[name] != ours
		hasFixedFields := name == theServer || name == theClaim || strings.HasPrefix(name, "ConfigMap/generated-")
		if mayBeThin && hasFixedFields {
			deleteUnjudged(h, t, name)
		}
	}
}

// forgiveLingeringSelector is forgiveLingeringFields for a field that only a replacement takes out.
func forgiveLingeringSelector(h *history, t *trial) {
	if h.files.isProgram && t.verb == "rollback" && t.before.objects[theServer].reselected {
		deleteUnjudged(h, t, theServer)
	}
}

// deleteUnjudged deletes an object by hand, and keeps the rules from blaming the run for that.
func deleteUnjudged(h *history, t *trial, name string) {
	h.hands.deleteNamed(name)
	delete(t.before.objects, name)
}
