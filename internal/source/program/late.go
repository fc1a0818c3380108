package program

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/internal/cluster/observe"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/pulumi/relay"
	"github.com/belay/belay/internal/source"
)

// eventTime bounds the wait for the engine to say which step a request belongs to. It has sent the event first.
const eventTime = 10 * time.Second

// lateGate gates the replacements and patches that no preview foresaw, as they come.
type lateGate struct {
	*siteWork
	*begun
	means    source.Means
	failures *source.Failures
}

// begun holds the steps that the engine has begun, by the objects that they concern.
type begun struct {
	mu    sync.Mutex
	steps map[object.Ref][]apitype.StepEventMetadata
}

func (b *begun) add(step apitype.StepEventMetadata) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, s := range []*side{sideOf(step.Old), sideOf(step.New)} {
		if s != nil && step.Op != apitype.OpSame {
			b.steps[s.ref] = append(b.steps[s.ref], step)
		}
	}
}

// await returns the first step on an object that is of the wanted sort. It returns false if the engine begins none.
func (b *begun) await(
	ctx context.Context, ref object.Ref, wanted func(apitype.StepEventMetadata) bool,
) (step apitype.StepEventMetadata, found bool) {
	err := wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, eventTime, true, func(context.Context) (bool, error) {
		b.mu.Lock()
		defer b.mu.Unlock()
		i := slices.IndexFunc(b.steps[ref], wanted)
		if i >= 0 {
			step = b.steps[ref][i]
		}
		return i >= 0, nil
	})
	return step, err == nil
}

func (g *lateGate) steer(policy relay.Policy) relay.Policy {
	rehearse, removals := policy.BeforeDelete, g.proposal.Removals()
	policy.BeforeDelete = func(ctx context.Context, ref object.Ref) error {
		if _, planned := removals[ref]; planned || !g.proposal.Inventory.Entries[ref].Claims() {
			return rehearse(ctx, ref)
		}
		return g.failures.Add(g.admitReplacement(ctx, ref))
	}
	policy.Manager, policy.Patch = g.mark.Manager, g.admitPatch
	policy.Edit = g.edit
	if g.Project {
		policy.Patch = g.admitApply
	}
	return policy
}

// admitReplacement leaves any other delete for the permit to refuse.
func (g *lateGate) admitReplacement(ctx context.Context, ref object.Ref) error {
	step, found := g.await(ctx, ref, func(step apitype.StepEventMetadata) bool {
		return step.Op == apitype.OpDelete || step.Op == apitype.OpDeleteReplaced
	})
	inv := g.proposal.Inventory
	c := plan.Removal(inv.Entries[ref], inv)
	if !found || step.Op != apitype.OpDeleteReplaced || c.Op != plan.Delete {
		return nil
	}

	c.Op, c.URN, c.Uncounted = plan.Replace, step.URN, sideOf(step.Old).isGeneratedConfig()
	alone := plan.Set{Changes: []*plan.Change{c}, Declared: g.proposal.Declared}
	if err := observe.Cascade(ctx, g.means.Client, alone, inv, g.Log); err != nil {
		return err
	}
	if objection := g.means.Permit.Extend(c); objection != nil {
		return objection.Refusal()
	}
	return nil
}

// admitApply is for a project, whose field managers do not tell a patch from an object's own apply. Only the latter has
// had its conflicts judged, and goes by force.
func (g *lateGate) admitApply(ctx context.Context, ref object.Ref, sent *object.Object) (force bool) {
	planned := false
	for _, c := range g.proposal.Changes {
		if c.Patch && c.Ref.GroupKind() == ref.GroupKind() && (c.Ref == ref || c.Ref.Name == object.UnknownName) {
			return g.admitPatch(ctx, ref, sent)
		}
		planned = planned || c.Ref == ref
	}
	if planned {
		return true
	}

	step, found := g.await(ctx, ref, func(apitype.StepEventMetadata) bool { return true })
	if found && checkpoint.IsPatch(step.Type) {
		return g.admitPatch(ctx, ref, sent)
	}
	return g.ForceConflicts || asksForForce(sent)
}

// admitPatch leaves a conflict that the gate has not seen for the server to refuse.
func (g *lateGate) admitPatch(ctx context.Context, ref object.Ref, sent *object.Object) (force bool) {
	force = g.ForceConflicts || asksForForce(sent)
	planned := false
	for _, c := range g.proposal.Changes {
		if c.Ref == ref {
			planned, force = true, force || c.Patch && c.Force
		}
	}
	if planned {
		return force
	}

	if _, found := g.await(ctx, ref, func(step apitype.StepEventMetadata) bool { return checkpoint.IsPatch(step.Type) }); found {
		patch := &plan.Change{Op: plan.Update, Ref: ref, Apply: plan.Apply{Patch: true}}
		patch.Owner = inventory.Owner{Whose: inventory.SomeoneElses}
		_ = g.means.Permit.Extend(patch) // If the gate objects, the permit refuses the request.
	}
	return force
}

func asksForForce(o *object.Object) bool {
	return object.String(o, "metadata", "annotations", "pulumi.com/patchForce") == "true"
}
