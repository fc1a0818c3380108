package run

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/observe"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/cloud"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/model/verify"
)

// provingTime is how long a cluster gets to prove itself after an apply.
const provingTime = 5 * time.Second

// observed is the evidence of how an apply has ended.
type observed struct {
	*Run
	// before is the stack that the apply started from, with the key that opens state.
	before stored.Stack
	// state has the engine's own entries for what it applied.
	state *checkpoint.State
	// engineHadState is set if the engine has worked on the stack's own state, and so has kept track of what it created.
	engineHadState bool
	// applies goes by the key of the cluster.
	applies map[string]verify.Apply
	// patches holds those of a program as they are deployed, by URN.
	patches map[string]inventory.Item
	// clouds is what is left of that part of the baseline.
	clouds cloud.Baseline
	// outputs holds a program's, with secrets masked.
	outputs map[string]json.RawMessage
}

func newObserved(r *Run, stack stored.Stack) *observed {
	return &observed{Run: r, before: stack, state: stack.State, patches: stack.Baseline.Patches, clouds: stack.Baseline.Clouds,
		applies: map[string]verify.Apply{}}
}

// observeAfter looks at the clusters after a plan's operations.
func (d *deployment) observeAfter(ctx context.Context, p *plan.Plan, stack stored.Stack, done executed) (*observed, error) {
	seen := newObserved(d.Run, stack)
	hasDoneNothing := p.Idle && !done.Waited
	if hasDoneNothing && !p.RunsProgram() {
		seen.takePlanned(p, done)
		seen.takeScan(p) // Nothing has happened since.
		return seen, nil
	}

	d.User.Phase("record")
	if err := d.Target.ProveWithin(ctx, stack, provingTime); err != nil {
		return nil, err
	}
	if !p.RunsProgram() {
		seen.takePlanned(p, done)
	} else if err := seen.takeRecorded(ctx, p, done); err != nil {
		return nil, err
	}
	if err := seen.look(ctx); err != nil {
		return nil, err
	}
	return seen, seen.lookAtHooks(ctx, done)
}

// lookAtHooks finds out which edits may be those of the hooks that the run has made.
func (o *observed) lookAtHooks(ctx context.Context, done executed) (err error) {
	for key, traffic := range done.traffic {
		apply := o.applies[key]
		client := o.Target.Part(key).Client
		if client == nil {
			continue
		}
		if apply.Hooked, err = observe.HookWindows(ctx, client, traffic, apply.Declared, apply.After.Live); err != nil {
			return err
		}
		o.applies[key] = apply
	}
	return nil
}

// takePlanned goes by what the plan has said must exist, and merges the engine's entries into the state.
func (o *observed) takePlanned(p *plan.Plan, done executed) {
	for _, part := range done.Parts {
		applied := part.Applied(done.Slice)
		claims := verify.Planned(part, done.Err == nil, applied)
		o.applies[part.Cluster] = verify.Apply{Claims: claims, Traffic: done.trafficOn(part.Cluster)}
		if !p.Idle {
			o.state = part.Merged(o.state, o.Name, applied)
		}
	}
}

// takeRecorded goes by the state that a program has left.
func (o *observed) takeRecorded(ctx context.Context, p *plan.Plan, done executed) error {
	notBegun := &plan.ProgramOutcome{State: o.before.State, Key: o.before.Key}
	program := cmp.Or(done.Program, notBegun)
	if program.State == nil {
		return errors.New("the engine has left no state that can be read")
	}
	o.state = program.State
	o.before.Key = program.Key
	o.engineHadState = true
	o.outputs = program.State.Outputs()

	for _, part := range done.Parts {
		on := o.Target.Part(part.Cluster)
		left := program.State.Only(on.Has)
		var items []inventory.Item
		if on.Client != nil {
			var err error
			if items, err = observe.Recorded(ctx, on.Client, o.Helm, left.Entries, program.Key); err != nil {
				return err
			}
		}
		for i, item := range items {
			items[i].HeldSecret = program.Parts[part.Cluster].Held[item.Ref]
			items[i].ChartFiles = program.Parts[part.Cluster].ChartFiles[item.Ref]
		}

		claims := verify.Recorded(part, done.Err == nil, p.Partial, items, left.Resources())
		o.applies[part.Cluster] = verify.Apply{Claims: claims, Traffic: done.trafficOn(part.Cluster)}
	}
	return o.takeApplied(ctx, done.Err == nil && !p.Partial, done)
}

