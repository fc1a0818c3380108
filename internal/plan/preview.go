package plan

import (
	"context"
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/belay/belay/internal/drift"
	"github.com/belay/belay/internal/guard"
	"github.com/belay/belay/internal/helm"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/relay"
	"github.com/belay/belay/internal/render"
	"github.com/belay/belay/internal/secrets"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/orchestrator/result"
)

// Preview is a plan that the engine made, by running someone's own program.
type Preview struct {
	Plan
	// Hints, if not empty, call for another preview that applies them.
	Hints Hints
	// Missing holds the entries that the refresh in the preview dropped, if it had one.
	Missing []state.Entry

	in       Input
	keep     map[object.Ref]bool
	releases []*helm.Records
}

// Teardown returns the steps that a destroy of a state takes.
func Teardown(s *state.State) []apitype.StepEventMetadata {
	var steps []apitype.StepEventMetadata
	for _, e := range s.Entries {
		steps = append(steps, apitype.StepEventMetadata{Op: apitype.OpDelete, URN: e.URN, Type: e.Type, Old: &apitype.StepEventStateMetadata{
			URN: e.URN, Type: e.Type, ID: e.ID, Custom: e.Custom, RetainOnDelete: e.Borrowed()}})
	}
	return steps
}

// FromPreview reads the engine's steps, and adds the evidence from the cluster. in.Client is nil if there is none.
func FromPreview(ctx context.Context, in Input, steps []apitype.StepEventMetadata) (*Preview, error) {
	resources := collect(steps)
	p := &Preview{Plan: Plan{Declared: map[object.Ref]bool{}, Size: len(in.Tracked)}, in: in, keep: map[object.Ref]bool{}}
	p.Hints.Aliases, p.Hints.Stale = renames(resources), stale(resources)
	targets, wanted := kube.Targets{}, map[object.Ref]*object.Object{}
	for _, r := range resources {
		if r.new != nil && r.op != apitype.OpRead && !state.IsPatch(r.token) && r.new.ref.Name != unknownName {
			p.Declared[r.new.ref], wanted[r.new.ref] = true, r.new.known
		}
		for _, side := range []*side{r.old, r.new} {
			if side != nil && r.op != apitype.OpSame && r.isKubernetes() && !side.ref.IsRelease() && side.ref.Name != unknownName {
				targets[side.ref] = side.version
			}
		}
	}
	var live kube.Live
	if in.Client != nil {
		var err error
		if live, err = in.Client.Scan(ctx, targets); err != nil {
			return nil, err
		}
		if p.in.Rules.Autoscaled, err = Autoscaled(ctx, in.Client, wanted, live); err != nil {
			return nil, err
		}
	}
	for _, r := range resources {
		if err := p.add(ctx, r, live); err != nil {
			return nil, err
		}
	}
	known := map[object.Ref]bool{}
	for _, r := range resources {
		if r.old != nil {
			known[r.old.ref] = true
		}
	}
	for _, ref := range object.Sorted(in.Tracked) {
		if p.keep[ref] = true; !known[ref] && in.Tracked[ref].IsKubernetes() && !in.Tracked[ref].External {
			p.Missing = append(p.Missing, in.Tracked[ref])
		}
	}
	for ref, deployed := range in.Baseline.Items {
		// No preview shows what an upgrade takes out of a release, so at least what holds data is kept.
		if !deployed.Release.IsZero() && guard.HoldsData(ref) {
			p.keep[ref] = true
		}
	}
	p.finish(ctx, in.Client)
	return p, nil
}

