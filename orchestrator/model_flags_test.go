package orchestrator_test

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/belay/belay/orchestrator/result"
)

// flags is what status lists. Where a fault leaves several answers right, the model takes the one that it finds there.
type flags []result.Override

// imageOf returns the one that a flag has set for a workload, or "".
func (f flags) imageOf(workload string) string {
	image := ""
	for _, set := range f {
		isForAll := len(set.Workloads) == 0 && !slices.Contains(set.Except, workload)
		if isForAll || slices.Contains(set.Workloads, workload) {
			image = set.Value
		}
	}
	return image
}

func (h *history) flagsOnRecord() flags {
	if len(h.model.flaggedOver) == 0 {
		return nil
	}
	return h.project.belay(0, "status").Overrides
}

// withImage gives the Deployment of an intent the image of the run's flag, or else that of an earlier one, while the files have
// the value that they had then.
func (m *model) withImage(i *intent, c choice) {
	server, isWanted := i.want[theServer]
	if !isWanted {
		return
	}

	kept := m.flags.imageOf(server.workload)
	i.keepsImage = c.image == "" && !c.reset && kept != "" && m.flaggedOver[kept] == server.value
	switch {
	case c.image != "":
		m.flaggedOver[c.image] = server.value
		i.flagged = c.image
	case i.keepsImage:
		i.flagged = kept
	}
	server.value = cmp.Or(i.flagged, server.value)
	i.want[theServer] = server
}

func flagsStay(m *model, t *trial) error {
	if t.intent == nil || t.wasTurnedDown() {
		if !reflect.DeepEqual(m.flags, t.flagsAfter) {
			return fmt.Errorf("they went from %v to %v", m.flags, t.flagsAfter)
		}
		return nil
	}

	server, isWanted := t.intent.want[theServer]
	expected := t.intent.flagged
	switch {
	case !t.isOK():
		return nil
	case t.intent.destroysAll && len(t.flagsAfter) > 0:
		return fmt.Errorf("%v has outlived the stack", t.flagsAfter)
	case !isWanted, t.verb == "destroy":
		return nil
	case t.verb == "undo" && m.flaggedOver[server.value] != "" && !m.revisions[t.intent.restores-1].isPartial:
		expected = server.value
	case t.verb == "undo":
		return nil
	}

	if listed := t.flagsAfter.imageOf(server.workload); listed != expected {
		return fmt.Errorf("status has the image %q, and not %q", listed, expected)
	}
	return nil
}

// imageStep sets an image, and then deploys other changes with no flag.
func imageStep(h *history) {
	if h.files.isProgram {
		return
	}
	if _, isDeclared := h.files.objects[theServer]; !isDeclared {
		h.author.editServer()
	}
	h.author.repairFiles()

	all := allowance{adopt: true, deleteClaim: true}
	h.try(h.deploying(choice{allowance: all, image: valueFor(theServer, "flag-"+h.newTag())}))
	h.author.editFiles(h.random.IntN(2))
	h.deployPlainly()
	h.try(h.deploying(choice{allowance: all, reset: h.isCalm || h.oneIn(2)}))
}
