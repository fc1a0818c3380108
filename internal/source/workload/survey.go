package workload

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/observe"
	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/source"
	"github.com/belay/belay/internal/source/helm"
)

// leavingTime bounds the wait for a declared object that someone has deleted.
const leavingTime = time.Minute

// survey is the declared objects beside the live ones.
type survey struct {
	declaration
	inv     inventory.Inventory
	rules   diff.Rules
	records map[object.Ref]*helm.Records
	// unscaled holds the workloads whose autoscalers the deploy deletes.
	unscaled map[object.Ref]bool
}

func (s *Source) survey(ctx context.Context, basis source.Basis) (_ *survey, err error) {
	units, client := unitsOf(s.Workloads), basis.Client
	v := &survey{inv: basis.Inventory}
	if v.records, err = observe.Records(ctx, client, releasesOf(units, v.inv)); err != nil {
		return nil, err
	}
	v.inv.Releases = map[object.Ref]inventory.Release{}
	for ref, records := range v.records {
		v.inv.Releases[ref] = observe.Summary(records)
	}
	if err := s.refuseBusy(v, units); err != nil {
		return nil, err
	}
	if err := s.renderCharts(ctx, client, v, units); err != nil {
		return nil, err
	}
	if v.declaration, err = declare(client.API(), units); err != nil {
		return nil, err
	}
	if len(v.retired) > 0 {
		s.Log.Warn("the stack's own definitions no longer serve the versions of these, so they are sent at another:%s",
			text.Bullets(v.retired))
	}
	if err := v.readReleases(); err != nil {
		return nil, err
	}

	if err := s.checkRegenerated(v); err != nil {
		return nil, err
	}
	if err := cmp.Or(s.checkOnly(v), s.check(v.declaration, s.Log), s.addChecksums(v)); err != nil {
		return nil, err
	}

	wanted := map[object.Ref]*object.Object{}
	for _, o := range v.forChanges().Objects {
		wanted[o.Ref] = o.Object
	}
	v.learnSecrets(s.Redactor)
	if v.inv, err = s.scan(ctx, client, v.inv, wanted); err != nil {
		return nil, err
	}
	if v.rules, err = observe.Autoscaled(ctx, client, basis.Rules, wanted, v.inv.Live); err != nil {
		return nil, err
	}
	s.setAside(v)
	v.foreseeAutoscalers(wanted)
	return v, v.bring(ctx, client, s.Log)
}

func releasesOf(units []*unit, inv inventory.Inventory) []object.Ref {
	releases := map[object.Ref]bool{}
	for ref := range inv.Entries {
		releases[ref] = true
	}
	for _, u := range units {
		releases[u.release()] = true
	}
	return slices.DeleteFunc(object.Sorted(releases), func(ref object.Ref) bool { return !ref.IsRelease() })
}

// readReleases parses a release's manifests only if the baseline may not have all that they hold, and its hooks only if
// it is to go.
func (v *survey) readReleases() (err error) {
	for ref, records := range v.records {
		release := v.inv.Releases[ref]
		if !v.inv.InStep(ref) {
			if release, err = v.catalog.Release(ref, records); err != nil {
				return err
			}
		}
		if v.places[ref].unit == nil && v.inv.Owner(ref).Whose == inventory.Ours {
			if release.Hooks, err = v.catalog.Hooks(ref, records.Hooks()); err != nil {
				return err
			}
		}
		v.inv.Releases[ref] = release
	}
	return nil
}

// learnSecrets tells the redactor of the charts' Secrets, as they are and as they were.
func (v *survey) learnSecrets(redactor *redact.Redactor) {
	learn := func(o *object.Object) { redactor.Add(redact.InSecret(o)...) }
	for _, u := range v.units {
		for _, hook := range u.hooks {
			learn(hook.Object)
		}
		for _, o := range u.objects {
			if !o.Release.IsZero() {
				learn(o.Object)
			}
		}
	}
	for _, release := range v.inv.Releases {
		for _, o := range release.Objects {
			learn(o)
		}
	}
	for _, item := range v.inv.Baseline.Items {
		if item.Ref.IsSecret() && item.Fields != nil && !item.Release.IsZero() {
			learn(item.Object())
		}
	}
}

// foreseeAutoscalers counts the autoscalers that the deploy brings, and not those that it takes away. Of a workload that
// declares its replicas, they are applied until there really is one.
func (v *survey) foreseeAutoscalers(wanted map[object.Ref]*object.Object) {
	v.unscaled = map[object.Ref]bool{}
	for ref, live := range v.inv.Live {
		goes := cluster.IsAutoscaler(ref) && wanted[ref] == nil && !v.untouched[ref]
		if goes && v.inv.Owner(ref).Whose == inventory.Ours {
			v.unscaled[cluster.ScaleTarget(live)] = true
		}
	}
	for ref, o := range wanted {
		if !cluster.IsAutoscaler(ref) || v.untouched[ref] {
			continue
		}
		target := cluster.ScaleTarget(o)
		delete(v.unscaled, target)
		if wanted[target] != nil && !object.Has(wanted[target], "spec", "replicas") {
			v.rules.Autoscaled[target] = true
		}
	}
	for target := range v.unscaled {
		if wanted[target] != nil && object.Has(wanted[target], "spec", "replicas") {
			delete(v.rules.Autoscaled, target)
		}
	}
}

// derive looks for what has the names of hooks only once it knows which will run.
func (v *survey) derive(ctx context.Context, client *cluster.Client, declared plan.Declaration) (plan.Set, error) {
	set := plan.Derive(declared, v.inv, v.rules)
	hooks := cluster.Targets{}
	for _, c := range set.Changes {
		if c.Hook != "" {
			hooks[c.Ref] = c.Version
		}
	}
	if len(hooks) == 0 {
		return set, nil
	}

	live, err := client.Scan(ctx, hooks)
	maps.Copy(v.inv.Live, live)
	return plan.Derive(declared, v.inv, v.rules), err
}

func (v *survey) renderings() map[string]json.RawMessage {
	renderings := map[string]json.RawMessage{}
	for _, u := range v.units {
		if u.rendering != nil && !u.unchanged {
			renderings[u.release().ID()] = u.rendering.Encode()
		}
	}
	return renderings
}

func (s *Source) scan(
	ctx context.Context, client *cluster.Client, inv inventory.Inventory, wanted map[object.Ref]*object.Object,
) (inventory.Inventory, error) {
	targets := observe.Entries(inv)
	for ref, item := range inv.Baseline.Items {
		if _, lookedFor := inv.Releases[item.Release]; lookedFor && item.Fields != nil && !item.Folder {
			targets[ref] = item.Object().GroupVersionKind().Version
		}
	}
	for ref, o := range wanted {
		targets[ref] = o.GroupVersionKind().Version
	}
	inv, err := observe.Objects(ctx, client, inv, targets)
	if err != nil {
		return inv, err
	}

	// An apply over an object that is on its way out would succeed, and the object would go all the same.
	var leaving []*object.Object
	for ref := range wanted {
		if object.Terminating(inv.Live[ref]) {
			leaving = append(leaving, inv.Live[ref])
		}
	}
	if len(leaving) == 0 {
		return inv, nil
	}

	if err := client.AwaitGone(ctx, leaving, min(leavingTime, s.DeleteTimeout), s.Log); err != nil {
		return inv, fmt.Errorf("what the stack declares cannot be made again yet: %w", err)
	}
	return observe.Objects(ctx, client, inv, targets)
}