func (p *Preview) add(ctx context.Context, r *resource, live kube.Live) error {
	st := &step{fingerprint: r.urn, screen: drift.Screen{Masks: []*secrets.Redactor{p.in.Redactor}}}
	switch r.op {
	case apitype.OpCreate, apitype.OpImport:
		st.Op, st.Ref, st.version = result.Create, r.new.ref, r.new.version
	case apitype.OpUpdate:
		st.Op, st.Ref, st.version = result.Update, r.new.ref, r.new.version
	case apitype.OpReplace:
		st.Op, st.Ref, st.version, st.forcing = result.Replace, r.old.ref, r.old.version, r.keys
		// Made first, under a name that is or may be the old one, the new object is the old one, and goes with it.
		if r.isKubernetes() && !r.deleteFirst && (r.new.ref == r.old.ref || r.new.ref.Name == unknownName) {
			st.Op, p.Declared[st.Ref] = result.Delete, true
		}
	case apitype.OpDelete:
		st.Op, st.Ref, st.version = result.Delete, r.old.ref, r.old.version
	default:
		return nil
	}
	st.live = live[st.Ref]
	st.screen.Secret = st.Ref.IsSecret()
	if r.old != nil && r.new != nil {
		all := drift.Between(r.old.shown, r.new.shown)
		if st.diffs = slices.DeleteFunc(slices.Clone(all), isProviderNote); len(all) == 0 {
			st.note = "in a secret value, or one that the provider compares in its own way"
		} else if len(st.diffs) == 0 {
			st.note = "takes the stack's field manager"
		}
	}
	if st.Removes() && (r.retained || state.IsPatch(r.token)) {
		st.Op = result.Drop
	}
	p.steps = append(p.steps, st)
	switch {
	case st.Ref.IsRelease():
		return p.addRelease(ctx, st)
	case r.new != nil && live[r.new.ref] != nil && !state.IsPatch(r.token):
		p.checkOwners(st, r, live[r.new.ref])
	}
	return nil
}

func (p *Preview) checkOwners(st *step, r *resource, live *object.Object) {
	if manager := object.OwningManager(live); manager != "" && manager != p.in.Rules.Manager {
		st.OtherStack = object.StackOf(manager)
	}
	if _, tracked := p.in.Tracked[r.new.ref]; !tracked {
		if st.Unowned = !object.AppliedBy(live, p.in.Rules.Manager); st.Op == result.Create {
			st.Op = result.Adopt
		}
	}
	if st.Removes() {
		return
	}
	for _, d := range drift.WithoutZeros(drift.Compare(r.new.known, live)) {
		if p.in.Rules.Yields(live, d) {
			p.Hints.ignore(r.key(), d.Path)
			continue
		}
		for _, owner := range d.Owners {
			if owner.Manager != p.in.Rules.Manager {
				st.Conflicts = append(st.Conflicts, guard.Conflict{Path: d.Path.String(), Manager: owner.Manager})
			}
		}
	}
}

func (p *Preview) addRelease(ctx context.Context, st *step) error {
	records, err := helm.ReadRecords(ctx, p.in.Client, st.Ref)
	if err != nil || st.Op == result.Drop {
		return err
	}
	if st.Op != result.Create {
		p.releases = append(p.releases, records)
	}
	if !st.Removes() {
		return nil
	}
	objects, err := render.ReleaseObjects(records.Files())
	if err != nil {
		return err
	}
	for _, o := range objects {
		placed := catalog{api: p.in.Client.API()}.place(o, &unit{Workload: &render.Workload{Namespace: st.Ref.Namespace}})
		live, err := p.in.Client.Get(ctx, placed.ref, placed.version())
		if err != nil {
			return err
		}
		if live != nil && !helm.Kept(o.Object) {
			st.Uncounted, p.Size = true, p.Size+1
			p.steps = append(p.steps, &step{Change: guard.Change{Op: result.Delete, Ref: placed.ref}, release: st.Ref, live: live})
		}
	}
	return nil
}

// Prepare mends the releases that are to change.
func (p *Preview) Prepare() error {
	for _, records := range p.releases {
		if err := records.Mend(); err != nil {
			return err
		}
	}
	return nil
}

// Policy keeps everything that the plan does not remove, and the user has not named.
func (p *Preview) Policy(allowed []object.Ref) relay.Policy {
	keep := maps.Clone(p.keep)
	maps.DeleteFunc(keep, func(ref object.Ref, _ bool) bool { return !p.Declared[ref] && ref.Named(allowed...) })
	for _, st := range p.steps {
		if st.Removes() {
			delete(keep, st.Ref)
		}
	}
	return relay.Policy{Write: true, Keep: keep}
}
