package workload

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
)

// Deployed returns the content of a revision for a stack that has been deployed and has none, from the baseline and Helm's
// records. sure is unset if a deploy has left anything half done.
func (w *work) Deployed() (content []byte, sure bool, err error) {
	d := deployed{work: w, workloads: map[string]*frozenWorkload{}, names: map[object.Ref]string{}}
	items := w.inv.Baseline.Items
	for _, ref := range object.Sorted(items) {
		if ref.IsRelease() {
			d.addRelease(items[ref])
		}
	}
	for _, ref := range object.Sorted(items) {
		if !ref.IsRelease() && !items[ref].Folder {
			d.addObject(items[ref])
		}
	}

	stack, covered := frozenStack{}, map[object.Ref]bool{}
	for _, name := range slices.Sorted(maps.Keys(d.workloads)) {
		stack.add(d.ordered(*d.workloads[name]), covered)
	}
	for _, ref := range object.Sorted(w.inv.Entries) {
		if !covered[ref] {
			stack.Left = append(stack.Left, ref)
		}
	}

	sure = !slices.ContainsFunc(slices.Collect(maps.Values(items)), func(item inventory.Item) bool { return item.Unsure })
	content, err = json.Marshal(stack)
	return content, sure, err
}

// deployed sorts a baseline into workloads. Its first version has no names for them, only their depth.
type deployed struct {
	*work
	workloads map[string]*frozenWorkload
	// names gives the workload of each release.
	names map[object.Ref]string
}

func (d deployed) addRelease(item inventory.Item) {
	records := d.records[item.Ref]
	if records == nil {
		return
	}
	if release, found := records.Freeze(item.Revision, item.Digest, item.Rendering); found {
		w := d.workload(cmp.Or(d.workloadOf(item.Ref), item.Ref.Name), item, true)
		w.Namespace, w.Release, d.names[item.Ref] = item.Ref.Namespace, &release, w.Name
	}
}

func (d deployed) addObject(item inventory.Item) {
	w := d.workloads[d.names[item.Release]]
	if item.Fields == nil || w == nil && !item.Release.IsZero() {
		return
	}
	if w == nil {
		w = d.workload(cmp.Or(item.Workload, d.workloadOf(item.Ref), fmt.Sprint("earlier-", item.Wave/plan.Tiers)), item, false)
	}

	w.Objects = append(w.Objects, frozenObject{Object: item.Object(), Digest: item.Digest, Encrypted: item.Secret})
	// Nothing says whether it was waited for. What is not ready now would never let an undo succeed.
	if live := d.inv.Live[item.Ref]; live != nil {
		why, _ := cluster.Ready(item.Ref, live)
		w.Wait = w.Wait && why == ""
	}
}

// workload returns the one of a name. A release has one to itself, so it takes another name where that is in use.
func (d deployed) workload(name string, item inventory.Item, forRelease bool) *frozenWorkload {
	for w := d.workloads[name]; w != nil && (forRelease || w.Release != nil); w = d.workloads[name] {
		name += "-earlier"
	}
	if d.workloads[name] == nil {
		d.workloads[name] = &frozenWorkload{Name: name, Namespace: "default", Wait: true, Timeout: d.DeleteTimeout}
	}

	w := d.workloads[name]
	w.Depth = max(w.Depth, item.Wave/plan.Tiers)
	if u := d.named[name]; u != nil {
		w.Wait = w.Wait && u.Wait
	}
	return w
}

// ordered has a workload come after all that are less deep.
func (d deployed) ordered(w frozenWorkload) frozenWorkload {
	for _, name := range slices.Sorted(maps.Keys(d.workloads)) {
		if d.workloads[name].Depth < w.Depth {
			w.DependsOn = append(w.DependsOn, name)
		}
	}
	return w
}
