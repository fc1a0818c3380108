package workload

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/belay/belay/internal/base/runlog"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/target"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/source/helm"
	"github.com/belay/belay/internal/source/render"
)

// Source is a stack's workloads. With none, it plans to delete all that the stack has.
type Source struct {
	Workloads []*render.Workload
	Choice
	Target *target.Target
	// Engine is told as soon as there is a change, since it takes longer to start than a small apply.
	Engine interface{ StandBy(context.Context) }
	// DeleteTimeout bounds the wait for each deleted object to go.
	DeleteTimeout time.Duration
	Log           runlog.Log
	// Redactor learns the values of the charts' Secrets. ChartValues is what errors are masked by, and learns what the charts
	// make of secrets.
	Redactor, ChartValues *redact.Redactor

	// Generated is what a saved plan has drawn. The salt is for a stack that has none yet. Without it, one is drawn.
	Generated plan.Generated
	// FailFast ends a wait that is stuck, and RerunFailed makes again each Job that has failed.
	FailFast, RerunFailed bool
	// Regenerate names the objects and releases whose generated values are to be drawn anew.
	Regenerate []object.Ref
	// Undo is set if the workloads are an earlier revision's.
	Undo *plan.Undo
	// Revision goes with it.
	Revision plan.Content
}

// Declares returns the releases of the selected workloads, and the objects outside them.
func (s *Source) Declares() []object.Ref {
	return Declares(slices.DeleteFunc(slices.Clone(s.Workloads), func(w *render.Workload) bool { return !s.selects(w.Name) }))
}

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

// Plan scans the cluster, renders the charts that need it, has the server try each change, and puts the changes in order.
func (s *Source) Plan(ctx context.Context, in target.Inputs) (*plan.Plan, error) {
	s.Log.Phase("scan")
	home := s.Target.Home()
	r := &round{Source: s, Inputs: in, client: home.Client, part: in.PartOn(home)}
	if err := (undoing{r}).follow(); err != nil {
		return nil, err
	}
	if err := r.scan(ctx); err != nil {
		return nil, err
	}

	s.Log.Phase("plan")
	draft, err := r.derive(ctx)
	if err != nil {
		return nil, err
	}
	if !in.OnlyShown && !draft.Empty() {
		s.Engine.StandBy(ctx)
	}
	absent, err := absentNamespaces(ctx, r.client, draft.Set)
	if err != nil {
		return nil, err
	}
	if draft.Set, err = r.schedule(draft.Set, absent, in.Finished); err != nil {
		return nil, err
	}
	if err := r.dryRun(ctx, draft, absent); err != nil {
		return nil, err
	}
	return r.plan(ctx, draft)
}

// round is the making of one plan: the declared objects beside the live ones.
type round struct {
	*Source
	target.Inputs
	declaration
	client *cluster.Client
	// part gets the inventory and the rules as they are found, and the changes last.
	part    *plan.Part
	records map[object.Ref]*helm.Records
	// unscaled holds the workloads whose autoscalers the deploy deletes.
	unscaled map[object.Ref]bool
	// moved holds the objects that an undo takes back to workloads which it does not select.
	moved map[object.Ref]bool
}

func (r *round) plan(ctx context.Context, draft plan.Draft) (_ *plan.Plan, err error) {
	part := r.part
	part.Set = draft.Set
	noteUnread(r, &part.Set)
	part.Untouched = r.untouched
	part.Expected = expectedOf(r)
	part.Jobs = watchedJobs(r)

	p := &plan.Plan{
		Parts:         []*plan.Part{part},
		Idle:          part.Empty() && !part.LacksEntries(),
		DeleteTimeout: r.DeleteTimeout,
		Missing:       part.Inventory.Missing(),
		Stale:         part.Inventory.Stale(part.Rules),
		Images:        r.imagesSeen(),
		Workloads:     slices.Sorted(maps.Keys(r.named)),
		Finished:      finishedBy(part.Set, r.units),
		Inputs:        part.Inventory.Digest(part.Rules),
		Generated:     plan.Generated{Renderings: renderingsOf(r.units), Salt: r.Generated.Salt},
	}
	if p.Edit, err = detaching(ctx, r, draft.Detached); err != nil {
		return nil, err
	}
	if p.Revision, err = revisionOf(r); err != nil {
		return nil, err
	}
	p.Operations = newOrder(r, draft, p.Revision.Workloads).graph()
	return p, nil
}
