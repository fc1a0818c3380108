package pipeline

import (
	"context"
	"slices"

	"github.com/belay/belay/internal/change"
	"github.com/belay/belay/internal/guard"
	"github.com/belay/belay/internal/ledger"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/state"
)

// Settle returns the records that follow from a judgement: its baseline, a state with an entry for each object that the
// stack has and for no other, and no journal.
func (p Pipeline) Settle(ctx context.Context, observed Observed, judgement guard.Judgement) (_ ledger.Records, err error) {
	next := observed.records
	next.Baseline, next.Identity, next.Intent = judgement.Baseline, p.Target.Bind(next.Identity), nil
	next.State = observed.State
	if len(observed.Pending) > 0 {
		if next.State, err = p.settleEntries(ctx, observed, judgement); err != nil {
			return next, err
		}
	}

	if observed.last && len(next.State.Resources()) == 0 {
		next.Identity = next.Identity.Unbound()
	}
	return next, nil
}

func (p Pipeline) settleEntries(ctx context.Context, observed Observed, judgement guard.Judgement) (*state.State, error) {
	found := map[object.Ref]change.Pending{}
	for _, pending := range judgement.Found {
		found[pending.Ref] = pending
	}

	next := observed.State.Without(func(e state.Entry) bool {
		// A program may have an entry already for the object that has taken the name.
		successor := e.UID != "" && e.UID == object.UID(observed.After.Live[e.Ref])
		return e.IsResource() && judgement.Gone[e.Ref] && !successor
	}).Map(func(e state.Entry) state.Entry {
		if pending, ok := found[e.Ref]; ok && e.IsResource() && !observed.ownsState {
			return e.Rebound(pending.UID, pending.Hidden)
		}
		return e
	})

	// An engine that has the stack's own state knows of each create from its pending operations.
	missing := judgement.Staying
	if !observed.ownsState {
		next = p.withReleases(next, judgement.Found)
		missing = slices.Concat(missing, judgement.Found)
	}
	return p.withEntries(ctx, next, missing, observed.records)
}

// withReleases gives entries to the workloads' releases and their objects among the writes that were found.
func (p Pipeline) withReleases(s *state.State, found []change.Pending) *state.State {
	members := map[object.Ref][]state.Member{}
	for _, o := range found {
		if o.Marks {
			s = s.Holding(p.Name, o.Ref)
		} else if !o.Release.IsZero() {
			members[o.Release] = append(members[o.Release], o.Member())
		}
	}
	for _, release := range object.Sorted(members) {
		s = s.Holding(p.Name, release, members[release]...)
	}
	return s
}

// withEntries gives each of the objects an entry if it has none: the one that the engine has dropped, or else the least
// that will do.
func (p Pipeline) withEntries(
	ctx context.Context, s *state.State, objects []change.Pending, before ledger.Records,
) (*state.State, error) {
	tracked, earlier := s.Resources(), before.State.Resources()
	var handles []state.Entry
	for _, o := range objects {
		if _, ok := tracked[o.Ref]; ok {
			continue
		}
		if entry, ok := earlier[o.Ref]; ok {
			s = s.Reinstating(p.Name, entry)
			continue
		}

		if tracked[o.Release].IsRecord() {
			s = s.Holding(p.Name, o.Release, o.Member())
			continue
		}
		handle, err := p.Name.Handle(ctx, before.Key, o.Ref, o.Version, o.UID)
		if err != nil {
			return nil, err
		}
		handles = append(handles, handle.Hiding(o.Hidden))
	}

	if len(handles) == 0 {
		return s, nil
	}
	return s.With(handles...).Pin(p.Name), nil
}
