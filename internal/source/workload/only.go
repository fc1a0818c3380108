package workload

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/runlog"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
)

// Choice is what a run has been asked for beyond the workloads' own settings.
type Choice struct {
	// Only, if set, names the workloads to deploy. All else that the stack has stays as it is.
	Only []string
	// Images holds the names of those that are set, which must each be in some workload. Given holds those among them that
	// this run was given, which must be in a selected one.
	Images, Given []string
}

func (c Choice) selects(workload string) bool {
	return len(c.Only) == 0 || slices.Contains(c.Only, workload)
}

// check finds the settings that have come to nothing.
func (c Choice) check(d declaration, log runlog.Log) error {
	if slices.ContainsFunc(d.units, func(u *unit) bool { return u.failure != nil }) {
		return nil // It is not known yet what the workloads have.
	}

	all, selected := map[string]bool{}, map[string]bool{}
	for _, u := range d.units {
		maps.Copy(all, u.images)
		if c.selects(u.Name) {
			maps.Copy(selected, u.images)
			u.warnOfIdleRules(log)
		}
	}

	for _, name := range c.Images {
		found, which := all, "no workload"
		if len(c.Only) > 0 && slices.Contains(c.Given, name) {
			found, which = selected, "no selected workload"
		}
		if known := slices.Sorted(maps.Keys(found)); !found[object.ImageName(name)] {
			return fault.New(fault.Input, "%s has an image called %s%s", which, name,
				cmp.Or(text.DidYouMean(name, known), ". They have:"+text.Bullets(known)))
		}
	}
	return nil
}

func (u *unit) warnOfIdleRules(log runlog.Log) {
	for _, rule := range u.ReadyWhen.Rules() {
		if !slices.ContainsFunc(u.objects, func(o plan.Object) bool { return o.Ref.IsOfKind(rule.Kind) }) {
			log.Warn("%s: readyWhen names the kind %s, and the workload %s has no such object", u.Source, rule.Kind, u.Name)
		}
	}
}

// setAside takes out of the declaration all that is to stay as it is.
func (s *Source) setAside(v *survey) {
	v.untouched = map[object.Ref]bool{}
	if len(s.Only) > 0 {
		s.setAsideOthers(v)
	}
	if s.Undo != nil {
		s.setAsideIrreversible(v)
	}

	for kind, crd := range v.catalog.Defined {
		if v.untouched[object.RefOf(crd)] {
			delete(v.catalog.Defined, kind)
		}
	}
}

// checkOnly also takes a workload that is no longer declared, which is then removed.
func (s *Source) checkOnly(v *survey) error {
	if len(s.Only) == 0 || len(s.applied) > 0 {
		return nil
	}
	return s.checkNames(slices.Concat(slices.Collect(maps.Keys(v.named)), v.inv.Baseline.Workloads()))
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
func (s *Source) setAsideOthers(v *survey) {
	for _, ref := range slices.Concat(v.tracked(), object.Sorted(v.places)) {
		if !s.selects(v.workloadOf(ref)) {
			v.untouched[ref] = true
		}
	}
	v.units = slices.DeleteFunc(slices.Clone(v.units), func(u *unit) bool { return !s.selects(u.Name) })
}

// tracked returns all that the state, the baseline or a release's records have. It may have some twice.
func (v *survey) tracked() []object.Ref {
	refs := slices.Concat(object.Sorted(v.inv.Entries), object.Sorted(v.inv.Baseline.Items))
	for _, release := range v.inv.Releases {
		refs = append(refs, object.Sorted(release.Objects)...)
	}
	return refs
}

// workloadOf returns "" if nothing tells.
func (v *survey) workloadOf(ref object.Ref) string {
	if u := v.places[ref].unit; u != nil {
		return u.Name
	}

	item := v.inv.Baseline.Items[ref]
	release := cmp.Or(item.Release, v.inv.Entries[ref].Release)
	if release.IsZero() && item.Workload == "" {
		release = object.ReleaseOf(v.inv.Live[ref])
	}
	if release.IsZero() {
		return item.Workload
	}
	return cmp.Or(v.workloadOf(release), item.Workload)
}
