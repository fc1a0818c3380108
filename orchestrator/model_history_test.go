package orchestrator_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/orchestrator/result"
)

const (
	stepsInAHistory = 5
	// sourceCycle is the number of seeds in a row of which one has a program, and the others workloads.
	sourceCycle = 3
	// cloudCycle is the number of seeds in a row of which one has a program with no other cloud.
	cloudCycle = 9
	// removalCycle is the number of seeds in a row of which one ends with the removal of its stack.
	removalCycle = 4
)

// history is the life of one stack.
type history struct {
	*story
	t       *testing.T
	project *project
	files   *files
	model   *model
	author  *author
	hands   *hands

	// rebound is when the stack was last bound to a cluster or a provider. Earlier snapshots would take that back.
	rebound time.Time
	// isCalm is set while no fault is to strike.
	isCalm bool

	reached *tally
}

func newHistory(t *testing.T, seed int, reached *tally) *history {
	h := &history{story: &story{seed: seed}, t: t, project: newProject(t, newAdmin(t)), model: newModel(), reached: reached}
	h.files = &files{isProgram: seed%sourceCycle == 0, hook: passingHook,
		objects: declaration{anchor: {workload: baseWorkload, content: content{value: "v0"}}}}
	if h.files.isProgram && seed%cloudCycle != sourceCycle {
		h.files.rules = cloudRules{"x": {"x", "small"}}
	}
	h.author = &author{story: h.story, files: h.files, project: h.project}
	h.hands = &hands{story: h.story, files: h.files, project: h.project, author: h.author, model: h.model}
	h.project.options.WaitTimeout = 20 * time.Second
	h.project.options.PreflightTimeout = 5 * time.Second

	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("`make faults SEED=%d` replays this history:\n%s", seed, strings.Join(h.words, "\n"))
		}
	})
	return h
}

// live takes some steps, and then requires that one plain deploy puts everything right.
func (h *history) live() {
	h.reseed(0)
	h.hands.plantBystanders()
	for range 5 {
		h.author.move()
	}
	h.files.writeTo(h.project)
	h.deployPlainly()

	// The first seeds deal out each step on each source, and each kind of fault.
	for n, dealt := range steps() {
		if n%(defaultSeeds/sourceCycle) == h.seed/sourceCycle {
			h.takeCalmly(dealt)
		}
	}
	h.breakADeploy(faultKinds()[h.seed%len(faultKinds())])

	for n := range stepsInAHistory {
		h.reseed(n + 1)
		draw(h.random, steps(), func(s step) int { return s.weight }).take(h)
	}

	h.reseed(stepsInAHistory + 1)
	h.converge()
	if h.seed%removalCycle == 0 {
		h.remove()
	}
	time.Sleep(time.Hour) // A goroutine that is still there afterwards has leaked, which fails the test.
}

// takeCalmly takes a step on a stack that is deployed, with nothing in its way.
func (h *history) takeCalmly(s step) {
	h.calmly(func() {
		if h.model.owners[anchor] != ours || !h.model.isSettled {
			h.author.repairFiles()
			h.deployPlainly()
		}
		s.take(h)
	})
}

// trial is one run of a verb: what is expected of it, and what has come of it.
type trial struct {
	command, verb string
	// intent is nil for a verb that must not change the cluster. fallback is that of the undo which follows a failure.
	intent, fallback *intent
	prediction       prediction
	mustBeRefused    bool

	// trap, if set, is laid for it. fault is the one that has struck, if any.
	trap  *trap
	fault *faultKind
	died  bool
	edit  editMeanwhile

	before, after           liveCluster
	booksBefore, booksAfter books
	cloudBefore, cloudAfter map[string]string
	// flagsAfter is what status says afterwards that flags have set.
	flagsAfter flags
	outcome    outcome
	// revisions holds those that it has stored, oldest first.
	revisions []result.Revision
}

func (t *trial) intents() []*intent {
	return slices.DeleteFunc([]*intent{t.intent, t.fallback}, func(i *intent) bool { return i == nil })
}

// last returns the intent of the undo that has taken the run back, or else the run's own.
func (t *trial) last() (_ *intent, hasSucceeded bool) {
	if t.outcome.Report != nil && t.outcome.Undone && !t.died {
		return t.fallback, true
	}
	return t.intent, t.hasSucceeded()
}

func (t *trial) isUndisturbed() bool { return t.fault == nil || t.fault.isHarmless }

func (t *trial) hasMetAnotherCluster() bool { return t.fault != nil && t.fault.name == anotherCluster }

// isOK reports whether the run has lived to exit 0 or 2.
func (t *trial) isOK() bool { return !t.died && t.outcome.Error == nil }

