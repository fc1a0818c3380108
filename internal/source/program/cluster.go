package program

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	pulumi "github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/observe"
	"github.com/belay/belay/internal/cluster/target"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/source/helm"
	"github.com/belay/belay/internal/source/releases"
)

// clusterWork is the part of the work that is on one cluster.
type clusterWork struct {
	*work
	cluster *target.Cluster
	part    *plan.Part
	// resources is what the last preview has shown of the cluster, and dropped holds the drops that earlier ones have.
	resources []*resource
	dropped   []*plan.Change
	trials    []trial
	records   map[object.Ref]*helm.Records
	// dryRuns maps the Ref of each object to what the provider sent of it as a dry run.
	dryRuns sync.Map
	// repairs holds the writes inside releases that belay makes itself.
	repairs []*plan.Apply
	// upgrades is what belay has made of Helm's revisions during the run.
	upgrades upgrades
}

// scan turns the cluster's resources into changes, and returns the hints that this has shown.
func (w *clusterWork) scan(ctx context.Context, resources []*resource, state *checkpoint.State) (hints, error) {
	w.resources = resources
	w.part = w.PartOn(w.cluster)
	if w.cluster.Client != nil {
		if err := w.look(ctx, w.cluster.Client); err != nil {
			return hints{}, err
		}
	}

	if err := w.noteEditedCharts(ctx, resources); err != nil {
		return hints{}, err
	}
	t := w.translate(resources, state)
	w.part.Set = t.set
	w.dropped = append(w.dropped, t.dropped...)
	w.trials = t.trials

	var err error
	if t.hints.needless, err = w.findNeedless(ctx); err != nil {
		return hints{}, err
	}
	t.hints.superseded, err = w.findSuperseded(ctx)
	w.dropHandles(t.hints)
	return t.hints, err
}

// look reads all that the program has or is to have.
func (w *clusterWork) look(ctx context.Context, client *cluster.Client) (err error) {
	placeByDefinitions(w.resources)
	for _, r := range w.resources {
		if r.new == nil || r.new.ref.Namespace != "" {
			continue
		}
		if r.new.ref.IsRelease() || client.API().Kinds[r.new.ref.GroupKind()].Namespaced {
			r.placeBlindly()
		}
	}

	part := w.part
	targets, wanted, refs := wantedBy(w.resources)
	if part.Inventory.Releases, w.records, err = releases.Read(ctx, client, refs); err != nil {
		return err
	}
	if part.Inventory, err = observe.Objects(ctx, client, part.Inventory, targets); err != nil {
		return err
	}
	// A later preview no longer has the entries that this one takes for gone, and so no doubt of them.
	if err := observe.Certain(part.Inventory); err != nil {
		return err
	}

	for _, release := range part.Inventory.Releases {
		maps.Copy(wanted, release.Objects)
	}
	part.Rules, err = observe.Autoscaled(ctx, client, part.Rules, wanted, part.Inventory.Live)
	return err
}

// wantedBy returns the objects to read, those of them that are declared, and the releases.
func wantedBy(resources []*resource) (cluster.Targets, map[object.Ref]*object.Object, []object.Ref) {
	targets := cluster.Targets{}
	wanted := map[object.Ref]*object.Object{}
	refs := map[object.Ref]bool{}
	for _, r := range resources {
		for _, side := range r.sides() {
			if side.ref.IsObject() {
				targets[side.ref] = side.version
			} else if side.ref.IsRelease() && side.ref.Name != object.UnknownName {
				refs[side.ref] = true
			}
		}
		if r.new != nil && !r.isPatch() {
			wanted[r.new.ref] = r.new.known
		}
	}
	return targets, wanted, object.Sorted(refs)
}

// complete adds what only belay can foresee to the changes of the last preview.
func (w *clusterWork) complete(ctx context.Context) error {
	w.part.Label = w.Target.Label(w.cluster)
	w.part.Changes = append(w.part.Changes, w.dropped...)
	w.part.InState = w.optionChanges()
	defer func() { w.part.Sort() }()
	client := w.cluster.Client
	if w.Destroy || client == nil {
		return nil
	}

	if err := w.lookInside(ctx, client); err != nil {
		return err
	}
	w.part.ExemptSuperseded(w.declaredObjects())
	w.part.Jobs = w.watchedJobs()
	if err := w.findConflicts(ctx, client, w.trials...); err != nil {
		return err
	}
	return w.tryReplacements(ctx, client)
}

