package program

import (
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
)

// trait is what a resource under its old URN has in common with itself under its new one, or nil if it has no such thing.
type trait func(*resource, *side) any

// renames pairs each create with the delete that is the same thing under its old URN. An auto-named object has no
// identity to go by, so it is paired only if it has kept its resource name. Equal inputs are no evidence: one tenant's claim has
// the same as the next one's.
func renames(resources []*resource) map[string]string {
	unpaired := slices.DeleteFunc(slices.Clone(resources), func(r *resource) bool {
		return r.op != apitype.OpDelete && r.op != apitype.OpCreate
	})

	aliases := map[string]string{}
	for _, by := range []trait{byIdentity, byName, byFieldManager} {
		paired := map[*resource]bool{}
		for created, deleted := range pairs(unpaired, by) {
			aliases[created.urn] = deleted.urn
			paired[created] = true
			paired[deleted] = true
		}
		unpaired = slices.DeleteFunc(unpaired, func(r *resource) bool { return paired[r] })
	}
	return aliases
}

// protectedRenames is for a preview that the engine has stopped at the delete of what is protected, which so has no step.
func protectedRenames(resources []*resource, s *checkpoint.State) map[string]string {
	seen := map[string]bool{}
	for _, r := range resources {
		if r.old != nil {
			seen[r.old.key] = true
		}
	}

	unseen := s.Only(func(e checkpoint.Entry) bool { return e.Protect && !seen[e.Key()] })
	return renames(slices.Concat(resources, teardown(unseen)))
}

func pairs(resources []*resource, by trait) map[*resource]*resource {
	creates, deletes := map[any][]*resource{}, map[any][]*resource{}
	for _, r := range resources {
		if r.op == apitype.OpCreate {
			creates[by(r, r.new)] = append(creates[by(r, r.new)], r)
		} else {
			deletes[by(r, r.old)] = append(deletes[by(r, r.old)], r)
		}
	}

	found := map[*resource]*resource{}
	for shared, created := range creates {
		isOneToOne := len(created) == 1 && len(deletes[shared]) == 1
		if shared != nil && isOneToOne {
			found[created[0]] = deletes[shared][0]
		}
	}
	return found
}

// byIdentity leaves out patches, of which an object may have several, and what has no name yet.
func byIdentity(r *resource, s *side) any {
	if r.isPatch() || s.ref.Name == object.UnknownName {
		return nil
	}
	return s.ref
}

func byName(r *resource, s *side) any {
	if !s.autoNamed() {
		return nil
	}
	return [2]string{r.token, checkpoint.NameOf(r.urn)}
}

// byFieldManager is for a patch that names its own. Taking the old one back would remove all that the new one has just applied.
func byFieldManager(r *resource, s *side) any {
	manager := object.String(s.shown, "metadata", "annotations", object.AnnotationManager)
	if !r.isPatch() || manager == "" {
		return nil
	}
	return [2]any{s.ref, manager}
}

// doubles finds the deletes of entries whose object stays under another entry, and returns those entries' keys.
func doubles(resources []*resource) map[string]bool {
	kept := map[object.Ref]string{}
	for _, r := range resources {
		stays := r.op == apitype.OpSame || r.op == apitype.OpUpdate
		isOfWholeObject := r.isKubernetes() && !r.isPatch()
		if stays && isOfWholeObject {
			kept[r.old.ref] = r.urn
		}
	}

	keys := map[string]bool{}
	for _, r := range resources {
		if r.op != apitype.OpDelete || r.isPatch() {
			continue
		}
		if other := kept[r.old.ref]; other != "" && other != r.urn {
			keys[r.old.key] = true
		}
	}
	return keys
}
