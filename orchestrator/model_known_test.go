package orchestrator_test

import (
	"slices"
	"strings"

	"github.com/belay/belay/orchestrator/result"
)

// knownFaults returns the ways in which a run may fail today although it should not. Each goes when belay is mended.
func (h *history) knownFaults(t *trial) prediction {
	if t.intent == nil {
		return prediction{}
	}
	return mayFail(result.ReasonFailed, h.cannotReplace(t.intent, t.before)).
		and(mayFail(result.ReasonStalePlan, savedPlanDrawsAName(t)))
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
	live := look(h.project.cluster)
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
