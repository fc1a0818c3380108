// Package workload is the source for manifests, kustomizations and Helm charts.
//
// It plans by itself, from a scan and dry runs. The engine then gets only a slice: the objects to apply, and state
// entries for nothing but what is to be deleted, replaced or upgraded.
package workload

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/change"
	"github.com/belay/belay/internal/drift"
	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/helm"
	"github.com/belay/belay/internal/inventory"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/observe"
	"github.com/belay/belay/internal/redact"
	"github.com/belay/belay/internal/render"
	"github.com/belay/belay/internal/runlog"
	"github.com/belay/belay/internal/source"
	"github.com/belay/belay/internal/state"
)

// leavingTime bounds the wait for a declared object that someone has deleted.
const leavingTime = time.Minute

// Source is a stack's workloads. With none, it proposes to delete all that the stack has.
type Source struct {
	Workloads []*render.Workload
	Name      state.Name
	Engine    *engine.Engine
	// DeleteTimeout bounds the wait for each deleted object to go.
	DeleteTimeout time.Duration
	Redactor      *redact.Redactor
	Log           runlog.Log
}

// Declares returns the releases, and the objects outside them.
func (s *Source) Declares() []object.Ref { return Declares(s.Workloads) }

// Declares returns the releases of some workloads, and the objects outside them.
func Declares(workloads []*render.Workload) []object.Ref {
	var refs []object.Ref
	for _, w := range workloads {
		if w.Chart != nil {
			refs = append(refs, w.Chart.Ref)
		}
		for _, o := range w.Objects {
			ref := object.RefOf(o.Object)
			ref.Namespace = cmp.Or(ref.Namespace, w.Namespace)
			refs = append(refs, ref)
		}
	}
	return refs
}

// Digest identifies the files, charts and values.
func (s *Source) Digest() string { return render.Digest(s.Workloads) }

// ProposesFromState is false: the proposal rests on a scan.
func (s *Source) ProposesFromState() bool { return false }

// Propose scans the cluster, renders the charts that have changed, and has the server try each change.
func (s *Source) Propose(ctx context.Context, basis source.Basis) (*source.Proposal, error) {
	s.Log.Phase("scan")
	survey, err := s.survey(ctx, basis)
	if err != nil {
		return nil, err
	}

	s.Log.Phase("plan")
	set := change.Derive(survey.forChanges(), survey.inv, survey.rules)
	absent, err := absentNamespaces(ctx, basis.Client, set)
	if err != nil {
		return nil, err
	}
	if set.Namespaces, err = survey.schedule(set, absent); err != nil {
		return nil, err
	}
	if err := survey.rehearse(ctx, basis.Client, set, absent, s.Log); err != nil {
		return nil, err
	}

	return &source.Proposal{Set: set, Inventory: survey.inv, Rules: survey.rules, Idle: set.Empty(),
		Missing: survey.inv.Missing(), Stale: survey.inv.Stale(survey.rules), Live: survey.inv.Digest(survey.rules),
		Work: newWork(s, survey, set)}, nil
}

// survey is the declared objects beside the live ones.
type survey struct {
	declaration
	inv     inventory.Inventory
	rules   drift.Rules
	records map[object.Ref]*helm.Records
}

func (s *Source) survey(ctx context.Context, basis source.Basis) (_ *survey, err error) {
	units, client := unitsOf(s.Workloads), basis.Client
	v := &survey{inv: basis.Inventory}
	if v.records, err = observe.Records(ctx, client, releasesOf(units, v.inv)); err != nil {
		return nil, err
	}
	if err := v.renderCharts(client, units); err != nil {
		return nil, err
	}
	if v.declaration, err = declare(client.API(), units); err != nil {
		return nil, err
	}
	if err := v.readReleases(s.Redactor); err != nil {
		return nil, err
	}

	wanted := map[object.Ref]*object.Object{}
	for _, o := range v.forChanges().Objects {
		wanted[o.Ref] = o.Object
		if !o.Release.IsZero() {
			s.Redactor.Add(redact.InSecret(o.Object)...)
		}
	}
	if v.inv, err = s.scan(ctx, client, v.inv, wanted); err != nil {
		return nil, err
	}

	v.rules, err = observe.Autoscaled(ctx, client, basis.Rules, wanted, v.inv.Live)
	return v, err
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

// renderCharts renders only the charts that have changed. One may render differently each time, by a random password
// for instance, and that is no reason to upgrade it.
func (v *survey) renderCharts(client *kube.Client, units []*unit) error {
	var renderings errgroup.Group
	renderings.SetLimit(8)
	for _, u := range units {
		if u.Chart == nil {
			continue
		}

		records, deployed := v.records[u.release()], v.inv.Baseline.Items[u.release()]
		asDeployed := !deployed.Unsure && deployed.Revision == records.Revision() && records.Trouble() == ""
		u.unchanged = asDeployed && deployed.Digest == u.Chart.Digest
		if u.unchanged {
			u.objects = storedObjects(u, v.inv.Baseline)
			continue
		}

		revision := 1
		if records.Upgradable() {
			revision += records.Revision()
		}
		renderings.Go(func() error { return u.render(client, revision) })
	}
	return renderings.Wait()
}

func storedObjects(u *unit, baseline inventory.Baseline) []change.Object {
	var objects []change.Object
	for _, item := range baseline.Items {
		if item.Release == u.release() && item.Fields != nil {
			objects = append(objects, change.Object{Object: item.Object(), Ref: item.Ref, Digest: item.Digest,
				Workload: u.Name, Release: item.Release, AsStored: true})
		}
	}
	return objects
}

// readReleases parses the manifests only of the releases that are to change or go.
func (v *survey) readReleases(redactor *redact.Redactor) (err error) {
	v.inv.Releases = map[object.Ref]inventory.Release{}
	for ref, records := range v.records {
		if u := v.places[ref].unit; u != nil && u.unchanged {
			v.inv.Releases[ref] = observe.Summary(records)
			continue
		}

		if v.inv.Releases[ref], err = v.catalog.Release(ref, records); err != nil {
			return err
		}
		for _, o := range v.inv.Releases[ref].Objects {
			redactor.Add(redact.InSecret(o)...)
		}
	}
	return nil
}

func (s *Source) scan(
	ctx context.Context, client *kube.Client, inv inventory.Inventory, wanted map[object.Ref]*object.Object,
) (inventory.Inventory, error) {
	targets := observe.Entries(inv)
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

	if err := client.AwaitGone(ctx, leaving, min(leavingTime, s.DeleteTimeout), s.Log.Progress); err != nil {
		return inv, fmt.Errorf("what the stack declares cannot be made again yet: %w", err)
	}
	return observe.Objects(ctx, client, inv, targets)
}
