package plan

import (
	"fmt"
	"slices"

	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
)

// Retain has an undo leave an object as it is.
func (u *Undo) Retain(ref object.Ref, why string) {
	if u.Retained == nil {
		u.Retained = map[object.Ref]string{}
	}
	u.Retained[ref] = why
}

// Miss is Retain for an object that so stays in the version which is being taken back.
func (u *Undo) Miss(ref object.Ref, why string) {
	u.Retain(ref, why)
	if u.Missed == nil {
		u.Missed = map[object.Ref]bool{}
	}
	u.Missed[ref] = true
}

// Misses says why each of those is not taken back.
func (u *Undo) Misses() (lines []string) {
	for _, ref := range object.Sorted(u.Missed) {
		lines = append(lines, ref.String()+": "+u.Retained[ref])
	}
	return lines
}

// Exempt has what a failed deploy has made go without a budget.
func (u *Undo) Exempt(part *Part) {
	for _, c := range part.Changes {
		if u.Automatic && u.Made[c.Ref] {
			c.Exempt |= Uncounted
		}
	}
}

// RetainData has an automatic undo leave what a plan of it would cost. It reports whether it has found any more of that, and so
// calls for another plan.
func (u *Undo) RetainData(part *Part) bool {
	if !u.Automatic {
		return false
	}

	before := len(u.Retained) + len(u.Unscaled)
	for _, c := range part.Changes {
		cascades := len(c.Cascade.Deletes) > 0
		scalesDown := !c.Removes() && c.Retention().Deletes()
		switch {
		case c.IsHook(), u.Retained[c.Ref] != "":
		case cascades && scalesDown && u.Unscaled[c.Ref].IsZero():
			u.keepScale(c)
		case cascades:
			u.retainWithNeeds(c, part.Set, c.Cascade.Deletes[0].String()+" would go with it")
		case c.Removes() && u.needsName(c, part.Inventory):
			u.retainWithNeeds(c, part.Set, "it holds data, or is protected")
		}
	}
	return len(u.Retained)+len(u.Unscaled) > before
}

func (u *Undo) needsName(removal *Change, inv inventory.Inventory) bool {
	if removal.Action != Delete && removal.Ref.Matches(u.Named...) {
		return false
	}
	return inv.IsProtected(removal.Ref) || removal.Cascade.DependentsUnknown != ""
}

func (u *Undo) keepScale(c *Change) {
	if u.Unscaled == nil {
		u.Unscaled = map[object.Ref]object.Ref{}
	}
	u.Unscaled[c.Ref] = c.Cascade.Deletes[0]
}

// retainWithNeeds also keeps what an object's pods could not start without, such as the Secret with a database's password.
func (u *Undo) retainWithNeeds(retained *Change, set Set, why string) {
	if retained.Action == Delete {
		u.Retain(retained.Ref, why)
	} else {
		u.Miss(retained.Ref, why)
	}
	if retained.Live == nil {
		return // It is in another cloud.
	}

	needs := object.NeededBy(retained.Live)
	for _, c := range set.Changes {
		if c.Action == Delete && slices.Contains(needs, c.Ref) {
			u.Retain(c.Ref, retained.Ref.String()+" uses it")
		}
	}
}

// Limits says what an undo does not take back, and what does not come back with the objects that it makes again.
func (u *Undo) Limits(p *Plan) (left, lost []string) {
	for _, ref := range object.Sorted(u.Retained) {
		left = append(left, ref.String()+": "+u.Retained[ref])
	}
	for _, ref := range object.Sorted(u.Unscaled) {
		if u.Retained[ref] == "" {
			left = append(left, fmt.Sprintf("the number of pods of %s: %s would go with one", ref, u.Unscaled[ref]))
		}
	}

	isBoundAgain := map[object.Ref]bool{}
	for _, part := range p.Parts {
		for _, volume := range part.Volumes {
			isBoundAgain[volume.Claim] = true
			isBoundAgain[volume.Cause] = !volume.Cause.IsNamespace()
		}
	}

	for _, c := range p.Whole().Changes {
		if why := u.GivenBack(c); why != "" {
			left = append(left, c.Ref.String()+": "+why)
		}
		if what := u.Lost(c); what != "" && !isBoundAgain[c.Ref] {
			lost = append(lost, c.Ref.String()+", without "+what)
		}
	}
	return left, lost
}
