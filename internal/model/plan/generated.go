package plan

import (
	"maps"
	"regexp"
	"slices"

	"github.com/belay/belay/internal/model/object"
)

var (
	// kustomizeHash has the letters that kustomize puts in a hash, which no word is made of.
	kustomizeHash = regexp.MustCompile(`-[24-9bcdfghkmt]{10}$`)
	// chartHash is a digest as templates cut it. An ID looks the same.
	chartHash = regexp.MustCompile(`-[0-9a-f]{7,64}$`)
	// number is a date or a count, rather than a hash.
	number = regexp.MustCompile(`-[0-9]+$`)
)

// stem returns a ConfigMap or Secret without the hash in its name, or the zero Ref.
func stem(ref object.Ref, hash *regexp.Regexp) object.Ref {
	if !ref.IsConfig() || !hash.MatchString(ref.Name) || number.MatchString(ref.Name) {
		return object.Ref{}
	}
	ref.Name = hash.ReplaceAllString(ref.Name, "")
	return ref
}

// spareSuperseded takes out of the budget each ConfigMap or Secret that gives way to one with another hash in its name, and that
// nothing declared still names. Each successor stands for only one that goes, so that a list which has shrunk still counts. Where
// the hash might be an ID, the successor must be new.
func (s Set) spareSuperseded(declared []Object) {
	generated, arriving := map[object.Ref]int{}, map[object.Ref]int{}
	for ref := range s.Declared {
		generated[stem(ref, kustomizeHash)]++
	}
	for _, c := range s.Changes {
		if c.Op == Create {
			arriving[stem(c.Ref, chartHash)]++
		}
	}

	take := func(successors map[object.Ref]int, name object.Ref) bool {
		successors[name]--
		return !name.IsZero() && successors[name] >= 0
	}
	for _, c := range s.Changes {
		if c.Op != Delete {
			continue
		}

		superseded := take(generated, stem(c.Ref, kustomizeHash)) || take(arriving, stem(c.Ref, chartHash))
		if superseded && !slices.ContainsFunc(declared, func(o Object) bool { return mentions(o.Object.Object, c.Ref.Name) }) {
			c.Uncounted, c.Note = true, "superseded"
		}
	}
}

func mentions(v any, name string) bool {
	switch v := v.(type) {
	case map[string]any:
		return mentions(slices.Collect(maps.Values(v)), name)
	case []any:
		return slices.ContainsFunc(v, func(element any) bool { return mentions(element, name) })
	default:
		return v == name
	}
}
