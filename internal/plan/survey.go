// Package plan works out what a deploy would do, from the workloads, the state, the baseline and the live cluster,
// and lays the work out for the engine.
//
// The engine is then handed only that work: the objects to apply, and state entries for nothing but what is to be
// deleted or replaced. It cannot delete what the gate has not passed, because it knows of nothing else.
package plan

import (
	"context"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/drift"
	"github.com/belay/belay/internal/helm"
	"github.com/belay/belay/internal/journal"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/render"
	"github.com/belay/belay/internal/secrets"
	"github.com/belay/belay/internal/state"
)

// Input is what a plan is made from.
type Input struct {
	Client *kube.Client
	// Workloads is empty for a destroy.
	Workloads []*render.Workload
	Tracked   map[object.Ref]state.Entry
	Baseline  journal.Baseline
	Rules     drift.Rules
	Redactor  *secrets.Redactor
}

// Survey is the declared objects beside the live ones.
type Survey struct {
	Input
	catalog  catalog
	units    []*unit
	items    map[object.Ref]*item
	releases map[object.Ref]*release
	// held has the objects that a release holds now, for those releases that are to change or go.
	held map[object.Ref]heldObject
	live kube.Live
	// absent has the namespaces that do not exist yet.
	absent map[string]bool
}

type release struct {
	ref     object.Ref
	unit    *unit // nil if it is no longer declared
	records *helm.Records
	// unchanged is set if the last revision is the baseline's, of the same chart and values.
	unchanged bool
	masks     *secrets.Redactor
	objects   []render.Object
}

type heldObject struct {
	*object.Object
	release *release
}

// Look reads the cluster, and renders the charts that have changed. It writes nothing.
func Look(ctx context.Context, in Input) (*Survey, error) {
	s := &Survey{Input: in, units: unitsOf(in.Workloads), releases: map[object.Ref]*release{}, held: map[object.Ref]heldObject{}}
	if err := s.readReleases(ctx); err != nil {
		return nil, err
	}
	s.catalog = newCatalog(in.Client.API(), s.units)
	var err error
	if s.items, err = s.catalog.declare(s.units); err != nil {
		return nil, err
	}
	for _, r := range s.releases {
		for _, o := range r.objects {
			placed := s.catalog.place(o, &unit{Workload: &render.Workload{Namespace: r.ref.Namespace}})
			s.held[placed.ref] = heldObject{placed.Object.Object, r}
		}
	}
	if err := s.scan(ctx); err != nil {
		return nil, err
	}
	return s, s.findAutoscaled(ctx)
}

func (s *Survey) readReleases(ctx context.Context) error {
	for ref := range s.Tracked {
		if ref.IsRelease() {
			s.releases[ref] = &release{ref: ref}
		}
	}
	for _, u := range s.units {
		if u.Chart != nil {
			u.release = &release{ref: u.Chart.Ref, unit: u}
			s.releases[u.Chart.Ref] = u.release
		}
	}
	inBaseline := map[object.Ref][]journal.Item{}
	for _, deployed := range s.Baseline.Items {
		if !deployed.Release.IsZero() {
			inBaseline[deployed.Release] = append(inBaseline[deployed.Release], deployed)
		}
	}
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(8)
	for _, r := range s.releases {
		reads.Go(func() error { return s.readRelease(ctx, r, inBaseline[r.ref]) })
	}
	return reads.Wait()
}

func (s *Survey) readRelease(ctx context.Context, r *release, deployed []journal.Item) (err error) {
	if r.records, err = helm.ReadRecords(ctx, s.Client, r.ref); err != nil {
		return err
	}
	base := s.Baseline.Items[r.ref]
	values := r.records.Values()
	if r.unit != nil {
		values = append(values, r.unit.Chart.Values)
		r.unchanged = base.Digest == r.unit.Chart.Digest && !base.Unsure && base.Revision == r.records.Revision() && r.records.Trouble() == ""
	}
	r.masks = &secrets.Redactor{}
	r.masks.Add(slices.Concat(base.Masks, secrets.Candidates(values, false))...)
	if r.unchanged {
		// A chart may render differently each time, by a random password for one. That is no reason to upgrade it.
		for _, d := range deployed {
			o := render.Object{Object: d.Object(), Source: "the release " + r.ref.ID()}
			r.unit.items = append(r.unit.items, &item{Object: o, ref: d.Ref, digest: d.Digest, unit: r.unit, asStored: true})
		}
		return nil
	}
	if r.objects, err = render.ReleaseObjects(r.records.Files()); err != nil || r.unit == nil {
		return err
	}
	revision := 1
	if r.records.Upgradable() {
		revision += r.records.Revision()
	}
	err = r.unit.render(s.Client, revision)
	for _, o := range slices.Concat(r.objects, r.unit.declared) {
		s.Redactor.Add(secrets.InSecret(o.Object)...)
	}
	return err
}

