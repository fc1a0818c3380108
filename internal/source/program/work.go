package program

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/cluster/target"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/pulumi/engine"
	"github.com/belay/belay/internal/pulumi/inline"
)

// work is a program being previewed, and then applied.
type work struct {
	*Source
	target.Inputs
	key      *seal.Key
	mark     object.Mark
	recorded recorded
	// config has the default provider led through belay, and defaults is what that keeps of its settings.
	config   engine.Config
	defaults settings
	// scope is the source's, with URNs.
	scope engine.Scope

	// undoing is set if the source is an earlier revision.
	undoing *undoing

	hints hints
	// settings is what a plan's own refresh gives the providers for other clouds. It is nil until they have been asked for.
	settings cloudSettings
	// handles holds the entries that adoptions need.
	handles map[object.Ref]checkpoint.Entry
	// edited holds the URNs of the releases whose chart, in a folder, is no longer the one that Helm has.
	edited map[string]bool
	// chartFiles holds the digest of the files of each Release's chart that has been loaded, by its URN.
	chartFiles map[string]string
	// isPlanned is set once the previews are over, and isIdle if they have shown that no update is needed.
	isPlanned, isIdle bool
	// renewable holds what Regenerate may name in the Releases that change.
	renewable []object.Ref
	// previewed is what the last preview has shown of the program, and running what the last run of any kind has. earlier is
	// nil until there has been a preview before the last.
	previewed, earlier, running *pinner
	// namespaces holds the setting of each of a project's providers, by its URN, and the default provider's by "".
	namespaces sync.Map
	// forcing holds the URNs of a project's providers that have enablePatchForce.
	forcing sync.Map

	mu    sync.Mutex
	parts map[*target.Cluster]*clusterWork
}

func newWork(ctx context.Context, s *Source, in target.Inputs) (_ *work, err error) {
	w := &work{Source: s, Inputs: in, key: in.Stack.Key, mark: in.Stack.Mark(), config: s.Config, hints: newHints(),
		handles:    map[object.Ref]checkpoint.Entry{},
		chartFiles: map[string]string{},
		edited:     map[string]bool{}, parts: map[*target.Cluster]*clusterWork{}}
	w.previewed = newPinner(w)
	w.running = w.previewed
	cloudWork{w}.learnCloudSecrets(ctx)

	if s.Project {
		w.key = cmp.Or(w.key, &seal.Key{}) // The engine finds its own.
		return w, nil
	}
	if w.key == nil {
		if w.key, err = s.Engine.Runner.ScratchKey(ctx); err != nil {
			return nil, err
		}
	}
	if s.Cluster == nil {
		return w, nil
	}

	if w.recorded, err = recordedIn(ctx, in.Stack.State, w.mark, w.key); err != nil {
		return nil, err
	}
	return w, w.admitDefault(ctx)
}

// run gives an operation the program, and returns what that has shown of itself.
func (w *work) run(
	op engine.Operation, operation func(engine.Operation) (engine.Outcome, error),
) (*pinner, engine.Outcome, error) {
	p := newPinner(w)
	w.running = p
	op.Program = w.Program
	op.Replay = w.undoing.replay()
	op.Config = w.config
	op.Scope = w.scope
	op.Replace = slices.Concat(w.scope.Replace, w.hints.replacements())
	op.Listener = w.Log

	if w.Cluster != nil {
		op.Transform = p.transform
		op.Invoking = p.followTemplate
		op.Configured = func(secrets map[string]string) { p.locked(func() { p.secretConfig = secrets }) }
		op.ForceApply = true // The gate judges the conflicts.
	}
	isInline := !w.Project && op.Replay == nil
	if w.Cluster != nil && isInline {
		op.Program = inline.Pinned(w.Program, inline.Pinning{
			Registered: func(provider string) { p.locked(func() { p.pinned = provider }) },
			Exports:    func(names []string) { p.locked(func() { p.exports = names }) },
		})
	}

	outcome, err := operation(op)
	return p, outcome, p.refusals.Or(err)
}

// on is safe for concurrent use. A cluster that only the update comes to know has no changes until then.
func (w *work) on(on *target.Cluster) *clusterWork {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.parts[on] == nil {
		w.parts[on] = &clusterWork{work: w, cluster: on, part: &plan.Part{Cluster: on.Key()}}
	}
	return w.parts[on]
}
