package run

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/grace"
	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/cluster/readiness"
	"github.com/belay/belay/internal/cluster/target"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/stored"
)

// executor runs the operations of one plan, through clients that write only what the permits name, and only while the lease
// is held.
type executor struct {
	leased
	plan    *plan.Plan
	stack   stored.Stack
	source  Source
	permits permits
	volumes *volumes

	// errors holds belay's own, of which the engine would pass on only the text.
	errors fault.List
	// waited is set once anything was not ready at the first look.
	waited atomic.Bool
	// slice and program are what the engine has left.
	slice   *checkpoint.State
	program *plan.ProgramOutcome

	mu       sync.Mutex
	gateways map[string]*gateway
}

// execute returns once what was deleted has gone, or the time for that is up.
func (d *deployment) execute(ctx context.Context, p *plan.Plan, stack stored.Stack, granted permits) executed {
	e := &executor{leased: d.leased, plan: p, stack: stack, source: d.source, permits: granted, gateways: map[string]*gateway{}}
	e.volumes = &volumes{revision: d.history.entry.ID, kept: d.volumes}
	running, stop := context.WithCancel(ctx)
	defer stop()
	done := e.outcome(ctx, e.run(running))
	d.volumes = e.volumes.all()
	if done.Err == nil {
		e.awaitDeletes(ctx, done.Outcome)
	}
	return done
}

func (e *executor) run(ctx context.Context) error {
	if err := e.onEachCluster(ctx, prepare); err != nil {
		return err
	}
	if err := e.runGraph(ctx, e.plan.Operations, nil); err != nil {
		return err
	}
	if e.program != nil {
		if err := e.runGraph(ctx, e.program.Waits, nil); err != nil {
			return err
		}
	}
	return e.onEachCluster(ctx, conclude)
}

