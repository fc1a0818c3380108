package orchestrator_test

import (
	"maps"
	"slices"

	"github.com/belay/belay/orchestrator/result"
)

// ownership is whose a live object is.
type ownership string

const (
	// ours is updated when it is declared, and deleted when it is not.
	ours ownership = "the stack's"
	// foreign is never deleted, and taken over only with --adopt.
	foreign ownership = "someone else's"
	// forgotten has the stack's mark and no entry. It is never deleted, and taken back with no flag.
	forgotten ownership = "forgotten"
	// stray is never deleted, and may or may not need --adopt: one made by hand in the place of the stack's own, for one.
	stray ownership = "stray"
	// unsure is what a failure or a rollback has left as any of those.
	unsure ownership = "unsure"
)

// model is what belay should know of a stack. Where a failure leaves several answers right, it has none.
type model struct {
	// owners has every live object of a fixed name.
	owners map[string]ownership
	// homes holds the workloads that may have deployed each object last. It has a name as long as the state may have it.
	homes map[string][]string
	// deployed holds what drift is measured from, as far as that is sure.
	deployed declaration
	// unfinished holds the objects that were deployed, and that a run has since set out to change without success.
	unfinished map[string]bool
	// flags is what they have set, and flaggedOver gives the files' value that each image was given in the place of.
	flags       flags
	flaggedOver map[string]string
	// suffix is that of the program's resources as they were last deployed.
	suffix string
	// untracked holds the UIDs of the auto-named objects that may have left the state.
	untracked map[string]bool
	// output is the program's, or "" if that is not sure.
	output string

	cloud cloudModel
	holds holds

	revisions []revision
	// adopted gives the revision that has taken each object over.
	adopted map[string]int
	// forgottenAt gives the revision after which each object was last forgotten.
	forgottenAt map[string]int
	// doubtBefore is the first revision since which objects have entered and left the stack only by being made and deleted.
	doubtBefore int

	// hasState is set once there surely is one, isBound while it surely names the cluster, and isSettled while no run is left
	// to be judged.
	hasState, isBound, isSettled bool
	// releaseIsTainted is set while the chart may have a release that the state lacks.
	releaseIsTainted bool
}

// revision is one deploy, undo or destroy that has changed something. Its ID is its place, from 1.
type revision struct {
	command string
	outcome result.Outcome
	// objects is what was surely live, and so what an undo to it must give. If it is partial, other objects may come back too.
	objects   declaration
	isPartial bool
	// intent is what the run had set out to do, and isAutomatic is set if that was to undo a failure.
	*intent
	isAutomatic bool
	// isElsewhere is set if the stack has moved to another cluster since.
	isElsewhere bool
}

func newModel() *model {
	return &model{owners: map[string]ownership{}, homes: map[string][]string{}, deployed: declaration{},
		unfinished: map[string]bool{}, flaggedOver: map[string]string{},
		untracked: map[string]bool{}, adopted: map[string]int{}, forgottenAt: map[string]int{}, isSettled: true}
}

func (m *model) noteGone(name string) {
	delete(m.owners, name)
	delete(m.unfinished, name)
	delete(m.adopted, name)
}

func (m *model) noteMadeByHand(name string) {
	m.noteGone(name)
	m.owners[name] = foreign
	if m.homes[name] != nil {
		m.owners[name] = stray
	}
	m.doubt()
}

func (m *model) doubt() {
	m.doubtBefore = len(m.revisions) + 1
	clear(m.unfinished)
}

// mayBeInRelease reports whether an object may be in the manifest of the chart's release.
func (m *model) mayBeInRelease(name string) bool {
	return slices.Contains(m.homes[name], chartWorkload)
}

// learn takes in what a run has done.
func (m *model) learn(t *trial) {
	m.flags = t.flagsAfter
	m.cloud.learn(t)
	m.holds.learn(t)
	for name := range t.before.objects {
		if _, stays := t.after.objects[name]; !stays {
			m.noteGone(name)
		}
	}
	for name, o := range t.after.objects {
		if o.uid != t.before.objects[name].uid {
			m.noteGone(name)
			m.owners[name] = ours
		}
	}
	if t.intent == nil || t.wasTurnedDown() {
		return
	}

	for _, i := range t.intents() {
		m.learnAttempt(i)
	}
	m.learnRevisions(t)
	if t.hasSucceeded() {
		m.learnSuccess(t)
	}
	if t.fallback != nil && t.after.releaseStatus == "" {
		m.noteUninstalledAtOnce()
	}
}

// noteUninstalledAtOnce follows an automatic undo. What that has left of a release that is gone is no longer the stack's.
func (m *model) noteUninstalledAtOnce() {
	if _, isLive := m.owners[theClaim]; isLive && m.mayBeInRelease(theClaim) {
		m.owners[theClaim] = unsure
		m.doubt()
	}
}

// learnRevisions comes once the model has only what the run has not touched.
func (m *model) learnRevisions(t *trial) {
	for _, stored := range t.revisions {
		r := revision{command: stored.Command, outcome: stored.Outcome, intent: t.intent, objects: maps.Clone(m.deployed)}
		if r.isAutomatic = stored.ID != t.ownRevision().ID; r.isAutomatic {
			r.intent = t.fallback
		}
		// An automatic undo leaves what holds data.
		r.isPartial = r.outcome != result.OK || !r.isWhole() || r.isAutomatic
		if !r.isPartial {
			clear(r.objects)
		}
		if r.outcome == result.OK {
			maps.Copy(r.objects, r.want)
		}
		m.revisions = append(m.revisions, r)
	}
}

