package verify

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
)

const absent = "does not exist"

// judgeDeclared checks one declared object or release, and enters it in the baseline if it was applied.
func (j *Judgement) judgeDeclared(d Declared) {
	if d.Ref.IsRelease() {
		j.judgeRelease(d)
		return
	}

	item, known := j.Baseline.Items[d.Ref]
	switch {
	case d.Applied:
		item = j.asDeployed(d)
		item.Undeclared = j.undeclared(d)
		if named := object.ReleaseOf(j.apply.After.Live[d.Ref]); named != d.Release {
			item.NamedRelease = named
		}
	case !known, item.Digest != d.Digest, item.Tainted:
		// The work did not get to it.
		if j.apply.Complete {
			j.Faults[d.Ref] = "was not applied"
		}
		return
	}

	// A Job that may delete itself runs again until it is seen to succeed: once it is gone, nothing else tells.
	mayVanish := d.MustSucceed && d.SelfDeleting()
	inDoubt := j.mayHaveRun(d) && !j.apply.Succeeded[d.Ref]
	if mayVanish && inDoubt {
		item.Tainted = true
	}
	item.Workload = d.Workload
	if d.Workload != "" && j.apply.Complete {
		item.AppliedAt = diff.AppliedAt(j.apply.After.Live[d.Ref], j.apply.Rules.Manager)
	}
	j.Baseline.Items[d.Ref] = item

	mustHold := d.Applied || j.apply.Complete
	if why := j.fault(d, item); why != "" && mustHold {
		j.Faults[d.Ref] = why
	}
}

func (j *Judgement) judgeRelease(d Declared) {
	if item, known := j.Baseline.Items[d.Ref]; d.Applied {
		j.Baseline.Items[d.Ref] = d.Item
	} else if known && d.Rendering != nil {
		// The release is as it was, and more is known of it.
		item.Rendering = d.Rendering
		item.ChartVersion = d.ChartVersion
		item.Masks = d.Masks
		item.Workload = d.Workload
		j.Baseline.Items[d.Ref] = item
	}

	switch release := j.apply.After.Releases[d.Ref]; {
	case !j.apply.Complete:
	case !release.Exists:
		j.Faults[d.Ref] = absent
	case release.Trouble != "":
		j.Faults[d.Ref] = "its last revision is " + release.Trouble
	}
}

// mayHaveRun reports whether a Job was there at any time that this run knows of.
func (j *Judgement) mayHaveRun(d Declared) bool {
	_, seen := j.apply.Succeeded[d.Ref]
	if seen || d.Applied {
		return true
	}
	return j.apply.After.Exists(d.Ref)
}

// asDeployed returns the item with its fields as the server stored them, which takes in what defaults and admission
// made of them. That is known from the write's own answer. The live object may hold someone else's edit already.
func (j *Judgement) asDeployed(d Declared) inventory.Item {
	after, item := j.apply.After, d.Item
	live, before := after.Live[d.Ref], after.Baseline.Items[d.Ref]

	item.UID = object.UID(live)
	if live != nil && after.Owner(d.Ref).Ownership != inventory.Ours {
		item.UID = cmp.Or(object.UID(j.answer(d.Ref)), before.UID, item.UID)
	}
	if live != nil && diff.Contains(live, d.Object()) {
		return item
	}

	asStoredIn := func(o *object.Object) {
		stored := j.apply.Rules.AsStored(d.Object(), o)
		item.Fields = stored.Object.Object
		item.Unstored = stored.Unstored
	}
	switch answer := j.answer(d.Ref); {
	case answer != nil:
		asStoredIn(answer)
		item.UID = cmp.Or(item.UID, object.UID(answer))
	case before.Digest == d.Digest && before.Fields != nil:
		item.Fields = before.Fields
		item.Unstored = before.Unstored
	case before.Fields != nil && j.neverSent(d.Ref):
		// What is live is the old object, not the server's form of the new one.
	case d.Seen != nil && !j.sent(d.Ref):
		asStoredIn(d.Seen) // What someone has done to it since the plan is drift.
	case live != nil:
		asStoredIn(live)
	}

	releaseIsIn := !d.Release.IsZero() && j.apply.Done[d.Release]
	if live != nil && releaseIsIn {
		item.Fields = diff.Accept(item.Object(), live, func(field diff.Diff) bool {
			return !diff.IsUnstored(field) && j.byHook(d.Ref, field)
		}).Object
	}
	return item
}

