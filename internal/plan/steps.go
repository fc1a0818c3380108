package plan

import (
	"context"
	"slices"

	"github.com/belay/belay/internal/drift"
	"github.com/belay/belay/internal/guard"
	"github.com/belay/belay/internal/helm"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/secrets"
	"github.com/belay/belay/orchestrator/result"
)

// Plan works out the steps. It sends dry runs, and writes nothing.
func (s *Survey) Plan(ctx context.Context) (*Plan, error) {
	p := &Plan{Declared: map[object.Ref]bool{}, Size: s.size()}
	for _, u := range s.units {
		before := len(p.steps)
		for _, i := range u.items {
			p.Declared[i.ref] = true
			if step := s.declaredStep(i); step != nil {
				p.steps = append(p.steps, step)
			}
		}
		if u.release != nil {
			p.Declared[u.release.ref] = true
			if step := s.releaseStep(u.release, len(p.steps) > before); step != nil {
				p.steps = append(p.steps, step)
			}
		}
	}
	p.steps = append(p.steps, s.removals(p.Declared)...)
	if err := s.schedule(ctx, p); err != nil {
		return nil, err
	}
	if err := s.rehearse(ctx, p); err != nil {
		return nil, err
	}
	p.finish(ctx, s.Client)
	return p, nil
}

func (s *Survey) size() int {
	counted := map[object.Ref]bool{}
	for ref := range s.Tracked {
		counted[ref] = true
	}
	for ref, o := range s.held {
		if _, tracked := s.Tracked[o.release.ref]; tracked {
			counted[ref] = true
			delete(counted, o.release.ref)
		}
	}
	for ref, i := range s.items {
		if i.asStored {
			counted[ref] = true
			delete(counted, i.unit.releaseRef())
		}
	}
	return len(counted)
}

// owner says whose a live object is: ours, another stack's, or neither.
func (s *Survey) owner(ref object.Ref) (ours bool, otherStack string) {
	live := s.live[ref]
	if manager := object.OwningManager(live); manager != "" {
		if manager == s.Rules.Manager {
			return true, ""
		}
		// An object that has moved into a release keeps the manager that it had before.
		if s.releases[helm.ReleaseOf(live)] == nil {
			return false, object.StackOf(manager)
		}
	}
	if r := s.releases[helm.ReleaseOf(live)]; r != nil {
		return true, "" // Whether the release is ours is asked once, of the release.
	}
	entry, tracked := s.Tracked[ref]
	uid := string(live.GetUID())
	base, deployed := s.Baseline.Items[ref]
	// A refresh puts the UID of a namesake in the state, so the baseline's counts first.
	if deployed && base.UID != "" {
		return base.UID == uid, ""
	}
	return tracked && (entry.UID == "" || entry.UID == uid), ""
}

func (s *Survey) screen(i *item) drift.Screen {
	screen := drift.Screen{Secret: i.secret() || s.Baseline.Items[i.ref].Secret, Masks: []*secrets.Redactor{s.Redactor}}
	if i.unit.release != nil {
		screen.Masks = append(screen.Masks, i.unit.release.masks)
	}
	if held, ok := s.held[i.ref]; ok {
		screen.Masks = append(screen.Masks, held.release.masks)
	}
	return screen
}

// declaredStep returns nil for an object that is as it should be.
func (s *Survey) declaredStep(i *item) *step {
	base, live := s.Baseline.Items[i.ref], s.live[i.ref]
	inRelease := i.unit.release != nil
	same := base.Digest == i.digest && !base.Unsure && base.Release == i.unit.releaseRef()
	st := &step{Change: guard.Change{Op: result.Update, Ref: i.ref}, version: i.version(), release: i.unit.releaseRef(),
		item: i, live: live, apply: i.Object.Object, screen: s.screen(i)}
	if live == nil {
		if same && object.SelfDeleting(i.Object.Object) && (!inRelease || i.asStored) {
			return nil // It has run, and runs again only when it changes.
		}
		st.Op = result.Create
		return st
	}
	_, tracked := s.Tracked[i.ref]
	ours, otherStack := s.owner(i.ref)
	// What someone has deleted and made again under a name that the stack tracks is drift, not a stranger.
	st.Unowned, st.OtherStack = !ours && !tracked && base.Release.IsZero(), otherStack
	st.apply = s.Rules.Yield(i.Object.Object, live)
	drifted := s.drifted(i.ref)
	switch {
	case st.Unowned || otherStack != "":
		st.Op = result.Adopt
	case !inRelease && !tracked && base.Release.IsZero():
		st.Op, st.note = result.Adopt, "this stack made it, and the state had lost it"
	case same && len(drifted) == 0 && (ours || inRelease):
		return nil
	case same && inRelease:
		st.diffs = drifted
		return st
	}
	// For an object outside a release, a dry run puts the server's own word in place of this.
	st.diffs = drift.WithoutZeros(drift.Compare(st.apply, live))
	old := base.Object()
	if held, ok := s.held[i.ref]; ok {
		old = held.Object
	}
	if old != nil {
		st.diffs = append(st.diffs, slices.DeleteFunc(drift.Between(old, i.Object.Object), func(d drift.Diff) bool { return d.Want != nil })...)
	}
	st.quiet = inRelease && st.Op == result.Update && len(st.diffs) == 0
	return st
}

