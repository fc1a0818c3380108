// Package releases reads and writes the records of Helm releases for a run, which knows nothing of Helm itself.
package releases

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/observe"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/source/helm"
	"github.com/belay/belay/internal/source/render"
)

// Records reads the records of several releases at once. Those of an optional one may turn out unread.
func Records(
	ctx context.Context, client *cluster.Client, refs []object.Ref, optional map[object.Ref]bool,
) (map[object.Ref]*helm.Records, error) {
	var mu sync.Mutex
	all := map[object.Ref]*helm.Records{}
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(8)
	for _, ref := range refs {
		reads.Go(func() error {
			records, err := helm.ReadRecords(ctx, client, ref)
			isNotNeeded := optional[ref] && cluster.Forbidden(err)
			if isNotNeeded || client.Unseen().Note(ref, err) {
				records = helm.Unread(ref)
				err = nil
			}

			mu.Lock()
			defer mu.Unlock()
			all[ref] = records
			return err
		})
	}
	return all, reads.Wait()
}

// Summary returns a release without its objects, which take time to parse.
func Summary(records *helm.Records) inventory.Release {
	return inventory.Release{
		Exists:       records.Exists(),
		Upgradable:   records.Upgradable(),
		Revision:     records.Revision(),
		Chart:        records.Chart().Name,
		ChartVersion: records.Chart().Version,
		Trouble:      records.Trouble(),
		BusySince:    records.BusySince(),
		RecordKind:   records.Kind(),
		Mark:         records.Mark(),
		ByHand:       records.LastMark().Manager == "",
		Masks:        masksOf(records.Values()),
	}
}

// CatalogOf returns the kinds that a chart is rendered against.
func CatalogOf(target helm.Cluster) observe.Catalog {
	catalog := observe.Catalog{API: &cluster.API{}, Defined: map[schema.GroupKind]*object.Object{}}
	if target.Client != nil {
		catalog.API = target.Client.API()
	}
	for _, crd := range target.CRDs {
		catalog.Defined[object.Defines(crd)] = crd
	}
	return catalog
}

// Whole returns a release with its objects.
func Whole(c observe.Catalog, ref object.Ref, records *helm.Records) (inventory.Release, error) {
	release := Summary(records)
	release.Objects = map[object.Ref]*object.Object{}
	release.Versions = map[object.Ref][]*object.Object{}

	objects, err := render.ReleaseObjects(records.Files())
	for _, o := range objects {
		placed := c.Place(o.Object, ref.Namespace)
		member := object.RefOf(placed)
		release.Objects[member] = placed
		release.Versions[member] = append(release.Versions[member], placed)
	}

	run := &release.Afterwards
	run.From, run.Until = records.PostHooksRan()
	if err == nil && !run.From.IsZero() {
		run.Hooks, err = Hooks(c, ref, records.Hooks())
	}
	return release, err
}

// Hooks returns those of a release's hooks that a deploy may run, in their namespaces.
func Hooks(c observe.Catalog, release object.Ref, hooks []helm.Hook) ([]object.Hook, error) {
	return place(c, release, slices.DeleteFunc(slices.Clone(hooks), helm.Hook.IsTest))
}

func place(c observe.Catalog, release object.Ref, hooks []helm.Hook) ([]object.Hook, error) {
	var placed []object.Hook
	for _, hook := range hooks {
		objects, err := render.ReleaseObjects([]helm.File{hook.File()})
		if err != nil {
			return nil, err
		}
		for _, o := range objects {
			placed = append(placed, hook.For(c.Place(o.Object, release.Namespace)))
		}
	}
	return placed, nil
}

// Read reads releases, with their objects.
func Read(
	ctx context.Context, client *cluster.Client, refs []object.Ref,
) (map[object.Ref]inventory.Release, map[object.Ref]*helm.Records, error) {
	records, err := Records(ctx, client, refs, nil)
	if err != nil {
		return nil, nil, err
	}

	releases := map[object.Ref]inventory.Release{}
	for ref := range records {
		if releases[ref], err = Whole(observe.Catalog{API: client.API()}, ref, records[ref]); err != nil {
			return nil, nil, err
		}
	}
	return releases, records, nil
}

// masksOf returns those of a chart's values that are kept out of reports.
func masksOf(values any) []string {
	found := redact.Candidates(values, false)
	slices.Sort(found)
	return slices.Compact(found)
}
