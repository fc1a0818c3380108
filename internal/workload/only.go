package workload

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/text"
)

func (s *Source) selects(workload string) bool {
	return len(s.Only) == 0 || slices.Contains(s.Only, workload)
}

// setAside takes out of the declaration all that is to stay as it is.
func (s *Source) setAside(v *survey) error {
	v.untouched = map[object.Ref]bool{}
	if err := s.checkOnly(v); err != nil {
		return err
	}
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
	return nil
}

// checkOnly also takes a workload that is no longer declared, which is then removed.
func (s *Source) checkOnly(v *survey) error {
	if len(s.Only) == 0 || len(s.applied) > 0 {
		return nil
	}

	known := slices.Concat(slices.Collect(maps.Keys(v.named)), v.inv.Baseline.Workloads())
	known = slices.Compact(slices.Sorted(slices.Values(known)))
	for _, name := range s.Only {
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
