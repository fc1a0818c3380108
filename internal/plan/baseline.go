package plan

import (
	"context"

	"github.com/belay/belay/internal/helm"
	"github.com/belay/belay/internal/journal"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/render"
	"github.com/belay/belay/internal/secrets"
	"github.com/belay/belay/internal/state"
)

// Recorded returns what a state says was deployed on one cluster: each entry's inputs, and each release's manifest.
// It is for stacks whose objects belay did not render itself.
func Recorded(ctx context.Context, client *kube.Client, entries []state.Entry, key *secrets.Key) ([]journal.Item, error) {
	var items []journal.Item
	for _, entry := range entries {
		if entry.Delete || entry.External || state.IsPatch(entry.Type) {
			continue
		}
		if entry.Ref.IsRelease() {
			inner, err := recordedRelease(ctx, client, entry)
			if err != nil {
				return nil, err
			}
			items = append(items, inner...)
			continue
		}
		inputs, secret, err := entry.Inputs(ctx, key)
		if err != nil {
			return nil, err
		}
		inputs.SetGroupVersionKind(entry.Ref.GroupKind().WithVersion(entry.Version))
		inputs.SetNamespace(entry.Ref.Namespace)
		inputs.SetName(entry.Ref.Name)
		object.Clean(inputs)
		items = append(items, journal.Item{Ref: entry.Ref, Fields: inputs.Object, Secret: secret || entry.Ref.IsSecret()})
	}
	return items, nil
}

func recordedRelease(ctx context.Context, client *kube.Client, entry state.Entry) ([]journal.Item, error) {
	records, err := helm.ReadRecords(ctx, client, entry.Ref)
	if err != nil {
		return nil, err
	}
	objects, err := render.ReleaseObjects(records.Files())
	items := []journal.Item{{Ref: entry.Ref, Revision: records.Revision(), Masks: masks(records.Values())}}
	for _, o := range objects {
		placed := catalog{api: client.API()}.place(o, &unit{Workload: &render.Workload{Namespace: entry.Ref.Namespace}})
		items = append(items, journal.Item{Ref: placed.ref, Fields: placed.Object.Object.Object, Release: entry.Ref, Secret: placed.secret()})
	}
	return items, err
}
