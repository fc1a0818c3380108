package run

import (
	"cmp"
	"context"
	"slices"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/observe"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/stored"
)

// Adopted returns the records of a stack that plain Pulumi made, with every object on belay's provider.
func (p Pipeline) Adopted(ctx context.Context, records stored.Stack) (stored.Stack, error) {
	next := records
	next.Baseline = inventory.Baseline{} // An external stack's is by provider.
	baseline, err := p.BaselineOfState(ctx, next)
	if err != nil {
		return next, err
	}
	next.Baseline, next.Identity = inventory.Baseline{Items: baseline.Items}, p.Target.Bind(records.Identity)

	// An object that was imported, or has no fields, does not show that Pulumi has it.
	for ref, entry := range records.State.Resources() {
		if item, known := next.Baseline.Items[ref]; known {
			item.UID = entry.UID
			next.Baseline.Items[ref] = item
		}
	}

	// On a change of field manager the provider has the old one give up its fields. It updates a CRD without an
	// apply, so the new one would own none of them, and they would be removed.
	next.State = records.State.Pin(p.Name).Map(func(e checkpoint.Entry) checkpoint.Entry {
		if e.Ref.IsCRD() {
			return e.WithManager(object.Manager(p.Name.Project, p.Name.Stack))
		}
		return e
	})
	return next, nil
}

// Rebound returns the records for the cluster that has been proved, which is another than the one on record. They keep
// what the stack's mark is on there, under its new UID.
func (p Pipeline) Rebound(ctx context.Context, records stored.Stack) (stored.Stack, error) {
	records.Identity = p.Target.Bind(records.Identity.Unbound())
	client := p.Target.Client()
	if client == nil {
		return records, nil
	}

	p.Log.Phase("scan")
	inv, err := p.lookAtEntries(ctx, client, p.Inventory(records))
	if err != nil {
		return records, err
	}

	next := records.Without(unmarked(inv))
	for ref, item := range next.Baseline.Items {
		item.UID = object.UID(inv.Live[ref])
		next.Baseline.Items[ref] = item
	}
	next.State = next.State.Map(func(e checkpoint.Entry) checkpoint.Entry {
		if !e.IsKubernetes() {
			return e
		}
		return e.Rebound(object.UID(inv.Live[e.Ref]), nil)
	})
	return next, nil
}

// Reattached is Rebound for a project. It drops the entries of each provider that now leads to another cluster than its
// objects were on, which frees it to go there.
func (p Pipeline) Reattached(ctx context.Context, records stored.Stack) (stored.Stack, error) {
	strays, err := p.Target.Strays(ctx, records)
	astray := func(e checkpoint.Entry) bool { return e.IsKubernetes() && slices.Contains(strays, e.ProviderURN()) }

	pending := slices.DeleteFunc(slices.Clone(records.State.Pending), func(op checkpoint.Operation) bool { return astray(op.Resource) })
	records.State, records.Identity = records.State.Without(astray).WithPending(pending), records.Identity.Unbound()
	return records, err
}

func (p Pipeline) lookAtEntries(
	ctx context.Context, client *cluster.Client, inv inventory.Inventory,
) (_ inventory.Inventory, err error) {
	releases := slices.DeleteFunc(object.Sorted(inv.Entries), func(ref object.Ref) bool { return !ref.IsRelease() })
	if inv.Releases, _, err = observe.Releases(ctx, client, releases); err != nil {
		return inv, err
	}
	return observe.Objects(ctx, client, inv, observe.Entries(inv))
}

// unmarked returns what the records have and the cluster does not show to be the stack's. On another cluster only a
// mark can: the UIDs on record mean nothing there.
func unmarked(inv inventory.Inventory) map[object.Ref]bool {
	refs := map[object.Ref]bool{}
	for ref, entry := range inv.Entries {
		mark := inv.Releases[ref].Mark
		if live := inv.Live[ref]; live != nil {
			mark = cmp.Or(object.MarkOf(live), inv.Releases[object.ReleaseOf(live)].Mark)
		}
		refs[ref] = entry.IsKubernetes() && !inv.IsOwnMark(mark)
	}

	// Jobs that ran and deleted themselves have not run on this cluster.
	for ref, item := range inv.Baseline.Items {
		if !inv.Tracks(ref) && item.Release.IsZero() {
			refs[ref] = true
		}
	}
	return refs
}
