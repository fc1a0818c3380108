package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/plan"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/orchestrator/result"
	"github.com/belay/belay/programs"
)

// kindTime is how long an operator gets to install a kind that a later workload uses.
const kindTime = time.Minute

// deployWorkloads plans, gates and applies, in further rounds if some kinds exist only after the first.
// With no workloads, it destroys.
func (r *run) deployWorkloads(ctx context.Context) error {
	survey, p, err := r.firstPlan(ctx)
	for round := 1; err == nil; round++ {
		if err := r.gate(ctx, p); err != nil {
			return err
		}
		if round == 1 && len(p.Changes()) > 0 {
			if err := r.confirm(ctx, "%s", r.tally(false)); err != nil {
				return err
			}
		}
		if err := r.apply(ctx, survey, p); err != nil || !p.Deferred() {
			return err
		}
		survey, p, err = r.nextPlan(ctx)
	}
	return err
}

func (r *run) firstPlan(ctx context.Context) (*plan.Survey, *plan.Plan, error) {
	r.phase("scan")
	survey, err := plan.Look(ctx, r.planInput())
	if err != nil {
		return nil, nil, err
	}
	if r.saved != nil {
		if err := r.stale("the cluster has", r.saved.Live, survey.Digest()); err != nil {
			return nil, nil, err
		}
	}
	r.phase("plan")
	p, err := survey.Plan(ctx)
	if err != nil {
		return nil, nil, err
	}
	if r.saved != nil {
		if err := r.stale("the cluster has", r.saved.Steps, p.Digest()); err != nil {
			return nil, nil, err
		}
	}
	// The plan rests on the scan, not on the state's copy of each object, so the refresh does not change it. Coming
	// second, the refresh is not started for input that the server rejects.
	if r.report.Command == "deploy" && survey.Stale() {
		err = r.refresh(ctx)
	}
	return survey, p, err
}

func (r *run) nextPlan(ctx context.Context) (survey *plan.Survey, p *plan.Plan, err error) {
	r.phase("plan")
	for deadline := time.Now().Add(cmp.Or(r.options.WaitTimeout, kindTime)); ; time.Sleep(time.Second) {
		if err = r.prove(ctx, r.options.PreflightTimeout); err != nil {
			return nil, nil, afterChanges(err)
		}
		if survey, err = plan.Look(ctx, r.planInput()); err != nil {
			return nil, nil, afterChanges(err)
		}
		p, err = survey.Plan(ctx)
		if _, blocked := errors.AsType[*plan.Blocked](err); !blocked || time.Now().After(deadline) {
			return survey, p, afterChanges(err)
		}
		r.progress("waiting: " + err.Error())
	}
}

// afterChanges makes a plain failure of an error whose class would promise that nothing has changed.
func afterChanges(err error) error {
	if errors.Is(err, result.ErrPreflight) || errors.Is(err, result.ErrInvalid) {
		return errors.New(err.Error())
	}
	return err
}

func (r *run) apply(ctx context.Context, survey *plan.Survey, p *plan.Plan) error {
	watching, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	work := survey.Work(watching, p, r.progress)
	if p.Empty() {
		if baseline, changed := work.Tidied(); changed {
			if err := r.setBaseline(ctx, baseline); err != nil {
				return err
			}
		}
		r.phase("wait")
		return work.Await(ctx)
	}
	touches := work.Touches()
	if err := r.openApply(ctx, touches); err != nil {
		return err
	}
	r.phase("apply")
	r.changedCluster = true
	applied, applyErr := r.applySlice(ctx, work)
	r.phase("record")
	ctx, done := windUp(ctx)
	defer done()
	absent, err := r.recordApply(ctx, work, applied, applyErr == nil)
	if err != nil && applyErr != nil {
		r.warn("could not record the apply: %v", err)
	}
	return afterChanges(cmp.Or(applyErr, err, absent))
}

// applySlice has the engine do the work, on a state of its own that holds only what the work needs. It returns that
// state as the engine left it, which is nil if the engine was killed.
func (r *run) applySlice(ctx context.Context, work *plan.Work) (*state.State, error) {
	slice, replace, err := work.Slice(ctx, r.name, r.key)
	if err != nil {
		return nil, err
	}
	if err := work.Prepare(ctx); err != nil {
		return nil, err
	}
	var after *state.State
	var own atomic.Pointer[error]
	err = r.withEngine(work.Policy(), func(job engine.Job) (err error) {
		var scratch state.Store
		if job.Backend, scratch, err = r.work.Scratch(ctx, r.name, slice); err != nil {
			return err
		}
		defer scratch.Bucket.Close()
		job.SkipCheckpoints = true // The marker stands in for them.
		job.Program = programs.Workloads(ctx, work.Stages(), r.work.Path, func(err error) { own.CompareAndSwap(nil, &err) })
		err = r.work.Up(ctx, job, replace)
		if left, readErr := scratch.Read(context.WithoutCancel(ctx)); readErr == nil && left.Digest() != slice.Digest() {
			after = left
		}
		return err
	})
	switch {
	case err == nil:
		return after, work.Sweep(ctx)
	case own.Load() != nil:
		return after, *own.Load()
	}
	if notReady, ok := errors.AsType[*result.Error](work.Diagnose(ctx)); ok && notReady.Reason == result.ReasonNotReady {
		return after, result.Errorf(result.ReasonNotReady, "%v\n%v", err, notReady)
	}
	return after, err
}

// recordApply takes the engine's entries for what it applied, and settles the rest against the cluster.
func (r *run) recordApply(ctx context.Context, work *plan.Work, slice *state.State, complete bool) (absent, err error) {
	if err := r.prove(ctx, 5*time.Second); err != nil {
		return nil, err
	}
	outcome, err := work.Outcome(ctx, complete)
	if err != nil {
		return nil, err
	}
	recorded, entries := map[object.Ref]bool{}, slice.Resources()
	var applied []state.Entry
	for _, ref := range object.Sorted(entries) {
		if outcome.Applied[ref] {
			recorded[ref], applied = true, append(applied, entries[ref].Portable())
		}
	}
	next := r.state.WithoutResources(union(recorded, outcome.Dropped)).With(applied...).Pin(r.name)
	if err := r.settle(ctx, untouched(r.intent.Touches, recorded), next, outcome.Baseline); err != nil {
		return nil, err
	}
	return outcome.Absent, r.snapshot(ctx, "after "+r.report.Command)
}
