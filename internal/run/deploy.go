package run

import (
	"context"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/grace"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/store"
)

// Deploy makes the clusters match a source. It returns nil only if it has looked afterwards, and found them so.
func (r *Run) Deploy(ctx context.Context, source Source, request Request) error {
	held, stack, err := r.acquire(ctx)
	if err != nil {
		return err
	}
	if err := stack.Freeze.Refusal(); err != nil {
		return err
	}

	d := newDeployment(held, source, request)
	return d.undoIfFailed(ctx, d.deploy(ctx, stack))
}

// deployment is a deploy, an undo or a destroy.
type deployment struct {
	leased
	Request
	source  Source
	history *recorder
	holds   *holds
	// heading goes before the question that is asked. agreed is set once there is nothing more to ask.
	heading string
	agreed  bool
	// looksForOrphans is set where no plan is likely to have looked for them.
	looksForOrphans bool
}

func newDeployment(held leased, source Source, request Request) *deployment {
	history := &recorder{leased: held, entry: request.Revision, failed: failedVersions{}}
	history.program, _ = source.(Program)
	return &deployment{leased: held, Request: request, source: source, history: history}
}

// deploy is all that comes after open.
func (d *deployment) deploy(ctx context.Context, loaded stored.Stack) error {
	// Prove. What a dead run has left is judged first.
	d.Target.Expect(d.source.Declares())
	stack, err := d.proveAndRecover(ctx, loaded)
	if err != nil {
		return err
	}
	if err := d.checkInputs(ctx, d.Run, d.source, loaded); err != nil {
		return err
	}
	if err := d.check(ctx, stack, d.Revision.Only, "get", "create", "patch"); err != nil {
		return err
	}
	if err := d.readRecords(ctx, stack); err != nil {
		return err
	}

	// Observe and plan.
	p, stack, err := d.planWithRefresh(ctx, stack)
	if err != nil {
		return err
	}
	if d.looksForOrphans {
		d.warnOfOrphans(ctx, p)
	}

	// The rest, and again for as long as some changes wait for a kind or a namespace that others bring.
	stack, err = d.round(ctx, p, stack, d.Limits)
	later := d.Limits.after(p)
	var finished []string
	for err == nil && p.Whole().Deferred() {
		finished = append(finished, p.Finished...)
		if p, err = d.planNextRound(ctx, stack, finished); err == nil {
			stack, err = d.round(ctx, p, stack, later)
		}
		err = fault.AfterChanges(err)
	}

	if err == nil {
		err = d.conclude(ctx, stack)
	}
	d.Result.Summary = d.Result.tally(true)
	return d.history.end(ctx, err)
}

// conclude is what makes a good revision of one that is as declared.
func (d *deployment) conclude(ctx context.Context, stack stored.Stack) error {
	if err := d.checkUndone(); err != nil {
		return err
	}
	if err := checkOutputsStay(d.Run, d.Request); err != nil {
		return err
	}
	if err := d.verify(ctx, stack); err != nil {
		return err
	}
	return d.holds.release(ctx, d.leased, d.Request, stack)
}

// round takes one plan from the gate to the commit. It returns no error only if the clusters are as declared.
func (d *deployment) round(ctx context.Context, p *plan.Plan, stack stored.Stack, limits Limits) (stored.Stack, error) {
	// Gate.
	earlier := d.Result.Changes
	d.showPlan(p)
	d.showOverrides(d.Request, p)
	permits, err := d.admit(ctx, p, stack, limits)
	if err != nil {
		return stack, err
	}

	// Journal. From here on the run may die at any point, and the next one judges what it has left.
	if stack, err = d.journal(ctx, p, stack); err != nil {
		return stack, err
	}
	if err := d.keepOverrides(ctx, p, stack); err != nil {
		return stack, err
	}
	if err := d.holds.keep(ctx, d.leased, d.Request, stack); err != nil {
		return stack, err
	}
	if err := d.history.begin(ctx, d.Request, p, stack); err != nil {
		return stack, err
	}

	// Execute.
	d.User.Phase(phaseOf(p))
	done := d.execute(ctx, p, stack, permits)
	d.history.note(done.Outcome)
	d.Result.Wrote = d.Result.Wrote || done.wrote()
	d.showOutcome(earlier, done.Outcome, done.unjudged())

	// Observe. An interrupt must not keep the run from recording what it has done.
	ctx, cancel := grace.Through(ctx, grace.Judgement)
	defer cancel()
	seen, err := d.observeAfter(ctx, p, stack, done)
	if err != nil {
		return stack, d.unrecorded(done, err)
	}

	// Judge.
	judged := seen.judge()
	d.showOutcome(earlier, done.Outcome, judged)
	d.Result.Outputs = seen.outputs

	// Commit.
	if stack, err = d.commit(ctx, seen, judged); err != nil {
		return stack, d.unrecorded(done, err)
	}
	d.history.noteCommit(stack, seen)
	if done.Err != nil {
		return stack, fault.AfterChanges(done.Err)
	}
	return stack, judged.err()
}

// admit returns the permits for a plan that every guard lets through, and the user too.
func (d *deployment) admit(ctx context.Context, p *plan.Plan, stack stored.Stack, limits Limits) (permits, error) {
	past := func() (store.History, error) { return d.history.past.History, nil }
	if err := d.holds.check(ctx, d.Run, d.Request, p, past); err != nil {
		return permits{}, err
	}
	if err := checkReaders(ctx, d.Run, d.Request, p); err != nil {
		return permits{}, err
	}
	granted, err := gate(p, limits)
	if err != nil {
		return permits{}, err
	}
	if err := d.checkPermissions(ctx, p); err != nil {
		return permits{}, err
	}
	return granted, d.ask(ctx, p, stack)
}

// ask is for the first round, whose changes are all that later ones may remove. It then looks again at what may have changed
// while the user thought.
func (d *deployment) ask(ctx context.Context, p *plan.Plan, stack stored.Stack) (err error) {
	needsConsent := !d.agreed && !p.ChangesNothing()
	d.agreed = true

	var asked bool
	if needsConsent {
		if asked, err = d.User.Confirm(ctx, d.heading+d.Result.tally(false)); err != nil {
			return err
		}
	}

	// An answer may take any time. And the journal drops entries at once, so it must be the stack's own cluster that lacks them.
	if asked || p.Whole().DropsWhatIsGone() {
		if err := d.prove(ctx, stack); err != nil {
			return err
		}
	}
	if !needsConsent || d.undo != nil {
		return nil
	}
	return refuseIfFrozen(ctx, d.leased)
}

func phaseOf(p *plan.Plan) string {
	if p.Idle {
		return "wait"
	}
	return "apply"
}

// journal stores what a later run needs to judge this one, and returns the stack that the operations start from.
func (d *deployment) journal(ctx context.Context, p *plan.Plan, stack stored.Stack) (stored.Stack, error) {
	if p.Idle {
		return stack, nil
	}

	d.User.Phase("snapshot")
	stack, err := d.writer.WithKey(ctx, stack)
	if err != nil {
		return stack, err
	}
	stack.State = p.Edit.Of(d.Target.ForEngine(stack, stack.Key))
	stack.Identity = d.Target.Bind(stack.Identity)
	stack.Journal = &stored.Journal{Pending: p.Pending()}
	return d.writer.Journal(ctx, stack, "before "+d.Verb)
}

// unrecorded is the error of a round that is left for the next run to judge.
func (d *deployment) unrecorded(done executed, err error) error {
	if done.Err == nil {
		return fault.AfterChanges(err)
	}
	d.User.Warn("could not record the apply: %v", err)
	return fault.AfterChanges(done.Err)
}
