package workload

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	kubeversion "k8s.io/apimachinery/pkg/version"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/observe"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/override"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/source/helm"
	"github.com/belay/belay/internal/source/render"
)

// unit is one workload, with its objects once they are known.
type unit struct {
	*render.Workload
	// rendered and crds are as the files or the chart have them, and objects is the former in their namespaces.
	rendered, crds []render.Object
	// skippedCRDs is the crds folder of a chart that is not to install it.
	skippedCRDs []render.Object
	objects     []plan.Object
	// aside holds the objects that an undo has taken out of those, to leave them as they are.
	aside []plan.Object

	// images holds those that it would have without any flag.
	images override.Seen

	// The rest is for charts.
	rendering *helm.Rendering
	// deployed is where the values that the chart generates come from.
	deployed helm.Deployed
	hooks    []object.Hook
	// staleHooks is looked for only in a release that is unchanged.
	staleHooks []object.Ref
	// fromCRDs is crds in their namespaces, each with what becomes of it.
	fromCRDs []*chartCRD
	// asked is what the rendering owes to the cluster outside the release.
	asked helm.Asked
	// failure is why there is no rendering, as long as another workload may yet bring what is missing.
	failure error
	// unchanged is set if the release's last revision is the baseline's, of the same rendering.
	unchanged bool
}

