package workload

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay/belay/internal/change"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/observe"
	"github.com/belay/belay/internal/render"
)

// unit is one workload, with its objects once they are known.
type unit struct {
	*render.Workload
	// rendered and crds are as the files or the chart have them, and objects is the former in their namespaces.
	rendered, crds []render.Object
	objects        []change.Object
	// unchanged is set if the release's last revision is the baseline's, of the same chart and values.
	unchanged bool
}

func unitsOf(workloads []*render.Workload) []*unit {
	units := make([]*unit, len(workloads))
	for i, w := range workloads {
		units[i] = &unit{Workload: w, rendered: w.Objects}
	}
	return units
}

// release returns the zero Ref for a workload that is no chart.
func (u *unit) release() object.Ref {
	if u.Chart == nil {
		return object.Ref{}
	}
	return u.Chart.Ref
}

func (u *unit) render(client *kube.Client, revision int) error {
	rendering, err := u.Chart.Render(client, revision)
	if err == nil {
		u.rendered, err = render.ReleaseObjects(rendering.Files)
	}
	if err == nil {
		u.crds, err = render.ReleaseObjects(rendering.CRDs)
	}
	if err != nil {
		return fault.New(fault.Input, "%s: the chart %s: %w", u.Source, u.Chart.Name, err)
	}

	if len(u.rendered)+len(u.crds)+rendering.Hooks == 0 {
		return fault.New(fault.Input, "%s: the workload %s renders no objects", u.Source, u.Name)
	}
	return nil
}

// declare makes one of the unit's objects of one that is in its namespace.
func (u *unit) declare(o *object.Object) change.Object {
	return change.Object{Object: o, Ref: object.RefOf(o), Digest: object.Digest(o.Object), Workload: u.Name, Release: u.release()}
}

// declaration is all that the workloads declare, and where.
type declaration struct {
	units   []*unit
	catalog observe.Catalog
	// definers gives the workload that brings a kind, and places the workload and file of each object.
	definers map[schema.GroupKind]*unit
	places   map[object.Ref]place
}

type place struct {
	unit   *unit
	source string
}

// declare puts each object in its namespace, and refuses an object or release that is declared twice.
func declare(api *kube.API, units []*unit) (declaration, error) {
	d := declaration{units: units, definers: map[schema.GroupKind]*unit{}, places: map[object.Ref]place{},
		catalog: observe.Catalog{API: api, Defined: map[schema.GroupKind]*object.Object{}}}
	for _, u := range units {
		for _, o := range slices.Concat(u.crds, u.rendered) {
			if object.RefOf(o.Object).IsCRD() {
				d.catalog.Defined[object.Defines(o.Object)], d.definers[object.Defines(o.Object)] = o.Object, u
			}
		}
	}

	for _, u := range units {
		if err := d.place(u); err != nil {
			return d, err
		}
	}
	return d, nil
}

func (d declaration) place(u *unit) error {
	if u.Chart != nil {
		if first, twice := d.places[u.release()]; twice {
			return fault.New(fault.Input, "%s: %s is declared twice; the first is at %s", u.Source, u.release(), first.source)
		}
		d.places[u.release()] = place{u, u.Source}
	}

	// A release that was not rendered has its objects already.
	for _, o := range u.objects {
		if err := d.claim(o.Ref, place{u, "the release " + u.release().ID()}); err != nil {
			return err
		}
	}
	for _, o := range u.rendered {
		placed := u.declare(d.catalog.Place(o.Object, u.Namespace))
		placed.Encrypted = o.Encrypted
		u.objects = append(u.objects, placed)
		if err := d.claim(placed.Ref, place{u, o.Source}); err != nil {
			return err
		}
	}
	return nil
}

func (d declaration) claim(ref object.Ref, at place) error {
	if first, twice := d.places[ref]; twice {
		return fault.New(fault.Input, "%s: %s is declared twice; the first is at %s, in the workload %s",
			at.source, ref, first.source, first.unit.Name)
	}
	d.places[ref] = at
	return nil
}

// unitOf returns the workload that declares a change's object or release, or nil for a removal.
func (d declaration) unitOf(c *change.Change) *unit {
	if c.Workload == "" {
		return nil
	}
	return d.places[c.Ref].unit
}

func (d declaration) forChanges() change.Declaration {
	var declared change.Declaration
	for _, u := range d.units {
		declared.Objects = append(declared.Objects, u.objects...)
		if chart := u.Chart; chart != nil {
			declared.Releases = append(declared.Releases, change.Release{Ref: chart.Ref, Workload: u.Name, Chart: chart.Name,
				Version: chart.Version, Unchanged: u.unchanged, NamedByWorkload: chart.NamedByWorkload, Masks: observe.Masks(chart.Values)})
		}
	}
	return declared
}

// Validate checks what can be checked without a cluster, and returns the number of objects. Charts are rendered
// only if asked: a chart that needs a lookup renders only against a cluster.
func Validate(workloads []*render.Workload, charts bool) (int, error) {
	units := unitsOf(workloads)
	for _, u := range units {
		if u.Chart != nil && charts {
			if err := u.render(nil, 1); err != nil {
				return 0, err
			}
		}
	}

	d, err := declare(&kube.API{}, units)
	return len(d.forChanges().Objects), err
}
