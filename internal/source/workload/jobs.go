package workload

import (
	"cmp"
	"context"
	"slices"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/object"
)

// watchJobs starts the watch on the Jobs that delete themselves, before any of them is applied.
func (w *work) watchJobs(ctx context.Context) {
	var namespaces []string
	var running []*object.Object
	for _, u := range w.units {
		for _, o := range u.objects {
			if live := w.inv.Live[o.Ref]; live != nil && u.Wait && object.SelfDeleting(o.Object) {
				running, namespaces = append(running, live), append(namespaces, o.Ref.Namespace)
			}
		}
	}
	for _, c := range w.now {
		if c.Declared != nil && object.SelfDeleting(c.Declared) && (c.Hook != "" || w.unitOf(c).Wait) {
			namespaces = append(namespaces, c.Ref.Namespace)
		}
	}

	w.jobs = w.client.WatchJobs(ctx, slices.Compact(slices.Sorted(slices.Values(namespaces))))
	for _, live := range running {
		w.jobs.See(live)
	}
}

// sighting returns what was last seen of the Job that this run has applied, or else of the one that it found.
// It returns false if there has been none in this run, which is so for one that ran in an earlier deploy.
func (w *work) sighting(ref object.Ref) (cluster.Sighting, bool) {
	seen, known := w.jobs.Last(ref)
	applied := w.client.Traffic.Answer(ref)
	if applied != nil && seen.UID != object.UID(applied) {
		return cluster.Sighting{Why: "has not been seen to finish"}, true
	}
	return seen, known
}

// jobCondition is for a Job that deletes itself. That it is gone does not mean that it has succeeded.
func (w *work) jobCondition(ref object.Ref, live *object.Object) (why string, final bool) {
	if live != nil {
		w.jobs.See(live)
	}

	seen, there := w.sighting(ref)
	switch {
	case !there || seen.Why == "":
		return "", false
	case seen.Final || live != nil:
		return seen.Why, seen.Final
	case w.jobs.Blind(ref.Namespace):
		w.Log.Warn("%s was gone before it was seen to succeed, and is taken to have: the account may not list and watch Jobs", ref)
		w.jobs.Assume(ref, cmp.Or(object.UID(w.client.Traffic.Answer(ref)), seen.UID))
		return "", false
	default:
		return "is gone, and has not been seen to finish", false // The watch may be a moment behind.
	}
}
