package checkpoint

import (
	"slices"
	"strings"

	"github.com/belay/belay/internal/model/object"
)

// A workload's Helm release has one entry of its own, and each of its objects a bare one below that. What the objects
// hold may come from the chart's values, so it is only in the baseline, which is sealed.

// IsRecord reports whether e stands for a workload's release. A program's is the provider's own resource.
func (e Entry) IsRecord() bool { return e.Type == recordType }

// Member is an object of a release, as far as the state knows it.
type Member struct {
	Ref          object.Ref
	Version, UID string
	// Hidden lists the top-level fields that an engine must encrypt, should one read them without belay.
	Hidden []string
}

// Holding returns s with entries for a release and for the given objects of it, in the place of any that they had.
// That goes for the provider's entry of the release too.
func (s *State) Holding(n Name, release object.Ref, members ...Member) *State {
	earlier, replaced := s.Resources(), map[object.Ref]bool{}
	parent := n.URN(recordType, release.ID())

	var entries []Entry
	if !earlier[release].IsRecord() {
		replaced[release] = true
		entries = append(entries, entryOf(resource{URN: parent, Type: recordType, Parent: n.root()}).Inheriting(earlier[release]))
	}
	for _, m := range members {
		r := n.resourceFor(m.Ref, m.Version).bare(m.Ref, m.Version, m.UID)
		r.URN = n.URN(recordType+"$"+r.Type, m.Ref.ID())
		r.Parent = parent
		replaced[m.Ref] = true
		entries = append(entries, entryOf(r).Hiding(m.Hidden).Inheriting(earlier[m.Ref]))
	}

	if len(entries) == 0 {
		return s
	}
	return s.WithoutResources(replaced).With(entries...).Pin(n)
}

// Units returns the number of resources, with a release and its objects counted as one.
func (s *State) Units() int {
	units := 0
	for _, e := range s.Resources() {
		if e.Release.IsZero() {
			units++
		}
	}
	return units
}

// HasRecords reports whether a workload's release is in s.
func (s *State) HasRecords() bool { return s != nil && slices.ContainsFunc(s.Entries, Entry.IsRecord) }

// releaseAt returns the release whose entry has the URN, or the zero Ref.
func releaseAt(urn string) object.Ref {
	if qualifiedType(urn) != recordType {
		return object.Ref{}
	}
	namespace, name, _ := strings.Cut(NameOf(urn), "/")
	return object.ReleaseRef(namespace, name)
}

// qualifiedType returns the type in a URN, with those of the resource's parents before it.
func qualifiedType(urn string) string {
	if parts := strings.SplitN(urn, "::", 4); len(parts) == 4 {
		return parts[2]
	}
	return ""
}
