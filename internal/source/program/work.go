package program

import (
	"cmp"
	"context"
	"sync"

	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/cluster/target"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/pulumi/engine"
	"github.com/belay/belay/internal/pulumi/inline"
	"github.com/belay/belay/internal/source"
)

// work is a program being previewed, and then applied.
type work struct {
	*Source
	key      *seal.Key
	mark     object.Mark
	recorded recorded
	// config has the default provider led through belay, and defaults is what that keeps of its settings.
	config   engine.Config
	defaults settings
	// bound is set if the engine's saved plan binds too, since another cloud's requests pass no permit.
	bound bool

	hints hints
	// handles holds the entries of the releases that are adopted.
	handles map[object.Ref]checkpoint.Entry
	// edited holds the URNs of the releases whose chart, in a folder, is no longer the one that Helm has.
	edited map[string]bool
	// renewable holds what Regenerate may name in the Releases that change.
	renewable []object.Ref
	// previewed is what the last preview has shown of the program, and running what the last run of any kind has. earlier is
	// nil until there has been a preview before the last.
	previewed, earlier, running *pinner
	// namespaces holds the setting of each of a project's providers, by its URN, and the default provider's by "".
	namespaces sync.Map
	// forcing holds the URNs of a project's providers that have enablePatchForce.
	forcing sync.Map

	proposal *source.Proposal
	mu       sync.Mutex
	sites    map[*target.Site]*siteWork
	// left is the state as the engine has left it.
	left *checkpoint.State
}

func newWork(ctx context.Context, s *Source, basis source.Basis) (_ *work, err error) {
	w := &work{Source: s, key: basis.Records.Key, mark: basis.Inventory.Mark, config: s.Config, hints: newHints(),
		bound: basis.Records.State.HoldsCloud() || basis.Client == nil && !s.Project, handles: map[object.Ref]checkpoint.Entry{},
		edited: map[string]bool{}, sites: map[*target.Site]*siteWork{}}
	w.previewed = newPinner(w)

	if s.Project {
		w.key = cmp.Or(w.key, &seal.Key{}) // The engine finds its own.
		return w, nil
	}
	if w.key == nil {
		if w.key, err = s.Engine.ScratchKey(ctx); err != nil {
			return nil, err
		}
	}
	if s.Cluster == nil {
		return w, nil
	}

	if w.recorded, err = recordedIn(ctx, basis.Records.State, basis.Inventory, w.key); err != nil {
		return nil, err
	}
	return w, w.admitDefault(ctx)
}

// run gives an operation the program, and returns what that has shown of itself.
func (w *work) run(
	ctx context.Context, op engine.Operation, operation func(engine.Operation) (engine.Outcome, error),
) (*pinner, engine.Outcome, error) {
	p := newPinner(w)
	w.running = p
	op.Program, op.Config, op.Scope, op.Listener = w.Program, w.config, w.Scope, w.Log
	op.Bound, op.Outputs = w.bound, w.previewed.exports

	if w.Cluster != nil {
		op.Transform, op.ForceApply = p.transform, true // The gate has judged the conflicts.
		op.Invoking = p.followTemplate
	}
	if w.Cluster != nil && !w.Project {
		op.Program = inline.Pinned(w.Program, inline.Pinning{
			Registered: func(provider string) { p.locked(func() { p.pinned = provider }) },
			Exports:    func(names []string) { p.locked(func() { p.exports = names }) },
			Refers: func(stack string) error {
				if op.Scratch == nil {
					return nil
				}
				return p.refusals.Add(w.Engine.Share(ctx, stack))
			},
		})
	}

	outcome, err := operation(op)
	return p, outcome, cmp.Or(p.refusals.Err(), err)
}

// routed gives an operation its way to each cluster.
func (w *work) routed(op engine.Operation, steer target.Steer) (engine.Operation, error) {
	if w.Project {
		op.Redirect = w.redirect(steer)
		return op, nil
	}

	client, policy, err := steer(w.Target.Home())
	op.Routes, op.Policy = source.Routes(client), policy
	return op, err
}
