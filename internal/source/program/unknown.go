package program

import (
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
)

// unknownForcing returns the fields for which a preview would replace an object, if it knows the value of none. They are
// likely to turn out as they were, as the namespace of a release that is upgraded does.
func (r *resource) unknownForcing() []string {
	if !r.old.ref.IsObject() || r.old.provider != r.new.provider {
		return nil
	}

	var unknown []string
	for _, d := range diff.Between(r.old.shown, r.new.shown) {
		forces := slices.ContainsFunc(r.keys, func(key string) bool { return overlaps(key, d.Path) })
		// Made first and under the same name, the new object would go with the old one.
		mayComeLate := r.deleteFirst || r.old.autoNamed() || isIdentity(d)
		switch {
		case !forces:
		case fmt.Sprint(d.Want) == object.UnknownName && mayComeLate:
			unknown = append(unknown, d.Path.String())
		default:
			return nil
		}
	}
	return unknown
}

// overlaps reports whether a key that forces a replacement is a field, a part of it, or what holds it.
func overlaps(key string, field object.Path) bool {
	key = strings.TrimPrefix(key, ".")
	return strings.HasPrefix(field.String(), key) || strings.HasPrefix(key, field.String())
}

// possibleReplacement is an update as far as the plan goes. If the engine does replace the object, the gate judges that then.
func (t *translation) possibleReplacement(r *resource, unknown []string) *plan.Change {
	r.new.ref = r.old.ref
	t.set.Declared[r.old.ref] = true
	c := t.write(r, plan.Update)
	c.Diff.Note = "replaced only if this turns out to have changed: " + strings.Join(unknown, ", ")
	return c
}
