package workload

import (
	"encoding/json"

	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/source/helm"
)

// deferredIn returns what waits for a later round.
func deferredIn(set plan.Set) map[object.Ref]bool {
	deferred := map[object.Ref]bool{}
	for _, c := range set.Changes {
		if c.Deferred {
			deferred[c.Ref] = true
		}
	}
	return deferred
}

// expectedOf lists all that must exist once a round has succeeded.
func expectedOf(r *round) []plan.Expected {
	deferred := deferredIn(r.part.Set)
	var all []plan.Expected
	for _, u := range r.units {
		if u.Chart != nil && !deferred[u.release()] {
			all = append(all, u.expectedRelease(r.records[u.release()].Next())...)
		}
		for _, o := range u.objects {
			if deferred[o.Ref] {
				continue
			}
			expected := plan.Expected{Item: u.item(o), MustSucceed: u.Wait && object.RunsToEnd(o.Object)}
			if object.Has(o.Object, plan.ChecksumPath()...) {
				expected.Salt = r.Generated.Salt
			}
			all = append(all, expected)
		}
	}
	return all
}

// expectedRelease returns the release, and what the stack watches of its crds folder.
func (u *unit) expectedRelease(next helm.Revision) []plan.Expected {
	release := plan.Expected{Unchanged: u.unchanged, Item: inventory.Item{
		Ref:          u.release(),
		Digest:       u.Chart.Digest,
		Chart:        u.Chart.Name,
		ChartVersion: u.Chart.Version,
		Revision:     next.Number,
		Rendering:    u.rendering.Encode(),
		Wave:         plan.Wave(u.release(), u.Depth),
		Workload:     u.Name,
	}}
	release.Masks, _ = u.masks()

	all := []plan.Expected{release}
	for _, crd := range u.fromCRDs {
		if crd.Watched {
			item := u.item(crd.Object)
			item.InCRDs = true
			all = append(all, plan.Expected{Item: item})
		}
	}
	return all
}

func (u *unit) item(o plan.Object) inventory.Item {
	return inventory.Item{Ref: o.Ref, Digest: o.Digest, Fields: o.Object.Object, Release: o.Release,
		Wave: plan.Wave(o.Ref, u.Depth), Secret: o.Secret(), Workload: u.Name}
}

// watchedJobs returns those that delete themselves and are waited for, if they are running or are to be made.
func watchedJobs(r *round) []object.Ref {
	jobs := map[object.Ref]bool{}
	for _, u := range r.units {
		for _, o := range u.objects {
			isAwaited := u.Wait && object.SelfDeleting(o.Object)
			isAwaitedJob := isAwaited && object.RunsToEnd(o.Object)
			if isAwaitedJob && r.part.Inventory.Exists(o.Ref) {
				jobs[o.Ref] = true
			}
		}
	}

	for _, c := range r.part.Now() {
		if c.Desired == nil || !object.SelfDeleting(c.Desired) {
			continue
		}
		isAwaited := c.IsHook() || r.unitOf(c).Wait
		if isAwaited && object.RunsToEnd(c.Desired) {
			jobs[c.Ref] = true
		}
	}
	return object.Sorted(jobs)
}

// finishedBy names the workloads that are in once a round has succeeded. A chart is in only by a new revision.
func finishedBy(set plan.Set, units []*unit) []string {
	waiting := map[string]bool{}
	revised := map[object.Ref]bool{}
	for _, c := range set.Changes {
		if c.Deferred {
			waiting[c.Origin.Workload] = true
		} else {
			revised[c.Ref] = true
		}
	}

	var finished []string
	for _, u := range units {
		isIn := u.Chart == nil && !waiting[u.Name]
		if isIn || revised[u.release()] {
			finished = append(finished, u.Name)
		}
	}
	return finished
}

func renderingsOf(units []*unit) map[string]json.RawMessage {
	renderings := map[string]json.RawMessage{}
	for _, u := range units {
		if u.rendering != nil && !u.unchanged {
			renderings[u.release().ID()] = u.rendering.Encode()
		}
	}
	return renderings
}