// learnAttempt doubts all that a run has set out to change.
func (m *model) learnAttempt(i *intent) {
	m.isSettled = false
	m.output = ""
	m.isBound = m.isBound && !i.destroysAll
	maps.DeleteFunc(m.deployed, func(name string, _ declared) bool { return i.remove[name] || m.owners[name] == "" })
	for _, name := range i.drops {
		delete(m.deployed, name)
	}

	for name, o := range i.want {
		if _, wasDeployed := m.deployed[name]; wasDeployed {
			m.unfinished[name] = true
		}
		delete(m.deployed, name)
		m.homes[name] = append(m.homes[name], o.workload)
		if owner, isLive := m.owners[name]; isLive && owner != ours {
			m.owners[name] = unsure
			m.doubt()
		}
	}

	for name := range i.open {
		delete(m.deployed, name)
		m.homes[name] = append(m.homes[name], i.openTo...)
		if _, isLive := m.owners[name]; isLive {
			m.owners[name] = unsure
			m.doubt()
		}
	}
	m.releaseIsTainted = m.releaseIsTainted || i.mayDropRelease
}

func (m *model) learnSuccess(t *trial) {
	i := t.intent
	m.isSettled = true
	m.hasState = m.hasState || len(i.want) > 0
	m.isBound = m.isBound || len(i.want) > 0
	m.output = i.want[anchor].value
	m.suffix = i.suffix
	clear(m.unfinished)
	if slices.Contains(i.want.workloads(), chartWorkload) || t.after.releaseStatus == "" {
		m.releaseIsTainted = false
	}

	for name, o := range i.want {
		m.owners[name] = ours
		m.homes[name] = []string{o.workload}
		m.deployed[name] = o
	}
	for _, name := range i.adopts {
		m.adopted[name] = len(m.revisions)
	}
	if i.isWhole() {
		m.letGoOfAllBut(i.want)
	}
}

// letGoOfAllBut follows a run after which the state has nothing else.
func (m *model) letGoOfAllBut(kept declaration) {
	for name := range maps.Clone(m.homes) {
		_, isKept := kept[name]
		if isKept || m.releaseIsTainted && m.mayBeInRelease(name) {
			continue
		}
		delete(m.homes, name)
		delete(m.deployed, name)
		if m.owners[name] == unsure {
			m.owners[name] = stray
		}
	}
}

// noteForgotten follows a forget of some objects, which may have failed.
func (m *model) noteForgotten(names []string, succeeded bool) {
	m.doubt()
	for _, name := range names {
		delete(m.deployed, name)
		delete(m.adopted, name)
		m.forgottenAt[name] = len(m.revisions)
		m.releaseIsTainted = m.releaseIsTainted || m.mayBeInRelease(name)
		if m.owners[name] != ours {
			continue
		}

		// Once a release is taken back, what its manifest has is the stack's again.
		m.owners[name] = unsure
		if succeeded && !m.mayBeInRelease(name) {
			m.owners[name] = forgotten
		}
	}
}

// noteRolledBack follows a rollback to any earlier state.
func (m *model) noteRolledBack(live liveCluster) {
	m.doubt()
	m.noteUntracked(live)
	m.output = ""
	m.isBound = false
	m.releaseIsTainted = true
	clear(m.deployed)
	clear(m.adopted)

	for _, name := range append(movableObjects(), anchor) {
		m.homes[name] = []string{baseWorkload, appWorkload, chartWorkload}
	}
	for name, owner := range m.owners {
		m.owners[name] = unsure
		if owner == foreign {
			m.owners[name] = stray
		}
	}
}

func (m *model) noteUntracked(live liveCluster) {
	for uid := range live.generated {
		m.untracked[uid] = true
	}
}

// noteNewCluster follows a move to an empty one.
func (m *model) noteNewCluster() {
	m.doubt()
	m.releaseIsTainted = false
	clear(m.owners)
	clear(m.deployed)
	clear(m.adopted)
	for n := range m.revisions {
		m.revisions[n].isElsewhere = true
	}
}

// lastGood returns the ID of the last revision that succeeded among the first n, or 0.
func (m *model) lastGood(n int) int {
	for ; n > 0 && m.revisions[n-1].outcome != result.OK; n-- {
	}
	return n
}

// previous returns the ID of the last revision that differs from the newest, or 0 if an undo must be refused. isSure is false if
// a failure, or anything but a whole deploy, is in the way.
func (m *model) previous() (id int, isSure bool) {
	newest := m.revisions[len(m.revisions)-1]
	hasPassedUndo := false
	for n, r := range slices.Backward(m.revisions) {
		switch {
		case r.isPartial, n+1 < m.doubtBefore, r.isElsewhere:
			return 0, false
		case r.differsFrom(newest) && (hasPassedUndo || r.isWholeDestroy()):
			return 0, true
		case r.differsFrom(newest):
			return n + 1, true
		case r.hook != newest.hook, r.suffix != newest.suffix, !maps.Equal(r.objects, newest.objects):
			return 0, false
		}
		hasPassedUndo = hasPassedUndo || r.restores != 0
	}
	return 0, true
}

func (r revision) differsFrom(other revision) bool {
	hasSameContent := func(a, b declared) bool { return a.content == b.content }
	return !maps.EqualFunc(r.objects, other.objects, hasSameContent) || r.generated != other.generated ||
		!maps.Equal(r.rules, other.rules)
}
