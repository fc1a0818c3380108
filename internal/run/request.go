package run

import (
	"context"
	"math"
	"time"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/setting"
	"github.com/belay/belay/internal/model/override"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/policy"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/store"
)

// Request is what a plan, deploy, undo or destroy has been asked for, beyond its source.
type Request struct {
	Limits Limits
	// Saved, if set, is the plan that a deploy must carry out.
	Saved *SavedPlan
	// Save, if set, is the plan to save. It lacks only the digests.
	Save *SavedPlan
	// Revision describes the one that the run is to store.
	Revision store.Entry
	// Overrides, if set, is what flags have set once the run has passed the gate.
	Overrides *override.Record
	// Lasting holds those of earlier runs that nobody has asked to drop.
	Lasting []override.Line
	// KindTimeout is how long an operator gets to install a kind that a later workload uses. The default is a minute.
	KindTimeout time.Duration
	// UndoOnFailure takes a run back if it fails. It needs Revisions, as an undo does.
	UndoOnFailure bool
	Revisions     Revisions
	// Redeploy allows what a person has undone, and a commit that is older than the one deployed.
	Redeploy bool
	Checks   Checks
	// Namespaces names those that the config gives a stack that is destroyed.
	Namespaces []string
	// Removal, if set, has a destroy also remove the stack.
	Removal *Removal

	// cluster, if set, is the UID of the only one that will do.
	cluster string
	// undo is set if the source is an earlier revision.
	undo *plan.Undo
	// idleUndo, if set, is the refusal for a plan that would change nothing.
	idleUndo *fault.Error
	// destroys is set if the source declares only what is to stay.
	destroys bool
	// volumes holds those that are kept.
	volumes []plan.KeptVolume
}

func (q Request) isDeploy() bool { return q.undo == nil && !q.destroys }

func (q Request) isUndoByPerson() bool { return q.undo != nil && !q.undo.Automatic }

// Limits is what the guards allow in one run.
type Limits struct {
	// Allow has all but the budgets, which depend on the size of the stack.
	Allow           policy.Allow
	Shrink, Deletes Budget
	// ExplicitShrink is set if that budget was given for this run.
	ExplicitShrink bool
}

// Budget is a number of objects, such as "3", or a share of them, such as "20%". The caller has checked it.
type Budget string

// unlimited is the budget of a run that is meant to delete everything, or whose deletes the gate has counted already.
const unlimited Budget = "unlimited"

func (b Budget) of(size int) int {
	if b == unlimited {
		return math.MaxInt
	}
	allowed, _ := setting.Budget(b, size)
	return allowed
}

func (l Limits) forRefresh(stack stored.Stack) stored.Refresh {
	return stored.Refresh{MaxShrink: l.Shrink.of(stack.State.Units()), Explicit: l.ExplicitShrink}
}

func (l Limits) forGate(p *plan.Plan) policy.Allow {
	allow := l.Allow
	allow.MaxDeletes = l.Deletes.of(p.Whole().Size)
	return allow
}

// after returns the limits of later rounds, which remove only what the first has shown and the gate has counted.
func (l Limits) after(first *plan.Plan) Limits {
	l.Allow.Approved = first.Whole().Removals()
	l.Deletes = unlimited
	return l
}

// checkInputs refuses a run that would not start from what it was asked to.
func (q Request) checkInputs(ctx context.Context, r *Run, source Source, loaded stored.Stack) error {
	if stored.MatchCluster(q.cluster, r.Target.Proved().UID) == stored.Other {
		return fault.New(fault.NoRevision, "the last good revision was deployed to another cluster than this one").
			WithHint("To deploy it here all the same, name it with --to. %s lists the revisions.", fault.Run("history"))
	}
	return q.Saved.checkInputs(ctx, r, source, loaded)
}
