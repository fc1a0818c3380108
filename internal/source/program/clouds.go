package program

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	pulumi "github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/cloud"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/pulumi/journal"
)

// refuseUnguarded is for a provider of which belay would see no step: neither in the engine's journal, nor through a shim.
func (w cloudWork) refuseUnguarded() error {
	why := w.Engine.Runner.WhyNotServed()
	if why == "" || w.Destroy {
		return nil
	}

	for _, e := range checkpoint.Select(w.Stack.State, checkpoint.Entry.IsInCloud) {
		provider := pulumi.URN(e.ProviderURN())
		hasNoShim := provider.IsValid() && !w.previewed.outcome.Shimmed[string(provider.Type())]
		if hasNoShim && e.ViewOf == "" {
			return fault.New(fault.ForeignProvider, "belay cannot guard %s, which starts from a path or from its source, since %s",
				cloud.ProviderName(e.ProviderURN()), why).
				WithHint("Put an executable that starts it on PATH, as pulumi-resource-%s, and take its path out of Pulumi.yaml. "+
					"Then run %s.", provider.Type().Name(), fault.Retry())
		}
	}
	return nil
}

// cloudGate is the permit for other clouds' resources. It is a journal.Guard.
type cloudGate struct {
	*update
	steps *begun
	*twins

	// entries holds those that it guards, by key, and shown what the preview has shown of each resource, by URN.
	entries map[string]checkpoint.Entry
	shown   map[string]*resource

	mu sync.Mutex
	// admitted holds the keys of the entries that may go.
	admitted map[string]bool
}

func newCloudGate(u *update, steps *begun) *cloudGate {
	g := &cloudGate{update: u, steps: steps, entries: map[string]checkpoint.Entry{}, shown: map[string]*resource{},
		admitted: map[string]bool{}}

	// With no cluster there is no transport for a permit either.
	isOnNoCluster := u.Target.Client() == nil && !u.Project
	for _, e := range checkpoint.Select(u.stack.State, checkpoint.Entry.IsResource) {
		escapesTransport := isOnNoCluster && !e.External
		if e.IsInCloud() || escapesTransport {
			g.entries[e.Key()] = e
		}
	}

	going := map[string]int{}
	for _, r := range g.home().resources {
		if r.op == apitype.OpDelete || r.op == apitype.OpReplace {
			g.admitted[r.old.key] = true
			going[r.old.key]++
		}
		if r.new != nil {
			g.shown[r.urn] = r
		}
	}
	g.twins = newTwins(u.stack, going)
	g.isUnread = u.SkipsClouds
	return g
}

func (g *cloudGate) home() *clusterWork { return g.on(g.Target.Home()) }

// Admit lets a resource go only if the plan has it go, and nothing else stands for it.
func (g *cloudGate) Admit(ctx context.Context, step journal.Step) error {
	g.mu.Lock()
	defer g.mu.Unlock()

	if err := g.watch.stuck(); err != nil {
		return err
	}
	entry, isGuarded := g.entryOf(step)
	switch {
	case step.Type == checkpoint.OpDeleting && g.isOnlyMade(step):
		return notInPlan("delete", object.Ref{Kind: string(pulumi.URN(step.URN).Type().Name()), Name: checkpoint.NameOf(step.URN)})
	case step.Type == checkpoint.OpCreating && !isGuarded:
		return g.admitNew(step)
	case !isGuarded:
		return nil
	case step.Type == checkpoint.OpUpdating:
		return g.admitUpdate(step, entry)
	case step.Type == checkpoint.OpReading, entry.RetainOnDelete, entry.PendingReplacement:
		return nil // Nothing is deleted for it.
	}

	if !g.admitted[entry.Key()] {
		if err := g.admitUnplanned(ctx, step, entry); err != nil {
			return err
		}
		g.admitted[entry.Key()] = true
	}
	if step.Type != checkpoint.OpDeleting || len(step.Forcing) > 0 {
		return nil
	}
	return g.retainIfInUse(ctx, entry)
}

// isOnlyMade reports whether a step is on a resource that this run has made, and that has the place of no earlier one.
func (g *cloudGate) isOnlyMade(step journal.Step) bool {
	_, wasThere := g.entries[checkpoint.KeyOf(step.URN, step.ID)]
	return !wasThere && g.hasMade(step.URN, step.ID)
}

// entryOf returns the entry that a step starts from. For a create, that is the one which it replaces.
func (g *cloudGate) entryOf(step journal.Step) (checkpoint.Entry, bool) {
	if entry, found := g.entries[checkpoint.KeyOf(step.URN, step.ID)]; found {
		return entry, true
	}
	if r := g.shown[step.URN]; r != nil && r.old != nil {
		entry, found := g.entries[r.old.key] // It may have an alias, or an ID that the engine hands on in another form.
		return entry, found
	}
	return checkpoint.Entry{}, false
}

// admitNew refuses under a saved plan what the transform does for a program that has one.
func (g *cloudGate) admitNew(step journal.Step) error {
	isHeldByGate := g.Saved && g.Cluster == nil
	if isHeldByGate && g.shown[step.URN] == nil {
		return unshown(checkpoint.NameOf(step.URN))
	}
	return nil
}

func (g *cloudGate) admitUpdate(step journal.Step, entry checkpoint.Entry) error {
	r := g.shown[step.URN]
	wasToStay := r != nil && !r.changes()
	if g.Saved && wasToStay {
		return notInPlan("update", entry.Ref)
	}
	return nil
}

// admitUnplanned takes a replacement to the gate, if the plan had an update whose values were not all known.
func (g *cloudGate) admitUnplanned(ctx context.Context, step journal.Step, entry checkpoint.Entry) error {
	if !g.isReplacement(ctx, step, entry) {
		return notInPlan("delete", entry.Ref)
	}
	r := g.shown[step.URN]
	hadUnknowns := r != nil && r.changes() && strings.Contains(fmt.Sprint(r.new.shown.Object), object.UnknownName)
	if g.Saved || !hadUnknowns {
		return notInPlan("replace", entry.Ref)
	}

	gateway, err := g.execution.On(g.Target.Home())
	if err != nil {
		return err
	}
	if err := admitReplacement(ctx, gateway, entry, g.home().part.Inventory, step.URN, step.Forcing); err != nil {
		return gateway.Fail(err, entry.Ref)
	}
	return nil
}

// isReplacement asks the engine's events about a delete, which may come before the create.
func (g *cloudGate) isReplacement(ctx context.Context, step journal.Step, entry checkpoint.Entry) bool {
	if step.Type != checkpoint.OpDeleting || len(step.Forcing) > 0 {
		return true
	}
	told, found := g.steps.await(ctx, entry.Ref, isDelete)
	return found && told.Op == apitype.OpDeleteReplaced
}

func notInPlan(verb string, ref object.Ref) error {
	return fault.New(fault.StalePlan, "the engine tried to %s %s, which is not in the plan, and belay blocked that", verb, ref).
		WithHint("The program has done what its preview did not show. See what it does now with %s.", fault.Run("plan"))
}

func isDelete(step apitype.StepEventMetadata) bool {
	return step.Op == apitype.OpDelete || step.Op == apitype.OpDeleteReplaced
}
