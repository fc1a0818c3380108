package orchestrator_test

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/orchestrator/result"
)

// undoStep goes back to any revision, or to the one that belay chooses.
func undoStep(h *history) {
	m := h.model
	if len(m.revisions) == 0 {
		h.run("undo", mustFail(result.ReasonNoRevision))
		return
	}

	named := 1 + h.random.IntN(len(m.revisions))
	c := h.choose(m.revisions[named-1].objects)
	h.undo(pick(h.random, 0, named), c)
}

// partialUndoStep goes back to what a deploy of one workload has left, beside others whose files had changed too.
func partialUndoStep(h *history) {
	if h.files.isProgram {
		return
	}
	all := allowance{adopt: true, deleteClaim: true}
	h.author.editFiles(3)
	h.author.declare(anchor, declared{workload: baseWorkload, content: content{value: h.newTag()}})
	h.author.repairFiles()
	h.files.writeTo(h.project)
	h.try(h.deploying(choice{allowance: all, only: []string{baseWorkload}}))
	partial := len(h.model.revisions)

	h.author.editFiles(2)
	h.author.repairFiles()
	if h.deployPlainly(); partial > 0 {
		h.undo(partial, choice{allowance: all})
	}
}

// undo goes back to a revision, or with 0 to the one that belay chooses.
func (h *history) undo(id int, c choice) {
	m := h.model
	command := fmt.Sprintf("undo --to %d %s", id, c)
	isChosen := id == 0
	if isChosen {
		command = "undo " + c.String()
		var isKnown bool
		if id, isKnown = h.chosenRevision(c); !isKnown {
			return
		}
	}
	if id == 0 || h.cannotGoBackTo(m.revisions[id-1]) {
		h.run(command, mustFail(result.ReasonNoRevision).and(mayFail(result.ReasonInput, len(c.only) > 0)))
		return
	}

	to := m.revisions[id-1]
	t := h.changing(command, m.undoing(id, c.only), c.allowance)
	// What was chosen may differ only in what no undo changes. What has failed may not say what was live.
	mayBeRefused := isChosen || to.isElsewhere || to.isPartial || len(c.only) > 0
	others := mayFail(result.ReasonInput, len(c.only) > 0).and(mayFail(result.ReasonNoRevision, mayBeRefused))
	// A rule that was let go of is imported, which the fake engine cannot do.
	others = others.and(mayFail(result.ReasonFailed, t.intent.isRestOpen && to.rules != nil))
	t.prediction = t.prediction.and(others)
	if h.oneIn(3) {
		gate := h.gate(t.intent, c.allowance)
		h.checkPlan(h.run(command+" --dry-run", gate.and(others)), t.intent)
	}

	if h.try(t); t.isOK() && to.isPartial {
		h.reached.add("an undo to a partial revision")
	}
}

func (h *history) cannotGoBackTo(r revision) bool {
	return r.isWholeDestroy() || h.files.isProgram && r.outcome != result.OK
}

func (r revision) isWholeDestroy() bool { return r.command == "destroy" && len(r.only) == 0 }

var (
	wayBack = regexp.MustCompile(`back to revision (\d+):`)
	nowhere = regexp.MustCompile(`no earlier good revision|undone already|is a destroy`)
)

// chosenRevision asks a dry run where an undo would go, and holds that to what the model knows. It returns 0 for nowhere.
// A dry run that a guard refuses does not tell.
func (h *history) chosenRevision(c choice) (id int, isKnown bool) {
	flags := []string{"--dry-run", "--adopt", "--allow-delete", "PersistentVolumeClaim/shop/data"}
	if len(c.only) > 0 {
		flags = append(flags, "--only", c.only[0])
	}
	shown := h.project.launch("undo", flags...).wait()
	if match := wayBack.FindStringSubmatch(shown.Summary); match != nil {
		id, _ = strconv.Atoi(match[1])
	}
	h.say("belay would go back to revision %d: %s", id, shown)
	if shown.Error != nil && !nowhere.MatchString(shown.Error.Message) {
		return 0, false
	}

	m := h.model
	if previous, isSure := m.previous(); isSure && len(c.only) == 0 {
		require.Equal(h.t, previous, id, "the revision that an undo goes back to")
		h.reached.add("the way back was sure")
	}
	if id != 0 && m.revisions[id-1].outcome != result.OK {
		carriesOn := func(r revision) bool { return r.restores == id && r.outcome != result.OK }
		require.True(h.t, slices.ContainsFunc(m.revisions, carriesOn), "only an undo that is carried on goes to a failure")
	}
	return id, true
}