func unitsOf(workloads []*render.Workload) []*unit {
	units := make([]*unit, len(workloads))
	for i, w := range workloads {
		units[i] = &unit{Workload: w, rendered: w.Objects, images: w.Images}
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

// declare makes one of the unit's objects of one that is in its namespace.
func (u *unit) declare(o *object.Object) plan.Object {
	declared := plan.Object{Object: object.WithLastVariables(o), Ref: object.RefOf(o), Workload: u.Name, Release: u.release()}
	if u.Chart != nil {
		declared.Object = object.Stamped(declared.Object, u.release())
	}
	return declared
}

// isNamedBySecret lets a short one pass, which may be in a name by chance.
func (u *unit) isNamedBySecret(ref object.Ref) bool {
	inName := func(secret string) bool { return len(secret) >= 8 && strings.Contains(ref.Name, secret) }
	return slices.ContainsFunc(u.SecretVars, inName)
}

// declaration is all that the workloads declare, and where.
type declaration struct {
	units   []*unit
	catalog observe.Catalog
	// definers gives the workload that brings a kind, and places the workload and file of each object.
	definers map[schema.GroupKind]*unit
	places   map[object.Ref]place
	named    map[string]*unit
	// retired says which objects are sent at another version than they are written in.
	retired []string
	// uses gives the stack's ConfigMaps and Secrets that each object's checksum is of.
	uses map[object.Ref][]object.Ref
	// untouched holds what the stack keeps as it is. That is in none of the units.
	untouched map[object.Ref]bool
}

type place struct {
	unit   *unit
	source string
}

// declare puts each object in its namespace, and refuses an object or release that is declared twice.
func declare(api *cluster.API, units []*unit) (declaration, error) {
	d := declaration{units: units, definers: map[schema.GroupKind]*unit{}, places: map[object.Ref]place{},
		named:   map[string]*unit{},
		catalog: observe.Catalog{API: api, Defined: map[schema.GroupKind]*object.Object{}}}
	// Of several copies of a definition, one that is declared counts, or else that of the chart which goes in first.
	inOrder := slices.SortedStableFunc(slices.Values(units), byDepth)
	for _, u := range units {
		d.named[u.Name] = u
		d.define(u, u.rendered)
	}
	for _, u := range inOrder {
		d.define(u, u.crds)
		for _, hook := range u.hooks {
			d.define(u, []render.Object{{Object: hook.Object}})
		}
	}

	for _, u := range units {
		if err := d.place(u); err != nil {
			return d, err
		}
	}
	for _, u := range inOrder {
		d.placeCRDs(u)
	}
	return d, nil
}

func (d declaration) define(u *unit, objects []render.Object) {
	for _, o := range objects {
		if kind := object.Defines(o.Object); object.RefOf(o.Object).IsCRD() && d.definers[kind] == nil {
			d.catalog.Defined[kind] = o.Object
			d.definers[kind] = u
		}
	}
}

func (d declaration) placeCRDs(u *unit) {
	for _, o := range u.crds {
		placed := d.catalog.Place(o.Object, u.Namespace)
		if ref := object.RefOf(placed); d.claim(ref, place{u, o.Source}) == nil {
			u.fromCRDs = append(u.fromCRDs, &chartCRD{Object: plan.Object{Object: placed, Ref: ref, Digest: object.Digest(placed.Object),
				Workload: u.Name, Release: u.release()}})
		}
	}
}

// atServedVersion moves an object off a version that the stack's own definition lists and no longer serves. Without a
// conversion webhook the versions differ in nothing but their names.
func (d *declaration) atServedVersion(o *object.Object) *object.Object {
	kind := o.GroupVersionKind()
	crd := d.catalog.Defined[kind.GroupKind()]
	if crd == nil || object.String(crd, "spec", "conversion", "strategy") == "Webhook" {
		return o
	}
	served, listed := object.VersionsOf(crd)[kind.Version]
	successor := servedVersion(crd, kind.Version)
	isRetired := listed && !served
	if !isRetired || successor == "" {
		return o
	}

	d.retired = append(d.retired, fmt.Sprintf("%s: %s in the place of %s", object.RefOf(o), successor, kind.Version))
	o = o.DeepCopy()
	o.SetGroupVersionKind(kind.GroupKind().WithVersion(successor))
	return o
}

// servedVersion returns wanted if a definition serves it, or else the version that the server would prefer, or "".
func servedVersion(crd *object.Object, wanted string) string {
	versions := object.VersionsOf(crd)
	maps.DeleteFunc(versions, func(_ string, served bool) bool { return !served })
	switch {
	case versions[wanted]:
		return wanted
	case len(versions) == 0:
		return ""
	default:
		return slices.MaxFunc(slices.Collect(maps.Keys(versions)), kubeversion.CompareKubeAwareVersionStrings)
	}
}

func (d *declaration) place(u *unit) error {
	if u.Chart != nil {
		if first, twice := d.places[u.release()]; twice {
			return fault.New(fault.Input, "%s: %s is declared twice; the first is at %s", u.Source, u.release(), first.source)
		}
		d.places[u.release()] = place{u, u.Source}
	}

	// A release that could not be rendered has its objects already.
	for _, o := range u.objects {
		if err := d.claim(o.Ref, place{u, "the release " + u.release().ID()}); err != nil {
			return err
		}
	}
	for _, o := range u.rendered {
		written := d.catalog.Place(o.Object, u.Namespace)
		placed := u.declare(d.atServedVersion(written))
		if u.isNamedBySecret(placed.Ref) {
			return fault.New(fault.Input, "%s: %s names a %s after a secret variable, and names are never encrypted",
				u.Source, o.Source, placed.Ref.Kind)
		}
		placed.Digest = o.Digest
		placed.Encrypted = o.Encrypted
		if o.Digest == "" {
			placed.Digest = object.Digest(written.Object)
		}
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
func (d declaration) unitOf(c *plan.Change) *unit {
	return d.named[c.Origin.Workload]
}

// sourceOf says where a change's object is declared.
func (d declaration) sourceOf(c *plan.Change) string {
	return cmp.Or(d.places[c.Ref].source, d.unitOf(c).Source)
}

// definitions also has those that someone else installs, since they say which fields a chart means to set.
func (d declaration) definitions() map[schema.GroupKind]*object.Object {
	definitions := map[schema.GroupKind]*object.Object{}
	for _, u := range d.units {
		for _, crd := range u.skippedCRDs {
			definitions[object.Defines(crd.Object)] = crd.Object
		}
	}
	maps.Copy(definitions, d.catalog.Defined)
	return definitions
}

func (d declaration) forChanges() plan.Declaration {
	declared := plan.Declaration{Definitions: d.definitions(), Untouched: d.untouched}
	for _, u := range d.units {
		declared.Objects = append(declared.Objects, u.objects...)
		if u.Chart != nil {
			declared.Releases = append(declared.Releases, u.forChanges())
		}
	}
	return declared
}

func (u *unit) forChanges() plan.Release {
	release := plan.Release{Ref: u.Chart.Ref, Workload: u.Name, Chart: u.Chart.Name, Version: u.Chart.Version,
		Unchanged: u.unchanged, Hooks: u.hooks, StaleHooks: u.staleHooks, NamedByWorkload: u.Chart.NamedByWorkload}
	if u.rendering != nil {
		release.Notes = u.rendering.MaskedNotes
	}
	release.Masks, release.Plain = u.masks()
	release.Secrets = append(u.Chart.Telltale(u.contents()), u.derived()...)
	for _, b := range u.fromCRDs {
		release.CRDs = append(release.CRDs, b.Ref)
		if b.Write != nil {
			release.CRDWrites = append(release.CRDWrites, b.Write)
		}
	}
	return release
}

// masks sorts the chart's values into those that reports hide, and those that they are known to be free to show.
func (u *unit) masks() (hidden, plain []string) {
	hidden, plain = u.Chart.Masks(u.contents())
	return append(hidden, u.derived()...), plain
}

// contents returns the unit's objects and hooks.
func (u *unit) contents() []*object.Object {
	var objects []*object.Object
	for _, o := range u.objects {
		objects = append(objects, o.Object)
	}
	for _, hook := range u.hooks {
		objects = append(objects, hook.Object)
	}
	return objects
}

// derived returns the words that the unit's chart has made of secrets, or has generated.
func (u *unit) derived() []string {
	if u.rendering == nil {
		return nil
	}
	return u.rendering.Derived
}
