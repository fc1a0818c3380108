package workload

import (
	"context"
	"maps"

	"github.com/belay/belay/internal/change"
	"github.com/belay/belay/internal/guard"
	"github.com/belay/belay/internal/inventory"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/observe"
	"github.com/belay/belay/internal/source"
	"github.com/belay/belay/internal/state"
)

// Account takes the engine's entries for what it has applied, and lists all that must exist now.
func (w *work) Account(ctx context.Context, means source.Means, execution source.Execution) (source.Account, error) {
	claims := guard.Claims{Done: execution.Done, Failed: execution.Failed, Dropped: w.dropped(), Succeeded: map[object.Ref]bool{}}
	claims.Complete = execution.Err == nil
	claims.Whole = claims.Complete && !w.set.Deferred()

	// What is done, and has no entry because the engine was killed, is left to be judged like what nobody saw end.
	applied, leaving := map[object.Ref]bool{}, maps.Clone(claims.Dropped)
	var entries []state.Entry
	inSlice := w.slice.Resources()
	for _, ref := range object.Sorted(inSlice) {
		if execution.Done[ref] {
			applied[ref], leaving[ref] = true, true
			entries = append(entries, inSlice[ref].Portable().Inheriting(w.inv.Entries[ref]))
		}
	}

	for _, u := range w.units {
		if err := w.accountFor(ctx, u, applied, &claims); err != nil {
			return source.Account{}, err
		}
	}

	next := means.Records.State
	if len(w.now) > 0 {
		next = next.WithoutResources(leaving).With(entries...).Pin(w.Name)
	}
	return source.Account{Claims: claims, State: next}, nil
}

// dropped keeps the entry of an object that moves into a release until the release holds it.
func (w *work) dropped() map[object.Ref]bool {
	dropped := map[object.Ref]bool{}
	for _, c := range w.now {
		declarer := w.places[c.Ref].unit
		if c.Op == change.Drop && (declarer == nil || declarer.unchanged || w.isDone(declarer.release())) {
			dropped[c.Ref] = true
		}
	}
	return dropped
}

func (w *work) accountFor(ctx context.Context, u *unit, applied map[object.Ref]bool, claims *guard.Claims) error {
	found, err := w.installed(ctx, u)
	if err != nil {
		return err
	}

	deferred := map[object.Ref]bool{}
	for _, c := range w.set.Changes {
		deferred[c.Ref] = c.Deferred
	}
	if deferred[u.release()] {
		return nil
	}

	if u.Chart != nil {
		claims.Declared = append(claims.Declared, guard.Declared{Applied: applied[u.release()], Item: inventory.Item{
			Ref: u.release(), Digest: u.Chart.Digest, Chart: u.Chart.Name, Revision: found.revision,
			Wave: change.Wave(u.release(), u.Depth), Masks: observe.Masks(u.Chart.Values)}})
	}
	for _, o := range found.objects {
		if deferred[o.Ref] {
			continue
		}
		claims.Declared = append(claims.Declared, guard.Declared{
			Applied: applied[o.Ref] || applied[o.Release], MustSucceed: u.Wait && o.Ref.IsJob(),
			Item: inventory.Item{Ref: o.Ref, Digest: o.Digest, Fields: o.Object.Object, Release: o.Release,
				Wave: change.Wave(o.Ref, u.Depth), Secret: o.Secret()}})
		w.accountForJob(o, claims)
	}
	return nil
}

func (w *work) accountForJob(o change.Object, claims *guard.Claims) {
	if !object.SelfDeleting(o.Object) {
		return
	}
	if seen, there := w.sighting(o.Ref); there {
		claims.Succeeded[o.Ref] = seen.Why == ""
	}
}
