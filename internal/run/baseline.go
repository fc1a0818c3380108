package run

import (
	"context"

	"github.com/belay/belay/internal/cluster/observe"
	"github.com/belay/belay/internal/cluster/target"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/stored"
)

// Aligned returns a project's records with a baseline that takes in whatever plain Pulumi has deployed since. The target
// must have been proved.
func (p Pipeline) Aligned(ctx context.Context, records stored.Stack) (_ stored.Stack, err error) {
	if p.Project {
		records.Baseline, err = p.BaselineOfState(ctx, records)
	}
	return records, err
}

// BaselineOfState takes the baseline from the state's inputs, unless the stored one goes with this very state.
func (p Pipeline) BaselineOfState(ctx context.Context, records stored.Stack) (inventory.Baseline, error) {
	digest := records.State.Digest()
	if records.Baseline.State == digest && p.knowsSitesOf(records) {
		return records.Baseline, nil
	}

	baseline := inventory.Baseline{Items: map[object.Ref]inventory.Item{}, State: digest}
	for _, site := range p.Target.Sites() {
		part, err := p.recordedOn(ctx, site, records)
		if err != nil {
			return baseline, err
		}
		baseline.Add(site.Key(), part)
	}
	return baseline, nil
}

// knowsSitesOf is false once the config names another cluster than it did, or none.
func (p Pipeline) knowsSitesOf(records stored.Stack) bool {
	if !p.Project {
		return true
	}

	keys := map[string]bool{}
	for _, site := range p.Target.Sites() {
		keys[site.Key()] = true
	}
	for _, item := range records.Baseline.Items {
		if !keys[item.Provider] {
			return false
		}
	}
	return p.Target.Bind(records.Identity).UID == records.Identity.UID
}

func (p Pipeline) recordedOn(ctx context.Context, site *target.Site, records stored.Stack) (inventory.Baseline, error) {
	view := site.View(records)
	entries, part := view.State.Resources(), inventory.Baseline{Items: map[object.Ref]inventory.Item{}}

	items, err := observe.Recorded(ctx, site.Client, site.Entries(records.State), records.Key)
	for _, item := range items {
		if p.Project {
			item.UID = entries[item.Ref].UID
			if stored := view.Baseline.Items[item.Ref]; item.UID != "" && stored.UID == item.UID && stored.Digest == item.Digest {
				part.Items[item.Ref] = stored
				continue
			}
		}

		// It has not been through a judgement, so nothing may take it for what the server stored.
		item.Digest = ""
		item.HeldSecret = view.Baseline.Items[item.Ref].HeldSecret
		part.Items[item.Ref] = item
	}
	return part, err
}
