package workload

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/observe"
	"github.com/belay/belay/internal/cluster/readiness"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/source/releases"
)

// terminationTime bounds the wait for a declared object that someone has deleted.
const terminationTime = time.Minute

// scan works out what is declared, and reads all of that and all that the stack has.
func (r *round) scan(ctx context.Context) (err error) {
	if err := r.render(ctx); err != nil {
		return err
	}
	if err := r.readReleases(); err != nil {
		return err
	}
	if err := r.checkChoice(); err != nil {
		return err
	}
	if err := r.addChecksums(); err != nil {
		return err
	}

	wanted := map[object.Ref]*object.Object{}
	for _, u := range r.units {
		for _, o := range u.objects {
			wanted[o.Ref] = o.Object
		}
	}
	r.learnSecrets()
	if r.part.Inventory, err = r.readObjects(ctx, wanted); err != nil {
		return err
	}
	if r.part.Rules, err = observe.Autoscaled(ctx, r.client, r.part.Rules, wanted, r.part.Inventory.Live); err != nil {
		return err
	}

	r.setAside()
	r.foreseeAutoscalers(wanted)
	if err := r.findStaleHooks(ctx); err != nil {
		return err
	}
	return r.decideCRDs(ctx)
}

// findStaleHooks is not for an undo, which runs other hooks.
func (r *round) findStaleHooks(ctx context.Context) (err error) {
	for _, u := range r.units {
		if !u.unchanged || r.Undo != nil || slices.Contains(r.Finished, u.Name) {
			continue
		}
		if u.staleHooks, err = observe.StaleHooks(ctx, r.client, u.hooks, r.part.Rules); err != nil {
			return err
		}
	}
	return nil
}

// render reads the releases' records first, since a chart keeps what it has generated before.
func (r *round) render(ctx context.Context) (err error) {
	units := unitsOf(r.Workloads)
	if r.records, err = readRecords(ctx, r, units); err != nil {
		return err
	}
	r.part.Inventory.Releases = map[object.Ref]inventory.Release{}
	for ref, records := range r.records {
		r.part.Inventory.Releases[ref] = releases.Summary(records)
	}
	if err := (charts{r}).renderAll(ctx, units); err != nil {
		return err
	}

	if r.declaration, err = declare(r.client.API(), units); err != nil {
		return err
	}
	if len(r.retired) > 0 {
		r.Log.Warn("the stack's own definitions no longer serve the versions of these, so they are sent at another:%s",
			text.Bullets(r.retired))
	}
	return nil
}

func releasesOf(units []*unit, inv inventory.Inventory) []object.Ref {
	refs := map[object.Ref]bool{}
	for ref := range inv.Entries {
		refs[ref] = true
	}
	for _, u := range units {
		refs[u.release()] = true
	}
	return slices.DeleteFunc(object.Sorted(refs), func(ref object.Ref) bool { return !ref.IsRelease() })
}

// readReleases parses a release's manifests only if the baseline may not have all that they hold, and its hooks only if
// it is to go.
func (r *round) readReleases() (err error) {
	for ref, records := range r.records {
		release := r.part.Inventory.Releases[ref]
		if !r.part.Inventory.InStep(ref) {
			if release, err = releases.Whole(r.catalog, ref, records); err != nil {
				return err
			}
		}
		if r.places[ref].unit == nil && r.part.Inventory.Owner(ref).Ownership == inventory.Ours {
			if release.Hooks, err = releases.Hooks(r.catalog, ref, records.Hooks()); err != nil {
				return err
			}
		}
		r.part.Inventory.Releases[ref] = release
	}
	return nil
}

