package verify

import (
	"cmp"
	"maps"
	"slices"

	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
)

// Claims is what a plan and its outcome say. The judgement believes none of it without a look.
type Claims struct {
	Declared []Declared
	// Complete is set if the work ended without an error, and Whole if Declared is then all that the stack has.
	Complete, Whole bool
	// Done and Failed hold what was seen to succeed and fail. Dropped holds the entries that were let go of.
	Done, Failed, Dropped map[object.Ref]bool
	// Untouched holds what the stack keeps although it is not among Declared.
	Untouched map[object.Ref]bool
	// Retained holds the deletes that a preview foresaw, and that the apply had no need of.
	Retained map[object.Ref]bool
	// Late holds the deletes that no preview foresaw, and that the gate has passed during the apply.
	Late []plan.Pending
	// Recorded holds what is to be deleted from a release, as the release's records had it before the work.
	Recorded map[object.Ref]*object.Object
	// Succeeded says of each Job that was seen at all whether it was seen to succeed.
	Succeeded map[object.Ref]bool
}

// Declared is one object or release that must exist.
type Declared struct {
	// Item has the fields as they were declared.
	inventory.Item
	// Applied is set if it was seen applied, or if the engine has found it as declared. Seen is then the object that it has
	// found, as the plan saw that.
	Applied bool
	Seen    *object.Object
	// MustSucceed is set on a Job that the deploy waits for.
	MustSucceed bool
	// ByHelm is set on a release whose objects Helm applies, all at once.
	ByHelm bool
}

func claimsOf(part *plan.PartOutcome, complete bool) Claims {
	return Claims{
		Complete:  complete,
		Done:      part.Done,
		Failed:    part.Failed,
		Dropped:   part.Dropped(),
		Untouched: part.Untouched,
		Retained:  part.Retained,
		Late:      part.Journaled(part.Unforeseen),
		Succeeded: part.Succeeded,
		Recorded:  map[object.Ref]*object.Object{},
	}
}

// Planned returns the claims of a plan that has said beforehand what must exist. applied holds the engine's entries for what it
// was seen to apply.
func Planned(part *plan.PartOutcome, complete bool, applied map[object.Ref]checkpoint.Entry) Claims {
	claims := claimsOf(part, complete)
	claims.Whole = complete && !part.Deferred()
	for _, c := range part.Made {
		manifest := part.Inventory.Releases[c.Origin.Release].Objects[c.Ref]
		if manifest != nil && c.Action == plan.Delete {
			claims.Recorded[c.Ref] = object.Stamped(manifest, c.Origin.Release)
		}
	}

	for _, expected := range part.Expected {
		declared := Declared{Item: expected.Item, MustSucceed: expected.MustSucceed}
		_, declared.Applied = applied[expected.Ref]
		if expected.Ref.IsRelease() || expected.InCRDs {
			declared.Applied = part.Done[expected.Ref] // belay writes these itself.
		}
		if !declared.Applied && !expected.Unchanged {
			declared.Rendering = nil
		}
		claims.Declared = append(claims.Declared, declared)
	}
	return claims
}

// Recorded returns the claims of a program, which declares what the engine has left in the state. items holds that, and left the
// state's entries on the part's cluster. partial is set if the run had targets.
func Recorded(
	part *plan.PartOutcome, complete, partial bool, items []inventory.Item, left map[object.Ref]checkpoint.Entry,
) Claims {
	claims := claimsOf(part, complete)
	claims.Whole = complete && !partial
	maps.DeleteFunc(claims.Dropped, func(ref object.Ref, _ bool) bool { return left[ref].URN != "" })

	changing := map[object.Ref]bool{}
	for _, c := range part.Made {
		if c.Writes() && !c.IsPatch() {
			changing[c.Ref] = changing[c.Ref] || !c.Diff.Quiet
		}
	}

	// Once such a Job has gone, nothing else tells that it has to run again.
	unfinished := map[object.Ref]bool{}
	for _, c := range part.Made {
		isUnfinishedJob := slices.Contains(part.Jobs, c.Ref) && !part.Succeeded[c.Ref]
		if !complete && isUnfinishedJob {
			unfinished[c.Origin.Release] = true
		}
	}

	for _, item := range items {
		item.Tainted = item.Tainted || unfinished[item.Ref]
		unit := cmp.Or(item.Release, item.Ref)
		repaired := !item.Release.IsZero() && part.Done[item.Ref]
		done := part.Done[unit] && !part.Failed[unit]
		declared := Declared{Item: item, ByHelm: item.Ref.IsRelease(), Applied: done || repaired}
		switch {
		case declared.Applied, !complete:
		case partial:
			continue // The inputs of what was not targeted are what the refresh has read, drift and all.
		case !changing[unit]:
			declared.Applied = true
		}

		if !changing[item.Ref] {
			declared.Seen = part.Inventory.Live[item.Ref]
		}
		claims.Declared = append(claims.Declared, declared)
	}
	return claims
}