func (e *executor) onEachCluster(ctx context.Context, do func(context.Context, *gateway) error) error {
	for _, part := range e.plan.Parts {
		g, err := e.gateway(e.Target.Part(part.Cluster))
		if err == nil && g.client != nil {
			err = do(ctx, g)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// prepare comes before the first operation.
func prepare(ctx context.Context, g *gateway) error {
	g.watchJobs(ctx)
	if err := g.volumes.keep(ctx, g, g.part.Now()); err != nil {
		return err
	}
	return g.volumes.reserve(ctx, g)
}

// conclude comes after the last.
func conclude(ctx context.Context, g *gateway) error {
	if err := g.volumes.awaitBound(ctx, g); err != nil {
		return err
	}
	if err := g.volumes.tidy(ctx, g); err != nil {
		g.User.Warn("could not look after the kept volumes: %v", err)
	}
	return nil
}

// runGraph runs operations. apply hands an object to the engine, and is nil unless one is running.
func (e *executor) runGraph(ctx context.Context, graph plan.Graph, apply func(*plan.Apply) error) error {
	return walk(ctx, graph, func(ctx context.Context, op plan.Operation) error {
		g, err := e.gateway(e.Target.Part(op.Cluster))
		if err != nil {
			return err
		}
		return e.perform(ctx, g, op.Step, apply)
	})
}

// perform carries out one operation.
func (e *executor) perform(ctx context.Context, g *gateway, step plan.Step, apply func(*plan.Apply) error) error {
	var err error
	switch step := step.(type) {
	case plan.EngineRun:
		return e.runEngine(ctx, g, step)
	case plan.Applies:
		return g.applies.all(ctx, step, apply)
	case plan.ProgramRun:
		return e.runProgram(ctx)

	case plan.CreateNamespaces:
		err = createNamespaces(ctx, g, step)
	case plan.Patches:
		err = patch(ctx, g, step)
	case plan.TakeFields:
		err = takeFields(ctx, g, step)
	case plan.Record:
		err = g.records.write(ctx, step)
	case plan.RunHooks:
		err = g.hooks.run(ctx, step)
	case plan.AwaitServed:
		err = readiness.AwaitServed(ctx, g.client, step.Definitions, definitionTime)
	case plan.Wait:
		err = await(ctx, g, step)
	default:
		err = fmt.Errorf("belay cannot execute an operation of the type %T", step)
	}
	return g.failUnlessStopped(ctx, err)
}

// runEngine starts no engine for operations that need none.
func (e *executor) runEngine(ctx context.Context, g *gateway, run plan.EngineRun) error {
	applies := len(run.Objects()) > 0
	if !applies && len(run.Deletes) == 0 {
		return e.runGraph(ctx, run.Operations, nil)
	}

	slice, err := e.Engine.Apply(ctx, e.stack, run, g, func(ctx context.Context, apply func(*plan.Apply) error) error {
		return e.runGraph(ctx, run.Operations, apply)
	})
	if applies {
		e.slice = slice
	}
	return err
}

func (e *executor) runProgram(ctx context.Context) error {
	program, isProgram := e.source.(Program)
	if !isProgram {
		return fmt.Errorf("a source of the type %T has no program to run", e.source)
	}

	outcome, err := program.Run(ctx, e.stack, e)
	e.program = &outcome
	if len(outcome.Lost) > 0 {
		outcome.State = outcome.State.WithPending(slices.Concat(outcome.State.Pending, outcome.Lost))
		e.keepPending(ctx, outcome.State)
	}
	for _, key := range outcome.Emptied {
		e.Target.Project().RetireIfGone(ctx, e.Target.Part(key))
	}
	return err
}

// keepPending stores pending operations at once: the cluster that has lost their answers may not answer the judgement either.
func (e *executor) keepPending(ctx context.Context, state *checkpoint.State) {
	ctx, cancel := grace.Through(ctx, grace.Judgement)
	defer cancel()
	if err := e.writer.Amend(ctx, state); err != nil {
		e.User.Warn("could not record the creates whose answers were lost: %v", err)
	}
}

// On returns the engine's way to a cluster.
func (e *executor) On(on *target.Cluster) (target.Gateway, error) { return e.gateway(on) }

// Lend lets the engine write the stack's own state.
func (e *executor) Lend(ctx context.Context) (stored.Loan, error) { return e.writer.Lend(ctx) }

// Serve has belay store for the engine.
func (e *executor) Serve(ctx context.Context) (stored.Loan, error) { return e.writer.Serve(ctx) }

// Amend stores a state between two runs of the engine.
func (e *executor) Amend(ctx context.Context, state *checkpoint.State) error {
	return e.writer.Amend(ctx, state)
}

// Reclaim takes the state back from the engine.
func (e *executor) Reclaim(ctx context.Context) (*checkpoint.State, *seal.Key, error) {
	left, err := e.writer.Reclaim(ctx)
	if left == nil || err != nil {
		return nil, nil, e.errors.Add(err)
	}
	key, err := e.writer.KeyOf(ctx, left, e.stack.Key)
	if err != nil {
		return nil, nil, e.errors.Add(err)
	}
	return left, key, nil
}

func (e *executor) gateway(on *target.Cluster) (*gateway, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if g := e.gateways[on.Key()]; g != nil {
		return g, nil
	}

	g, err := newGateway(e, on, e.partOn(on))
	if err == nil {
		e.gateways[on.Key()] = g
	}
	return g, err
}

// partOn returns an empty part for a cluster that only the run has come to know.
func (e *executor) partOn(on *target.Cluster) *plan.Part {
	if part := e.plan.Part(on.Key()); part != nil {
		return part
	}
	empty := stored.Stack{Name: e.Name, Identity: e.stack.Identity}
	return &plan.Part{Cluster: on.Key(), Inventory: empty.Inventory(e.Guards)}
}

// awaitDeletes returns no error: the judgement names each object that has not gone.
func (e *executor) awaitDeletes(ctx context.Context, outcome plan.Outcome) {
	for _, part := range outcome.Parts {
		var deleted []*object.Object
		for _, c := range (plan.Set{Changes: part.Made}).Now() {
			if c.Removes() && c.Live != nil {
				deleted = append(deleted, c.Live)
			}
		}
		if client := e.Target.Part(part.Cluster).Client; client != nil {
			_ = readiness.AwaitGone(ctx, client, deleted, e.DeleteTimeout, e.User)
		}
	}
}
