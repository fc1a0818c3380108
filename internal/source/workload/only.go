package workload

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/runlog"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/override"
	"github.com/belay/belay/internal/model/plan"
)

// Choice is what a run has been asked for beyond the workloads' own settings.
type Choice struct {
	// Only, if set, names the workloads to deploy. All else that the stack has stays as it is.
	Only []string
	// Images holds the names of those that are set, which must each be in some workload. Given holds those among them that
	// this run was given, which must be in a selected one.
	Images, Given []string
	// Promotion holds the images that the selected workloads are to have from another stack.
	Promotion override.Promotion
}

func (c Choice) selects(workload string) bool {
	return len(c.Only) == 0 || slices.Contains(c.Only, workload)
}

// check finds the settings that have come to nothing.
func (c Choice) check(d declaration, log runlog.Log) error {
	if slices.ContainsFunc(d.units, func(u *unit) bool { return u.failure != nil }) {
		return nil // It is not known yet what the workloads have.
	}

	all := override.Seen{}
	selected := override.Seen{}
	var objects []*object.Object
	for _, u := range d.units {
		maps.Copy(all, u.images)
		if c.selects(u.Name) {
			maps.Copy(selected, u.images)
			objects = append(objects, u.contents()...)
			u.warnOfIdleRules(log)
		}
	}

	for _, name := range c.Images {
		found, which := all, "no workload"
		if len(c.Only) > 0 && slices.Contains(c.Given, name) {
			found = selected
			which = "no selected workload"
		} else if len(unreadIn(d)) > 0 {
			continue
		}
		if found[object.ImageName(name)] == nil {
			return fault.New(fault.Input, "%s has an image called %s%s", which, name, found.Instead(name))
		}
	}
	return c.Promotion.Check(objects, c.Given)
}

// imagesSeen returns those that all workloads would have without any flag, or nil while that is not known.
func (d declaration) imagesSeen() override.Seen {
	seen := override.Seen{}
	for _, u := range d.named {
		if u.failure != nil {
			return nil
		}
		for name, references := range u.images {
			seen.Add(name, references...)
		}
	}
	return seen
}

func (u *unit) warnOfIdleRules(log runlog.Log) {
	for _, rule := range u.ReadyWhen.Written() {
		if !slices.ContainsFunc(u.objects, func(o plan.Object) bool { return o.Ref.IsOfKind(rule.Kind) }) {
			log.Warn("%s: readyWhen names the kind %s, and the workload %s has no such object", u.Source, rule.Kind, u.Name)
		}
	}
}

// setAside takes out of the declaration all that is to stay as it is.
func (r *round) setAside() {
	r.untouched = map[object.Ref]bool{}
	if len(r.Only) > 0 {
		r.setAsideOthers()
	}
	if r.Undo != nil {
		undoing{r}.setAside()
	}
	setAsideUnseen(r)

	for kind, crd := range r.catalog.Defined {
		if r.untouched[object.RefOf(crd)] {
			delete(r.catalog.Defined, kind)
		}
	}
}

// checkChoice refuses a flag that names nothing. Only also takes a workload that is no longer declared, which is then removed.
func (r *round) checkChoice() error {
	if err := (charts{r}).checkRegenerated(); err != nil {
		return err
	}
	if len(r.Finished) == 0 {
		known := slices.Concat(slices.Collect(maps.Keys(r.named)), r.part.Inventory.Baseline.Workloads())
		if err := r.checkNames(known); err != nil {
			return err
		}
	}
	return r.check(r.declaration, r.Log)
}

func (c Choice) checkNames(known []string) error {
	known = slices.Compact(slices.Sorted(slices.Values(known)))
	for _, name := range c.Only {
		if !slices.Contains(known, name) {
			return fault.New(fault.Input, "--only: the stack has no workload %q%s", name, text.DidYouMean(name, known)).
				WithHint("Its workloads are: %s.", cmp.Or(strings.Join(known, ", "), "none that a deploy has recorded"))
		}
	}
	return nil
}

// setAsideOthers goes by who declares an object now, and only then by who did last. So one that has moved out of a
// selected workload is not deleted.
func (r *round) setAsideOthers() {
	for _, ref := range slices.Concat(r.tracked(), object.Sorted(r.places)) {
		if !r.selects(r.workloadOf(ref)) && !r.moved[ref] {
			r.untouched[ref] = true
		}
	}

	hasMoved := func(o plan.Object) bool { return r.moved[o.Ref] }
	r.units = slices.DeleteFunc(slices.Clone(r.units), func(u *unit) bool {
		return !r.selects(u.Name) && !slices.ContainsFunc(u.objects, hasMoved)
	})
}

// tracked returns all that the state, the baseline or a release's records have. It may have some twice.
func (r *round) tracked() []object.Ref {
	refs := slices.Concat(object.Sorted(r.part.Inventory.Entries), object.Sorted(r.part.Inventory.Baseline.Items))
	for _, release := range r.part.Inventory.Releases {
		refs = append(refs, object.Sorted(release.Objects)...)
	}
	return refs
}

// workloadOf returns "" if nothing tells.
func (r *round) workloadOf(ref object.Ref) string {
	if u := r.places[ref].unit; u != nil {
		return u.Name
	}

	item := r.part.Inventory.Baseline.Items[ref]
	release := cmp.Or(item.Release, r.part.Inventory.Entries[ref].Release)
	if release.IsZero() && item.Workload == "" {
		release = object.ReleaseOf(r.part.Inventory.Live[ref])
	}
	if release.IsZero() {
		return item.Workload
	}
	return cmp.Or(r.workloadOf(release), item.Workload)
}

// detaching gives the objects that have moved out of a release entries of their own, before that goes with all that it holds.
func detaching(ctx context.Context, r *round, members map[object.Ref]checkpoint.Entry) (plan.Edit, error) {
	edit := plan.Edit{Dropped: map[string]bool{}}
	for _, ref := range object.Sorted(members) {
		member, live := members[ref], r.part.Inventory.Live[ref]
		edit.Dropped[member.Key()] = true
		if live == nil {
			continue
		}

		handle, err := r.Stack.Name.Handle(ctx, r.Stack.Key, ref, member.Version, member.UID)
		if err != nil {
			return edit, err
		}
		edit.Added = append(edit.Added, handle.Hiding(plan.ConfidentialFields(live)).Inheriting(member))
	}
	return edit, nil
}
