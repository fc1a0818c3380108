package diff

import (
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/belay/belay/internal/model/object"
)

// Ignore is one of the user's ignore rules. Namespace and Name are globs; empty ones match all.
type Ignore struct {
	Kind, Namespace, Name string
	Fields                []object.Pattern
}

func (i Ignore) covers(ref object.Ref, field object.Path) bool {
	glob := func(pattern, s string) bool {
		matched, _ := path.Match(pattern, s)
		return pattern == "" || matched
	}
	if i.Kind != "" && !strings.EqualFold(i.Kind, ref.Kind) {
		return false
	}
	return glob(i.Namespace, ref.Namespace) && glob(i.Name, ref.Name) &&
		slices.ContainsFunc(i.Fields, func(p object.Pattern) bool { return p.Covers(field) })
}

// Rules says which declared fields belong to someone else. Drift does not report them and deploy does not write them.
type Rules struct {
	// Manager is the stack's field manager.
	Manager string
	Ignore  []Ignore
	// Autoscaled holds the workloads that an autoscaler targets.
	Autoscaled map[object.Ref]bool
	// IgnoreChanges holds the fields that a program has told the engine to leave alone.
	IgnoreChanges map[object.Ref][]object.Pattern
	// Patchers holds the field managers of a program's Patch resources, whose word on a field is the last.
	Patchers map[object.Ref][]string
	// Revert makes drift of hand edits, so that a deploy takes them back.
	Revert bool
}

// Yields reports whether the live value of a field stands.
func (r Rules) Yields(live *object.Object, d Diff) bool {
	ref := object.RefOf(live)
	switch {
	case r.ignores(ref, d.Path):
		return true
	case slices.ContainsFunc(r.IgnoreChanges[ref], func(p object.Pattern) bool { return p.Covers(d.Path) }):
		return true
	case slices.ContainsFunc(d.Owners, func(o Owner) bool { return slices.Contains(r.Patchers[ref], o.Manager) }):
		return true
	case ref.IsClaim() && isAssigned(d):
		return true
	case IsReplicas(d):
		return r.Autoscaled[ref]
	case d.Path[0].Field == "rules":
		return ref.Kind == "ClusterRole" && object.Has(live, "aggregationRule")
	case d.Path[len(d.Path)-1].Field == "caBundle":
		isOthers := len(d.Owners) > 0 && !r.ours(d.Owners[0].Manager)
		return isOthers && !object.IsPerson(d.Owners[0].Manager)
	default:
		return false
	}
}

func (r Rules) ignores(ref object.Ref, field object.Path) bool {
	return slices.ContainsFunc(r.Ignore, func(i Ignore) bool { return i.covers(ref, field) })
}

// IsReplicas reports whether d is about spec.replicas.
func IsReplicas(d Diff) bool {
	return len(d.Path) == 2 && d.Path[0].Field == "spec" && d.Path[1].Field == "replicas"
}

func (r Rules) ours(manager string) bool { return manager == r.Manager || object.IsProvider(manager) }

// Deploys reports whether a field manager is one under which an object is deployed: the stack's, a provider's or Helm's.
func (r Rules) Deploys(manager string) bool { return r.ours(manager) || object.IsHelm(manager) }

func (r Rules) onlyOthersOwn(d Diff) bool {
	return len(d.Owners) > 0 && !slices.ContainsFunc(d.Owners, func(o Owner) bool { return r.ours(o.Manager) })
}

// Drift returns the differences that count.
func (r Rules) Drift(want, live *object.Object) []Diff {
	return slices.DeleteFunc(Compare(want, live), func(d Diff) bool { return r.Yields(live, d) })
}

// Yield returns want so that applying it leaves the yielded fields as they are live. A field that others own is left
// out, so that it may go on changing. Leaving out any other would remove it, so that one gets its live value.
func (r Rules) Yield(want, live *object.Object) *object.Object {
	yielded := rewrite(want, live, func(d Diff) choice {
		switch {
		case !r.Yields(live, d):
			return keepWant
		case r.onlyOthersOwn(d) && !d.whole:
			return leaveOut
		default:
			return takeLive
		}
	})
	yielded = withoutNulls(yielded, live, func(d Diff) bool { return r.Yields(live, d) })
	return r.withAssigned(yielded, live)
}

