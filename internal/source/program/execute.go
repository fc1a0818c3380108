package program

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/belay/belay/internal/base/grace"
	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/target"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/pulumi/engine"
	"github.com/belay/belay/internal/pulumi/journal"
	"github.com/belay/belay/internal/pulumi/relay"
)

// Run lends the engine the stack's own state, and runs the program as the last plan has previewed it.
func (s *Source) Run(ctx context.Context, stack stored.Stack, execution target.Execution) (plan.ProgramOutcome, error) {
	u := &update{work: s.planned, stack: stack, execution: execution}
	u.steps = &begun{sideOf: u.sideOf, steps: map[object.Ref][]apitype.StepEventMetadata{}}
	if u.isIdle {
		outcome := plan.ProgramOutcome{State: stack.State, Key: stack.Key, Parts: u.partsOf(u.previewed.outcome, true)}
		err := u.finish(ctx, &outcome)
		return outcome, err
	}

	u.clouds = newCloudGate(u, u.steps)
	ended := u.attempt(ctx)
	for ended.hasRetained && ctx.Err() == nil {
		ended = u.carryOn(ctx, ended)
	}

	ctx, cancel := grace.Through(ctx, grace.Judgement)
	defer cancel()
	if u.undoing != nil && ended.left != nil {
		left, err := u.undoing.restore(ctx, ended)
		ended.left = left
		ended.err = cmp.Or(ended.err, err)
	}
	outcome := plan.ProgramOutcome{State: ended.left, Key: ended.key, Parts: u.partsOf(ended.told, ended.err == nil)}
	if ended.left == nil {
		return outcome, ended.err
	}
	u.clouds.report(outcome.Parts[u.Target.Home().Key()], u.Log)

	outcome.Emptied = u.emptied(outcome, ended.told)
	var err error
	if ended.err == nil {
		err = u.finish(ctx, &outcome)
	} else {
		outcome.Lost, err = u.lostCreates(ctx, ended.told, ended.left, ended.key)
	}
	return outcome, errors.Join(ended.err, err)
}

// update is one run of the engine on the stack's own state.
type update struct {
	*work
	stack     stored.Stack
	execution target.Execution
	// program is what the program has shown of itself. It is nil in a destroy.
	program *pinner
	steps   *begun
	clouds  *cloudGate
	watch   *watch
}

// ending is how the engine has ended.
type ending struct {
	told engine.Outcome
	err  error
	// left is the state, or nil if that cannot be had. key opens it.
	left *checkpoint.State
	key  *seal.Key
	// hasRetained is set if it was only stopped at the delete of what is in use, whose entry has left the state since.
	hasRetained bool
}

// attempt runs the engine once, and takes the state back.
func (u *update) attempt(ctx context.Context) (ended ending) {
	ended.told, ended.err = u.runEngine(ctx)

	ctx, cancel := grace.Through(ctx, grace.Judgement)
	defer cancel()
	left, key, err := u.execution.Reclaim(ctx)
	if left == nil {
		ended.err = errors.Join(err, ended.err)
		return ended
	}
	if u.program != nil {
		left = u.hints.forget(u.program.withProviderOrder(left))
	}
	ended.left = left
	ended.key = key
	if ended.err == nil {
		return ended
	}

	ended.left, err = u.clouds.dropFrom(ctx, left)
	hasDropped := len(ended.left.Entries) < len(left.Entries)
	if hasDropped && err == nil {
		err = u.execution.Amend(ctx, ended.left)
	}
	wasOnlyStopped := err == nil && errors.Is(ended.err, journal.ErrRetained)
	ended.hasRetained = hasDropped && wasOnlyStopped
	if err != nil {
		ended.err = errors.Join(ended.err, err)
	}
	return ended
}

// carryOn runs the engine again for what an earlier attempt has left undone.
func (u *update) carryOn(ctx context.Context, earlier ending) ending {
	isDone := func(urn string) bool { return earlier.told.Done[urn] }
	u.scope.Replace = slices.DeleteFunc(slices.Clone(u.scope.Replace), isDone)
	u.hints.dropDone(earlier.told.Done)

	ended := u.attempt(ctx)
	later := slices.DeleteFunc(ended.told.Steps, func(step apitype.StepEventMetadata) bool { return isDone(step.URN) })
	done := slices.DeleteFunc(earlier.told.Steps, func(step apitype.StepEventMetadata) bool { return !isDone(step.URN) })
	ended.told.Steps = slices.Concat(done, later)
	maps.Copy(earlier.told.Done, ended.told.Done)
	ended.told.Done = earlier.told.Done
	return ended
}

func (u *update) runEngine(ctx context.Context) (told engine.Outcome, err error) {
	u.watch = newWatch(u)
	op := engine.Operation{Key: u.stack.Key, Progress: u.Log.Progress, Listener: u.Log, Guard: u.clouds, Ended: u.watch.end}
	op.Starting = func(step apitype.StepEventMetadata) {
		u.steps.add(step)
		u.watch.begin(step)
	}
	op, err = u.route(op, func(on *target.Cluster) (*cluster.Client, relay.Policy, error) {
		gateway, err := u.execution.On(on)
		if err != nil {
			return nil, relay.Policy{}, err
		}
		policy := (&lateGate{clusterWork: u.on(on), gateway: gateway, begun: u.steps, watch: u.watch}).policy()
		policy.Finished, err = checkpoint.FinishedJobs(ctx, on.View(u.stack).State, u.stack.Key)
		return gateway.Client(), policy, err
	})
	if err != nil {
		return told, err
	}
	borrow := u.execution.Serve
	if u.Engine.Runner.WhyNotServed() != "" {
		borrow = u.execution.Lend
	}
	if op.Loan, err = borrow(ctx); err != nil {
		return told, err
	}
	if u.Message != "" {
		op.Loan.Message = u.Message + " (" + op.Loan.Message + ")"
	}

	if u.Destroy {
		return u.destroy(ctx, op)
	}
	err = u.watch.during(ctx, func(ctx context.Context) (err error) {
		u.program, told, err = u.run(op, func(op engine.Operation) (engine.Outcome, error) { return u.Engine.Runner.Up(ctx, op) })
		return err
	})
	return told, err
}

