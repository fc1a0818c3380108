package inventory

import (
	"cmp"
	"slices"

	"github.com/belay/belay/internal/model/object"
)

// Protection is one of the user's rules for what goes only when it is named. What it leaves empty matches all.
type Protection struct{ Kind, Namespace, Name, Workload string }

// WithRenames has a rule for a workload that is yet to be deployed also cover those that are no longer declared, since one of
// them may be the same under its old name.
func WithRenames(rules []Protection, declared, deployed []string) []Protection {
	all := slices.Clone(rules)
	for _, rule := range rules {
		isNew := func(name string) bool { return object.Glob(rule.Workload, name) && !slices.Contains(deployed, name) }
		if !slices.ContainsFunc(declared, isNew) {
			continue
		}
		for _, name := range deployed {
			if !slices.Contains(declared, name) {
				rule.Workload = name
				all = append(all, rule)
			}
		}
	}
	return all
}

// Protects reports whether any of the user's rules covers an object or release.
func (inv Inventory) Protects(ref object.Ref) bool {
	return slices.ContainsFunc(inv.Protections, func(p Protection) bool {
		glob := func(pattern, text string) bool { return pattern == "" || pattern == "*" || object.Glob(pattern, text) }
		return (p.Kind == "" || ref.IsOfKind(p.Kind)) && glob(p.Namespace, ref.Namespace) && glob(p.Name, ref.Name) &&
			(p.Workload == "" || inv.mayBeOf(ref, p.Workload))
	})
}

// ProtectsKind reports whether a rule names a kind, so that objects of it are worth looking for.
func (inv Inventory) ProtectsKind(ref object.Ref) bool {
	return slices.ContainsFunc(inv.Protections, func(p Protection) bool { return p.Kind != "" && ref.IsOfKind(p.Kind) })
}

// IsProtected reports whether an object goes, or is replaced, only when it is named.
func (inv Inventory) IsProtected(ref object.Ref) bool { return ref.HoldsData() || inv.Protects(ref) }

// mayBeOf is true of any of the stack's objects whose workload is not on record.
func (inv Inventory) mayBeOf(ref object.Ref, workload string) bool {
	item, deployed := inv.Baseline.Items[ref]
	known := cmp.Or(item.Workload, inv.Baseline.Items[cmp.Or(item.Release, inv.Entries[ref].Release)].Workload)
	return object.Glob(workload, known) || known == "" && (deployed || inv.Tracks(ref))
}