// Stored is the declared fields of an object as the server keeps them.
type Stored struct {
	*object.Object
	// Unstored holds the places of the zeros and empty maps among them that the server leaves out.
	Unstored []string
}

// AsStored takes the object just after an apply. The result has whatever defaulting, pruning and admission webhooks
// did to the declared fields, so that none of it is drift later.
func (r Rules) AsStored(declared, live *object.Object) Stored {
	var stored Stored
	declared = withoutNulls(declared, live, func(Diff) bool { return true })
	stored.Object = rewrite(declared, live, func(d Diff) choice {
		switch {
		case IsUnstored(d):
			stored.Unstored = append(stored.Unstored, placeOf(d.Path))
			return keepWant
		case r.onlyOthersOwn(d) || r.Yields(live, d):
			return keepWant
		default:
			return takeLive
		}
	})
	return stored
}

// Since returns the drift from what was stored. To the server an unstored zero means "not set", so a controller is
// free to fill it in. A person is not.
func (r Rules) Since(stored Stored, live *object.Object) []Diff {
	nulls := slices.DeleteFunc(lostNulls(stored.Object, live), func(d Diff) bool { return r.Yields(live, d) })
	return slices.DeleteFunc(append(r.Drift(stored.Object, live), nulls...), func(d Diff) bool {
		setByHand := d.Live != nil && byHand(d.Owners)
		return slices.Contains(stored.Unstored, placeOf(d.Path)) && !setByHand
	})
}

func byHand(owners []Owner) bool {
	return slices.ContainsFunc(owners, func(o Owner) bool { return object.IsPerson(o.Manager) || object.IsHelm(o.Manager) })
}

// placeOf names list elements by index, since whether a path has keys depends on who manages the object at the time.
func placeOf(path object.Path) string {
	path = slices.Clone(path)
	for i := range path {
		path[i].Key = ""
	}
	return path.String()
}

// Accept returns want with the live value in place of each difference that is accepted.
func Accept(want, live *object.Object, accepted func(Diff) bool) *object.Object {
	return rewrite(want, live, func(d Diff) choice {
		if accepted(d) {
			return takeLive
		}
		return keepWant
	})
}

// Replacing returns a copy of o with a text in the place of each field on which another version differs.
func Replacing(o, other *object.Object, text string) *object.Object {
	out, _ := replacing(o.Object, other.Object, text).(map[string]any)
	return &object.Object{Object: out}
}

func replacing(v, other any, text string) any {
	switch v := v.(type) {
	case map[string]any:
		out := make(map[string]any, len(v))
		for name, value := range v {
			out[name] = replacing(value, fieldOf(other, name), text)
		}
		return out
	case []any:
		out, others := slices.Clone(v), slices.Clone(v)
		list, _ := other.([]any)
		copy(others, list)
		for i := range v {
			out[i] = replacing(v[i], others[i], text)
		}
		return out
	}

	if sameScalar(v, other) {
		return v
	}
	return text
}

// Contains reports whether live has every field of want, with the very same value.
func Contains(live, want *object.Object) bool {
	return contains(live.Object, want.Object) && len(lostNulls(want, live)) == 0
}

// WithoutZeros drops the differences that are only the server leaving out a false, a 0, or an empty string or map.
// It is for declared objects that have not been through AsStored.
func WithoutZeros(diffs []Diff) []Diff {
	return slices.DeleteFunc(diffs, IsUnstored)
}

// IsUnstored reports whether a difference is such a one.
func IsUnstored(d Diff) bool {
	fields, isMap := d.Want.(map[string]any)
	if d.Live != nil {
		return false
	}
	isEmptyMap := isMap && len(fields) == 0
	return isEmptyMap || reflect.ValueOf(d.Want).IsZero()
}
