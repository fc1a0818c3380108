// Package program is the source for an inline Pulumi program, whose objects belay knows only from the engine's preview.
//
// The engine works on the stack's own state and keeps its checkpoints, since an auto-named object has no name ahead of time.
package program

import (
	"context"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/belay/belay/internal/change"
	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/observe"
	"github.com/belay/belay/internal/relay"
	"github.com/belay/belay/internal/render"
	"github.com/belay/belay/internal/runlog"
	"github.com/belay/belay/internal/source"
	"github.com/belay/belay/internal/state"
)

// Source is a program. With none, it proposes to delete all that the stack has.
type Source struct {
	Program pulumi.RunFunc
	// CheckProvider judges the settings of each Kubernetes provider that the program makes itself. If it is set, the
	// program's resources are pinned to the stack's provider.
	CheckProvider func(ctx context.Context, settings map[string]string) error
	Engine        *engine.Engine
	// DeleteTimeout, if set, bounds the wait for each deleted object in the place of the provider's own rules.
	DeleteTimeout time.Duration
	Log           runlog.Log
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
		resources, err := w.resources(ctx, basis)
		if err != nil {
			return nil, err
		}
		proposal, err := w.look(ctx, basis, resources)
		if err != nil {
			return nil, err
		}

		t := translate(resources, w.ready(basis), proposal.Inventory, proposal.Rules)
		dropped = append(dropped, t.dropped...)
		if w.pinning.Hints.Add(t.hints) {
			continue
		}

		t.set.Changes = append(t.set.Changes, dropped...)
		t.set.Sort()
		w.set, w.inv = t.set, proposal.Inventory
		proposal.Set, proposal.Forget, proposal.Work = t.set, w.pinning.Hints.Stale, w
		proposal.Missing = w.missing(basis, resources)
		return proposal, w.rehearse(ctx, basis.Client)
	}
}

// ready returns the state that the engine is to start from.
func (w *work) ready(basis source.Basis) *state.State {
	return basis.Ready(w.key).Without(func(e state.Entry) bool { return w.pinning.Hints.Stale[e.Key()] })
}

// resources returns what the engine would do to each resource.
func (w *work) resources(ctx context.Context, basis source.Basis) ([]*resource, error) {
	ready := w.ready(basis)
	if w.Program == nil {
		return teardown(ready), nil
	}

	op := engine.Operation{Key: w.key, Routes: source.Routes(basis.Client), Policy: relay.Policy{Rehearsed: w.noteRehearsal}}
	// A program may refer to other stacks, so it gets the real backend whenever that has the state it needs.
	if ready.Digest() != basis.Records.Stored || basis.Records.State.Secrets.Type == "" {
		op.Scratch = ready
	}

	outcome, err := w.run(ctx, op, func(op engine.Operation) (engine.Outcome, error) {
		return w.Engine.Preview(ctx, op, basis.Unrefreshed)
	})
	return collect(outcome.Steps), err
}

// look reads all that the program has or is to have. The proposal has no changes yet.
func (w *work) look(ctx context.Context, basis source.Basis, resources []*resource) (_ *source.Proposal, err error) {
	p := &source.Proposal{Inventory: basis.Inventory, Rules: basis.Rules}
	if basis.Client == nil {
		return p, nil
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

	p.Rules, err = observe.Autoscaled(ctx, basis.Client, p.Rules, wanted, p.Inventory.Live)
	return p, err
}

// wantedBy returns the objects to read, those of them that are declared, and the releases that change.
func wantedBy(resources []*resource) (kube.Targets, map[object.Ref]*object.Object, []object.Ref) {
	targets, wanted, releases := kube.Targets{}, map[object.Ref]*object.Object{}, map[object.Ref]bool{}
	for _, r := range resources {
		for _, side := range r.sides() {
			if side.ref.IsObject() {
				targets[side.ref] = side.version
			} else if side.ref.IsRelease() && side.ref.Name != object.UnknownName && r.changes() {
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
		if !known[ref] && entry.IsKubernetes() && !entry.IsRecord() && !entry.External && !w.pinning.Hints.Stale[entry.Key()] {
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
	for _, c := range w.set.Changes {
		if c.Op != change.Replace || c.Live == nil || !c.Successor.IsZero() {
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
