// Package program is the source for an inline Pulumi program, whose objects belay knows only from the engine's preview.
//
// The engine works on the stack's own state and keeps its checkpoints, since an auto-named object has no name ahead of time.
package program

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/belay/belay/internal/change"
	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/observe"
	"github.com/belay/belay/internal/redact"
	"github.com/belay/belay/internal/relay"
	"github.com/belay/belay/internal/render"
	"github.com/belay/belay/internal/runlog"
	"github.com/belay/belay/internal/source"
	"github.com/belay/belay/internal/state"
)

// Source is a program. With none, it proposes to delete all that the stack has.
type Source struct {
	Program pulumi.RunFunc
	Name    state.Name
	// Cluster, if set, is what the program's resources are pinned to.
	Cluster *Cluster
	Config  engine.Config
	// Dir is where relative paths start.
	Dir    string
	Scope  engine.Scope
	Engine *engine.Engine
	// ForceConflicts lets a Patch take the fields that no preview could tell it would.
	ForceConflicts bool
	// DeleteTimeout, if set, bounds the wait for each deleted object in the place of the provider's own rules.
	DeleteTimeout time.Duration
	Log           runlog.Log
	// Redactor learns the secrets among the inputs, which the API server may quote.
	Redactor *redact.Redactor
}

// Declares returns nothing: only a preview tells.
func (s *Source) Declares() []object.Ref { return nil }

// Digest is the same for every program.
func (s *Source) Digest() string { return render.Digest(nil) }

// ProposesFromState is true of a preview. What a destroy deletes, it finds by a scan.
func (s *Source) ProposesFromState() bool { return s.Program != nil }

// Propose previews the program, and again with whatever a preview shows that it should be told.
func (s *Source) Propose(ctx context.Context, basis source.Basis) (*source.Proposal, error) {
	s.Log.Phase("plan")
	w, err := newWork(ctx, s, basis)
	if err != nil {
		return nil, err
	}

	var dropped []*change.Change
	for {
		ready := w.prepare(basis.Ready(w.key))
		resources, err := w.resources(ctx, basis, ready)
		if err != nil {
			return nil, err
		}
		if w.proposal, err = w.look(ctx, basis, resources); err != nil {
			return nil, err
		}

		w.noteEditedCharts(ctx, resources)
		t := w.translate(resources, ready)
		dropped = append(dropped, t.dropped...)
		if !w.hints.add(t.hints) {
			t.set.Changes = append(t.set.Changes, dropped...)
			return w.proposal, w.complete(ctx, basis, t.set, resources)
		}
		if err := w.makeHandles(ctx); err != nil {
			return nil, err
		}
	}
}

// complete adds what only belay can foresee to the changes of the last preview.
func (w *work) complete(ctx context.Context, basis source.Basis, set change.Set, resources []*resource) error {
	p := w.proposal
	p.Set, p.Prepare, p.Work, p.Missing = set, w.prepare, w, w.missing(basis, resources)
	defer func() { p.Sort() }()
	if w.Cluster == nil {
		return nil
	}

	w.warnOfSkippedHooks(ctx, basis.Client)
	if err := w.lookInside(ctx, basis.Client, resources); err != nil {
		return err
	}
	return w.rehearse(ctx, basis.Client)
}

// prepare returns the state that the engine is to start from.
func (w *work) prepare(s *state.State) *state.State {
	s = w.hints.edit(s)
	for _, ref := range object.Sorted(w.handles) {
		s = s.With(w.handles[ref])
	}
	return s
}

// makeHandles gives each adopted release an entry. The next preview finds the resource that it belongs to.
func (w *work) makeHandles(ctx context.Context) (err error) {
	for ref := range w.hints.adopted {
		if w.handles[ref], err = w.Name.Handle(ctx, w.key, ref, "v3", ""); err != nil {
			return err
		}
	}
	return nil
}

// covers reports whether a run with targets is known to include a resource.
func (s *Source) covers(urn string) bool {
	return len(s.Scope.Targets) == 0 || slices.Contains(s.Scope.Targets, urn)
}

