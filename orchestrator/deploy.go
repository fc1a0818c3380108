package orchestrator

import (
	"cmp"
	"context"
	"slices"

	"github.com/belay/belay/internal/journal"
	"github.com/belay/belay/internal/plan"
	"github.com/belay/belay/internal/render"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/orchestrator/result"
)

// DeployOptions tunes Deploy.
type DeployOptions struct {
	Allow Allow
	// Plan, if set, is a file that Plan saved. The deploy is refused unless it would do just that.
	// What the plan was allowed, the deploy is allowed.
	Plan string
}

// Deploy makes the cluster match the stack. A nil error means that every declared object exists and, unless its
// workload says not to wait, is ready. An apply that fails is not rolled back: the state records what it did.
func (o *Orchestrator) Deploy(ctx context.Context, options DeployOptions) (*result.Report, error) {
	return o.do(ctx, "deploy", func(ctx context.Context, r *run) error {
		if err := r.bind(ctx, options); err != nil {
			return err
		}
		workloads, err := r.prepare(ctx)
		if err != nil {
			return err
		}
		if err := r.begin(ctx, workloads); err != nil {
			return err
		}
		if saved := r.saved; saved != nil {
			if err := cmp.Or(r.stale("the workloads have", saved.Workloads, render.Digest(workloads)),
				r.stale("the state has", saved.State, r.loaded), r.stale("the cluster has", saved.Cluster, r.report.Cluster.UID)); err != nil {
				return err
			}
		}
		if err := r.checkEngine(); err != nil {
			return err
		}
		if err := r.checkPermissions(ctx, workloads, "get", "create", "patch"); err != nil {
			return err
		}
		if r.hasWorkloads() {
			err = r.deployWorkloads(ctx)
		} else {
			err = r.deployProgram(ctx)
		}
		r.summarize("%s", r.tally(true))
		return err
	})
}

func (r *run) bind(ctx context.Context, options DeployOptions) (err error) {
	if err := r.take(options.Allow); err != nil || options.Plan == "" {
		return err
	}
	if r.saved, err = r.loadPlan(ctx, options.Plan); err != nil {
		return err
	}
	given, saved := options.Allow, r.saved.Allow
	err = r.take(Allow{cmp.Or(given.MaxShrink, saved.MaxShrink), cmp.Or(given.MaxDeletes, saved.MaxDeletes),
		slices.Concat(given.Delete, saved.Delete), given.Adopt || saved.Adopt, given.ForceConflicts || saved.ForceConflicts})
	r.again = append(given.flags(), "--plan", options.Plan)
	return err
}

// prepare finds the mistakes that need neither cluster nor backend.
func (r *run) prepare(ctx context.Context) ([]*render.Workload, error) {
	if err := r.requireOwn(); err != nil {
		return nil, err
	}
	if !r.hasWorkloads() && r.options.Program == nil && r.stack.GKE == nil {
		return nil, result.Errorf(result.ReasonInput, "%s: the stack has no workloads", r.config.Where("stacks."+r.name.Stack)).
			WithHint("Add one. To remove everything that the stack has, run %s.", r.command("destroy"))
	}
	workloads, err := r.render(ctx)
	if err == nil {
		_, err = plan.Validate(workloads, false)
	}
	return workloads, err
}

func (r *run) requireOwn() error {
	if !r.stack.External {
		return nil
	}
	return result.Errorf(result.ReasonInput, "%s: the stack is external, so belay only guards it", r.config.Where("stacks."+r.name.Stack+".external")).
		WithHint("Use its owner's pulumi. To hand it over to belay, run %s, then remove external from the config.", r.command("adopt"))
}

// openApply makes everything safe for an apply to die: the stack and its cluster are on record, the state is in a
// snapshot, and the marker lists what is about to change.
func (r *run) openApply(ctx context.Context, touches []journal.Touch) error {
	r.phase("snapshot")
	if err := r.openKey(ctx); err != nil {
		return err
	}
	if r.state == nil {
		// The state is written first: a snapshot with no state beside it would read as a state that was lost.
		if err := r.setState(ctx, r.engineReady()); err != nil {
			return err
		}
		r.changedState = false
	}
	if r.stack.GKE == nil {
		if err := r.setIdentity(ctx, cmp.Or(r.report.Cluster.UID, r.identity.UID)); err != nil {
			return err
		}
	}
	if err := r.snapshot(ctx, "before "+r.report.Command); err != nil {
		return err
	}
	if err := r.setState(ctx, r.engineReady()); err != nil {
		return err
	}
	return r.setIntent(ctx, &journal.Intent{Run: r.lease.ID, Snapshot: r.snapshotID, Touches: touches})
}

// engineReady returns the state with what the engine needs to act on it: a key, the pinned provider, and API
// versions that are served.
func (r *run) engineReady() *state.State {
	next := state.New(r.name, r.key.Provider)
	if r.state != nil {
		next = r.withServedVersions().Without(func(e state.Entry) bool { return slices.Contains(r.hints.Stale, e.URN) })
		next.Secrets = r.key.Provider
	}
	if r.stack.GKE == nil && !next.HasPinned(r.name) {
		next = next.Pin(r.name)
	}
	return next
}