// takeApplied goes by the state for the patches and other clouds' resources that the run has applied. For any other, that has
// what the refresh has read.
func (o *observed) takeApplied(ctx context.Context, isWhole bool, done executed) error {
	recorded, err := observe.RecordedPatches(ctx, o.state.Entries, o.before.Key)
	if err != nil {
		return err
	}

	applied := map[string]bool{}
	for _, part := range done.Parts {
		for _, c := range part.Made {
			applied[c.Origin.URN] = part.Done[c.Ref]
		}
	}
	for urn, earlier := range o.patches {
		wasApplied := isWhole || applied[urn]
		if _, stays := recorded[urn]; stays && !wasApplied {
			recorded[urn] = earlier
		}
	}
	o.patches = recorded
	o.clouds = o.clouds.Without(func(urn string, _ cloud.Overwritten) bool { return isWhole || applied[urn] })
	return nil
}

// takeScan takes the plan's own look at the clusters for the one afterwards.
func (o *observed) takeScan(p *plan.Plan) {
	for _, part := range p.Parts {
		apply := o.applies[part.Cluster]
		apply.After = part.Inventory
		apply.Rules = part.Rules
		o.applies[part.Cluster] = apply
	}
}

// look completes the evidence with all that was announced or is declared, as it is now.
func (o *observed) look(ctx context.Context) (err error) {
	if o.state, err = o.withCreated(ctx, o.state); err != nil {
		return err
	}

	left := o.before
	left.State = o.state
	for _, on := range o.Target.Parts() {
		if o.applies[on.Key()], err = o.lookAt(ctx, on.Client, on.View(left), o.applies[on.Key()]); err != nil {
			return err
		}
	}
	if len(o.Target.Clusters()) == 0 {
		return nil
	}
	return o.Target.ProveWithin(ctx, o.before, 0) // The answers count only if they came from the stack's clusters.
}

func (o *observed) lookAt(
	ctx context.Context, client *cluster.Client, left stored.Stack, apply verify.Apply,
) (_ verify.Apply, err error) {
	if left.Journal != nil {
		apply.Pending = slices.Concat(left.Journal.Pending, apply.Late)
	}
	apply.After = left.Inventory(o.Guards)
	apply.Rules = left.Rules(o.Guards)
	if client == nil {
		return apply, nil
	}

	targets, wanted, releases := lookFor(apply)
	if apply.After.Releases, err = o.Helm.Read(ctx, client, releases); err != nil {
		return apply, err
	}
	if apply.After, err = observe.Objects(ctx, client, apply.After, targets); err != nil {
		return apply, err
	}
	apply.Rules, err = observe.Autoscaled(ctx, client, apply.Rules, wanted, apply.After.Live)
	return apply, err
}

// lookFor returns the objects to read, those of them that are declared, and the releases.
func lookFor(apply verify.Apply) (cluster.Targets, map[object.Ref]*object.Object, []object.Ref) {
	targets := cluster.Targets{}
	wanted := map[object.Ref]*object.Object{}
	releases := map[object.Ref]bool{}
	for _, pending := range apply.Pending {
		if pending.Ref.IsRelease() {
			releases[pending.Ref] = true
		} else {
			targets[pending.Ref] = pending.Version
		}
	}

	for _, declared := range apply.Declared {
		if declared.Ref.IsRelease() {
			releases[declared.Ref] = true
		} else {
			targets[declared.Ref] = declared.Object().GroupVersionKind().Version
			wanted[declared.Ref] = declared.Object()
		}
	}
	return targets, wanted, object.Sorted(releases)
}

// withCreated deals with the engine's own record of unfinished operations. Only a create can orphan anything;
// the next refresh shows how the others ended.
func (o *observed) withCreated(ctx context.Context, state *checkpoint.State) (*checkpoint.State, error) {
	var undecided []checkpoint.Operation
	for _, op := range state.Pending {
		if op.Type != checkpoint.OpCreating || !op.Resource.IsResource() {
			continue
		}
		if slices.ContainsFunc(state.Entries, op.IsDoneBy) {
			continue
		}
		if !o.Target.Witness().Knows(op.Resource) {
			o.User.Warn("belay cannot tell whether %s was created; look for it, then run `pulumi refresh --clear-pending-creates`",
				op.Resource.URN)
			undecided = append(undecided, op)
			continue
		}

		id, err := o.Target.Witness().PendingID(ctx, op.Resource, o.before.Key)
		if err != nil {
			return nil, err
		}
		entry := op.Created(id)
		presence, err := o.Target.Witness().Presence(ctx, entry, "")
		if err != nil {
			return nil, err
		}
		if !presence.IsGone() {
			state = state.Superseded(entry).With(entry)
		}
	}
	return state.WithPending(undecided), nil
}

// judgements holds that of each cluster, by its key.
type judgements map[string]verify.Judgement

// judge compares each cluster with what was to be done there.
func (o *observed) judge() judgements {
	judged := judgements{}
	for key, apply := range o.applies {
		judged[key] = verify.JudgeApply(apply)
	}
	return judged
}

// err returns nil if each cluster is as declared.
func (j judgements) err() error {
	var errs []error
	for _, key := range slices.Sorted(maps.Keys(j)) {
		errs = append(errs, j[key].Err())
	}
	return errors.Join(errs...)
}
