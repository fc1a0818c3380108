package program

import (
	"context"
	"maps"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/runlog"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/target"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/pulumi/adapter"
	"github.com/belay/belay/internal/pulumi/engine"
	"github.com/belay/belay/internal/pulumi/relay"
	"github.com/belay/belay/internal/source/render"
)

// Source is a program.
type Source struct {
	Program pulumi.RunFunc
	// Project is set if the engine runs one in the place of Program. Its providers are redirected, and not pinned.
	Project bool
	// Earlier, if set, takes the place of either.
	Earlier *Earlier
	// Destroy plans to delete all that the stack has. A program then runs only if it has a Cluster, for its delete hooks.
	Destroy bool
	Target  *target.Target
	Name    checkpoint.Name
	// Cluster, if set, is what the program's resources are pinned to.
	Cluster *Cluster
	Config  engine.Config
	// Dir is where relative paths start.
	Dir string
	// Scope names resources as users do. Message, if set, goes into the engine's history.
	Scope   engine.Scope
	Message string
	Engine  adapter.Engine
	// Saved is set if the run is held to a saved plan, and so may make nothing that its preview has not shown.
	Saved bool
	// SkipsClouds is set if the state's entries of other clouds have not been refreshed.
	SkipsClouds bool
	// ForceConflicts lets a Patch take the fields that no preview could tell it would.
	ForceConflicts bool
	Images         Images
	// Regenerate names the objects and releases whose generated values are to be drawn anew.
	Regenerate []object.Ref
	// Timeout, if set, bounds the wait for each deleted object in the place of the provider's own rules, and that for each object
	// to be ready unless it has a timeout of its own.
	Timeout time.Duration
	// FailFast ends the run once a pod has been stuck on a cause that seldom mends itself.
	FailFast bool
	Log      runlog.Log
	// Redactor learns the secrets among the inputs, which the API server may quote.
	Redactor *redact.Redactor

	// planned is what its last plan has come from.
	planned *work
}

// Declares returns nothing: only a preview tells.
func (s *Source) Declares() []object.Ref { return nil }

// Digest is the same for every program.
func (s *Source) Digest() string { return render.Digest(nil) }

// Plan previews the program, and again with whatever a preview shows that it should be told.
func (s *Source) Plan(ctx context.Context, in target.Inputs) (*plan.Plan, error) {
	s.Log.Phase("plan")
	if s.Earlier != nil {
		return s.planUndo(ctx, in)
	}
	return s.plan(ctx, in, nil)
}

