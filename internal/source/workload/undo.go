package workload

import (
	"maps"
	"slices"

	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
)

// undoing is a round of an undo.
type undoing struct{ *round }

// follow widens the selection by what has moved since the revision. Later rounds go by what the first has found.
func (r undoing) follow() error {
	if r.Undo == nil || len(r.Only) == 0 {
		return nil
	}
	if r.Undo.Followed == nil {
		followed, err := r.Revision.Follow(r.part.Inventory.Baseline, r.Only)
		if err != nil {
			return err
		}
		r.Undo.Followed = &followed
	}
	r.Only = r.Undo.Followed.Workloads
	r.moved = r.Undo.Followed.Objects
	return nil
}

// setAside leaves as it is what an undo does not take back.
func (r undoing) setAside() {
	r.leaveForgotten()
	r.leaveUnknown()
	for _, u := range r.units {
		u.objects = slices.DeleteFunc(u.objects, func(o plan.Object) bool {
			if !r.untouched[o.Ref] && r.leaves(o) {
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
		switch {
		case r.places[ref].unit != nil, r.untouched[ref], r.Undo.Adopted[ref]:
		case item.InCRDs:
			r.untouched[ref] = r.places[item.Release].unit != nil
		case ref.IsCRD() && r.part.Inventory.Exists(ref):
			r.untouched[ref] = true
			r.Undo.Retain(ref, plan.DefinitionStays)
		default:
			r.untouched[ref] = r.Undo.Retained[ref] != "" || slices.Contains(r.Undo.Left, ref)
		}
	}
	maps.DeleteFunc(r.untouched, func(_ object.Ref, untouched bool) bool { return !untouched })
}

// leaveUnknown is for what the revision had in a form that is not known, and has changed since.
func (r undoing) leaveUnknown() {
	for _, ref := range r.Undo.Left {
		switch {
		case !r.Undo.Changed[ref], r.Undo.Forgotten[ref], r.places[ref].unit != nil:
		case !r.selects(r.workloadOf(ref)):
		case ref.IsJob():
			r.Undo.Retain(ref, plan.WhyIrreversible(ref, nil, nil))
		default:
			r.Undo.Miss(ref, "it has changed since, and the revision does not say what it was")
		}
	}
}

func (u *unit) looksUp(ref object.Ref) bool {
	return u.rendering != nil && u.rendering.Questions().Concerns(ref)
}

func (r undoing) leaveForgotten() {
	forgotten := func(ref, release object.Ref) bool {
		if !r.Undo.IsForgotten(ref, release, r.part.Inventory) {
			return false
		}
		r.untouched[ref] = true
		r.Undo.Retain(ref, plan.WasForgotten)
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