// resources returns what the engine would do to each resource.
func (w *work) resources(ctx context.Context, basis source.Basis, ready *state.State) ([]*resource, error) {
	if w.Program == nil {
		return teardown(ready), nil
	}

	op := engine.Operation{Key: w.key, Routes: source.Routes(basis.Client), Policy: relay.Policy{Rehearsed: w.noteRehearsal}}
	if ready.Digest() != basis.Records.Stored || basis.Records.State.Secrets.Type == "" {
		op.Scratch = ready
	}

	previewed, outcome, err := w.run(ctx, op, func(op engine.Operation) (engine.Outcome, error) {
		return w.Engine.Preview(ctx, op, basis.Unrefreshed)
	})
	w.previewed = previewed
	return collect(outcome.Steps), err
}

// look reads all that the program has or is to have. The proposal has no changes yet.
func (w *work) look(ctx context.Context, basis source.Basis, resources []*resource) (_ *source.Proposal, err error) {
	p := &source.Proposal{Inventory: basis.Inventory, Rules: basis.Rules}
	if basis.Client == nil {
		return p, nil
	}

	for _, r := range resources {
		if r.new == nil || r.new.ref.Namespace != "" {
			continue
		}
		if r.new.ref.IsRelease() || basis.Client.API().Kinds[r.new.ref.GroupKind()].Namespaced {
			r.placeBlindly()
		}
	}
	targets, wanted, releases := wantedBy(resources)
	if p.Inventory.Releases, w.records, err = observe.Releases(ctx, basis.Client, releases); err != nil {
		return nil, err
	}
	if p.Inventory, err = observe.Objects(ctx, basis.Client, p.Inventory, targets); err != nil {
		return nil, err
	}
	// A later preview no longer has the entries that this one takes for gone, and so no doubt of them.
	if err := observe.Certain(p.Inventory); err != nil {
		return nil, err
	}

	for _, release := range p.Inventory.Releases {
		maps.Copy(wanted, release.Objects)
	}
	p.Rules, err = observe.Autoscaled(ctx, basis.Client, p.Rules, wanted, p.Inventory.Live)
	return p, err
}

// wantedBy returns the objects to read, those of them that are declared, and the releases.
func wantedBy(resources []*resource) (kube.Targets, map[object.Ref]*object.Object, []object.Ref) {
	targets, wanted, releases := kube.Targets{}, map[object.Ref]*object.Object{}, map[object.Ref]bool{}
	for _, r := range resources {
		for _, side := range r.sides() {
			if side.ref.IsObject() {
				targets[side.ref] = side.version
			} else if side.ref.IsRelease() && side.ref.Name != object.UnknownName {
				releases[side.ref] = true
			}
		}
		if r.new != nil && !r.isPatch() {
			wanted[r.new.ref] = r.new.known
		}
	}
	return targets, wanted, object.Sorted(releases)
}

// missing returns the entries that the refresh in a preview has dropped.
func (w *work) missing(basis source.Basis, resources []*resource) []state.Entry {
	known := map[object.Ref]bool{}
	for _, r := range resources {
		if r.old != nil {
			known[r.old.ref] = true
		}
	}

	var missing []state.Entry
	for _, ref := range object.Sorted(basis.Inventory.Entries) {
		entry := basis.Inventory.Entries[ref]
		if !known[ref] && entry.IsKubernetes() && !entry.IsRecord() && !entry.External && !w.hints.stale[entry.Key()] {
			missing = append(missing, entry)
		}
	}
	return missing
}

// noteRehearsal keeps what the provider has sent as a dry run. Unlike the preview's steps, that has the secrets in it.
func (w *work) noteRehearsal(sent *object.Object) { w.rehearsed.Store(object.RefOf(sent), sent) }

// next returns the object that is to take the place of one under the same name, or nil.
func (w *work) next(c *change.Change) *object.Object {
	if !c.Successor.IsZero() {
		return nil
	}
	sent, _ := w.rehearsed.Load(c.Ref)
	next, _ := sent.(*object.Object)
	return next
}

// rehearse finds early the replacements that the server would refuse. Each is tried again just before its delete.
func (w *work) rehearse(ctx context.Context, client *kube.Client) error {
	for _, c := range w.proposal.Changes {
		if c.Op != change.Replace || c.Live == nil || !c.ByEngine() || !c.Successor.IsZero() {
			continue
		}
		if w.next(c) == nil {
			w.Log.Warn("the replacement of %s cannot be rehearsed, since not all of its values are known yet", c.Ref)
			continue
		}
		if err := source.Rehearse(ctx, client, c, w.next(c)); apierrors.IsInvalid(err) {
			return err
		}
	}
	return nil
}
