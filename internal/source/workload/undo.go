package workload

import (
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
)

// Undo makes a Source that of an earlier revision.
type Undo struct {
	plan.Undo
	// Left holds what the stack had at that revision without declaring it.
	Left []object.Ref
	// Precious, if set, picks the removals to do without, where the gate would otherwise ask for a name.
	Precious func(*plan.Change) bool

	// spared says why each object stays that would otherwise go or change.
	spared map[object.Ref]string
	// unscaled holds the StatefulSets that go back in all but their number of pods, each with a claim that it would lose.
	unscaled map[object.Ref]object.Ref
	// gaveBack is set once something that was adopted has been left as it is.
	gaveBack bool
}

// Whole reports whether the undo has taken back all that was changed.
func (u *Undo) Whole() bool { return len(u.spared)+len(u.unscaled) == 0 && !u.gaveBack }

// setAsideIrreversible leaves as it is what an undo does not take back.
func (s *Source) setAsideIrreversible(v *survey) {
	s.leaveForgotten(v)
	for _, u := range v.units {
		u.objects = slices.DeleteFunc(u.objects, func(o plan.Object) bool {
			if s.leaves(o, v) {
				v.untouched[o.Ref], u.aside = true, append(u.aside, o)
			}
			return v.untouched[o.Ref]
		})
		for i, o := range u.objects {
			switch live := v.inv.Live[o.Ref]; {
			case live == nil:
			case !s.Undo.unscaled[o.Ref].IsZero():
				u.objects[i] = plan.AtLiveScale(o, live)
			case o.Ref.IsSecret() && u.looksUp(o.Ref):
				u.objects[i] = plan.WithIssuedValues(o, live, v.inv.Mark)
			}
		}
	}

	for _, ref := range v.tracked() {
		item := v.inv.Baseline.Items[ref]
		switch {
		case v.places[ref].unit != nil, v.untouched[ref], s.Undo.Adopted[ref]:
		case item.Folder:
			v.untouched[ref] = v.places[item.Release].unit != nil
		case ref.IsCRD() && v.inv.Exists(ref):
			v.untouched[ref] = true
			s.Undo.spare(ref, "a definition is never deleted by an undo")
		case s.Undo.Changed[ref] && s.Undo.spared[ref] == "" && slices.Contains(s.Undo.Left, ref):
			v.untouched[ref] = true
			s.Undo.spare(ref, "the revision has left it alone, and does not have its content")
		default:
			v.untouched[ref] = s.Undo.spared[ref] != "" || slices.Contains(s.Undo.Left, ref)
		}
	}
	maps.DeleteFunc(v.untouched, func(_ object.Ref, untouched bool) bool { return !untouched })
}

func (u *unit) looksUp(ref object.Ref) bool {
	return u.rendering != nil && u.rendering.Questions().Concerns(ref)
}

func (s *Source) leaveForgotten(v *survey) {
	forgotten := func(ref, release object.Ref) bool {
		if !s.Undo.Forgotten(ref, release, v.inv) {
			return false
		}
		v.untouched[ref] = true
		s.Undo.spare(ref, "it has been forgotten since")
		return true
	}

	v.units = slices.DeleteFunc(slices.Clone(v.units), func(u *unit) bool { return forgotten(u.release(), object.Ref{}) })
	for _, u := range v.units {
		u.objects = slices.DeleteFunc(u.objects, func(o plan.Object) bool { return forgotten(o.Ref, o.Release) })
	}
}

func (s *Source) leaves(o plan.Object, v *survey) bool {
	if s.RerunFailed && object.IsFailedJob(v.inv.Live[o.Ref]) {
		return false
	}
	left, why := plan.Irreversible(o, v.inv)
	if why != "" {
		s.Undo.spare(o.Ref, why)
	}
	return left || s.Undo.spared[o.Ref] != ""
}

func (u *Undo) spare(ref object.Ref, why string) {
	if u.spared == nil {
		u.spared = map[object.Ref]string{}
	}
	u.spared[ref] = why
}