// undeclared goes by the write's own answer where it can, since an edit may have followed at once. What the release's hooks
// have added is no hand edit.
func (j *Judgement) undeclared(d Declared) diff.Undeclared {
	live, before := j.apply.After.Live[d.Ref], j.apply.After.Baseline.Items[d.Ref]
	if live == nil {
		return nil
	}

	known, written := before.UndeclaredOf(live), live
	if known == nil && diff.IsTouched(live) {
		written = cmp.Or(j.answer(d.Ref), live)
	}
	known = j.apply.Rules.Undeclared(d.Object(), written, known)

	if _, isHooked := j.apply.Hooked[d.Ref]; isHooked {
		for _, edit := range j.apply.Rules.HandEdits(d.Object(), live, known) {
			if j.byHook(d.Ref, edit) {
				known.Add(edit)
			}
		}
	}
	return known
}

// neverSent reports whether the journal announced a write for which no request was seen.
func (j *Judgement) neverSent(ref object.Ref) bool {
	return !j.sent(ref) && slices.ContainsFunc(j.apply.Pending, func(p plan.Pending) bool { return p.Ref == ref })
}

// byHook reports whether a field was last written while a hook ran that could have done so.
func (j *Judgement) byHook(ref object.Ref, field diff.Diff) bool {
	window, could := j.apply.Hooked[ref]
	if !could {
		return false
	}
	return len(field.Owners) == 0 || window.Has(field.Owners[0].Time)
}

// fault says how an object is not as it was deployed, or "" if it is.
func (j *Judgement) fault(d Declared, deployed inventory.Item) string {
	live := j.apply.After.Live[d.Ref]
	notSeenToSucceed := d.MustSucceed && deployed.Tainted
	switch presence := inventory.PresenceOf(live, ""); {
	case notSeenToSucceed && j.apply.Complete:
		return "was not seen to succeed"
	case d.SelfDeleting() && presence != inventory.Present:
		return ""
	case presence == inventory.Absent:
		return absent
	case presence == inventory.Terminating:
		return "is being deleted"
	}

	var lines []string
	for _, field := range deployed.Drift(j.apply.Rules, live) {
		lines = append(lines, field.Path.String()+" is not the declared value"+writer(field))
	}
	if j.hasLostItsPods(d) {
		lines = append(lines, "someone has scaled it to no pods")
	}
	for _, field := range j.putBack(d) {
		lines = append(lines, field.Path.String()+" was removed, and is back")
	}
	if len(lines) > 3 {
		lines = append(lines[:3], fmt.Sprintf("and %d more", len(lines)-3))
	}
	return strings.Join(lines, "; ")
}

// hasLostItsPods is for a workload that declares no number of them. It may have been scaled after it was seen ready.
func (j *Judgement) hasLostItsPods(d Declared) bool {
	live := j.apply.After.Live[d.Ref]
	if object.StandstillOf(live) != object.NoPods || object.Has(d.Object(), "spec", "replicas") {
		return false
	}
	if written := j.answer(d.Ref); written == nil || object.StandstillOf(written) == object.NoPods {
		return false // The wait has judged that.
	}
	return !j.apply.Rules.Yields(live, diff.Diff{Path: object.Path{{Field: "spec"}, {Field: "replicas"}}})
}

func writer(field diff.Diff) string {
	if len(field.Owners) == 0 {
		return ""
	}
	return " (last written by " + field.Owners[0].Manager + ")"
}

// putBack returns the removed fields that are live. One that the write's own answer still had is the server's default.
func (j *Judgement) putBack(d Declared) []diff.Diff {
	after, rules := j.apply.After, j.apply.Rules
	before := after.Baseline.Items[d.Ref]
	if !d.Applied || before.Digest == d.Digest {
		return nil
	}

	removed := rules.RemovedFields(d.Object(), after.Live[d.Ref], before.Object())
	if len(removed) == 0 || j.answer(d.Ref) == nil {
		return nil
	}

	answer := j.answer(d.Ref)
	return slices.DeleteFunc(removed, func(field diff.Diff) bool {
		return j.byHook(d.Ref, field) || diff.Has(answer, field.Path)
	})
}
