package program

import (
	"context"
	"slices"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	pulumi "github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/pulumi/engine"
)

// needsEnginesPlan reports whether only the engine's saved plan can hold the update to the preview. That also stops good updates,
// as one with a resource that is made inside an apply, so it is the last resort.
func (w *work) needsEnginesPlan() bool {
	isOnNoCluster := w.Target.Client() == nil && !w.Project
	if isOnNoCluster {
		return true
	}
	return slices.ContainsFunc(checkpoint.Select(w.Stack.State, checkpoint.Entry.IsInCloud), func(e checkpoint.Entry) bool {
		provider := pulumi.URN(e.ProviderURN())
		isShimmed := provider.IsValid() && w.previewed.outcome.Shimmed[string(provider.Type())]
		return w.Saved || !isShimmed
	})
}

// cloudGate lets another cloud's resource go only if the plan has it go, or if the gate passes its replacement now.
type cloudGate struct {
	*update
	*begun

	mu sync.Mutex
	// admitted holds the keys of the entries that may go.
	admitted map[string]bool
}

func newCloudGate(u *update, steps *begun) *cloudGate {
	g := &cloudGate{update: u, begun: steps, admitted: map[string]bool{}}
	for _, r := range g.home().resources {
		if r.op == apitype.OpDelete || r.op == apitype.OpReplace {
			g.admitted[r.old.key] = true
		}
	}
	return g
}

func (g *cloudGate) home() *clusterWork { return g.on(g.Target.Home()) }

func (g *cloudGate) admit(ctx context.Context, removal engine.Removal) error {
	g.mu.Lock()
	defer g.mu.Unlock()

	entry, isOwn := g.entryOf(removal)
	if !isOwn || g.admitted[entry.Key()] {
		return nil
	}
	if len(removal.Forcing) == 0 && !g.isReplaced(ctx, entry) {
		return fault.New(fault.StalePlan, "the engine tried to delete %s, which is not in the plan, and belay blocked that", entry.Ref).
			WithHint("The program has done what its preview did not show. See what it does now with %s.", fault.Run("plan"))
	}

	replacement := plan.Removal(entry, g.home().part.Inventory)
	if replacement.Action != plan.Delete {
		return nil // It is retained.
	}
	replacement.Action = plan.Replace
	replacement.Origin.URN = removal.URN
	replacement.Diff.Forcing = removal.Forcing

	gateway, err := g.execution.On(g.Target.Home())
	if err != nil {
		return err
	}
	if err := gateway.Admit(ctx, nil, replacement); err != nil {
		return gateway.Fail(err, entry.Ref)
	}
	g.admitted[entry.Key()] = true
	return nil
}

// entryOf returns false for a resource that the stack has not had, as one of another stack that the program deploys itself.
func (g *cloudGate) entryOf(removal engine.Removal) (checkpoint.Entry, bool) {
	keys := []string{checkpoint.KeyOf(removal.URN, removal.ID)}
	for _, r := range g.home().resources {
		if r.urn == removal.URN && r.old != nil {
			keys = append(keys, r.old.key) // It may have an alias, or an ID that the engine hands on in another form.
		}
	}

	entries := checkpoint.Select(g.stack.State, checkpoint.Entry.IsInCloud)
	for _, key := range keys {
		if i := slices.IndexFunc(entries, func(e checkpoint.Entry) bool { return e.Key() == key }); i >= 0 {
			return entries[i], true
		}
	}
	return checkpoint.Entry{}, false
}

// isReplaced is for a replacement that an option forces, and not the provider.
func (g *cloudGate) isReplaced(ctx context.Context, entry checkpoint.Entry) bool {
	step, found := g.await(ctx, entry.Ref, isDelete)
	return found && step.Op == apitype.OpDeleteReplaced
}

func isDelete(step apitype.StepEventMetadata) bool {
	return step.Op == apitype.OpDelete || step.Op == apitype.OpDeleteReplaced
}
