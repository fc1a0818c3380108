package drift

import (
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/belay/belay/internal/object"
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
}

// Yields reports whether the live value of a field stands.
func (r Rules) Yields(live *object.Object, d Diff) bool {
	ref := object.RefOf(live)
	switch {
	case slices.ContainsFunc(r.Ignore, func(i Ignore) bool { return i.covers(ref, d.Path) }):
		return true
	case slices.ContainsFunc(r.IgnoreChanges[ref], func(p object.Pattern) bool { return p.Covers(d.Path) }):
		return true
	case IsReplicas(d):
		return r.Autoscaled[ref]
	case d.Path[0].Field == "rules":
		return ref.Kind == "ClusterRole" && object.Has(live, "aggregationRule")
	case d.Path[len(d.Path)-1].Field == "caBundle":
		return len(d.Owners) > 0 && !r.ours(d.Owners[0].Manager) && !object.IsPerson(d.Owners[0].Manager)
	default:
		return false
	}
}

// IsReplicas reports whether d is about spec.replicas.
func IsReplicas(d Diff) bool {
	return len(d.Path) == 2 && d.Path[0].Field == "spec" && d.Path[1].Field == "replicas"
}

func (r Rules) ours(manager string) bool { return manager == r.Manager || object.IsProvider(manager) }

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
	return rewrite(want, live, func(d Diff) choice {
		switch {
		case !r.Yields(live, d):
			return keepWant
		case r.onlyOthersOwn(d) && !d.whole:
			return leaveOut
		default:
			return takeLive
		}
	})
}

// AsStored returns the declared fields as the server keeps them, given the object just after an apply. That takes in
// whatever defaulting, pruning and admission webhooks did to them, so that none of it is drift later.
func (r Rules) AsStored(declared, live *object.Object) *object.Object {
	return rewrite(declared, live, func(d Diff) choice {
		// A manager owns a zero that it has applied, although the server does not store it.
		if r.onlyOthersOwn(d) && !isUnstoredZero(d) || r.Yields(live, d) {
			return keepWant
		}
		return takeLive
	})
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

// Contains reports whether live has every field of want, with the very same value.
func Contains(live, want *object.Object) bool { return contains(live.Object, want.Object) }

// WithoutZeros drops the differences that are only the server leaving out a false, a 0 or an empty string. It is for
// declared objects that have not been through AsStored.
func WithoutZeros(diffs []Diff) []Diff {
	return slices.DeleteFunc(diffs, isUnstoredZero)
}

func isUnstoredZero(d Diff) bool { return d.Live == nil && reflect.ValueOf(d.Want).IsZero() }
