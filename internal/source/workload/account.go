package workload

import (
	"context"
	"maps"
	"slices"

	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/policy"
	"github.com/belay/belay/internal/source"
)

// Account takes the engine's entries for what it has applied, and lists all that must exist now.
func (w *work) Account(_ context.Context, means source.Means, execution source.Execution) (source.Account, error) {
	claims := policy.Claims{Done: execution.Done, Failed: execution.Failed, Dropped: map[object.Ref]bool{},
		Succeeded: map[object.Ref]bool{}, Recorded: map[object.Ref]*object.Object{}}
	claims.Complete, claims.Untouched = execution.Err == nil, w.untouched
	claims.Spared = w.spared.Drop()
	claims.Whole = claims.Complete && !w.set.Deferred()
	for _, c := range w.now {
		if c.Op == plan.Drop {
			claims.Dropped[c.Ref] = true
		}
		if manifest := w.inv.Releases[c.Release].Objects[c.Ref]; manifest != nil && c.Op == plan.Delete {
			claims.Recorded[c.Ref] = object.Stamped(manifest, c.Release)
		}
	}

	// What is done, and has no entry because the engine was killed, is left to be judged like what nobody saw end.
	applied := w.slice.Resources()
	maps.DeleteFunc(applied, func(ref object.Ref, _ checkpoint.Entry) bool { return !execution.Done[ref] })
	for _, u := range w.units {
		w.accountFor(u, applied, &claims)
	}

	next := means.Records.State
	if !w.idle() {
		next = w.withEntries(next.WithoutResources(claims.Dropped), applied)
	}
	return source.Account{Claims: claims, State: next}, nil
}

func (w *work) accountFor(u *unit, applied map[object.Ref]checkpoint.Entry, claims *policy.Claims) {
	if u.Chart != nil && !w.deferred[u.release()] {
		w.accountForRelease(u, claims)
	}

	for _, o := range u.objects {
		if w.deferred[o.Ref] {
			continue
		}
		_, isApplied := applied[o.Ref]
		item := u.item(o)
		if object.Has(o.Object, checksumPath()...) {
			item.Salt = w.Salt
		}
		claims.Declared = append(claims.Declared,
			policy.Declared{Item: item, Applied: isApplied, MustSucceed: u.Wait && o.Ref.IsJob()})
		if seen, there := w.sighting(o.Ref); there && object.SelfDeleting(o.Object) {
			claims.Succeeded[o.Ref] = seen.Why == ""
		}
	}
}

func (w *work) accountForRelease(u *unit, claims *policy.Claims) {
	ref := u.release()
	release := policy.Declared{Applied: claims.Done[ref], Item: inventory.Item{
		Ref: ref, Digest: u.Chart.Digest, Chart: u.Chart.Name, Revision: w.records[ref].Next().Number,
		Wave: plan.Wave(ref, u.Depth), Workload: u.Name}}
	release.Masks, _ = u.masks()
	if release.Applied || u.unchanged {
		release.Rendering = u.rendering.Encode()
	}
	claims.Declared = append(claims.Declared, release)

	for _, b := range u.folder {
		if b.Watched {
			item := u.item(b.Object)
			item.Folder = true
			claims.Declared = append(claims.Declared, policy.Declared{Item: item, Applied: claims.Done[b.Ref]})
		}
	}
}

func (u *unit) item(o plan.Object) inventory.Item {
	return inventory.Item{Ref: o.Ref, Digest: o.Digest, Fields: o.Object.Object, Release: o.Release,
		Wave: plan.Wave(o.Ref, u.Depth), Secret: o.Secret(), Workload: u.Name}
}

// withEntries returns the state with the entries of what has been applied, and those that unchanged releases lack.
func (w *work) withEntries(s *checkpoint.State, applied map[object.Ref]checkpoint.Entry) *checkpoint.State {
	var entries []checkpoint.Entry
	replaced := map[object.Ref]bool{}
	for _, ref := range object.Sorted(applied) {
		if w.places[ref].unit.Chart == nil {
			entries, replaced[ref] = append(entries, applied[ref].Portable().Inheriting(w.inv.Entries[ref])), true
		}
	}
	s = s.WithoutResources(replaced).With(entries...).Pin(w.Name)

	for _, u := range w.units {
		members := w.members(u, applied)
		if len(members) > 0 || w.isDone(u.release()) || u.unchanged {
			s = s.Holding(w.Name, u.release(), members...)
		}
	}
	return s
}

// members returns those of a release's objects that get a new entry.
func (w *work) members(u *unit, applied map[object.Ref]checkpoint.Entry) []checkpoint.Member {
	if u.Chart == nil {
		return nil
	}

	var members []checkpoint.Member
	add := func(o *object.Object, uid string) {
		members = append(members, checkpoint.Member{Ref: object.RefOf(o), Version: o.GroupVersionKind().Version, UID: uid,
			Hidden: plan.ConfidentialFields(o)})
	}
	for _, o := range u.objects {
		if entry, isApplied := applied[o.Ref]; isApplied {
			add(o.Object, entry.UID)
		} else if w.lacksEntry(o) && (u.unchanged || w.isDone(u.release())) {
			add(o.Object, object.UID(w.inv.Live[o.Ref]))
		}
	}

	// The new revision no longer lists what a later round is to delete.
	for _, c := range w.set.Changes {
		if c.Deferred && c.Op == plan.Delete && c.Release == u.release() && w.isDone(c.Release) && !w.inv.Tracks(c.Ref) {
			add(c.Live, object.UID(c.Live))
		}
	}
	return members
}

// lacksEntry reports whether an object of a release is deployed, and the state has it only through the provider's Release.
func (w *work) lacksEntry(o plan.Object) bool {
	deployed := w.inv.Baseline.Items[o.Ref].Release == o.Release && w.inv.Owner(o.Ref).Whose == inventory.Ours
	return deployed && w.inv.Entries[o.Ref].Release != o.Release
}

// idle reports whether neither the cluster nor the state is to change.
func (w *work) idle() bool {
	return w.set.Empty() && !slices.ContainsFunc(w.units, func(u *unit) bool {
		return u.unchanged && (!w.inv.Entries[u.release()].IsRecord() || slices.ContainsFunc(u.objects, w.lacksEntry))
	})
}
