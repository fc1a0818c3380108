package run

import (
	"cmp"
	"context"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/target"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/stored"
)

// unreadyOn returns the objects of a site that exist and are not ready. It looks at those that a failed deploy has left
// too, which are the likeliest.
func (p Pipeline) unreadyOn(ctx context.Context, site *target.Site, records stored.Stack) ([]Finding, error) {
	targets, items := cluster.Targets{}, map[object.Ref]inventory.Item{}
	for _, e := range site.Entries(records.State) {
		if e.Ref.IsObject() && e.Claims() {
			targets[e.Ref], items[e.Ref] = e.Version, inventory.Item{Release: e.Release}
		}
	}
	for _, item := range records.Baseline.Items {
		if item.Provider == site.Provider && item.Fields != nil {
			targets[item.Ref], items[item.Ref] = cmp.Or(targets[item.Ref], item.Object().GroupVersionKind().Version), item
		}
	}

	live, err := site.Client.Scan(ctx, targets)
	var findings []Finding
	for _, ref := range object.Sorted(live) {
		if why := site.Client.WhyUnhealthy(ctx, live[ref], p.ReadyWhen[items[ref].Workload]); why != "" {
			findings = append(findings, Finding{Ref: ref, Release: items[ref].Release,
				Account: plan.Account{Note: why, Cluster: p.Target.Label(site), From: items[ref].Workload}})
		}
	}
	return findings, err
}
