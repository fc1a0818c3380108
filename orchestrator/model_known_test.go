package orchestrator_test

import (
	"slices"
	"strings"
)

// These are faults of belay's. Each goes from here when it is mended.

// mayMeetKnownFault reports whether a run may fail although it should not. All other rules still hold for it.
func (h *history) mayMeetKnownFault(t *trial) bool {
	if t.intent == nil {
		return false
	}
	return h.cannotReplace(t.intent, t.before) || savedPlanDrawsAName(t) || replacesBesideALeftover(t)
}

// cannotReplace is true if an object has to be replaced in order to be taken over, and belay only applies the new one over
// it. A program always does, and a workload after an edit by hand.
func (h *history) cannotReplace(i *intent, live liveCluster) bool {
	server := live.objects[theServer]
	missesIt := h.files.isProgram || strings.Contains(server.value, "by-hand")
	return missesIt && i.replaces(theServer, server) && h.model.owners[theServer] != ours
}

// gate is the model's, which is sure of no refusal if belay may miss a replacement.
func (h *history) gate(i *intent, allowed allowance) prediction {
	live := h.project.look()
	p := h.model.gate(i, live, allowed)
	if h.cannotReplace(i, live) {
		return prediction{may: slices.Concat(p.must, p.may)}
	}
	return p
}

// savedPlanDrawsAName is true if a saved plan replaces an auto-named object. It binds the name that its preview has drawn.
func savedPlanDrawsAName(t *trial) bool {
	return strings.Contains(t.command, "--plan") && t.intent.generated != "" && len(t.before.generated) > 0
}

// replacesBesideALeftover is true if an auto-named object may be replaced while an earlier one waits to be deleted. The plan
// then lacks that delete.
func replacesBesideALeftover(t *trial) bool {
	return t.intent.generated != "" && len(t.before.generated) > 1
}

// forgiveLostCreates doubts what a program has made during an outage of the cluster. If the answer to a create is lost for good,
// its object gets no entry.
func (h *history) forgiveLostCreates(t *trial) {
	if !h.files.isProgram || t.fault == nil || t.isOK() || !strings.Contains(t.fault.name, "cluster") {
		return
	}
	for name, o := range t.after.objects {
		if o.uid != t.before.objects[name].uid {
			h.model.owners[name] = unsure
		}
	}
	for uid := range t.after.generated {
		if _, wasThere := t.before.generated[uid]; !wasThere {
			h.model.untracked[uid] = true
		}
	}
}

// forgiveLostWorkloads lets an object that a broken run has brought into the stack belong to no workload, which --only then misses.
func (h *history) forgiveLostWorkloads(t *trial) {
	if t.intent == nil || t.fault == nil || t.isOK() {
		return
	}
	for name, o := range t.after.objects {
		if o.uid != t.before.objects[name].uid {
			h.model.homes[name] = append(h.model.homes[name], "")
		}
	}
}

// getPastKnownFault does what a user would, after a deploy that has met one.
func (h *history) getPastKnownFault(t *trial) *trial {
	if t.intent.replaces(theServer, t.after.objects[theServer]) {
		h.deleteNamed(theServer)
	}
	return h.deployPlainly()
}
