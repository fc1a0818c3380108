package orchestrator_test

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/orchestrator/result"
)

func refreshStep(h *history) {
	if h.oneIn(2) {
		h.hands.deleteByHand()
	}
	if h.oneIn(2) || h.isCalm {
		h.try(&trial{command: "refresh", trap: newTrap(h, misleadingTheEngine(), request.fromProvider, 1)})
	}
	h.run("refresh", prediction{})
}

// needsState is the prediction for a verb that refuses a stack which has never been deployed.
func (m *model) needsState() prediction { return mayFail(result.ReasonInput, !m.hasState) }

// forgetStep forgets one object, one workload or everything.
func forgetStep(h *history) {
	m := h.model
	command, names := "forget", append(movableObjects(), anchor)
	if len(m.deployed) > 0 && m.isSettled && !h.oneIn(5) {
		name := pickKey(h.random, m.deployed)
		command, names = "forget "+strings.Replace(name, "/", "/shop/", 1), []string{name}
		if workload := m.deployed[name].workload; workload == chartWorkload || !h.files.isProgram && h.oneIn(3) {
			command, names = "forget --only "+workload, m.objectsOf(workload)
		}
	}

	t := h.run(command, m.needsState())
	for _, name := range names {
		_, isSure := m.deployed[name]
		m.noteForgotten([]string{name}, t.isOK() && (isSure || command == "forget"))
	}
	if command == "forget" {
		m.noteUntracked(t.after)
		m.isBound = false
	}
}

// objectsOf returns those that a workload may have deployed last.
func (m *model) objectsOf(workload string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.homes)), func(name string) bool {
		return !slices.Contains(m.homes[name], workload)
	})
}

// rollbackStep takes a forget back, which must leave all as it was, or else goes to any snapshot.
func rollbackStep(h *history) {
	m := h.model
	saved := h.run("snapshot", m.needsState())
	listed := h.run("snapshots", prediction{})
	if !saved.isOK() || !listed.isOK() {
		return
	}
	require.Equal(h.t, saved.outcome.Snapshot, listed.outcome.Snapshots[0].ID, "the newest snapshot comes first")

	anchorIsPlain := m.owners[anchor] == ours && m.isSettled
	if anchorIsPlain && h.oneIn(2) {
		h.calmly(func() { h.run("forget ConfigMap/shop/anchor", prediction{}) })
		// A rollback brings back the entry, and not the baseline, which says whose workload it is.
		delete(m.deployed, anchor)
		m.homes[anchor] = append(m.homes[anchor], "")
		m.doubt()
		if t := h.run("rollback --to "+saved.outcome.Snapshot, prediction{}); !t.isOK() {
			m.noteForgotten([]string{anchor}, false)
		}
		return
	}

	isTooOld := func(s result.Snapshot) bool { return s.Time.Before(h.rebound) }
	to := pick(h.random, slices.DeleteFunc(listed.outcome.Snapshots, isTooOld)...)
	m.noteRolledBack(h.run("rollback --max-shrink 99 --to "+to.ID, prediction{}).after)
}

// rebindStep gives the stack's address to an empty cluster, which belay must not take for the stack's until it is told.
func rebindStep(h *history) {
	if !h.model.isBound || !h.model.isSettled {
		return
	}
	h.say("put an empty cluster in the place of the stack's")
	h.project.admin = newAdmin(h.t)
	h.project.create(configMap("anchor-by-hand", "theirs"))
	h.model.noteNewCluster()

	h.run(pick(h.random, "deploy", "destroy", "refresh", "drift"), mustFail(result.ReasonWrongCluster))
	// A rebind accepts whichever cluster answers. If that was a stand-in, the user has to ask again.
	if t := h.run("rebind", prediction{}); !t.isOK() || t.hasMetAnotherCluster() {
		h.calmly(func() { h.run("rebind", prediction{}) })
	}
	h.rebound = time.Now()
}

// insist runs a verb until it has succeeded.
func (h *history) insist(command string) {
	if !h.run(command, prediction{}).isOK() {
		h.calmly(func() { h.run(command, prediction{}) })
	}
}

// adoptStep hands a program's stack to plain Pulumi, and takes it back. Workloads have nothing to adopt.
func adoptStep(h *history) {
	m := h.model
	if m.owners[anchor] != ours || !m.isSettled {
		return
	}
	if h.files.isProgram {
		h.insist("adopt --undo")
		h.run("deploy", mustFail(result.ReasonNotAdopted))
		clear(m.deployed)
	}
	h.run("adopt --dry-run", prediction{})
	h.insist("adopt")
	h.rebound = time.Now()
}
