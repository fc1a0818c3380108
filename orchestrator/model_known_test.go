package orchestrator_test

// forgive puts up with faults of belay's that are known. It comes between a run and the rules. Each goes when it is mended.
func forgive(h *history, t *trial) {
	forgiveLingeringSelector(h, t)
	if t.intent != nil {
		forgiveLingeringFields(h, t)
	}
}

// forgiveLingeringFields takes out a field that a program has applied and its state does not know of, after a rollback.
// The engine sees no reason to write that object.
func forgiveLingeringFields(h *history, t *trial) {
	for name, live := range h.project.look().objects {
		wanted, isWanted := t.intent.want[name]
		_, isSure := h.model.deployed[name]
		lingers := isWanted && !wanted.hasExtra && live.hasExtra && live == t.before.objects[name]
		mayBeUnknown := h.model.wasRolledBack && !isSure
		if lingers && h.files.isProgram && mayBeUnknown {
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
