package plan

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
)

// unknownTimeout is for a workload whose settings no revision has.
const unknownTimeout = 5 * time.Minute

// Live is what a run has left of a stack of workloads.
type Live struct {
	Baseline inventory.Baseline
	// Held names all that the state has, and Failed what the run has not seen ready.
	Held   []object.Ref
	Failed map[object.Ref]bool
}

// Content returns what is live. The baseline says which version that is of each object, and the known contents have it as it was
// rendered. They come newest first.
func (l Live) Content(known ...Content) Content {
	g := gatherer{Live: l, known: known, workloads: map[string]*Workload{}, ofRelease: map[object.Ref]*Workload{}}
	for _, content := range known {
		g.versions = append(g.versions, content.versions())
	}

	var held []object.Ref
	for _, ref := range object.Sorted(l.Baseline.Items) {
		if !l.Baseline.Items[ref].InCRDs {
			held = append(held, ref)
		}
	}
	for _, ref := range held {
		if ref.IsRelease() {
			g.addRelease(l.Baseline.Items[ref])
		}
	}
	for _, ref := range held {
		if !ref.IsRelease() {
			g.addObject(l.Baseline.Items[ref])
		}
	}

	var workloads []Workload
	for _, name := range slices.Sorted(maps.Keys(g.workloads)) {
		workloads = append(workloads, *g.workloads[name])
	}
	return ContentOf(workloads, slices.Concat(held, l.Held))
}

type gatherer struct {
	Live
	known    []Content
	versions []map[object.Ref]version

	workloads map[string]*Workload
	ofRelease map[object.Ref]*Workload
}

// find returns the known versions of an item that are as it was deployed.
func (g gatherer) find(item inventory.Item) (found []version) {
	for _, versions := range g.versions {
		if v, isKnown := versions[item.Ref]; isKnown && v.Digest == item.Digest {
			found = append(found, v)
		}
	}
	return found
}

// addRelease prefers a rendering with the deployed objects, since one chart with the same values may give several.
func (g gatherer) addRelease(item inventory.Item) {
	found := g.find(item)
	if item.Tainted || len(found) == 0 {
		return
	}

	isDeployed := func(v version) bool {
		isOther := func(o RenderedObject) bool { return g.Baseline.Items[object.RefOf(o.Object)].Digest != o.Digest }
		return !slices.ContainsFunc(v.workload.Objects, isOther)
	}
	w := *found[max(slices.IndexFunc(found, isDeployed), 0)].workload
	w.Name = cmp.Or(item.Workload, w.Name)
	w.Objects = nil
	for g.workloads[w.Name] != nil {
		w.Name += "-earlier"
	}
	g.workloads[w.Name] = &w
	g.ofRelease[item.Ref] = &w
}

func (g gatherer) addObject(item inventory.Item) {
	if item.Tainted || item.Fields == nil {
		return
	}

	o := RenderedObject{Object: item.Object(), Digest: item.Digest, Encrypted: item.Secret}
	name := item.Workload
	if found := g.find(item); len(found) > 0 {
		o = found[0].RenderedObject
		name = cmp.Or(name, found[0].workload.Name)
	}
	o.Failed = o.Failed || g.Failed[item.Ref]

	w := g.ofRelease[item.Release]
	if item.Release.IsZero() {
		w = g.manifests(cmp.Or(name, "earlier"), item)
	}
	if w != nil {
		w.Objects = append(w.Objects, o)
	}
}

// manifests returns the workload of a name that is no chart, with the settings that it was last known to have.
func (g gatherer) manifests(name string, item inventory.Item) *Workload {
	for g.workloads[name] != nil && g.workloads[name].Release != nil {
		name += "-earlier"
	}
	if w := g.workloads[name]; w != nil {
		return w
	}

	w := Workload{Name: name, Namespace: "default", Depth: item.Wave / Tiers, Wait: true, Timeout: unknownTimeout}
	for _, content := range slices.Backward(g.known) {
		if i := slices.IndexFunc(content.Workloads, func(known Workload) bool { return known.Name == name }); i >= 0 {
			w = content.Workloads[i]
		}
	}
	w.Release = nil
	w.Objects = nil
	g.workloads[name] = &w
	return &w
}
