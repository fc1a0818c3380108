package program

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/cluster/observe"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
)

// findSuperseded returns the adoptions that need a replacement, by URN. The engine has no entry for their objects, so it would
// only apply the new one over the old.
func (w *clusterWork) findSuperseded(ctx context.Context) (map[string]*plan.Change, error) {
	superseded := map[string]*plan.Change{}
	dryRun := observe.DryRun{Client: w.cluster.Client, Inventory: w.part.Inventory}
	for _, t := range w.trials {
		c := t.change
		if t.whole == nil || c.IsPatch() {
			continue
		}

		forcing, err := dryRun.Immutable(ctx, t.whole, t.managers[0])
		if err != nil {
			return nil, err
		}
		if len(forcing) > 0 {
			c.Diff.Forcing = forcing
			superseded[c.Origin.URN] = c
		}
	}
	return superseded, nil
}

// dropHandles has an object applied afresh that an earlier run has left with only a handle, unless it is to be replaced. The
// provider would compare the program's inputs with none, and replace the object for each field that cannot change.
func (w *clusterWork) dropHandles(shown hints) {
	byURN := map[string]*resource{}
	for _, r := range w.resources {
		byURN[r.urn] = r
	}

	for urn, former := range shown.aliases {
		old := byURN[former].old
		isHandle := former == w.Name.URN(byURN[former].token, old.ref.ID()) && old.isStub()
		isReplaced := shown.superseded[urn] != nil || w.hints.superseded[urn] != nil
		isLeftAsHandle := isHandle && !isReplaced
		if isLeftAsHandle && !byURN[urn].new.isStub() {
			delete(shown.aliases, urn)
			shown.stale[old.key] = true
		}
	}
}

// isStub reports whether an object's inputs do no more than name it.
func (s *side) isStub() bool {
	return s.ref.IsObject() && len(plan.ConfidentialFields(s.shown)) == 0
}

// makeHandles gives an entry to each adopted release, and to each object that is adopted by replacing it. The next preview finds
// the resource that it belongs to.
func (w *work) makeHandles(ctx context.Context) (err error) {
	if w.Project && len(w.hints.adopted) > 0 {
		return askForImports(object.Sorted(w.hints.adopted))
	}
	if w.Project && len(w.hints.superseded) > 0 {
		return refuseSuperseded(w.hints.superseded)
	}

	for ref := range w.hints.adopted {
		if w.handles[ref], err = w.Name.Handle(ctx, w.key, ref, "v3", ""); err != nil {
			return err
		}
	}
	entries := w.Stack.State.Resources()
	for _, c := range w.hints.superseded {
		if _, hasEntry := entries[c.Ref]; hasEntry {
			continue
		}
		handle, err := w.Name.Handle(ctx, w.key, c.Ref, c.Version, object.UID(c.Live))
		if err != nil {
			return err
		}
		w.handles[c.Ref] = handle.Hiding(plan.ConfidentialFields(c.Live))
	}
	return nil
}

// refuseSuperseded is for a project, whose state takes no entry that Pulumi has not made.
func refuseSuperseded(superseded map[string]*plan.Change) error {
	var lines []string
	for _, urn := range slices.Sorted(maps.Keys(superseded)) {
		c := superseded[urn]
		lines = append(lines, fmt.Sprintf("%s: %s", c.Ref, strings.Join(c.Diff.Forcing, ", ")))
	}
	return fault.New(fault.NotOwned, "these objects exist, the stack has no entry for them, and the program gives other values to "+
		"fields that cannot change:%s", text.Bullets(lines)).
		WithHint("Give those fields their live values in the program, or delete the objects. Then run %s.", fault.Retry())
}
