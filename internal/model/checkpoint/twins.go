package checkpoint

import (
	"slices"

	"github.com/belay/belay/internal/model/object"
)

// thing is what an entry stands for, under whatever URN.
type thing struct {
	ref                 object.Ref
	provider, token, id string
}

// twins holds the names that a stack has on several clusters. Only there does the provider count, since any other object
// is the same one after a move between providers.
type twins map[object.Ref]bool

func twinsIn(states ...*State) twins {
	found := twins{}
	for _, s := range slices.DeleteFunc(states, func(s *State) bool { return s == nil }) {
		providers := map[object.Ref]string{}
		for _, e := range s.Entries {
			ownsObject := e.IsKubernetes() && e.Claims()
			if !ownsObject || e.Delete {
				continue
			}
			if provider, seen := providers[e.Ref]; seen && provider != e.ProviderURN() {
				found[e.Ref] = true
			}
			providers[e.Ref] = e.ProviderURN()
		}
	}
	return found
}

func (t twins) thing(e Entry) thing {
	switch {
	case !e.IsKubernetes():
		return thing{token: e.Type, id: e.ID}
	case t[e.Ref]:
		return thing{ref: e.Ref, provider: e.ProviderURN()}
	default:
		return thing{ref: e.Ref}
	}
}

// SameAs returns a test for whether an entry of another state stands for the same object as one of s.
func (s *State) SameAs() func(own, other Entry) bool {
	twins := twinsIn(s)
	return func(own, other Entry) bool { return twins.thing(own) == twins.thing(other) }
}
