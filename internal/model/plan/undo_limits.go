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
	u.Retain(retained.Ref, why)
	needs := object.NeededBy(retained.Live)
	for _, c := range set.Changes {
		if c.Action == Delete && slices.Contains(needs, c.Ref) {
			u.Retain(c.Ref, retained.Ref.String()+" uses it")
		}
	}
}

// Limits says what an undo does not take back, and what does not come back with the objects that it makes again.
func (u *Undo) Limits(set Set) (left, lost []string) {
	for _, ref := range object.Sorted(u.Retained) {
		left = append(left, ref.String()+": "+u.Retained[ref])
	}
	for _, ref := range object.Sorted(u.Unscaled) {
		if u.Retained[ref] == "" {
			left = append(left, fmt.Sprintf("the number of pods of %s: %s would go with one", ref, u.Unscaled[ref]))
		}
	}

	for _, c := range set.Changes {
		if why := u.GivenBack(c); why != "" {
			left = append(left, c.Ref.String()+": "+why)
		}
		if what := u.Lost(c); what != "" {
			lost = append(lost, c.Ref.String()+", without "+what)
		}
	}
	return left, lost
}