// declaredObjects returns what the program has afterwards, with that inside its releases, as far as it is known.
func (w *clusterWork) declaredObjects() []*object.Object {
	objects := w.members()
	for _, r := range w.resources {
		if r.new != nil && !r.isPatch() {
			objects[r.new.ref] = r.new.known
		}
	}
	return slices.Collect(maps.Values(objects))
}

// members returns what is inside the program's releases afterwards.
func (w *clusterWork) members() map[object.Ref]*object.Object {
	objects := map[object.Ref]*object.Object{}
	for _, r := range w.resources {
		if r.new != nil {
			maps.Copy(objects, w.part.Inventory.Releases[r.new.ref].Objects)
		}
	}
	for _, c := range w.part.Changes {
		switch {
		case !c.ByHelm() || c.IsHook():
		case c.Writes():
			objects[c.Ref] = c.Desired
		default:
			delete(objects, c.Ref)
		}
	}
	return objects
}

// watchedJobs returns those that Helm makes, and that may be gone by the time it has ended. The provider sees the program's own
// Jobs to their end.
func (w *clusterWork) watchedJobs() []object.Ref {
	var jobs []object.Ref
	for _, c := range w.part.Changes {
		isMade := c.ByHelm() && c.Writes()
		if !isMade || !object.RunsToEnd(c.Desired) {
			continue
		}
		if c.IsHook() || object.SelfDeleting(c.Desired) {
			jobs = append(jobs, c.Ref)
		}
	}
	return jobs
}

// missing returns the entries that the refresh in a preview has dropped.
func (w *clusterWork) missing() []checkpoint.Entry {
	known := map[object.Ref]bool{}
	for _, r := range w.resources {
		if r.old != nil {
			known[r.old.ref] = true
		}
	}

	var missing []checkpoint.Entry
	for _, ref := range object.Sorted(w.part.Inventory.Entries) {
		switch entry := w.part.Inventory.Entries[ref]; {
		case known[ref], w.hints.stale[entry.Key()]:
		case entry.IsRecord(), entry.External, entry.ViewOf != "":
		case entry.IsInCloud() && !w.OnlyShown:
		default:
			missing = append(missing, entry)
		}
	}
	return missing
}

// noteDryRun keeps what the provider has sent as one. Unlike the preview's steps, that has the secrets in it.
func (w *clusterWork) noteDryRun(sent *object.Object) { w.dryRuns.Store(object.RefOf(sent), sent) }

// next returns the object that is to take the place of one under the same name, or nil if that is not known yet.
func (w *clusterWork) next(ref object.Ref) *object.Object {
	if sent, found := w.dryRuns.Load(ref); found {
		return sent.(*object.Object)
	}

	entry := w.part.Inventory.Entries[ref]
	var inputs pulumi.PropertyMap
	w.running.locked(func() { inputs = w.running.declared[entry.URN].inputs })
	if inputs == nil || inputs.ContainsUnknowns() {
		return nil
	}
	next := objectIn(inputs)
	if next.GetName() != ref.Name {
		return nil
	}
	next.SetGroupVersionKind(ref.GroupKind().WithVersion(entry.Version))
	next.SetNamespace(ref.Namespace)
	return next
}

// tryReplacements finds early those that the server would refuse. Each is tried again just before its delete.
func (w *clusterWork) tryReplacements(ctx context.Context, client *cluster.Client) error {
	dryRun := observe.DryRun{Client: client, Log: w.Log}
	for _, c := range w.part.Changes {
		replacesLive := c.Action == plan.Replace && c.Live != nil
		inPlace := c.ByEngine() && c.Makes()
		if !replacesLive || !inPlace {
			continue
		}

		next := w.next(c.Ref)
		if next == nil {
			w.Log.Warn("the replacement of %s cannot have a dry run yet, since not all of its values are known", c.Ref)
			continue
		}
		err := dryRun.Replacement(ctx, c, next)
		if rejection, isRejected := errors.AsType[observe.Rejection](err); isRejected {
			return fault.Because(err, fault.Input, "the API server rejects %s: %v", c.Ref, rejection)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
