// Package program is the source for a Pulumi program, inline or a project's, whose objects belay knows only from the
// engine's preview.
//
// The engine works on the stack's own state and keeps its checkpoints, since an auto-named object has no name ahead of time.
package program

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/runlog"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/target"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/pulumi/engine"
	"github.com/belay/belay/internal/pulumi/relay"
	"github.com/belay/belay/internal/source"
	"github.com/belay/belay/internal/source/render"
)

// Source is a program.
type Source struct {
	Program pulumi.RunFunc
	// Project is set if the engine runs one in the place of Program. Its providers are redirected, and not pinned.
	Project bool
	// Destroy runs neither, and proposes to delete all that the stack has.
	Destroy bool
	Target  *target.Target
	Name    checkpoint.Name
	// Cluster, if set, is what the program's resources are pinned to.
	Cluster *Cluster
	Config  engine.Config
	// Dir is where relative paths start.
	Dir    string
	Scope  engine.Scope
	Engine engine.Runner
	// ForceConflicts lets a Patch take the fields that no preview could tell it would.
	ForceConflicts bool
	// Regenerate names the objects and releases whose generated values are to be drawn anew.
	Regenerate []object.Ref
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
func (s *Source) ProposesFromState() bool { return !s.Destroy }

// Propose previews the program, and again with whatever a preview shows that it should be told.
func (s *Source) Propose(ctx context.Context, basis source.Basis) (*source.Proposal, error) {
	s.Log.Phase("plan")
	w, err := newWork(ctx, s, basis)
	if err != nil {
		return nil, err
	}

	for {
		ready := w.prepare(basis.Ready(w.key))
		resources, err := w.resources(ctx, basis, ready)
		if fault.Is(err, fault.Protected) && w.hints.add(hints{aliases: protectedRenames(resources, ready)}) {
			continue
		}
		if err != nil {
			return nil, err
		}

		shown, err := w.survey(ctx, basis, resources, ready)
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

// survey works out each site's part of a preview, and returns the hints that this has shown.
func (w *work) survey(ctx context.Context, basis source.Basis, resources []*resource, ready *checkpoint.State) (hints, error) {
	shown, bySite := newHints(), w.split(resources)
	for _, site := range w.Target.Parts() {
		more, err := w.on(site).survey(ctx, basis.On(site), bySite[site], ready)
		if err != nil {
			return shown, err
		}
		shown.add(more)
	}
	return shown, nil
}

// complete adds what only belay can foresee to the changes of the last preview.
func (w *work) complete(ctx context.Context, shown hints) (*source.Proposal, error) {
	if w.Project && len(shown.aliases) > 0 {
		return nil, askForAliases(shown.aliases)
	}
	if w.Project && len(w.hints.aliases) > 0 {
		w.warnOfRenames()
	}
	if w.Cluster != nil {
		w.warnOfSkippedHooks()
	}

	w.proposal = &source.Proposal{Prepare: w.prepare, Work: w}
	for _, site := range w.Target.Parts() {
		if err := w.on(site).complete(ctx); err != nil {
			return nil, err
		}
		w.proposal.Missing = append(w.proposal.Missing, w.on(site).missing()...)
	}

	if err := w.refuseRedraws(); err != nil {
		return nil, err
	}
	if err := w.checkRegenerated(); err != nil {
		return nil, err
	}

	w.publish()
	w.proposal.Live = w.digestOfInputs()
	return w.proposal, nil
}

// publish puts each site's part in the proposal.
func (w *work) publish() {
	w.proposal.Others = nil
	for _, site := range w.Target.Parts() {
		part := w.on(site).proposal
		for _, c := range part.Changes {
			c.Site, c.Cluster = site.Key(), cmp.Or(w.Target.Label(site), c.Cluster)
			if c.Ref.IsCloud() {
				c.Cluster = ""
			}
		}
		part.Sort()

		if site == w.Target.Home() {
			w.proposal.Part = *part
		} else {
			w.proposal.Others = append(w.proposal.Others, part)
		}
	}
}

// prepare returns the state that the engine is to start from.
func (w *work) prepare(s *checkpoint.State) *checkpoint.State {
	if w.Project {
		return s // The redirect has the same effect, and a preview can then work on the stack's own state.
	}
	s = w.hints.edit(s)
	for _, ref := range object.Sorted(w.handles) {
		s = s.With(w.handles[ref])
	}
	return s
}

// makeHandles gives each adopted release an entry. The next preview finds the resource that it belongs to.
func (w *work) makeHandles(ctx context.Context) (err error) {
	if w.Project && len(w.hints.adopted) > 0 {
		return askForImports(object.Sorted(w.hints.adopted))
	}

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
func (w *work) resources(ctx context.Context, basis source.Basis, ready *checkpoint.State) ([]*resource, error) {
	if w.Destroy {
		return w.withoutSpared(teardown(ready)), nil
	}

	rehearsing := func(site *target.Site) (*cluster.Client, relay.Policy, error) {
		jobs, err := site.View(basis.Records).State.FinishedJobs(ctx, w.key)
		return site.Client, relay.Policy{Rehearsed: w.on(site).noteRehearsal, Finished: jobs}, err
	}
	op, err := w.routed(engine.Operation{Key: w.key}, rehearsing)
	if err != nil {
		return nil, err
	}
	if !w.Project && (ready.Digest() != basis.Records.Stored || basis.Records.State.Secrets.Type == "") {
		op.Scratch = ready
	}

	previewed, outcome, err := w.run(ctx, op, func(op engine.Operation) (engine.Outcome, error) {
		return w.Engine.Preview(ctx, op, basis.Unrefreshed)
	})
	if w.previewed.hasRun {
		w.earlier = w.previewed
	}
	previewed.hasRun = true
	w.previewed = previewed
	return w.withoutSpared(collect(outcome.Steps)), err
}
