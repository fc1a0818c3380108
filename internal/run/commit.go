package run

import (
	"context"
	"slices"

	"github.com/belay/belay/internal/cluster/target"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/model/verify"
	"github.com/belay/belay/internal/store"
)

// commit stores the stack that follows from a judgement.
func (d *deployment) commit(ctx context.Context, seen *observed, judged judgements) (stored.Stack, error) {
	next, err := seen.next(ctx, judged)
	if err != nil {
		return next, err
	}
	if d.Revision.Empty && len(next.State.Resources()) == 0 {
		next.Identity = next.Identity.Unbound() // A stack that is destroyed is free to go to another cluster.
		// After a failure this may still have objects that were deleted by hand, and their UIDs would be asked for as proof.
		clear(next.Baseline.Items)
	}
	return d.writer.Commit(ctx, store.Commit{Stack: next, After: "after " + d.Verb})
}

// commitEdit stores a stack that a verb has edited without touching a cluster, between two snapshots.
func (l leased) commitEdit(ctx context.Context, next stored.Stack) error {
	l.User.Phase("snapshot")
	if _, err := l.writer.Commit(ctx, store.Commit{Stack: next, Before: "before " + l.Verb, After: "after " + l.Verb}); err != nil {
		return err
	}
	l.Result.Changes = l.Result.Changes.Resolved(verify.Applied)
	return nil
}

// next returns the stack that follows from a judgement: its baseline, a state with an entry for each object that the stack has
// and for no other, and no journal.
func (o *observed) next(ctx context.Context, judged judgements) (_ stored.Stack, err error) {
	next := o.before
	next.State = o.state
	next.Baseline = inventory.Baseline{Items: map[object.Ref]inventory.Item{}, Patches: o.patches, Clouds: o.clouds,
		State: next.Baseline.State}
	next.Identity = o.Target.Bind(next.Identity)
	next.Journal = nil

	for _, on := range o.Target.Parts() {
		next.Baseline.Add(on.Key(), judged[on.Key()].Baseline)
		if len(o.applies[on.Key()].Pending) == 0 {
			continue
		}
		if next.State, err = o.entriesOn(ctx, on, next.State, judged[on.Key()]); err != nil {
			return next, err
		}
	}

	if o.Traits.SharesState {
		next.Baseline.State = next.State.Digest()
	}
	return next, nil
}

// entriesOn returns a state with the entries of one cluster as a judgement has found them.
func (o *observed) entriesOn(
	ctx context.Context, on *target.Cluster, state *checkpoint.State, judgement verify.Judgement,
) (*checkpoint.State, error) {
	state = state.Without(func(e checkpoint.Entry) bool {
		if !e.IsResource() || !on.Has(e) {
			return false
		}
		// A program may have an entry already for the object that has taken the name.
		isSuccessor := e.UID != "" && e.UID == object.UID(o.applies[on.Key()].After.Live[e.Ref])
		return judgement.Gone[e.Ref] && !isSuccessor
	})

	// An engine that has the stack's own state knows of each create from its pending operations.
	missing := judgement.Staying
	if !o.engineHadState {
		state = withReleases(rebound(state, judgement.Found), o.Name, judgement.Found)
		missing = slices.Concat(missing, judgement.Found)
	}
	if o.Traits.SharesState {
		return readmitted(state, on, missing, o.before.State), nil
	}
	return withEntries(ctx, state, missing, o.before)
}

// rebound gives the entries of the writes that were found the UIDs of their objects.
func rebound(state *checkpoint.State, found []plan.Pending) *checkpoint.State {
	byRef := map[object.Ref]plan.Pending{}
	for _, pending := range found {
		byRef[pending.Ref] = pending
	}
	return state.Map(func(e checkpoint.Entry) checkpoint.Entry {
		if pending, isFound := byRef[e.Ref]; isFound && e.IsResource() {
			return e.Rebound(pending.UID, pending.Hidden)
		}
		return e
	})
}

// readmitted is withEntries for a state that plain Pulumi writes too, which takes no entry that Pulumi has not made.
func readmitted(s *checkpoint.State, on *target.Cluster, objects []plan.Pending, before *checkpoint.State) *checkpoint.State {
	tracked := s.Only(on.Has).Resources()
	earlier := before.Only(on.Has).Resources()
	for _, o := range objects {
		if entry, had := earlier[o.Ref]; had && tracked[o.Ref].URN == "" {
			s = s.Readmitting(entry, before)
		}
	}
	return s
}

// withReleases gives entries to the workloads' releases and their objects among the writes that were found.
func withReleases(s *checkpoint.State, name checkpoint.Name, found []plan.Pending) *checkpoint.State {
	members := map[object.Ref][]checkpoint.Member{}
	for _, o := range found {
		if o.Marks {
			s = s.Holding(name, o.Ref)
		} else if !o.Release.IsZero() {
			members[o.Release] = append(members[o.Release], o.Member())
		}
	}
	for _, release := range object.Sorted(members) {
		s = s.Holding(name, release, members[release]...)
	}
	return s
}

// withEntries gives each of the objects an entry if it has none: the one that the engine has dropped, or else the least
// that will do.
func withEntries(
	ctx context.Context, s *checkpoint.State, objects []plan.Pending, before stored.Stack,
) (*checkpoint.State, error) {
	tracked := s.Resources()
	earlier := before.State.Resources()
	var handles []checkpoint.Entry
	for _, o := range objects {
		if _, ok := tracked[o.Ref]; ok {
			continue
		}
		if entry, ok := earlier[o.Ref]; ok {
			s = s.Reinstating(before.Name, entry)
			continue
		}

		if tracked[o.Release].IsRecord() {
			s = s.Holding(before.Name, o.Release, o.Member())
			continue
		}
		handle, err := before.Name.Handle(ctx, before.Key, o.Ref, o.Version, o.UID)
		if err != nil {
			return nil, err
		}
		handles = append(handles, handle.Hiding(o.Hidden))
	}

	if len(handles) == 0 {
		return s, nil
	}
	return s.With(handles...).Pin(before.Name), nil
}
