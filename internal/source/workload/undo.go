package workload

import (
	"maps"
	"slices"

	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
)

// undoing is a round of an undo.
type undoing struct{ *round }

// setAside leaves as it is what an undo does not take back.
func (r undoing) setAside() {
	r.leaveForgotten()
	for _, u := range r.units {
		u.objects = slices.DeleteFunc(u.objects, func(o plan.Object) bool {
			if r.leaves(o) {
				r.untouched[o.Ref] = true
				u.aside = append(u.aside, o)
			}
			return r.untouched[o.Ref]
		})
		for i, o := range u.objects {
			switch live := r.part.Inventory.Live[o.Ref]; {
			case live == nil:
			case !r.Undo.Unscaled[o.Ref].IsZero():
				u.objects[i] = plan.AtLiveScale(o, live)
			case o.Ref.IsSecret() && u.looksUp(o.Ref):
				u.objects[i] = plan.WithIssuedValues(o, live, r.part.Inventory.Mark)
			}
		}
	}

	for _, ref := range r.tracked() {
		item := r.part.Inventory.Baseline.Items[ref]
		isRetained := r.Undo.Retained[ref] != ""
		wasLeft := slices.Contains(r.Undo.Left, ref)
		switch {
		case r.places[ref].unit != nil, r.untouched[ref], r.Undo.Adopted[ref]:
		case item.InCRDs:
			r.untouched[ref] = r.places[item.Release].unit != nil
		case ref.IsCRD() && r.part.Inventory.Exists(ref):
			r.untouched[ref] = true
			r.Undo.Retain(ref, "a definition is never deleted by an undo")
		case isRetained:
			r.untouched[ref] = true
		case wasLeft && r.Undo.Changed[ref]:
			r.untouched[ref] = true
			r.Undo.Retain(ref, "the revision has left it alone, and does not have its content")
		default:
			r.untouched[ref] = wasLeft
		}
	}
	maps.DeleteFunc(r.untouched, func(_ object.Ref, untouched bool) bool { return !untouched })
}

func (u *unit) looksUp(ref object.Ref) bool {
	return u.rendering != nil && u.rendering.Questions().Concerns(ref)
}

func (r undoing) leaveForgotten() {
	forgotten := func(ref, release object.Ref) bool {
		if !r.Undo.Forgotten(ref, release, r.part.Inventory) {
			return false
		}
		r.untouched[ref] = true
		r.Undo.Retain(ref, "it has been forgotten since")
		return true
	}

	r.units = slices.DeleteFunc(slices.Clone(r.units), func(u *unit) bool { return forgotten(u.release(), object.Ref{}) })
	for _, u := range r.units {
		u.objects = slices.DeleteFunc(u.objects, func(o plan.Object) bool { return forgotten(o.Ref, o.Release) })
	}
}

func (r undoing) leaves(o plan.Object) bool {
	if r.RerunFailed && object.IsFailedJob(r.part.Inventory.Live[o.Ref]) {
		return false
	}
	left, why := plan.Irreversible(o, r.part.Inventory)
	if why != "" {
		r.Undo.Retain(o.Ref, why)
	}
	return left || r.Undo.Retained[o.Ref] != ""
}
