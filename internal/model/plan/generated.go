package plan

import (
	"maps"
	"regexp"
	"slices"
	"strings"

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
	isHashed := hash.MatchString(ref.Name) && !number.MatchString(ref.Name)
	if !ref.IsConfig() || !isHashed {
		return object.Ref{}
	}
	ref.Name = hash.ReplaceAllString(ref.Name, "")
	return ref
}

// ExemptSuperseded takes out of the budget each generated ConfigMap or Secret that gives way to its next version. That is one
// whose name the provider has drawn and which it replaces, or one with a hash in its name that nothing declared still names.
//
// Each successor stands for only one that goes, so that a list which has shrunk still counts. Where the hash might be an ID, the
// successor must be new.
func (s Set) ExemptSuperseded(declared []*object.Object) {
	generated := map[object.Ref]int{}
	for ref := range s.Declared {
		generated[stem(ref, kustomizeHash)]++
	}
	arriving := map[object.Ref]int{}
	for _, c := range s.Changes {
		if c.Action == Create {
			arriving[stem(c.Ref, chartHash)]++
		}
	}
	take := func(successors map[object.Ref]int, name object.Ref) bool {
		successors[name]--
		return !name.IsZero() && successors[name] >= 0
	}

	for _, c := range s.Changes {
		isGenerated := isAutoNamedConfig(c) || isNewVersionOfConfig(c)
		if c.Action == Replace && isGenerated {
			c.Exempt |= Uncounted
		}
		if c.Action != Delete {
			continue
		}

		superseded := take(generated, stem(c.Ref, kustomizeHash)) || take(arriving, stem(c.Ref, chartHash))
		if superseded && !slices.ContainsFunc(declared, func(o *object.Object) bool { return mentions(o.Object, c.Ref.Name) }) {
			c.Exempt |= Uncounted
			c.Diff.Note = "superseded"
		}
	}
}

// isAutoNamedConfig leaves out a workload's object, which has the annotation only if it was taken over from a program.
func isAutoNamedConfig(c *Change) bool {
	if !c.Ref.IsConfig() || c.Origin.URN == "" {
		return false
	}
	return c.Live != nil && c.Live.GetAnnotations()[object.AnnotationAutoNamed] == "true"
}

// isNewVersionOfConfig reports whether a ConfigMap or Secret is made again under its name, only because its data cannot be
// edited.
func isNewVersionOfConfig(c *Change) bool {
	isOtherField := func(field string) bool {
		holds := func(data string) bool { return strings.HasPrefix(strings.TrimPrefix(field, "."), data) }
		return !slices.ContainsFunc([]string{"data", "binaryData", "stringData"}, holds)
	}
	keepsName := c.Origin.Successor.IsZero()
	isForcedByData := len(c.Diff.Forcing) > 0 && !slices.ContainsFunc(c.Diff.Forcing, isOtherField)
	return c.Ref.IsConfig() && keepsName && isForcedByData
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
