package workload

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/source/helm"
	"github.com/belay/belay/internal/source/releases"
)

// A run with --only reads the other workloads and their objects as far as it can, to see what has moved. It does without those
// for which it lacks a key, a variable or a permission. A plan does without the Secrets that the account may not read.

// unreadIn names the workloads that could not be read.
func unreadIn(d declaration) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(d.named)) {
		if d.named[name].Unread != nil {
			names = append(names, name)
		}
	}
	return names
}

// giveUp leaves a unit with nothing declared.
func (u *unit) giveUp(why error) { *u = unit{Workload: u.AsUnread(why)} }

// readRecords goes by the baseline for a release whose records the account may not read.
func readRecords(ctx context.Context, r *round, units []*unit) (map[object.Ref]*helm.Records, error) {
	inv := r.part.Inventory
	refs := releasesOf(units, inv)
	optional := map[object.Ref]bool{}
	for _, ref := range refs {
		last := inv.Baseline.Items[ref].Workload
		optional[ref] = last != "" && !r.selects(last)
	}
	for _, u := range units {
		optional[u.release()] = !r.selects(u.Name)
	}

	records, err := releases.Records(ctx, r.client, refs, optional)
	if err != nil {
		return nil, err
	}
	for _, ref := range refs {
		if deployed := inv.Baseline.Items[ref]; records[ref].Unread && deployed.Chart != "" {
			if records[ref], err = helm.AsDeployed(deployed, inv.Mark); err != nil {
				return nil, err
			}
		}
	}
	return records, nil
}

// doWithout returns the error of a chart's rendering, unless the run can go on without that chart.
func doWithout(r *round, u *unit, err error) error {
	why := cmp.Or(err, u.failure)
	isBlind := r.records[u.release()].Unread && cluster.Forbidden(why)
	isNeeded := r.selects(u.Name) && !isBlind
	if why == nil || isNeeded {
		return err
	}

	if r.selects(u.Name) {
		r.Log.Warn("the plan leaves out the workload %s: %v", u.Name, why)
	}
	u.giveUp(why)
	return nil
}

// ofOthers returns those of some objects that neither are nor were in a selected workload.
func ofOthers(r *round, targets cluster.Targets) map[object.Ref]bool {
	if len(r.Only) == 0 {
		return nil
	}

	others := map[object.Ref]bool{}
	for _, ref := range slices.Concat(r.tracked(), object.Sorted(targets)) {
		now := r.workloadOf(ref)
		last := r.part.Inventory.Baseline.Items[ref].Workload
		isSelected := r.selects(now) || r.selects(last) || r.moved[ref]
		others[ref] = now != "" && !isSelected
	}
	return others
}

// setAsideUnseen leaves out of a plan what it cannot tell anything of.
func setAsideUnseen(r *round) {
	for ref := range r.part.Inventory.Unread {
		r.untouched[ref] = true
	}
	for _, ref := range r.tracked() {
		if u := r.named[r.workloadOf(ref)]; u != nil && u.Unread != nil {
			r.untouched[ref] = true
		}
	}
	for _, u := range r.units {
		u.objects = slices.DeleteFunc(u.objects, func(o plan.Object) bool { return r.part.Inventory.Unread[o.Ref] })
	}
}

// noteUnread tells the gate of the workloads that a delete may have moved to, and the user why they could not be read.
func noteUnread(r *round, set *plan.Set) {
	set.Unread = unreadIn(r.declaration)
	if !slices.ContainsFunc(set.Changes, func(c *plan.Change) bool { return c.Action == plan.Delete }) {
		return
	}
	for _, name := range set.Unread {
		r.Log.Warn("could not read the workload %s: %v", name, r.named[name].Unread)
	}
}