func (s *Survey) scan(ctx context.Context) (err error) {
	targets := kube.Targets{}
	for ref, entry := range s.Tracked {
		if entry.IsKubernetes() && !ref.IsRelease() {
			targets[ref] = entry.Version
		}
	}
	for ref, o := range s.held {
		targets[ref] = o.GroupVersionKind().Version
	}
	for ref, i := range s.items {
		targets[ref] = i.version()
	}
	if s.live, err = s.Client.Scan(ctx, targets); err != nil {
		return err
	}
	// An apply over an object that is on its way out would succeed, and the object would go all the same.
	leaving := kube.Targets{}
	for ref, i := range s.items {
		if live := s.live[ref]; live != nil && live.GetDeletionTimestamp() != nil {
			leaving[ref] = i.version()
		}
	}
	if len(leaving) == 0 {
		return nil
	}
	if err := s.Client.Wait(ctx, kube.Wait{Targets: leaving, Until: kube.Gone, Timeout: time.Minute}); err != nil {
		return err
	}
	s.live, err = s.Client.Scan(ctx, targets)
	return err
}

func (s *Survey) findAutoscaled(ctx context.Context) (err error) {
	wanted := map[object.Ref]*object.Object{}
	for ref, i := range s.items {
		wanted[ref] = i.Object.Object
	}
	s.Rules.Autoscaled, err = Autoscaled(ctx, s.Client, wanted, s.live)
	return err
}

// Autoscaled asks about autoscalers only for the workloads whose replicas are not as wanted.
func Autoscaled(ctx context.Context, client *kube.Client, wanted map[object.Ref]*object.Object, live kube.Live) (map[object.Ref]bool, error) {
	differing := kube.Live{}
	for ref, o := range wanted {
		if live[ref] != nil && object.Has(o, "spec", "replicas") && slices.ContainsFunc(drift.Compare(o, live[ref]), drift.IsReplicas) {
			differing[ref] = live[ref]
		}
	}
	return client.Autoscaled(ctx, differing)
}

// Missing returns the entries of the state whose objects are gone.
func (s *Survey) Missing() []state.Entry {
	var missing []state.Entry
	for _, ref := range object.Sorted(s.Tracked) {
		if entry := s.Tracked[ref]; entry.IsKubernetes() && !s.exists(ref) {
			missing = append(missing, entry)
		}
	}
	return missing
}

func (s *Survey) exists(ref object.Ref) bool {
	if r := s.releases[ref]; r != nil {
		return r.records.Exists()
	}
	return s.live[ref] != nil
}

// drifted returns how a live object differs from what was last deployed.
func (s *Survey) drifted(ref object.Ref) []drift.Diff {
	if base := s.Baseline.Items[ref]; base.Fields != nil && !base.Unsure && s.live[ref] != nil {
		return s.Rules.Drift(base.Object(), s.live[ref])
	}
	return nil
}

// Stale reports whether a refresh would find anything.
func (s *Survey) Stale() bool {
	if slices.ContainsFunc(s.Missing(), func(e state.Entry) bool { return !e.SelfDeleting }) {
		return true
	}
	for ref, entry := range s.Tracked {
		if live := s.live[ref]; live != nil && (entry.UID != "" && entry.UID != string(live.GetUID()) || len(s.drifted(ref)) > 0) {
			return true
		}
	}
	return false
}

// Digest identifies the cluster's side of a plan: which objects exist, and how they have drifted.
func (s *Survey) Digest() string {
	var parts []any
	for _, ref := range object.Sorted(s.live) {
		if object.SelfDeleting(s.live[ref]) {
			continue
		}
		parts = append(parts, ref, s.live[ref].GetUID())
		for _, d := range s.drifted(ref) {
			parts = append(parts, d.Path.String(), d.Live)
		}
	}
	for _, ref := range slices.SortedFunc(maps.Keys(s.releases), object.Compare) {
		parts = append(parts, ref, s.releases[ref].records.Revision())
	}
	return object.Digest(parts)
}
