package stored

import (
	"cmp"

	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
)

// Watched returns what drift is measured from on one provider's cluster. Each item is tainted that a deploy may have changed
// which has failed, died or is still running. It is Deleting too if that may have deleted it.
func (s Stack) Watched(provider string) map[object.Ref]inventory.Item {
	items := map[object.Ref]inventory.Item{}
	for _, item := range s.Baseline.Items {
		if item.Provider == provider {
			items[item.Ref] = item
		}
	}
	if s.Journal != nil {
		for _, pending := range s.Journal.Pending {
			items[pending.Ref] = unfinished(items[pending.Ref], pending)
		}
	}

	entries := s.State.Resources()
	for ref, item := range items {
		// Nothing is known of what Helm has done in a release that failed. belay's own writes are known one by one.
		if items[item.Release].Tainted && !entries[item.Release].IsRecord() {
			item.Tainted = true
			item.Deleting = true
		}
		isUnknown := item.Tainted && item.Fields == nil
		if isUnknown && ref.IsObject() {
			item = unrecorded(item, entries[ref].Version)
		}
		items[ref] = item
	}
	return items
}

func unfinished(item inventory.Item, pending plan.Pending) inventory.Item {
	item.Ref = pending.Ref
	item.Tainted = true
	item.Edits = pending.Edits
	item.Workload = cmp.Or(item.Workload, pending.Workload)
	item.HeldSecret = item.HeldSecret.With(pending.HeldSecret)
	item.Deleting = item.Deleting || pending.Action == plan.Delete
	// A chart's objects are all hidden in the state, so that says nothing of them.
	if len(pending.Hidden) > 0 && pending.Release.IsZero() {
		item.Secret = true
	}
	if item.Fields == nil && pending.Ref.IsObject() {
		item = unrecorded(item, pending.Version)
	}
	return item
}

// unrecorded is for an object that a run has set out to make. All that is known of it is who has set which field.
func unrecorded(item inventory.Item, version string) inventory.Item {
	if version != "" {
		item.Fields = object.Stub(item.Ref, version).Object
		item.Secret = true
		item.Deleting = true
	}
	return item
}
