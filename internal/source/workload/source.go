// Package workload is the source for manifests, kustomizations and Helm charts.
//
// It plans by itself, from a scan and dry runs. The engine then gets only a slice: the objects to apply, and state
// entries for nothing but what is to be deleted or replaced. A chart's objects go the same way as any other;
// belay itself runs its hooks and writes Helm's record.
package workload

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/belay/belay/internal/base/runlog"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/pulumi/engine"
	"github.com/belay/belay/internal/source"
	"github.com/belay/belay/internal/source/render"
)

// Source is a stack's workloads. With none, it proposes to delete all that the stack has.
type Source struct {
	Workloads []*render.Workload
	Name      checkpoint.Name
	Engine    engine.Runner
	// DeleteTimeout bounds the wait for each deleted object to go.
	DeleteTimeout time.Duration
	Redactor      *redact.Redactor
	Log           runlog.Log
	// Planning is set if the proposal is only to be shown.
	Planning bool
	// Planned holds the renderings of a saved plan, by release.
	Planned map[string]json.RawMessage
	Choice
	// Salt is the key of the checksums, for a stack that has none yet. Without it, one is drawn.
	Salt string
	// FailFast ends a wait that is stuck, and RerunFailed makes again each Job that has failed.
	FailFast, RerunFailed bool
	// Regenerate names the objects and releases whose generated values are to be drawn anew.
	Regenerate []object.Ref
	// ChartValues is what errors are masked by. It learns what the charts make of secrets.
	ChartValues *redact.Redactor
	// Undo is set if the workloads are an earlier revision's.
	Undo *Undo

	// applied holds the workloads that an earlier round of this run has finished.
	applied map[string]bool
}

// Declares returns the releases, and the objects outside them.
func (s *Source) Declares() []object.Ref { return Declares(s.Workloads) }

// Declares returns the releases of some workloads, and the objects outside them.
func Declares(workloads []*render.Workload) []object.Ref {
	var refs []object.Ref
	for _, w := range workloads {
		if w.Chart != nil {
			refs = append(refs, w.Chart.Ref)
		}
		for _, o := range w.Objects {
			ref := object.RefOf(o.Object)
			ref.Namespace = cmp.Or(ref.Namespace, w.Namespace)
			refs = append(refs, ref)
		}
	}
	return refs
}

// Digest identifies the files, charts and values.
func (s *Source) Digest() string { return render.Digest(s.Workloads) }

// ProposesFromState is false: the proposal rests on a scan.
func (s *Source) ProposesFromState() bool { return false }

// Propose scans the cluster, renders the charts that need it, and has the server try each change.
func (s *Source) Propose(ctx context.Context, basis source.Basis) (*source.Proposal, error) {
	s.Log.Phase("scan")
	survey, err := s.survey(ctx, basis)
	if err != nil {
		return nil, err
	}

	s.Log.Phase("plan")
	set, err := survey.derive(ctx, basis.Client, s.completed(survey.forChanges()))
	if err != nil {
		return nil, err
	}
	if !s.Planning && !set.Empty() {
		s.Engine.StandBy(ctx)
	}

	absent, err := absentNamespaces(ctx, basis.Client, set)
	if err != nil {
		return nil, err
	}
	if set, err = survey.schedule(set, absent, s.applied); err != nil {
		return nil, err
	}
	r := rehearsal{client: basis.Client, inv: survey.inv, rules: survey.rules, log: s.Log, planning: s.Planning}
	if err := survey.rehearse(ctx, r, set, absent); err != nil {
		return nil, err
	}

	work := newWork(s, survey, set)
	proposal := &source.Proposal{Part: source.Part{Set: set, Inventory: survey.inv, Rules: survey.rules}, Idle: work.idle(),
		Missing: survey.inv.Missing(), Stale: survey.inv.Stale(survey.rules), Live: survey.inv.Digest(survey.rules),
		Renderings: survey.renderings(), Salt: s.Salt, Work: work, Content: work}
	if s.Undo != nil {
		proposal.Review = func() bool { return s.reviewUndo(set) }
	}
	return proposal, nil
}

// completed adds to a declaration what the run as a whole has been asked for.
func (s *Source) completed(declared plan.Declaration) plan.Declaration {
	declared.RerunFailed = s.RerunFailed
	if s.Undo != nil {
		declared.Undo = &s.Undo.Undo
	}
	return declared
}
