package plan

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/belay/belay/internal/helm"
	"github.com/belay/belay/internal/journal"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/relay"
	"github.com/belay/belay/internal/render"
	"github.com/belay/belay/internal/secrets"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/orchestrator/result"
)

// Stage is the part of an apply that belongs to one workload.
type Stage struct {
	Name  string
	After []string
	// Before runs first, then each tier in turn, then Ready.
	Before, Ready func(context.Context) error
	Tiers         [tiers][]Resource
}

// Resource is one object to apply, or one release to install or upgrade.
type Resource struct {
	Ref    object.Ref
	Object *object.Object
	// Hidden lists the top-level fields that hold secrets.
	Hidden  []string
	Release *Release
	// Done is called once the provider has succeeded.
	Done func()
}

// Release holds the inputs of a Helm release.
type Release struct {
	Chart       *helm.Chart
	Description string
	Wait        bool
	Timeout     time.Duration
}

// Work is one round of a plan being applied.
type Work struct {
	survey   *Survey
	plan     *Plan
	steps    []*step
	progress func(string)
	jobs     *kube.JobWatch

	mu   sync.Mutex
	done map[object.Ref]bool
}

// Work lays out the steps that can be applied now. ctx bounds its watch on Jobs.
func (s *Survey) Work(ctx context.Context, p *Plan, progress func(string)) *Work {
	w := &Work{survey: s, plan: p, steps: p.now(), progress: progress, done: map[object.Ref]bool{}}
	namespaces := map[string]bool{}
	for ref, i := range s.items {
		if object.SelfDeleting(i.Object.Object) && (len(w.steps) > 0 || s.live[ref] != nil) {
			namespaces[ref.Namespace] = true
		}
	}
	if len(namespaces) > 0 {
		w.jobs = s.Client.WatchJobs(ctx, namespaces)
	}
	return w
}

// Touches returns the entries for the intent marker.
func (w *Work) Touches() []journal.Touch {
	touches := w.plan.Touches()
	for i, touch := range touches {
		if r := w.survey.releases[touch.Ref]; r != nil {
			touches[i].Revision = r.records.Revision()
		}
	}
	return touches
}

// Slice returns the state that the engine starts from, and the URNs to replace.
func (w *Work) Slice(ctx context.Context, name state.Name, key *secrets.Key) (*state.State, []string, error) {
	var kept []state.Entry
	var replace []string
	waves := map[int][]state.Entry{}
	for _, st := range w.steps {
		upgrade := st.Ref.IsRelease() && !st.Removes() && st.Op != result.Drop && w.survey.releases[st.Ref].records.Upgradable()
		if !upgrade && (!st.Removes() || !st.release.IsZero()) {
			continue
		}
		handle, err := name.Handle(ctx, key, st.Ref, st.version, "")
		if err != nil {
			return nil, nil, err
		}
		switch st.Op {
		case result.Delete:
			n := max(w.survey.Baseline.Items[st.Ref].Wave, wave(st.Ref, 0))
			waves[n] = append(waves[n], handle)
		case result.Replace:
			kept, replace = append(kept, handle), append(replace, handle.URN)
		default:
			kept = append(kept, handle)
		}
	}
	var ordered [][]state.Entry
	for _, n := range slices.Sorted(maps.Keys(waves)) {
		ordered = append(ordered, waves[n])
	}
	return state.New(name, key.Provider).Pin(name).With(kept...).InWaves(name, ordered), replace, nil
}

// Policy binds what the engine sends to the plan.
func (w *Work) Policy() relay.Policy {
	s := w.survey
	policy := relay.Policy{Write: true, Keep: map[object.Ref]bool{}, Exact: map[object.Ref]relay.Apply{}}
	for ref := range s.live {
		policy.Keep[ref] = true
	}
	for _, st := range w.steps {
		if st.Removes() {
			delete(policy.Keep, st.Ref)
		}
		if st.item != nil && st.release.IsZero() {
			policy.Exact[st.Ref] = relay.Apply{Object: object.ForProvider(st.apply, s.Rules.Manager), Force: st.force}
		}
	}
	policy.Amend = func(ref object.Ref, patch *object.Object) *object.Object {
		if live := s.live[ref]; live != nil {
			return s.Rules.Yield(patch, live)
		}
		return patch
	}
	return policy
}

