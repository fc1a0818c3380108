package workload

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/belay/belay/internal/cluster/readiness"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
)

// deployedContent returns the content of a revision for a stack that has been deployed and has none, from the baseline and Helm's
// records. isWhole is unset if a deploy has left anything half done.
func deployedContent(r *round) (_ *plan.Content, isWhole bool, _ error) {
	d := deployed{round: r, workloads: map[string]*plan.Workload{}, names: map[object.Ref]string{}}
	items := r.part.Inventory.Baseline.Items
	isWhole = true
	for _, ref := range object.Sorted(items) {
		isWhole = isWhole && !items[ref].Tainted
		if err := d.addRelease(items[ref]); err != nil {
			return nil, false, err
		}
	}
	for _, ref := range object.Sorted(items) {
		if !ref.IsRelease() && !items[ref].InCRDs {
			d.addObject(items[ref])
		}
	}

	var workloads []plan.Workload
	for _, name := range slices.Sorted(maps.Keys(d.workloads)) {
		workloads = append(workloads, d.ordered(*d.workloads[name]))
	}
	return new(plan.ContentOf(workloads, object.Sorted(r.part.Inventory.Entries))), isWhole, nil
}

// deployed sorts a baseline into workloads. An item may have no name for its own, only the depth.
type deployed struct {
	*round
	workloads map[string]*plan.Workload
	// names gives the workload of each release.
	names map[object.Ref]string
}

func (d deployed) addRelease(item inventory.Item) error {
	records := d.records[item.Ref]
	if records == nil || records.Unread {
		return nil
	}
	release, err := records.Encode(item.Revision, item.Digest, item.Rendering)
	if release == nil {
		return err
	}

	w := d.workload(cmp.Or(d.workloadOf(item.Ref), item.Ref.Name), item, true)
	w.Namespace = item.Ref.Namespace
	w.Release = release
	d.names[item.Ref] = w.Name
	return nil
}

func (d deployed) addObject(item inventory.Item) {
	w := d.workloads[d.names[item.Release]]
	lacksRelease := w == nil && !item.Release.IsZero()
	if item.Fields == nil || lacksRelease {
		return
	}
	if w == nil {
		w = d.workload(cmp.Or(item.Workload, d.workloadOf(item.Ref), fmt.Sprint("earlier-", item.Wave/plan.Tiers)), item, false)
	}

	w.Objects = append(w.Objects, plan.RenderedObject{Object: item.Object(), Digest: item.Digest, Encrypted: item.Secret})
	// Nothing says whether it was waited for. What is not ready now would never let an undo succeed.
	if live := d.part.Inventory.Live[item.Ref]; live != nil {
		why, _ := readiness.Ready(item.Ref, live)
		isAsDeployed := why == "" && object.StandstillOf(live) == object.StandstillOf(item.Object())
		w.Wait = w.Wait && isAsDeployed
	}
}

// workload returns the one of a name. A release has one to itself, so it takes another name where that is in use.
func (d deployed) workload(name string, item inventory.Item, forRelease bool) *plan.Workload {
	for w := d.workloads[name]; w != nil; w = d.workloads[name] {
		if !forRelease && w.Release == nil {
			break
		}
		name += "-earlier"
	}
	if d.workloads[name] == nil {
		d.workloads[name] = &plan.Workload{Name: name, Namespace: "default", Wait: true, Timeout: d.DeleteTimeout}
	}

	w := d.workloads[name]
	w.Depth = max(w.Depth, item.Wave/plan.Tiers)
	if u := d.named[name]; u != nil {
		w.Wait = w.Wait && u.Wait
	}
	return w
}

// ordered has a workload come after all that are less deep.
func (d deployed) ordered(w plan.Workload) plan.Workload {
	for _, name := range slices.Sorted(maps.Keys(d.workloads)) {
		if d.workloads[name].Depth < w.Depth {
			w.DependsOn = append(w.DependsOn, name)
		}
	}
	return w
}