// learnSecrets tells the redactor of the charts' Secrets, as they are and as they were.
func (r *round) learnSecrets() {
	learn := func(o *object.Object) { r.Redactor.Add(redact.InSecret(o)...) }
	for _, u := range r.units {
		for _, hook := range u.hooks {
			learn(hook.Object)
		}
		for _, o := range u.objects {
			if !o.Release.IsZero() {
				learn(o.Object)
			}
		}
	}
	for _, release := range r.part.Inventory.Releases {
		for _, o := range release.Objects {
			learn(o)
		}
	}
	for _, item := range r.part.Inventory.Baseline.Items {
		ofChart := item.Fields != nil && !item.Release.IsZero()
		if ofChart && item.Ref.IsSecret() {
			learn(item.Object())
		}
	}
}

// foreseeAutoscalers counts the autoscalers that the deploy brings, and not those that it takes away. Of a workload that
// declares its replicas, they are applied until there really is one.
func (r *round) foreseeAutoscalers(wanted map[object.Ref]*object.Object) {
	r.unscaled = map[object.Ref]bool{}
	for ref, live := range r.part.Inventory.Live {
		isLeftOut := wanted[ref] == nil && !r.untouched[ref]
		goes := isLeftOut && cluster.IsAutoscaler(ref)
		if goes && r.part.Inventory.Owner(ref).Ownership == inventory.Ours {
			r.unscaled[cluster.ScaleTarget(live)] = true
		}
	}
	for ref, o := range wanted {
		if !cluster.IsAutoscaler(ref) || r.untouched[ref] {
			continue
		}
		scaled := cluster.ScaleTarget(o)
		delete(r.unscaled, scaled)
		if wanted[scaled] == nil || object.Has(wanted[scaled], "spec", "replicas") {
			continue
		}
		if live := r.part.Inventory.Live[scaled]; live == nil || cluster.MayHaveScaled(o, live) {
			r.part.Rules.Autoscaled[scaled] = true
		}
	}
	for scaled := range r.unscaled {
		if wanted[scaled] != nil && object.Has(wanted[scaled], "spec", "replicas") {
			delete(r.part.Rules.Autoscaled, scaled)
		}
	}
}

func (r *round) readObjects(ctx context.Context, wanted map[object.Ref]*object.Object) (inventory.Inventory, error) {
	inv := r.part.Inventory
	targets := observe.Entries(inv)
	for ref, item := range inv.Baseline.Items {
		isObject := item.Fields != nil && !item.InCRDs
		if _, lookedFor := inv.Releases[item.Release]; lookedFor && isObject {
			targets[ref] = item.Object().GroupVersionKind().Version
		}
	}
	for ref, o := range wanted {
		targets[ref] = o.GroupVersionKind().Version
	}
	inv.Optional = ofOthers(r, targets)
	inv, err := observe.Objects(ctx, r.client, inv, targets)
	if err != nil {
		return inv, err
	}

	// An apply over an object that is on its way out would succeed, and the object would go all the same.
	var terminating []*object.Object
	for ref := range wanted {
		if object.Terminating(inv.Live[ref]) && !inv.Optional[ref] {
			terminating = append(terminating, inv.Live[ref])
		}
	}
	if len(terminating) == 0 {
		return inv, nil
	}

	if err := readiness.AwaitGone(ctx, r.client, terminating, min(terminationTime, r.DeleteTimeout), r.Log); err != nil {
		return inv, fmt.Errorf("what the stack declares cannot be made again yet: %w", err)
	}
	return observe.Objects(ctx, r.client, inv, targets)
}

// derive looks for what has the names of hooks only once it knows which will run.
func (r *round) derive(ctx context.Context) (plan.Draft, error) {
	declared := r.forChanges()
	declared.RerunFailed = r.RerunFailed
	declared.Undo = r.Undo
	draft := plan.Derive(declared, r.part.Inventory, r.part.Rules)

	hooks := cluster.Targets{}
	for _, c := range draft.Changes {
		if c.IsHook() {
			hooks[c.Ref] = c.Version
		}
	}
	if len(hooks) == 0 {
		return draft, nil
	}

	live, err := r.client.Scan(ctx, hooks)
	maps.Copy(r.part.Inventory.Live, live)
	return plan.Derive(declared, r.part.Inventory, r.part.Rules), err
}