// plan is given an undoing if the source is an earlier revision.
func (s *Source) plan(ctx context.Context, in target.Inputs, u *undoing) (*plan.Plan, error) {
	w, err := newWork(ctx, s, in)
	if err != nil {
		return nil, err
	}
	s.planned = w
	if err := w.resolveScope(ctx); err != nil {
		return nil, err
	}
	if w.undoing = u; u != nil {
		w.scope.Excludes = u.Kept
	}
	if err := excludeUnseen(ctx, w); err != nil {
		return nil, err
	}

	for {
		state := w.start()
		resources, err := w.preview(ctx, state)
		if w.learnsFrom(ctx, state, resources, err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if !w.OnlyShown {
			w.Engine.Runner.StandByForProgram(ctx)
		}

		shown, err := w.scan(ctx, resources, state)
		if err != nil {
			return nil, err
		}
		if !w.hints.add(shown) && !w.needsSecondPreview(resources) {
			return w.complete(ctx, shown)
		}
		if err := w.makeHandles(ctx); err != nil {
			return nil, err
		}
	}
}

// learnsFrom reports whether a preview, which may have failed, has shown how another can do better.
func (w *work) learnsFrom(ctx context.Context, state *checkpoint.State, resources []*resource, failure error) bool {
	switch {
	case w.OnlyShown && (cloudWork{w}).takeSettings(ctx, failure):
		return true
	case fault.Is(failure, fault.Protected):
		return w.hints.add(hints{aliases: protectedRenames(resources, state)})
	case fault.Is(failure, fault.Failed):
		shown := newHints()
		for _, on := range w.Target.Parts() {
			maps.Copy(shown.needed, w.on(on).findNeeded(ctx, state, failure))
		}
		return w.hints.add(shown)
	default:
		return false
	}
}

// start returns the state that the engine is to start from.
func (w *work) start() *checkpoint.State {
	return w.settings.in(w.edit().Of(w.Target.ForEngine(w.Stack, w.key)))
}

// dryRun returns an operation that writes nothing.
func (w *work) dryRun(ctx context.Context, state *checkpoint.State) (engine.Operation, error) {
	return w.route(engine.Operation{Key: w.key, From: state}, func(on *target.Cluster) (*cluster.Client, relay.Policy, error) {
		jobs, err := checkpoint.FinishedJobs(ctx, on.View(w.Stack).State, w.key)
		return on.Client, relay.Policy{SentAsDryRun: w.on(on).noteDryRun, Finished: jobs}, err
	})
}

// preview returns what the engine would do to each resource, if it started from a state.
func (w *work) preview(ctx context.Context, state *checkpoint.State) ([]*resource, error) {
	if w.Destroy {
		return w.withoutDropped(teardown(state)), nil
	}

	op, err := w.dryRun(ctx, state)
	if err != nil {
		return nil, err
	}
	// An inline program's caller may count on what it does outside a preview, as on any call of its own code.
	isWhole := len(w.scope.Targets)+len(w.scope.Excludes) == 0
	isDeploy := !w.OnlyShown && w.undoing == nil
	isWholeDeploy := isWhole && isDeploy
	op.FindsIdle = w.Project && isWholeDeploy
	// An engine that belay does not serve cannot be given a state with other settings.
	op.RunsProgram = len(w.settings) > 0 && w.Engine.Runner.WhyNotServed() != ""

	previewed, outcome, err := w.run(op, func(op engine.Operation) (engine.Outcome, error) {
		return w.Engine.Runner.Preview(ctx, op, w.OnlyShown)
	})
	if w.previewed.hasRun {
		w.earlier = w.previewed
	}
	previewed.hasRun = true
	previewed.outcome = outcome
	w.previewed = previewed
	return w.withoutDropped(w.collect(outcome.Steps)), err
}

// scan works out each cluster's part of a preview, and returns the hints that this has shown.
func (w *work) scan(ctx context.Context, resources []*resource, state *checkpoint.State) (hints, error) {
	shown := newHints()
	byCluster := split(w.Target, resources)
	for _, on := range w.Target.Parts() {
		more, err := w.on(on).scan(ctx, byCluster[on], state)
		if err != nil {
			return shown, err
		}
		shown.add(more)
	}
	return shown, nil
}

// complete adds what only belay can foresee to the changes of the last preview.
func (w *work) complete(ctx context.Context, shown hints) (*plan.Plan, error) {
	if w.Project && len(shown.aliases) > 0 {
		return nil, askForAliases(shown.aliases)
	}
	if w.Project && len(w.hints.aliases) > 0 {
		warnOfRenames(w.Log, w.hints.aliases)
	}
	if err := (cloudWork{w}).refuseUnguarded(); err != nil {
		return nil, err
	}
	w.previewed.warnOfSkippedHooks()

	p := &plan.Plan{Edit: w.edit(), Partial: len(w.scope.Targets)+len(w.scope.Excludes) > 0, DeleteTimeout: w.Timeout}
	var parts []*clusterWork
	for _, on := range w.Target.Parts() {
		part := w.on(on)
		if err := part.complete(ctx); err != nil {
			return nil, err
		}
		parts = append(parts, part)
		p.Parts = append(p.Parts, part.part)
		p.Missing = append(p.Missing, part.missing()...)
	}
	if err := w.refuseRedraws(p); err != nil {
		return nil, err
	}
	if err := w.checkRegenerated(); err != nil {
		return nil, err
	}

	var err error
	if p.Images, err = checkImages(w, parts); err != nil {
		return nil, err
	}

	p.Operations = operationsOf(parts)
	p.Outputs = w.outputChanges(ctx, p)
	outputs, err := w.digestOfOutputs(ctx, p)
	if err != nil {
		return nil, err
	}
	p.Inputs = w.digestOfInputs(p, parts) + outputs
	p.Idle = w.previewed.outcome.Idle && len(p.Whole().Changes) == 0
	w.isIdle = p.Idle
	w.isPlanned = true
	return p, nil
}

// edit returns what the state needs before the engine starts from it.
func (w *work) edit() plan.Edit {
	if w.Project {
		return plan.Edit{} // The redirect has the same effect, and a preview can then work on the stack's own state.
	}

	edit := plan.Edit{Dropped: w.hints.stale, Outdated: w.hints.outdated, Lacking: w.hints.lacking()}
	for _, ref := range object.Sorted(w.handles) {
		edit.Added = append(edit.Added, w.handles[ref])
	}
	return edit
}