// hasSucceeded reports whether a deploy, undo or destroy has said so, in its report or in its revision.
func (t *trial) hasSucceeded() bool {
	return t.intent != nil && (t.isOK() || t.ownRevision().Outcome == result.OK)
}

// ownRevision returns the zero value if the run has stored none, or only that of its undo.
func (t *trial) ownRevision() result.Revision {
	if len(t.revisions) == 0 || t.revisions[0].Command != t.verb {
		return result.Revision{}
	}
	return t.revisions[0]
}

// wasTurnedDown reports whether the run has ended before its first change.
func (t *trial) wasTurnedDown() bool {
	return t.isUndisturbed() && slices.Contains([]int{3, 4, 5, 6, 7}, t.outcome.code)
}

// run runs a verb that must leave the cluster as it is.
func (h *history) run(command string, predicted prediction) *trial {
	return h.try(&trial{command: command, prediction: predicted})
}

// try runs a verb, perhaps into a fault, and holds it to the rules.
func (h *history) try(t *trial) *trial {
	words := strings.Fields(t.command)
	t.verb = words[0]
	t.before = h.project.look()
	t.booksBefore = h.project.books()
	t.cloudBefore = h.project.inCloud()
	t.prediction = t.prediction.and(h.cloudRefusals(t))
	h.say("belay %s", strings.Join(words, " "))

	trap := layTrap(h, t)
	run := h.project.launch(t.verb, words[1:]...)
	h.project.fault = nil
	if isJudged := trap.spring(h, run); !isJudged {
		t.outcome = run.wait()
		h.judge(t)
	}
	return t
}

// judge also clears away the lease that a fault may have left.
func (h *history) judge(t *trial) {
	t.after = h.project.look()
	t.booksAfter = h.project.books()
	t.cloudAfter = h.project.inCloud()
	if !t.died {
		h.say("    %s", strings.ReplaceAll(t.outcome.String(), "\n", "\n    "))
	}
	if t.intent != nil {
		t.revisions = h.newRevisions()
	}
	t.flagsAfter = h.flagsOnRecord()

	for _, r := range rules() {
		if err := r.check(h.model, t); err != nil {
			h.t.Fatalf("belay %s breaks the rule %q: %v", t.command, r.name, err)
		}
	}
	h.model.learn(t)
	h.count(t)

	if !t.isUndisturbed() {
		h.model.isSettled = h.model.isSettled && isReadOnly(t.verb)
		h.clearLease()
	}
}

// newRevisions returns those that the model lacks, oldest first. The others must be as they were.
func (h *history) newRevisions() []result.Revision {
	stored := h.project.belay(0, "history").Revisions
	slices.Reverse(stored)
	require.GreaterOrEqual(h.t, len(stored), len(h.model.revisions), "revisions have gone")
	for n, known := range h.model.revisions {
		require.Equal(h.t, fmt.Sprint(n+1, known.command, known.outcome),
			fmt.Sprint(stored[n].ID, stored[n].Command, stored[n].Outcome))
	}

	added := stored[len(h.model.revisions):]
	for _, r := range added {
		h.say("    revision %d: %s %s", r.ID, r.Command, r.Outcome)
	}
	return added
}

func (h *history) clearLease() {
	if h.oneIn(2) {
		h.say("wait for the lease to expire")
		time.Sleep(leaseTime)
		return
	}
	h.calmly(func() { h.run("unlock", prediction{}) })
}

func (h *history) calmly(do func()) {
	wasCalm := h.isCalm
	h.isCalm = true
	do()
	h.isCalm = wasCalm
}

func (h *history) count(t *trial) {
	if t.fault != nil {
		h.reached.add("fault: " + t.fault.name)
	}
	if t.isUndisturbed() && t.outcome.Error != nil {
		h.reached.add(string(t.outcome.Error.Reason))
	}
	if t.outcome.Undone {
		h.reached.add("a failed deploy was undone")
	}
	if t.hasSucceeded() && t.intent.keepsImage {
		h.reached.add("an image has stayed")
	}
	if strings.Contains(t.outcome.warnings(), "was not deleted") {
		h.reached.add("a rule was made over itself")
	}
	if t.after.hookUID != t.before.hookUID {
		h.reached.add("a hook has run")
	}
	if t.hasSucceeded() && len(t.intent.adopts) > 0 {
		h.reached.add("an object was adopted")
	}
	if t.hasSucceeded() && t.intent.replaces(theServer, t.before.objects[theServer]) {
		h.reached.add("an object was replaced")
	}

	// A verb that is always refused has not been tested.
	if !t.isOK() && !t.outcome.Undone {
		return
	}
	h.reached.add(map[bool]string{false: "workloads: ", true: "program: "}[h.files.isProgram] + t.verb)
	for word := range strings.FieldsSeq(t.command) {
		if strings.HasPrefix(word, "--") {
			h.reached.add(word)
		}
	}
}
