package observe

import (
	"cmp"
	"context"
	"path"

	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
)

// Releases reads the records that Helm keeps.
type Releases interface {
	// Read reads releases, with their objects.
	Read(context.Context, *cluster.Client, []object.Ref) (map[object.Ref]inventory.Release, error)
	// Exists says no only on the API server's word.
	Exists(context.Context, *cluster.Client, object.Ref) (bool, error)
	// Mark returns that of the stack which has a release deployed, if any has.
	Mark(context.Context, *cluster.Client, object.Ref) (object.Mark, error)
	// Hooks returns those of the last revision, and none for a release that is not installed.
	Hooks(context.Context, *cluster.Client, object.Ref) ([]object.Ref, error)
	// LastRevision returns 0 for a release that is not installed. It reads only the labels of the records.
	LastRevision(context.Context, *cluster.Client, object.Ref) (int, error)
}

// Recorded returns what a state says was deployed on one cluster: each entry's inputs, and each release's manifest.
// It is for stacks whose objects belay did not render itself.
func Recorded(
	ctx context.Context, client *cluster.Client, helm Releases, entries []checkpoint.Entry, key *seal.Key,
) ([]inventory.Item, error) {
	var items []inventory.Item
	var refs []object.Ref
	for _, entry := range entries {
		switch {
		case !entry.IsKubernetes(), entry.IsPatch():
		case entry.Delete, entry.External, entry.Bare:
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

	releases, err := helm.Read(ctx, client, refs)
	if err != nil {
		return nil, err
	}
	for _, ref := range object.Sorted(releases) {
		release := releases[ref]
		edited, err := withHooksEdits(ctx, client, release)
		if err != nil {
			return nil, err
		}
		items = append(items, inventory.Item{Ref: ref, Revision: release.Revision, Masks: release.Masks,
			Chart: release.Chart, ChartVersion: release.ChartVersion})
		for member, o := range release.Objects {
			items = append(items, inventory.Item{Ref: member, Digest: object.Digest(o.Object), Release: ref,
				Fields: cmp.Or(edited[member], o).Object, Secret: member.IsSecret()})
		}
	}
	return items, nil
}

// Declared is Recorded with no cluster at hand. Of a release it has only the chart, as the inputs name that.
func Declared(ctx context.Context, state *checkpoint.State, key *seal.Key) (inventory.Baseline, error) {
	declared := inventory.Baseline{Items: map[object.Ref]inventory.Item{}}
	for _, entry := range checkpoint.Select(state, checkpoint.Entry.IsKubernetes) {
		if !entry.Claims() || entry.Delete {
			continue
		}
		item, err := recordedObject(ctx, entry, key)
		if err != nil {
			return declared, err
		}
		if entry.Ref.IsRelease() {
			inputs := item.Object()
			item = inventory.Item{Ref: entry.Ref, Chart: path.Base(object.String(inputs, "chart")),
				ChartVersion: cmp.Or(object.String(inputs, "version"), "unknown")}
		}
		item.Provider = entry.ProviderURN()
		declared.Items[item.Key()] = item
	}
	return declared, nil
}

// RecordedPatches returns the fields that some entries have for each of a program's Patch resources, by URN.
func RecordedPatches(ctx context.Context, entries []checkpoint.Entry, key *seal.Key) (_ map[string]inventory.Item, err error) {
	patches := map[string]inventory.Item{}
	for _, entry := range entries {
		if !entry.IsLivePatch() {
			continue
		}
		if patches[entry.URN], err = recordedObject(ctx, entry, key); err != nil {
			return nil, err
		}
	}
	return patches, nil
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
