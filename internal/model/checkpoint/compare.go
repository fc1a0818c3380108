package checkpoint

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/model/object"
)

// Lost returns the resources of s that after has no entry for. An entry whose ID has changed is not lost.
func (s *State) Lost(after *State) []Entry {
	if s == nil {
		return nil
	}

	successors := successorsOf(s, after)
	return slices.DeleteFunc(slices.Clone(s.Entries), func(e Entry) bool {
		_, kept := successors[e.Key()]
		return kept || !e.IsResource()
	})
}

// Rebound returns the entries of after that stand for another object than they did in s.
func (s *State) Rebound(after *State) []Entry {
	var rebound []Entry
	successors := successorsOf(s, after)
	for _, e := range s.Entries {
		next, isKept := successors[e.Key()]
		hasOtherUID := e.UID != "" && e.UID != next.UID
		if isKept && hasOtherUID {
			rebound = append(rebound, next)
		}
	}
	return rebound
}

// successorsOf finds what has become of each entry, by Key: the entry of the same URN and ID, or else a new one of that URN.
func successorsOf(s *State, after *State) map[string]Entry {
	known := make(map[string]bool, len(s.Entries))
	for _, e := range s.Entries {
		known[e.Key()] = true
	}

	successors, renumbered := make(map[string]Entry, len(s.Entries)), map[string][]Entry{}
	for _, e := range after.Entries {
		if known[e.Key()] {
			successors[e.Key()] = e
		} else {
			renumbered[e.URN] = append(renumbered[e.URN], e)
		}
	}

	for _, e := range s.Entries {
		if _, found := successors[e.Key()]; !found && len(renumbered[e.URN]) > 0 {
			successors[e.Key()] = renumbered[e.URN][0]
			renumbered[e.URN] = renumbered[e.URN][1:]
		}
	}
	return successors
}

// Untracked returns the resources of s that other has under no URN. A Kubernetes object goes by its identity, and
// another cloud's resource by its ID, since one of the same name may be its replacement. A release stands for its objects.
func (s *State) Untracked(other *State) []Entry {
	if s == nil {
		return nil
	}

	twins, seen := twinsIn(s, other), map[thing]bool{}
	if other != nil {
		for _, e := range other.Entries {
			seen[twins.thing(e)] = true
		}
	}

	var untracked []Entry
	for _, e := range s.Entries {
		standsAlone := e.IsResource() && e.Release.IsZero()
		if standsAlone && !seen[twins.thing(e)] {
			seen[twins.thing(e)] = true
			untracked = append(untracked, e)
		}
	}
	slices.SortStableFunc(untracked, func(a, b Entry) int { return object.Compare(a.Ref, b.Ref) })
	return untracked
}

// Equivalent reports whether going back to s would be as good as going back to other. What the provider has read of a
// Kubernetes object does not count, since any refresh reads it again. Its inputs count only if withInputs is set.
func (s *State) Equivalent(ctx context.Context, other *State, key *seal.Key, withInputs bool) bool {
	if s == nil || other == nil {
		return s == other
	}
	if len(s.Entries) != len(other.Entries) || len(s.Pending)+len(other.Pending) > 0 {
		return s.Digest() == other.Digest()
	}

	others := make(map[string]Entry, len(other.Entries))
	for _, e := range other.Entries {
		others[e.Key()] = e
	}
	return !slices.ContainsFunc(s.Entries, func(e Entry) bool {
		twin, found := others[e.Key()]
		return !found || !areEquivalent(ctx, e, twin, key, withInputs)
	})
}

func areEquivalent(ctx context.Context, e, other Entry, key *seal.Key, withInputs bool) bool {
	if e.UID != other.UID || standingOf(e) != standingOf(other) {
		return false
	}
	return !slices.ContainsFunc(partsThatCount(e, withInputs), func(part string) bool {
		ours, ourErr := e.reveal(ctx, key, part)
		theirs, theirErr := other.reveal(ctx, key, part)
		areOpen := ourErr == nil && theirErr == nil
		return !areOpen || !sameProperties(ours.properties, theirs.properties)
	})
}

// Essence identifies a state as Equivalent compares it, and so stays the same through a refresh that finds nothing new.
func Essence(ctx context.Context, s *State, key *seal.Key, withInputs bool) string {
	if s == nil || len(s.Pending) > 0 {
		return s.Digest()
	}

	entries := map[string][]any{}
	for _, e := range s.Entries {
		facts := []any{e.UID, fmt.Sprint(standingOf(e))}
		for _, part := range partsThatCount(e, withInputs) {
			revealed, err := e.reveal(ctx, key, part)
			if err != nil {
				return s.Digest()
			}
			if len(revealed.properties) > 0 {
				facts = append(facts, part, revealed.properties)
			}
		}
		entries[e.Key()] = facts
	}
	return object.Digest(entries)
}

func partsThatCount(e Entry, withInputs bool) []string {
	switch {
	case !e.IsKubernetes():
		return []string{"inputs", "outputs"}
	case withInputs:
		return []string{"inputs"}
	default:
		return nil
	}
}

func sameProperties(a, b properties) bool { return len(a)+len(b) == 0 || reflect.DeepEqual(a, b) }

// standing is what decides how the engine treats an entry.
type standing struct {
	provider, parent                  string
	delete, external, protect, retain bool
}

func standingOf(e Entry) standing {
	return standing{e.Provider, e.Parent, e.Delete, e.External, e.Protect, e.RetainOnDelete}
}
