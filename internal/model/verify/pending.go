package verify

import (
	"cmp"
	"strings"

	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
)

// judgePending finds out what became of each change in the journal, but for the writes that the source saw applied.
func (j *Judgement) judgePending(applied map[object.Ref]bool) {
	var staying, unseen []plan.Pending
	for _, p := range j.apply.Pending {
		switch {
		case j.apply.Retained[p.Ref]:
		case p.Action != plan.Delete && !applied[p.Ref]:
			unseen = append(unseen, p)
		case p.Action != plan.Delete:
		case j.isGone(p):
			j.Gone[p.Ref] = true
		default:
			staying = append(staying, p)
		}
	}

	j.Baseline.Remove(j.Gone)
	for _, p := range staying {
		j.judgeStaying(p)
	}
	for _, p := range unseen {
		j.judgeUnseenWrite(p)
	}
}

// isGone reports whether the very object that a change was to remove no longer exists.
func (j *Judgement) isGone(p plan.Pending) bool {
	return j.apply.After.Presence(p.Ref, p.UID).IsGone()
}

// judgeStaying keeps track of an object that was to be deleted, and has not gone.
func (j *Judgement) judgeStaying(p plan.Pending) {
	after := j.apply.After
	live := after.Live[p.Ref]
	if j.apply.Complete || object.Terminating(live) {
		j.Faults[p.Ref] = cmp.Or(after.Doubts[p.Ref], StillThere(live))
	}

	item, known := after.Baseline.Items[p.Ref]
	item.Ref = p.Ref
	item = item.Rebound(cmp.Or(object.UID(live), item.UID))
	if j.sent(p.Ref) {
		item.Tainted = true
		item.Deleting = object.Terminating(live)
	}

	// An object that its release has let go of needs an entry of its own.
	if _, held := after.Releases[p.Release].Objects[p.Ref]; !held {
		item.Release = object.Ref{}
		p.UID = item.UID
		j.Staying = append(j.Staying, p)

		// If only Helm has sent it, nothing else says any more which fields are to leave, should it be declared again.
		if recorded := j.apply.Recorded[p.Ref]; recorded != nil && item.Fields == nil {
			item.Fields = recorded.Object
			item.Secret = true
			item.Tainted = true
		}
	}
	if known || item.Tainted {
		j.Baseline.Items[p.Ref] = item
	}
}

// StillThere says why an object that was to be deleted counts as not gone.
func StillThere(live *object.Object) string {
	if !object.Terminating(live) {
		return "was to be deleted, and is still there"
	}
	if finalizers := live.GetFinalizers(); len(finalizers) > 0 {
		return "is still being deleted, held by the finalizers " + strings.Join(finalizers, ", ")
	}
	return "is still being deleted"
}

// judgeUnseenWrite finds out whether a write took effect whose end nobody saw. If it may have, it is made again next time.
func (j *Judgement) judgeUnseenWrite(p plan.Pending) {
	after := j.apply.After
	item, known := after.Baseline.Items[p.Ref]

	// Even an object that was not written may be without an entry, if its release has let go of it.
	needsEntry := !after.Tracks(p.Ref) || j.sent(p.Ref)
	found := needsEntry && j.isOurs(p)
	switch {
	case found:
		p.UID = object.UID(after.Live[p.Ref])
		item = item.Rebound(p.UID)
		item.Revision = after.Releases[p.Ref].Revision
		j.Found = append(j.Found, p)
	case !j.sent(p.Ref):
		return
	case p.Action == plan.Replace && j.isGone(p):
		j.Gone[p.Ref] = true
		if !after.Exists(p.Ref) {
			j.Faults[p.Ref] = "was deleted to be replaced, and the new one has not been made"
		}
	}

	isHeld := known || found
	if isHeld && !j.apply.Whole {
		item.Ref = p.Ref
		item.Tainted = true
		item.Workload = cmp.Or(p.Workload, item.Workload)
		// A chart's objects are all hidden in the state, so that says nothing of them.
		if len(p.Hidden) > 0 && p.Release.IsZero() {
			item.Secret = true
		}
		j.Baseline.Items[p.Ref] = item
	}
}

func (j *Judgement) isOurs(p plan.Pending) bool {
	after := j.apply.After
	if p.Ref.IsRelease() {
		// One that Helm has made for a program does not carry the stack's mark if it has failed.
		found := after.Releases[p.Ref]
		isNewer := found.Exists && found.Revision > p.Revision
		isMarked := !p.Marks || after.IsOwnMark(found.Mark)
		return isNewer && isMarked
	}
	return after.Owner(p.Ref).Ownership == inventory.Ours
}
