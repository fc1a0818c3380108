package workload

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/belay/belay/internal/change"
	"github.com/belay/belay/internal/helm"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/plan"
	"github.com/belay/belay/internal/relay"
	"github.com/belay/belay/internal/seal"
	"github.com/belay/belay/internal/source"
	"github.com/belay/belay/internal/state"
)

// foundation is the stage that goes first. No workload can have this name.
const foundation = "(namespaces and CRDs)"

// definitionTime bounds the wait for a CustomResourceDefinition to be established.
const definitionTime = time.Minute

// sliceOf returns the state that the engine starts from, and the URNs to replace. The engine cannot delete what it
// has no entry for.
func (w *work) sliceOf(ctx context.Context, key *seal.Key) (*state.State, []string, error) {
	var kept []state.Entry
	var replace []string
	waves := map[int][]state.Entry{}
	for _, c := range w.now {
		if !w.needsEntry(c) {
			continue
		}
		handle, err := w.Name.Handle(ctx, key, c.Ref, c.Version, "")
		if err != nil {
			return nil, nil, err
		}

		switch c.Op {
		case change.Delete:
			n := max(w.inv.Baseline.Items[c.Ref].Wave, change.Wave(c.Ref, 0))
			waves[n] = append(waves[n], handle)
		case change.Replace:
			kept, replace = append(kept, handle), append(replace, handle.URN)
		default:
			kept = append(kept, handle)
		}
	}

	var ordered [][]state.Entry
	for _, n := range slices.Sorted(maps.Keys(waves)) {
		ordered = append(ordered, waves[n])
	}
	return state.New(w.Name, key.Provider).Pin(w.Name).With(kept...).InWaves(w.Name, ordered), replace, nil
}

// needsEntry is false for the update of an object, since the provider's create is an upsert.
func (w *work) needsEntry(c *change.Change) bool {
	if c.Removes() {
		return !c.InRelease()
	}
	return c.Writes() && w.inv.Releases[c.Ref].Upgradable
}

// policy binds what the engine sends to what was planned.
func (w *work) policy() relay.Policy {
	policy := relay.Policy{Exact: map[object.Ref]relay.Apply{}}
	for _, c := range w.now {
		if c.Sent == nil || c.InRelease() {
			continue
		}

		sent := w.forProvider(c)
		if c.Live != nil && c.Op != change.Replace {
			sent.SetUID(c.Live.GetUID()) // So that an update cannot land on another object of the name.
		}
		policy.Exact[c.Ref] = relay.Apply{Object: sent, Force: c.Force && c.Op != change.Replace}
	}

	policy.Amend = func(ref object.Ref, patch *object.Object) *object.Object {
		if live := w.inv.Live[ref]; live != nil {
			return w.rules.Yield(patch, live)
		}
		return patch
	}

	deletes := source.Deletes{Client: w.client, Set: w.set, Next: w.forProvider, Timeout: w.DeleteTimeout, Log: w.Log,
		Failures: &w.failures}
	return deletes.Steer(policy)
}

func (w *work) forProvider(c *change.Change) *object.Object {
	return object.ForProvider(c.Sent, w.inv.Mark)
}

// stages returns the work in the order of dependsOn.
func (w *work) stages() []*plan.Stage {
	base := &plan.Stage{Name: foundation, Ready: w.awaitDefinitions}
	stages, byUnit := []*plan.Stage{base}, map[*unit]*plan.Stage{}
	for _, u := range w.units {
		byUnit[u] = &plan.Stage{Name: u.Name, After: append([]string{foundation}, u.DependsOn...),
			Before: func(ctx context.Context) error { return w.handOver(ctx, u) },
			Ready:  func(ctx context.Context) error { return w.await(ctx, u, nil) }}
		stages = append(stages, byUnit[u])
	}

	for _, c := range w.now {
		u := w.unitOf(c)
		if u == nil || c.InRelease() {
			continue
		}

		stage, tier := byUnit[u], change.Tier(c.Ref)
		if tier == 0 {
			stage = base
		}
		stage.Tiers[tier] = append(stage.Tiers[tier], w.resource(c, u))
	}
	return stages
}

func (w *work) resource(c *change.Change, u *unit) plan.Resource {
	resource := plan.Resource{Ref: c.Ref, Done: func() { w.finish(c.Ref) }}
	if c.Ref.IsRelease() {
		description := helm.Description(w.inv.Mark, u.Chart)
		resource.Release = &plan.Release{Chart: u.Chart, Description: description, Wait: u.Wait, Timeout: u.Timeout}
	} else {
		resource.Object, resource.Hidden = w.forProvider(c), c.Hidden
	}
	return resource
}

func (w *work) awaitDefinitions(ctx context.Context) error {
	definitions := kube.Targets{}
	for _, c := range w.now {
		if c.Ref.IsCRD() && c.Writes() && !c.InRelease() {
			definitions[c.Ref] = c.Version
		}
	}
	if len(definitions) == 0 {
		return nil
	}

	if err := w.client.Wait(ctx, kube.Wait{Targets: definitions, Until: kube.Ready, Timeout: definitionTime}); err != nil {
		return err
	}
	return w.client.Discover(ctx)
}