// Prepare does what must come before the engine: it makes namespaces, and puts the releases' records in order.
func (w *Work) Prepare(ctx context.Context) error {
	s := w.survey
	for _, name := range w.plan.Namespaces {
		if err := s.Client.CreateNamespace(ctx, name); err != nil {
			return err
		}
	}
	deleted := map[object.Ref]bool{}
	for _, st := range w.plan.steps {
		deleted[st.Ref] = st.Op == result.Delete
	}
	for _, st := range w.steps {
		r := s.releases[st.Ref]
		if r == nil || st.Op == result.Drop {
			continue
		}
		// Helm deletes whatever leaves a release. What the plan does not delete must leave the records first.
		stays := func(o render.Object) bool {
			ref := s.catalog.place(o, &unit{Workload: &render.Workload{Namespace: r.ref.Namespace}}).ref
			i := s.items[ref]
			return s.live[ref] != nil && !deleted[ref] && (i == nil || i.unit != r.unit)
		}
		err := errors.Join(r.records.Mend(), r.records.Disown(func(document string) bool {
			objects, _ := render.Parse("", []byte(document)) // It has parsed before.
			return slices.ContainsFunc(objects, stays)
		}))
		if err != nil {
			return fmt.Errorf("cannot prepare %s: %w", r.ref, err)
		}
	}
	return nil
}

// foundation is the stage that goes first. No workload can have this name.
const foundation = "(namespaces and CRDs)"

// Stages returns the work in the order of dependsOn.
func (w *Work) Stages() []*Stage {
	base := &Stage{Name: foundation}
	stages, byUnit := []*Stage{base}, map[*unit]*Stage{}
	for _, u := range w.survey.units {
		byUnit[u] = &Stage{Name: u.Name, After: append([]string{foundation}, u.DependsOn...),
			Before: func(ctx context.Context) error { return w.handOver(ctx, u) },
			Ready:  func(ctx context.Context) error { return w.await(ctx, u, nil) }}
		stages = append(stages, byUnit[u])
	}
	definitions := kube.Targets{}
	for _, st := range w.steps {
		u := w.survey.unitOf(st)
		if u == nil || !st.release.IsZero() || st.Op == result.Drop {
			continue
		}
		resource, stage := Resource{Ref: st.Ref, Done: func() { w.finished(st) }}, byUnit[u]
		if st.item == nil {
			resource.Release = &Release{u.Chart, w.survey.Rules.Manager + " " + u.Chart.Digest[:12], u.Wait, u.Timeout}
		} else {
			resource.Object, resource.Hidden = object.ForProvider(st.apply, w.survey.Rules.Manager), hiddenFields(st.item)
		}
		if tier(st.Ref) == 0 {
			stage = base
		}
		if st.Ref.IsCRD() {
			definitions[st.Ref] = st.version
		}
		stage.Tiers[tier(st.Ref)] = append(stage.Tiers[tier(st.Ref)], resource)
	}
	base.Ready = func(ctx context.Context) error {
		if len(definitions) == 0 {
			return nil
		}
		if err := w.survey.Client.Wait(ctx, kube.Wait{Targets: definitions, Until: kube.Ready, Timeout: time.Minute}); err != nil {
			return err
		}
		return w.survey.Client.Discover(ctx)
	}
	return stages
}

func (w *Work) finished(st *step) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.done[st.Ref] = true
}

// handOver readies a workload's objects for the provider. Helm takes over only what is marked as its own, and
// replaces nothing.
func (w *Work) handOver(ctx context.Context, u *unit) error {
	client, replaced := w.survey.Client, kube.Targets{}
	for _, st := range w.steps {
		var err error
		if st.overwrite && st.item.unit == u {
			if _, err := client.Overwrite(ctx, st.apply, false); err != nil {
				return fmt.Errorf("cannot take back %s: %w", st.Ref, err)
			}
		}
		switch {
		case u.release == nil || st.release != u.release.ref || st.item == nil || st.live == nil:
		case st.Op == result.Replace:
			replaced[st.Ref], err = st.version, client.Delete(ctx, st.live)
		case helm.ReleaseOf(st.live) != st.release:
			err = helm.Claim(ctx, client, st.live, st.release)
		}
		if err != nil {
			return err
		}
	}
	return client.Wait(ctx, kube.Wait{Targets: replaced, Until: kube.Gone, Timeout: u.Timeout})
}

// Sweep deletes what Helm has left of the objects that the plan removes: it forgets those of a failed revision.
func (w *Work) Sweep(ctx context.Context) error {
	gone := kube.Targets{}
	for _, st := range w.steps {
		if st.Op == result.Delete && !st.release.IsZero() {
			gone[st.Ref] = st.version
			if err := w.survey.Client.Delete(ctx, st.live); err != nil {
				return err
			}
		}
	}
	return w.survey.Client.Wait(ctx, kube.Wait{Targets: gone, Until: kube.Gone, Timeout: 5 * time.Minute, Progress: w.progress})
}