func (s *Survey) releaseStep(r *release, objectsChange bool) *step {
	_, tracked := s.Tracked[r.ref]
	chart, manager := r.unit.Chart, r.records.Manager()
	st := &step{Change: guard.Change{Op: result.Update, Ref: r.ref}, version: "v3", note: chart.Name + " " + chart.Version}
	switch {
	case !r.records.Exists():
		st.Op = result.Create
	case manager != "" && manager != s.Rules.Manager:
		st.Op, st.OtherStack = result.Adopt, object.StackOf(manager)
	case !tracked:
		st.Op, st.Unowned = result.Adopt, manager == ""
	case r.records.Trouble() != "":
		st.note += "; mends a release that is " + r.records.Trouble()
	case r.unchanged && !objectsChange:
		return nil
	}
	return st
}

// removals returns the steps for what the stack has and no longer declares.
func (s *Survey) removals(declared map[object.Ref]bool) []*step {
	var steps []*step
	counted := map[object.Ref]bool{}
	for ref, held := range s.held {
		live, r := s.live[ref], held.release
		// Helm spares an object with the policy keep: by the live one on an upgrade, by its manifest on an uninstall.
		if declared[ref] || !s.goesWith(r, live) || helm.Kept(held.Object) && r.unit == nil || helm.Kept(live) && r.unit != nil {
			continue
		}
		counted[r.ref] = true
		steps = append(steps, &step{Change: guard.Change{Op: result.Delete, Ref: ref}, version: held.GroupVersionKind().Version, release: r.ref, live: live})
	}
	for ref, entry := range s.Tracked {
		st := &step{Change: guard.Change{Op: result.Drop, Ref: ref}, version: s.catalog.api.Kinds[ref.GroupKind()].Version(entry.Version), live: s.live[ref]}
		switch i := s.items[ref]; {
		case !entry.IsKubernetes(), declared[ref] && (i == nil || i.unit.release == nil):
			continue
		case i != nil: // It moves into a release.
			st.quiet = true
		case !s.exists(ref):
			st.note, st.quiet = "it is already gone", entry.SelfDeleting
		case entry.Borrowed() || !s.stillOurs(ref):
			st.note = "it is not this stack's to delete, and stays in the cluster"
		case ref.IsRelease():
			st.Op, st.RenamedTo = result.Delete, s.renamedTo(ref)
			st.Uncounted = counted[ref] || len(s.releases[ref].objects) > 0
		default:
			st.Op = result.Delete
		}
		steps = append(steps, st)
	}
	return steps
}

// goesWith reports whether a live object is still a release's own to delete.
func (s *Survey) goesWith(r *release, live *object.Object) bool {
	if live == nil || helm.ReleaseOf(live) != r.ref {
		return false
	}
	manager := object.OwningManager(live)
	return (manager == "" || manager == s.Rules.Manager) && (r.unit != nil || s.stillOurs(r.ref))
}

func (s *Survey) stillOurs(ref object.Ref) bool {
	if r := s.releases[ref]; r != nil {
		return r.records.Manager() == "" || r.records.Manager() == s.Rules.Manager
	}
	ours, _ := s.owner(ref)
	return ours
}

// renamedTo finds the workload that takes over from a release: same chart, same namespace, and a name by default.
func (s *Survey) renamedTo(ref object.Ref) string {
	base := s.Baseline.Items[ref]
	for _, u := range s.units {
		if u.Chart != nil && u.Chart.NamedByWorkload && u.Chart.Name == base.Chart && u.Namespace == ref.Namespace && !u.release.records.Exists() {
			return u.Name
		}
	}
	return ""
}
