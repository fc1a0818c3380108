package run

import (
	"context"
	"slices"

	"github.com/belay/belay/internal/cluster/target"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/policy"
	"github.com/belay/belay/internal/model/stored"
)

// Settle returns the records that follow from a judgement: its baseline, a state with an entry for each object that the
// stack has and for no other, and no journal.
func (p Pipeline) Settle(ctx context.Context, observed Observed, judged Judged) (_ stored.Stack, err error) {
	next := observed.records
	next.Baseline = inventory.Baseline{Items: map[object.Ref]inventory.Item{}, State: next.Baseline.State}
	next.Identity, next.Journal = p.Target.Bind(next.Identity), nil

	for _, site := range p.Target.Parts() {
		judgement := judged[site.Key()]
		next.Baseline.Add(site.Key(), judgement.Baseline)
		if len(observed.applies[site].Pending) == 0 {
			continue
		}
		if observed.State, err = p.settleEntries(ctx, site, observed, judgement); err != nil {
			return next, err
		}
	}

	next.State = observed.State
	if p.Project {
		next.Baseline.State = next.State.Digest()
	}
	if observed.last && len(next.State.Resources()) == 0 {
		next.Identity = next.Identity.Unbound()
	}
	return next, nil
}

func (p Pipeline) settleEntries(
	ctx context.Context, site *target.Site, observed Observed, judgement policy.Judgement,
) (*checkpoint.State, error) {
	found := map[object.Ref]plan.Pending{}
	for _, pending := range judgement.Found {
		found[pending.Ref] = pending
	}

	next := observed.State.Without(func(e checkpoint.Entry) bool {
		// A program may have an entry already for the object that has taken the name.
		successor := e.UID != "" && e.UID == object.UID(observed.applies[site].After.Live[e.Ref])
		return e.IsResource() && site.Has(e) && judgement.Gone[e.Ref] && !successor
	}).Map(func(e checkpoint.Entry) checkpoint.Entry {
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
	if p.Project {
		return readmitted(next, site, missing, observed.records.State), nil
	}
	return p.withEntries(ctx, next, missing, observed.records)
}

// readmitted is withEntries for a project, whose state takes no entry that Pulumi has not made.
func readmitted(s *checkpoint.State, site *target.Site, objects []plan.Pending, before *checkpoint.State) *checkpoint.State {
	tracked, earlier := s.Only(site.Has).Resources(), before.Only(site.Has).Resources()
	for _, o := range objects {
		if entry, had := earlier[o.Ref]; had && tracked[o.Ref].URN == "" {
			s = s.Readmitting(entry, before)
		}
	}
	return s
}

// withReleases gives entries to the workloads' releases and their objects among the writes that were found.
func (p Pipeline) withReleases(s *checkpoint.State, found []plan.Pending) *checkpoint.State {
	members := map[object.Ref][]checkpoint.Member{}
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
	ctx context.Context, s *checkpoint.State, objects []plan.Pending, before stored.Stack,
) (*checkpoint.State, error) {
	tracked, earlier := s.Resources(), before.State.Resources()
	var handles []checkpoint.Entry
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
