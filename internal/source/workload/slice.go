package workload

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/pulumi/inline"
)

// foundation is the stage that goes first. No workload can have this name.
const foundation = "(namespaces and CRDs)"

// definitionTime bounds the wait for a CustomResourceDefinition to be established.
const definitionTime = time.Minute

// sliceOf returns the state that the engine starts from to delete and replace objects, and the URNs to replace.
// An update needs no entry, since the provider's create is an upsert.
func (w *work) sliceOf(ctx context.Context, key *seal.Key, removals []*plan.Change) (*checkpoint.State, []string, error) {
	var kept []checkpoint.Entry
	var replace []string
	waves := map[int][]checkpoint.Entry{}
	for _, c := range removals {
		handle, err := w.Name.Handle(ctx, key, c.Ref, w.versionAfter(c), "")
		if err != nil {
			return nil, nil, err
		}
		if c.Op == plan.Delete {
			waves[w.waveOf(c)] = append(waves[w.waveOf(c)], handle)
		} else {
			kept, replace = append(kept, handle), append(replace, handle.URN)
		}
	}

	var ordered [][]checkpoint.Entry
	for _, n := range slices.Sorted(maps.Keys(waves)) {
		ordered = append(ordered, waves[n])
	}
	return checkpoint.New(w.Name, key.Provider).Pin(w.Name).With(kept...).InWaves(w.Name, ordered), replace, nil
}

// versionAfter returns a version at which an object can be deleted once its definition is as declared.
func (w *work) versionAfter(c *plan.Change) string {
	crd := w.catalog.Defined[c.Ref.GroupKind()]
	if c.Op != plan.Delete || crd == nil || !w.set.Writes(object.RefOf(crd)) {
		return c.Version
	}
	return cmp.Or(servedVersion(crd, c.Version), c.Version)
}

// stages returns the work in the order of dependsOn.
func (w *work) stages() []*inline.Stage {
	var first []*plan.Change
	applies, releases := map[*unit][]*plan.Change{}, map[*unit]*plan.Change{}
	for _, c := range w.now {
		switch u := w.unitOf(c); {
		case u != nil && c.Ref.IsRelease():
			releases[u] = c
		case u == nil || !c.ByEngine():
		case isFoundation(c):
			first = append(first, c)
		default:
			applies[u] = append(applies[u], c)
		}
	}

	stages := []*inline.Stage{{Name: foundation, Steps: []inline.Step{w.step(first)}}}
	for _, u := range w.units {
		after := slices.DeleteFunc(slices.Clone(u.DependsOn), func(name string) bool {
			return !slices.Contains(w.units, w.named[name]) // It has been set aside.
		})
		stage := &inline.Stage{Name: u.Name, After: append(after, foundation)}
		if releases[u] != nil {
			stage.Steps, stage.Whole = w.releaseSteps(u, releases[u], applies[u]), true
		} else {
			stage.Steps = w.tiers(u, applies[u])
		}
		stages = append(stages, stage)
	}
	return stages
}

// isFoundation holds back a chart's definitions and its changes to a namespace, since those come after its hooks.
func isFoundation(c *plan.Change) bool {
	if c.InRelease() {
		return c.IsMember() && c.Ref.IsNamespace() && c.Op == plan.Create
	}
	return plan.Tier(c.Ref) == 0
}

func (w *work) tiers(u *unit, changes []*plan.Change) []inline.Step {
	var tiers [plan.Tiers][]*plan.Change
	for _, c := range changes {
		tiers[plan.Tier(c.Ref)] = append(tiers[plan.Tier(c.Ref)], c)
	}

	var steps []inline.Step
	for _, tier := range tiers {
		steps = append(steps, w.step(tier))
	}
	return append(steps, inline.Step{Then: func(ctx context.Context) error { return w.await(ctx, u, nil) }})
}

func (w *work) step(changes []*plan.Change) inline.Step {
	step := inline.Step{Then: func(ctx context.Context) error { return w.awaitDefinitions(ctx, changes) }}
	for _, c := range changes {
		step.Resources = append(step.Resources, w.resource(c))
	}
	return step
}

// awaitDefinitions returns once the cluster serves the kinds that some changes define.
func (w *work) awaitDefinitions(ctx context.Context, changes []*plan.Change) error {
	var definitions []*object.Object
	for _, c := range changes {
		if c.Ref.IsCRD() {
			definitions = append(definitions, c.Declared)
		}
	}
	return w.client.AwaitServed(ctx, definitions, definitionTime)
}
