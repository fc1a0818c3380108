package observe

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/source/helm"
	"github.com/belay/belay/internal/source/render"
)

// Records reads the records of several releases at once.
func Records(ctx context.Context, client *cluster.Client, refs []object.Ref) (map[object.Ref]*helm.Records, error) {
	var mu sync.Mutex
	all := map[object.Ref]*helm.Records{}
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(8)
	for _, ref := range refs {
		reads.Go(func() error {
			records, err := helm.ReadRecords(ctx, client, ref)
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
	return inventory.Release{Exists: records.Exists(), Upgradable: records.Upgradable(), Revision: records.Revision(),
		ChartVersion: records.ChartVersion(), Trouble: records.Trouble(), Mark: records.Mark(), Masks: Masks(records.Values())}
}

// CatalogOf returns the kinds that a chart is rendered against.
func CatalogOf(where helm.Cluster) Catalog {
	catalog := Catalog{API: &cluster.API{}, Defined: map[schema.GroupKind]*object.Object{}}
	if where.Client != nil {
		catalog.API = where.Client.API()
	}
	for _, crd := range where.Brought {
		catalog.Defined[object.Defines(crd)] = crd
	}
	return catalog
}

// Release returns a release with its objects.
func (c Catalog) Release(ref object.Ref, records *helm.Records) (inventory.Release, error) {
	release := Summary(records)
	release.Objects, release.Versions = map[object.Ref]*object.Object{}, map[object.Ref][]*object.Object{}

	objects, err := render.ReleaseObjects(records.Files())
	for _, o := range objects {
		placed := c.Place(o.Object, ref.Namespace)
		member := object.RefOf(placed)
		release.Objects[member], release.Versions[member] = placed, append(release.Versions[member], placed)
	}
	return release, err
}

// Hooks returns those of a release's hooks that belay may run, in their namespaces.
func (c Catalog) Hooks(release object.Ref, hooks []helm.Hook) ([]object.Hook, error) {
	var placed []object.Hook
	for _, hook := range hooks {
		if hook.IsTest() {
			continue
		}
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

// Releases reads releases, with their objects.
func Releases(
	ctx context.Context, client *cluster.Client, refs []object.Ref,
) (map[object.Ref]inventory.Release, map[object.Ref]*helm.Records, error) {
	records, err := Records(ctx, client, refs)
	if err != nil {
		return nil, nil, err
	}

	releases := map[object.Ref]inventory.Release{}
	for ref := range records {
		if releases[ref], err = (Catalog{API: client.API()}).Release(ref, records[ref]); err != nil {
			return nil, nil, err
		}
	}
	return releases, records, nil
}

// Masks returns those of a chart's values that are kept out of reports.
func Masks(values any) []string {
	found := redact.Candidates(values, false)
	slices.Sort(found)
	return slices.Compact(found)
}

// Recorded returns what a state says was deployed on one cluster: each entry's inputs, and each release's manifest.
// It is for stacks whose objects belay did not render itself.
func Recorded(ctx context.Context, client *cluster.Client, entries []checkpoint.Entry, key *seal.Key) ([]inventory.Item, error) {
	var items []inventory.Item
	var refs []object.Ref
	for _, entry := range entries {
		switch {
		case !entry.IsKubernetes() || entry.Delete || entry.External || entry.Bare || checkpoint.IsPatch(entry.Type):
		case entry.Ref.IsRelease():
			refs = append(refs, entry.Ref)
		default:
			item, err := recordedObject(ctx, entry, key)
			if err != nil {
				return nil, err
			}
			items = append(items, item)
		}
	}

	releases, _, err := Releases(ctx, client, refs)
	for _, ref := range object.Sorted(releases) {
		release := releases[ref]
		items = append(items, inventory.Item{Ref: ref, Revision: release.Revision, Masks: release.Masks})
		for member, o := range release.Objects {
			items = append(items, inventory.Item{Ref: member, Digest: object.Digest(o.Object), Fields: o.Object, Release: ref,
				Secret: member.IsSecret()})
		}
	}
	return items, err
}

func recordedObject(ctx context.Context, entry checkpoint.Entry, key *seal.Key) (inventory.Item, error) {
	inputs, secret, err := entry.Inputs(ctx, key)
	if err != nil {
		return inventory.Item{}, err
	}

	inputs.SetGroupVersionKind(entry.Ref.GroupKind().WithVersion(entry.Version))
	inputs.SetNamespace(entry.Ref.Namespace)
	inputs.SetName(entry.Ref.Name)
	object.Clean(inputs)
	return inventory.Item{Ref: entry.Ref, Digest: object.Digest(inputs.Object), Fields: inputs.Object,
		Secret: secret || entry.Ref.IsSecret()}, nil
}
