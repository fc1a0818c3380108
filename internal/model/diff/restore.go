package diff

import (
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/model/object"
)

// Restorable returns the fields that others had put into an object that has been deleted since, and that its successor
// lacks. That is nil if it is yet to be made. Want has each value.
func (r Rules) Restorable(declared, deleted, successor *object.Object) []Diff {
	root := spot{next: declared.Object, live: deleted.Object, owners: claimsOf(deleted)}
	if successor != nil {
		root.old = successor.Object
	}
	return restorer{rules: r, object: deleted}.walk(root)
}

// Restored returns a copy of an object with the fields that Restorable has found.
func Restored(live *object.Object, fields []Diff) *object.Object {
	out := live.DeepCopy()
	for _, d := range fields {
		put(out.Object, d.Path, d.Want)
	}
	return out
}

// restorer walks the successor as old, the declared fields as next, and the deleted object as live.
type restorer struct {
	rules  Rules
	object *object.Object
}

func (r restorer) walk(s spot) []Diff {
	if isKubectlsOwn(s.path) || belongsToTheOld(s.path) {
		return nil
	}
	if object.RefOf(r.object).IsClaim() && bindsAClaim(s.path) {
		return nil
	}

	switch deleted := s.live.(type) {
	case map[string]any:
		var found []Diff
		for _, name := range slices.Sorted(maps.Keys(deleted)) {
			found = append(found, r.walk(s.field(name))...)
		}
		return found
	case []any:
		if keys, set := s.owners.listType(); keys != nil || set {
			return r.walkList(s, deleted, keys)
		}
	}
	return r.whole(s)
}

// belongsToTheOld is true of what would tie a new object to controllers and owners that may be gone.
func belongsToTheOld(path object.Path) bool {
	if len(path) != 2 || path[0].Field != "metadata" {
		return false
	}
	return path[1].Field != "labels" && path[1].Field != "annotations"
}

// bindsAClaim is true of what ties a claim to its volume and node. With that, a new claim would wait for ever.
func bindsAClaim(path object.Path) bool {
	if len(path) == 3 && path[1].Field == "annotations" {
		return strings.HasPrefix(path[2].Field, "pv.kubernetes.io/") || strings.HasPrefix(path[2].Field, "volume.")
	}
	return len(path) == 1 && path[0].Field == "spec"
}

func (r restorer) walkList(s spot, deleted []any, keys []string) []Diff {
	var found []Diff
	for _, below := range s.elements(deleted, keys) {
		if below.next == nil {
			found = append(found, r.whole(below)...)
		} else {
			found = append(found, r.walk(below)...)
		}
	}
	return found
}

func (r restorer) whole(s spot) []Diff {
	if s.live == nil || !r.wasAdded(s) {
		return nil
	}

	// A declared value gives way only where the rules leave the field to others, and none of them has set it yet.
	lacks := s.old == nil
	if s.next != nil {
		isLeftToOthers := r.rules.Yields(r.object, s.diff()) && !contains(s.next, s.live)
		isUnset := s.old == nil || contains(s.old, s.next)
		lacks = isLeftToOthers && isUnset
	}
	if !lacks {
		return nil
	}
	return []Diff{{Path: s.path, Want: s.live, Live: s.old, Owners: s.owners.owners()}}
}

// wasAdded leaves out what Kubernetes' own controllers wrote: they do so again, and for the new object.
func (r restorer) wasAdded(s spot) bool {
	deploys := func(c claim) bool { return r.rules.Deploys(c.Manager) }
	owners := slices.DeleteFunc(slices.Clone(s.owners), func(c claim) bool { return deploys(c) && c.inherited })
	if len(owners) == 0 {
		// The keys that an apply has sent as stringData belong to nobody.
		return object.RefOf(r.object).IsSecret() && s.path[0].Field == "data"
	}

	return !slices.ContainsFunc(owners, deploys) && slices.ContainsFunc(owners, func(c claim) bool {
		builtIn := c.Manager == "kube-controller-manager" || c.Manager == "kube-scheduler"
		byOperator := c.Subresource == "" && !builtIn
		return c.Subresource == "scale" || byOperator
	})
}
