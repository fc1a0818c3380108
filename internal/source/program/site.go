package program

import (
	"context"
	"maps"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/observe"
	"github.com/belay/belay/internal/cluster/target"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/source"
	"github.com/belay/belay/internal/source/helm"
)

// siteWork is the part of the work that is on one site.
type siteWork struct {
	*work
	proposal *source.Part
	// resources is what the last preview has shown of the site, and dropped holds the drops that earlier ones have.
	resources []*resource
	dropped   []*plan.Change
	records   map[object.Ref]*helm.Records
	// rehearsed maps the Ref of each object to what the provider sent of it as a dry run.
	rehearsed sync.Map
	// menders gives the URN of the release for each write that takes drift back.
	menders map[*plan.Change]string
	// spared holds the deletes that the engine had no need of.
	spared map[object.Ref]bool
	// reprieved holds those that belay held back at the last moment, and upgrades what it has made of Helm's revisions.
	reprieved source.Spared
	upgrades  upgrades
}

// on is safe for concurrent use. A cluster that only the update comes to know has no changes until then.
func (w *work) on(site *target.Site) *siteWork {
	w.mu.Lock()
	defer w.mu.Unlock()

	if w.sites[site] == nil {
		w.sites[site] = &siteWork{work: w, proposal: &source.Part{Site: site}, menders: map[*plan.Change]string{}}
	}
	return w.sites[site]
}

// survey turns the site's resources into changes, and returns the hints that this has shown.
func (w *siteWork) survey(ctx context.Context, basis source.Basis, resources []*resource, ready *checkpoint.State) (hints, error) {
	w.resources, w.proposal.Inventory, w.proposal.Rules = resources, basis.Inventory, basis.Rules
	if basis.Client != nil {
		if err := w.look(ctx, basis.Client); err != nil {
			return hints{}, err
		}
	}

	w.noteEditedCharts(ctx, resources)
	t := w.translate(resources, ready)
	w.dropped = append(w.dropped, t.dropped...)
	w.proposal.Set = t.set
	return t.hints, nil
}

func (w *siteWork) complete(ctx context.Context) error {
	w.proposal.Changes = append(w.proposal.Changes, w.dropped...)

	client := w.proposal.Site.Client
	if w.Cluster == nil || client == nil {
		return nil
	}
	if err := w.lookInside(ctx, client, w.resources); err != nil {
		return err
	}
	return w.rehearse(ctx, client)
}

// look reads all that the program has or is to have.
func (w *siteWork) look(ctx context.Context, client *cluster.Client) (err error) {
	for _, r := range w.resources {
		if r.new == nil || r.new.ref.Namespace != "" {
			continue
		}
		if r.new.ref.IsRelease() || client.API().Kinds[r.new.ref.GroupKind()].Namespaced {
			r.placeBlindly()
		}
	}

	p := w.proposal
	targets, wanted, releases := wantedBy(w.resources)
	if p.Inventory.Releases, w.records, err = observe.Releases(ctx, client, releases); err != nil {
		return err
	}
	if p.Inventory, err = observe.Objects(ctx, client, p.Inventory, targets); err != nil {
		return err
	}
	// A later preview no longer has the entries that this one takes for gone, and so no doubt of them.
	if err := observe.Certain(p.Inventory); err != nil {
		return err
	}

	for _, release := range p.Inventory.Releases {
		maps.Copy(wanted, release.Objects)
	}
	p.Rules, err = observe.Autoscaled(ctx, client, p.Rules, wanted, p.Inventory.Live)
	return err
}

// wantedBy returns the objects to read, those of them that are declared, and the releases.
func wantedBy(resources []*resource) (cluster.Targets, map[object.Ref]*object.Object, []object.Ref) {
	targets, wanted, releases := cluster.Targets{}, map[object.Ref]*object.Object{}, map[object.Ref]bool{}
	for _, r := range resources {
		for _, side := range r.sides() {
			if side.ref.IsObject() {
				targets[side.ref] = side.version
			} else if side.ref.IsRelease() && side.ref.Name != object.UnknownName {
				releases[side.ref] = true
			}
		}
		if r.new != nil && !r.isPatch() {
			wanted[r.new.ref] = r.new.known
		}
	}
	return targets, wanted, object.Sorted(releases)
}

// missing returns the entries that the refresh in a preview has dropped.
func (w *siteWork) missing() []checkpoint.Entry {
	known := map[object.Ref]bool{}
	for _, r := range w.resources {
		if r.old != nil {
			known[r.old.ref] = true
		}
	}

	var missing []checkpoint.Entry
	for _, ref := range object.Sorted(w.proposal.Inventory.Entries) {
		entry := w.proposal.Inventory.Entries[ref]
		if !known[ref] && entry.IsKubernetes() && !entry.IsRecord() && !entry.External && !w.hints.stale[entry.Key()] {
			missing = append(missing, entry)
		}
	}
	return missing
}

// noteRehearsal keeps what the provider has sent as a dry run. Unlike the preview's steps, that has the secrets in it.
func (w *siteWork) noteRehearsal(sent *object.Object) { w.rehearsed.Store(object.RefOf(sent), sent) }

// next returns the object that is to take the place of one under the same name, or nil.
func (w *siteWork) next(c *plan.Change) *object.Object {
	if !c.Successor.IsZero() {
		return nil
	}
	sent, _ := w.rehearsed.Load(c.Ref)
	next, _ := sent.(*object.Object)
	return next
}

// rehearse finds early the replacements that the server would refuse. Each is tried again just before its delete.
func (w *siteWork) rehearse(ctx context.Context, client *cluster.Client) error {
	for _, c := range w.proposal.Changes {
		if c.Op != plan.Replace || c.Live == nil || !c.ByEngine() || !c.Successor.IsZero() {
			continue
		}
		if w.next(c) == nil {
			w.Log.Warn("the replacement of %s cannot be rehearsed, since not all of its values are known yet", c.Ref)
			continue
		}
		if err := source.Rehearse(ctx, client, c, w.next(c)); apierrors.IsInvalid(err) {
			return err
		}
	}
	return nil
}