func (u *update) destroy(ctx context.Context, op engine.Operation) (told engine.Outcome, err error) {
	destroy := func(op engine.Operation) (engine.Outcome, error) { return u.Engine.Runner.Destroy(ctx, op) }
	if u.Cluster == nil {
		return destroy(op)
	}

	op.RunsProgram = true
	_, told, err = u.run(op, destroy)
	// What the program registers first has a step that changes nothing.
	told.Steps = slices.DeleteFunc(told.Steps, func(step apitype.StepEventMetadata) bool { return step.New != nil })
	return told, err
}

// partsOf says what the engine has really done, and where. A change is done only if the engine has said so.
func (u *update) partsOf(told engine.Outcome, succeeded bool) map[string]plan.ProgramPart {
	steps := split(u.Target, u.withoutDropped(u.collect(told.Steps)))
	planned := u.placeUnknown(steps)

	parts := map[string]plan.ProgramPart{}
	for _, on := range u.Target.Parts() {
		part := plan.ProgramPart{Done: map[object.Ref]bool{}, Failed: map[object.Ref]bool{}, Held: u.on(on).upgrades.heldSecret}
		part.ChartFiles = u.chartFilesOf(steps[on])
		part.Made, part.Retained = correct(planned[on], steps[on])
		for _, c := range part.Made {
			hasLeftState := succeeded && (c.Action == plan.Drop || c.Origin.Superseded)
			switch urn := c.Origin.URN; {
			case urn == "":
			case told.Failed[urn]:
				part.Failed[c.Ref] = true
			case told.Done[urn], hasLeftState:
				part.Done[c.Ref] = true
			case c.Ref.IsCloud() && !succeeded && u.steps.hasAny(c.Ref):
				part.Failed[c.Ref] = true // It may have taken effect, and belay has no way to look.
			}
		}
		parts[on.Key()] = part
	}
	return parts
}

// placeUnknown returns the planned changes of each cluster. Those for a cluster that was not known yet are where the update has
// made them. One whose object turned out to be there already is no change.
func (u *update) placeUnknown(made map[*target.Cluster][]*resource) map[*target.Cluster][]*plan.Change {
	planned := map[*target.Cluster][]*plan.Change{}
	for _, on := range u.Target.Parts() {
		planned[on] = slices.Clone(u.on(on).part.Changes)
	}

	unknown := u.Target.Unknown()
	for on, resources := range made {
		for _, r := range resources {
			if on == unknown || r.new == nil {
				continue
			}
			i := slices.IndexFunc(planned[unknown], func(c *plan.Change) bool { return c.Origin.URN == r.urn })
			if i < 0 {
				continue
			}

			if r.old == nil {
				planned[on] = append(planned[on], planned[unknown][i])
			}
			planned[unknown] = slices.Delete(planned[unknown], i, i+1)
		}
	}
	return planned
}

// emptied returns the keys of the clusters that have no entries left, and that the run has deleted.
func (u *update) emptied(outcome plan.ProgramOutcome, told engine.Outcome) []string {
	if !u.Project {
		return nil
	}

	deleted := map[string]bool{}
	for _, c := range outcome.Parts[u.Target.Home().Key()].Made {
		if c.Ref.IsCloud() && c.Removes() {
			deleted[c.Origin.URN] = told.Done[c.Origin.URN]
		}
	}
	wasDeleted := func(host checkpoint.Entry) bool { return deleted[host.URN] }

	var keys []string
	for _, on := range u.Target.Clusters() {
		hosts := checkpoint.Hosts(u.stack.State, on.Entries(u.stack.State))
		if len(on.Entries(outcome.State)) == 0 && slices.ContainsFunc(hosts, wasDeleted) {
			keys = append(keys, on.Key())
		}
	}
	return keys
}

// finish reads what the engine's success does not tell, and adds the waits.
func (u *update) finish(ctx context.Context, outcome *plan.ProgramOutcome) error {
	for _, on := range u.Target.Clusters() {
		if slices.Contains(outcome.Emptied, on.Key()) {
			continue
		}
		gateway, err := u.execution.On(on)
		if err != nil {
			return err
		}

		left := leftOn{clusterWork: u.on(on), client: gateway.Client(), entries: on.Entries(outcome.State), key: outcome.Key,
			told: outcome.Parts[on.Key()]}
		if err := left.findRetained(ctx); err != nil {
			return err
		}
		if err := left.checkPatches(ctx); err != nil {
			return err
		}
		waits, err := left.waits(ctx)
		if err != nil {
			return err
		}
		for _, wait := range waits {
			outcome.Waits.Then(plan.Operation{Cluster: on.Key()}, wait)
		}
	}
	return nil
}

// leftOn is what an update that has succeeded has left on one cluster.
type leftOn struct {
	*clusterWork
	client  *cluster.Client
	entries []checkpoint.Entry
	key     *seal.Key
	told    plan.ProgramPart
}