// reviewUndo asks for another proposal if this one would cost data.
func (s *Source) reviewUndo(set plan.Set) (again bool) {
	if s.Undo.Precious != nil && s.Undo.spareData(set) {
		return true
	}
	s.warnOfLimits(set)
	return false
}

// spareData reports whether it has found any more to spare.
func (u *Undo) spareData(set plan.Set) bool {
	before := len(u.spared) + len(u.unscaled)
	for _, c := range set.Changes {
		switch {
		case c.Hook != "" || u.spared[c.Ref] != "":
		case len(c.Takes) > 0 && !c.Removes() && c.Retention().Deletes() && u.unscaled[c.Ref].IsZero():
			u.keepScale(c)
		case len(c.Takes) > 0:
			u.spareWithNeeds(c, set, c.Takes[0].String()+" would go with it")
		case c.Removes() && u.Precious(c):
			u.spareWithNeeds(c, set, "it holds data, or is protected")
		}
	}
	return len(u.spared)+len(u.unscaled) > before
}

func (u *Undo) keepScale(c *plan.Change) {
	if u.unscaled == nil {
		u.unscaled = map[object.Ref]object.Ref{}
	}
	u.unscaled[c.Ref] = c.Takes[0]
}

// spareWithNeeds also keeps what an object's pods could not start without, such as the Secret with a database's password.
func (u *Undo) spareWithNeeds(spared *plan.Change, set plan.Set, why string) {
	u.spare(spared.Ref, why)

	needs := object.NeededBy(spared.Live)
	for _, c := range set.Changes {
		if c.Op == plan.Delete && c.Hook == "" && slices.Contains(needs, c.Ref) {
			u.spare(c.Ref, spared.Ref.String()+" uses it")
		}
	}
}

// warnOfLimits says what an undo does not take back, and what does not come back with the objects that it makes again.
func (s *Source) warnOfLimits(set plan.Set) {
	var left, lost []string
	for _, ref := range object.Sorted(s.Undo.spared) {
		left = append(left, ref.String()+": "+s.Undo.spared[ref])
	}
	for _, ref := range object.Sorted(s.Undo.unscaled) {
		if s.Undo.spared[ref] == "" {
			left = append(left, fmt.Sprintf("the number of pods of %s: %s would go with one", ref, s.Undo.unscaled[ref]))
		}
	}
	for _, c := range set.Changes {
		if why := s.Undo.GivenBack(c); why != "" {
			left = append(left, c.Ref.String()+": "+why)
			s.Undo.gaveBack = true
		}
		if what := plan.Lost(c); what != "" {
			lost = append(lost, c.Ref.String()+", without "+what)
		}
	}

	if len(left) > 0 {
		s.Log.Warn("the undo leaves these as they are:%s", text.Bullets(left))
	}
	if len(lost) > 0 {
		s.Log.Warn("the undo makes these anew:%s", text.Bullets(lost))
	}
}

// restore puts back what others had added to an object before it was deleted. It writes as a manager of its own, since the
// stack's next apply would take out whatever that has and does not declare.
func (w *work) restore(ctx context.Context, ref object.Ref) error {
	c := w.sending(ref)
	if c.Former == nil {
		return nil
	}
	successor := c.Live
	if c.Op == plan.Replace {
		successor = nil
	}
	fields := w.rules.Restorable(c.Declared, c.Former, successor)
	if len(fields) == 0 {
		return nil
	}

	live, err := w.client.Get(ctx, ref, c.Version)
	if live == nil {
		return err // The judgement finds it gone.
	}
	restored := func(live *object.Object) *object.Object { return diff.Restored(live, fields) }
	_, err = w.client.Rewrite(ctx, live, restored, cluster.Writer{Manager: object.UndoManager})
	if apierrors.IsInvalid(err) {
		w.Log.Warn("%s is back as it was declared, but the API server refuses what others had added to it: %v", ref, rejection{err})
		return nil
	}
	if err != nil {
		return fmt.Errorf("cannot restore the content of %s: %w", ref, err)
	}
	return nil
}
