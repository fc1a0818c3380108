package plan

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/helm"
	"github.com/belay/belay/internal/journal"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/render"
	"github.com/belay/belay/internal/secrets"
	"github.com/belay/belay/orchestrator/result"
)

func (w *Work) isDone(ref object.Ref) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.done[ref]
}

// installed returns a workload's objects. For a release that this run has applied, Helm's record has the last word.
func (w *Work) installed(ctx context.Context, u *unit) ([]*item, int, error) {
	if u.release == nil || !w.isDone(u.release.ref) {
		return u.items, 0, nil
	}
	records, err := helm.ReadRecords(ctx, w.survey.Client, u.release.ref)
	if err != nil {
		return nil, 0, err
	}
	objects, err := render.ReleaseObjects(records.Files())
	catalog := catalog{api: w.survey.Client.API(), defined: w.survey.catalog.defined}
	items := make([]*item, len(objects))
	for n, o := range objects {
		items[n] = catalog.place(o, u)
	}
	return items, records.Revision(), err
}

// await returns once a workload's objects exist and, unless it says not to wait, are ready.
func (w *Work) await(ctx context.Context, u *unit, known kube.Live) error {
	return w.check(ctx, u, known, u.Wait, u.Timeout)
}

func (w *Work) check(ctx context.Context, u *unit, known kube.Live, ready bool, timeout time.Duration) error {
	if u.release != nil && w.isDone(u.release.ref) {
		// The chart may have brought kinds of its own.
		if err := w.survey.Client.Discover(ctx); err != nil {
			return err
		}
	}
	items, _, err := w.installed(ctx, u)
	if err != nil {
		return err
	}
	targets, selfDeleting := kube.Targets{}, map[object.Ref]bool{}
	for _, i := range items {
		targets[i.ref], selfDeleting[i.ref] = i.version(), object.SelfDeleting(i.Object.Object)
	}
	for _, st := range w.plan.steps {
		if st.deferred {
			delete(targets, st.Ref)
		}
	}
	return w.survey.Client.Wait(ctx, kube.Wait{Targets: targets, Known: known, Timeout: timeout, Progress: w.progress,
		Until: func(ref object.Ref, live *object.Object) (string, bool) {
			if selfDeleting[ref] && (live == nil || live.GetDeletionTimestamp() != nil) {
				if !ready {
					return "", false
				}
				return w.jobs.Ending(ref, w.isDone(ref))
			}
			if ready {
				return kube.Ready(ref, live)
			}
			return kube.Exists(ref, live)
		}})
}

// Await waits for every workload. It is for a plan with nothing to apply, and starts from the survey's scan.
func (w *Work) Await(ctx context.Context) error {
	waits, ctx := errgroup.WithContext(ctx)
	for _, u := range w.survey.units {
		waits.Go(func() error { return w.await(ctx, u, w.survey.live) })
	}
	return waits.Wait()
}

// Diagnose names what is not ready in the releases that failed, since Helm says only that it timed out.
func (w *Work) Diagnose(ctx context.Context) error {
	for _, st := range w.steps {
		if u := w.survey.unitOf(st); u != nil && st.item == nil && u.Wait && !w.isDone(st.Ref) {
			targets := kube.Targets{}
			for _, i := range u.items {
				targets[i.ref] = i.version()
			}
			err := w.survey.Client.Wait(ctx, kube.Wait{Targets: targets, Until: func(ref object.Ref, live *object.Object) (string, bool) {
				if live == nil {
					return "", false
				}
				return kube.Ready(ref, live)
			}})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// Outcome is what a round has achieved for certain.
type Outcome struct {
	// Applied holds the objects and releases that the provider has applied.
	Applied map[object.Ref]bool
	// Dropped holds the entries to take out of the state, though their objects stay.
	Dropped  map[object.Ref]bool
	Baseline journal.Baseline
	// Absent is the error to report if a declared object does not exist after all.
	Absent error
}

// Outcome reads the cluster once more, and returns the new baseline. complete says whether the engine succeeded.
func (w *Work) Outcome(ctx context.Context, complete bool) (Outcome, error) {
	s := w.survey
	out := Outcome{Applied: map[object.Ref]bool{}, Dropped: map[object.Ref]bool{}, Baseline: s.Baseline.Clone()}
	targets, items, revisions := kube.Targets{}, map[*unit][]*item{}, map[*unit]int{}
	for _, u := range s.units {
		var err error
		if items[u], revisions[u], err = w.installed(ctx, u); err != nil {
			return out, err
		}
		for _, i := range items[u] {
			targets[i.ref] = i.version()
		}
	}
	live, err := s.Client.Scan(ctx, targets)
	if err != nil {
		return out, err
	}
	for _, st := range w.steps {
		// An object that moves into a release stays in the state until the release holds it.
		if i := s.items[st.Ref]; st.Op == result.Drop && (i == nil || w.isDone(i.unit.releaseRef())) {
			out.Dropped[st.Ref] = true
		}
	}
	out.Baseline.Remove(out.Dropped)
	for _, u := range s.units {
		if u.release != nil && w.isDone(u.release.ref) {
			out.Applied[u.release.ref] = true
			out.Baseline.Remove(map[object.Ref]bool{u.release.ref: true})
			out.Baseline.Items[u.release.ref] = journal.Item{Ref: u.release.ref, Digest: u.Chart.Digest, Chart: u.Chart.Name,
				Revision: revisions[u], Wave: wave(u.release.ref, u.Depth), Masks: masks(u.Chart.Values)}
		}
	}
	for _, u := range s.units {
		for _, i := range items[u] {
			// A Job that failed and deleted itself stays out of the baseline, so that the next deploy runs it again.
			if _, failed := w.jobs.Ending(i.ref, false); (w.isDone(i.ref) || w.isDone(u.releaseRef())) && (!failed || !object.SelfDeleting(i.Object.Object)) {
				out.Applied[i.ref], out.Baseline.Items[i.ref] = u.release == nil, s.deployed(i, live[i.ref])
			}
		}
		if complete && out.Absent == nil {
			out.Absent = w.check(ctx, u, live, false, 0)
		}
	}
	if complete && !w.plan.Deferred() {
		out.Baseline.Remove(w.undeclared(out.Baseline))
	}
	return out, nil
}

// undeclared finds what the baseline holds for objects that a refresh dropped and the workloads no longer declare.
func (w *Work) undeclared(baseline journal.Baseline) map[object.Ref]bool {
	refs := map[object.Ref]bool{}
	for ref, deployed := range baseline.Items {
		if !w.plan.Declared[ref] && deployed.Release.IsZero() {
			refs[ref] = true
		}
	}
	return refs
}

// Tidied returns the baseline for a plan with nothing to apply, and whether that differs from the stored one.
func (w *Work) Tidied() (journal.Baseline, bool) {
	baseline, undeclared := w.survey.Baseline.Clone(), w.undeclared(w.survey.Baseline)
	baseline.Remove(undeclared)
	return baseline, len(undeclared) > 0
}

func (s *Survey) deployed(i *item, live *object.Object) journal.Item {
	deployed := journal.Item{Ref: i.ref, Digest: i.digest, Fields: i.Object.Object.Object, Release: i.unit.releaseRef(),
		Wave: wave(i.ref, i.unit.Depth), Secret: i.secret()}
	if live != nil {
		deployed.Fields, deployed.UID = s.Rules.AsStored(i.Object.Object, live).Object, string(live.GetUID())
	}
	return deployed
}

func masks(values any) []string {
	found := secrets.Candidates(values, false)
	slices.Sort(found)
	return slices.Compact(found)
}
