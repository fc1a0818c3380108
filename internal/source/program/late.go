package program

import (
	"context"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/belay/belay/internal/cluster/target"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/pulumi/adapter"
	"github.com/belay/belay/internal/pulumi/relay"
)

// lateGate takes what no preview foresaw to the gate, as it comes.
type lateGate struct {
	*clusterWork
	*begun
	gateway target.Gateway
	watch   *watch
}

func (g *lateGate) policy() relay.Policy {
	policy := relay.Policy{Manager: g.mark.Manager, Inspect: g.inspect, Patch: g.admitPatch, Edit: g.edit}
	policy.NoSchema = !g.Project && g.part.Empty() // The preview has validated it all.
	if g.Project {
		policy.Patch = g.admitApply
	}
	if g.Timeout > 0 || g.FailFast {
		policy.BeforeRead = g.refuseLateRead
	}
	policy.Secrecy = map[object.Ref]relay.Secrecy{}
	for _, r := range g.resources {
		if r.new != nil && g.previewed.declared[r.urn].inputs.ContainsSecrets() {
			policy.Secrecy[r.new.ref] = relay.NoCopies
		}
	}

	policy = adapter.GuardDeletes(policy, g.gateway, g.next)
	removals := g.part.Removals()
	guard := policy.BeforeDelete
	policy.BeforeDelete = func(ctx context.Context, ref object.Ref) error {
		if _, isPlanned := removals[ref]; !isPlanned && g.part.Inventory.Entries[ref].Claims() {
			if err := g.admitIfReplaced(ctx, ref); err != nil {
				return g.gateway.Fail(err)
			}
		}
		return guard(ctx, ref)
	}
	return policy
}

// admitIfReplaced leaves any other delete for the permit to refuse.
func (g *lateGate) admitIfReplaced(ctx context.Context, ref object.Ref) error {
	step, found := g.await(ctx, ref, isDelete)
	if !found || step.Op != apitype.OpDeleteReplaced {
		return nil
	}
	var forcing []string
	for _, r := range g.resources {
		if r.urn == step.URN {
			forcing = r.keys
		}
	}
	return admitReplacement(ctx, g.gateway, g.part.Inventory.Entries[ref], g.part.Inventory, step.URN, forcing)
}

// admitReplacement takes one that no preview foresaw to the gate. urn is the resource's in the program.
func admitReplacement(
	ctx context.Context, gateway target.Gateway, entry checkpoint.Entry, inv inventory.Inventory, urn string, forcing []string,
) error {
	c := plan.Removal(entry, inv)
	if c.Action != plan.Delete {
		return nil
	}

	c.Action = plan.Replace
	c.Origin.URN = urn
	c.Diff.Forcing = forcing
	plan.Set{Changes: []*plan.Change{c}}.ExemptSuperseded(nil)
	return gateway.Admit(ctx, nil, c)
}

// inspect has the server try an apply that is about to go by force, since its values may not have been known, and others may
// have written since the plan. The fields that others are left to set get their live values.
func (g *lateGate) inspect(ctx context.Context, ref object.Ref, manager string, sent *object.Object) (edited bool, _ error) {
	c := g.forcedUpdate(ref, manager, sent)
	if c == nil {
		return false, nil
	}

	client := g.gateway.Client()
	attempt := trial{change: c, sent: sent, managers: append([]string{manager}, managersOf(ref, g.part.Inventory, g.part.Rules)...)}
	if err := g.findConflicts(ctx, client, attempt); err != nil || len(c.Conflicts) == 0 {
		return false, err
	}

	live, err := client.Get(ctx, ref, c.Version)
	if live == nil {
		return false, err
	}
	yielded := yieldedBy(withoutProgramsOwn(g.part.Rules), sent, live)
	object.Overwrite(sent.Object, ref, yielded)
	attempt.sent = g.part.Rules.Yield(sent, live)
	if err := g.findConflicts(ctx, client, attempt); err != nil {
		return false, err
	}

	if slices.ContainsFunc(c.Conflicts, plan.Conflict.Counts) {
		err = g.gateway.Admit(ctx, nil, c)
	}
	if err != nil {
		return false, g.gateway.Fail(err, ref)
	}
	return len(yielded) > 0, nil
}

// forcedUpdate returns a change for the apply of one of the program's own objects that exists. It returns nil for any other
// apply, and for one that the program asks to force.
func (g *lateGate) forcedUpdate(ref object.Ref, manager string, sent *object.Object) *plan.Change {
	inv := g.part.Inventory
	switch {
	case inv.Live[ref] == nil, asksForForce(sent), g.previewed.forced[inv.Entries[ref].URN]:
		return nil
	case !g.Project && manager != g.mark.Manager:
		return nil // It is a patch.
	}

	update := &plan.Change{Action: plan.Update, Ref: ref, Version: sent.GroupVersionKind().Version, Live: inv.Live[ref]}
	update.Owner = inv.Owner(ref)
	isPlanned := false
	for _, c := range g.part.Changes {
		switch {
		case c.Ref != ref:
		case c.IsPatch() && g.Project, c.Removes(), c.Is(plan.Forced):
			return nil
		default:
			isPlanned = true
		}
	}
	if g.Project && !isPlanned {
		return nil // That goes without force.
	}
	return update
}

// yieldedBy returns the live values of the fields in which an object differs, and that are left to others.
func yieldedBy(rules diff.Rules, o, live *object.Object) []object.Field {
	var fields []object.Field
	for _, d := range diff.Compare(o, live) {
		if d.Live != nil && rules.Yields(live, d) {
			fields = append(fields, object.Field{Path: d.Path, Value: d.Live})
		}
	}
	return fields
}

// admitApply is for a project, whose field managers do not tell a patch from an object's own apply. Only the latter has
// had its conflicts judged, and goes by force.
func (g *lateGate) admitApply(ctx context.Context, ref object.Ref, sent *object.Object) (force bool) {
	isPlanned := false
	for _, c := range g.part.Changes {
		mayBeOfIt := c.Ref == ref || c.Ref.Name == object.UnknownName
		patchesKind := c.IsPatch() && c.Ref.GroupKind() == ref.GroupKind()
		if patchesKind && mayBeOfIt {
			return g.admitPatch(ctx, ref, sent)
		}
		isPlanned = isPlanned || c.Ref == ref
	}
	if isPlanned {
		return true
	}

	// An object whose name no preview knew has its own apply first.
	isMadeAlready := g.gateway.Client().Traffic.Answer(ref) != nil
	step, found := g.await(ctx, ref, func(step apitype.StepEventMetadata) bool { return isPatch(step) || !isMadeAlready })
	if found && isPatch(step) {
		return g.admitPatch(ctx, ref, sent)
	}
	return g.ForceConflicts || asksForForce(sent)
}

// admitPatch leaves a conflict that the gate has not seen for the server to refuse.
func (g *lateGate) admitPatch(ctx context.Context, ref object.Ref, sent *object.Object) (force bool) {
	force = g.ForceConflicts || asksForForce(sent)
	isPlanned := false
	for _, c := range g.part.Changes {
		if c.Ref != ref {
			continue
		}
		isPlanned = true
		if c.IsPatch() && c.Is(plan.Forced) {
			force = true
		}
	}
	if isPlanned {
		return force
	}

	if _, found := g.await(ctx, ref, isPatch); found {
		patch := &plan.Change{Action: plan.Update, Ref: ref, Origin: plan.Origin{Role: plan.Patched}}
		_ = g.gateway.Admit(ctx, nil, patch) // If the gate refuses, so does the permit.
	}
	return force
}
