package store

import (
	"cmp"
	"slices"

	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/stored"
)

// This file brings what an earlier belay has stored into today's form, so that no rule has to know of it.

// migrateItem is for version 1 of the baseline.
func migrateItem(item inventory.Item) inventory.Item {
	dropEmptyMaps(item.Fields)

	// It held a release's objects as the chart had rendered them, without the marks that Helm adds.
	if item.Fields != nil && !item.Release.IsZero() {
		item.Fields = object.Stamped(item.Object(), item.Release).Object
	}
	return item
}

// dropEmptyMaps takes out what version 1 of the baseline kept whether or not the server had stored it.
func dropEmptyMaps(v any) {
	switch v := v.(type) {
	case map[string]any:
		for name, child := range v {
			dropEmptyMaps(child)
			if fields, isMap := child.(map[string]any); isMap && len(fields) == 0 {
				delete(v, name)
			}
		}
	case []any:
		for _, child := range v {
			dropEmptyMaps(child)
		}
	}
}

// withPendingUIDs gives each change in the journal that has no UID the one on record for its object. Version 1 of the
// journal held none.
func withPendingUIDs(stack stored.Stack) stored.Stack {
	if stack.Journal == nil {
		return stack
	}

	journal := *stack.Journal
	journal.Pending = slices.Clone(journal.Pending)
	entries := stack.State.Resources()
	for i, pending := range journal.Pending {
		if pending.Action != plan.Create {
			journal.Pending[i].UID = cmp.Or(pending.UID, stack.Baseline.Items[pending.Ref].UID, entries[pending.Ref].UID)
		}
	}
	stack.Journal = &journal
	return stack
}
