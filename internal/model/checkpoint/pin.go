package checkpoint

import (
	"encoding/json"
	"slices"
)

// Pinned is the name of the stack's Kubernetes provider, and the value of its two inputs, context and
// clusterIdentifier. None of them depends on the cluster's address or credentials, so the provider never changes.
// A program's own providers get the same two inputs, and so the engine moves a resource among them without replacing it.
const Pinned = "belay"

const pinnedID = "00000000-0000-4000-8000-00000000be1a"

// PinnedURN is the URN of the pinned provider.
func (n Name) PinnedURN() string { return n.URN(ProviderType, Pinned) }

// Pin returns s with the pinned provider in it, and on that every Kubernetes resource whose provider is not relayed.
// Of the other Kubernetes providers, only the relayed ones that are in use stay.
func (s *State) Pin(n Name) *State {
	root := entryOf(resource{URN: n.root(), Type: stackType})
	settings := properties{"context": Pinned, "clusterIdentifier": Pinned}
	provider := entryOf(resource{URN: n.PinnedURN(), Custom: true, ID: pinnedID, Type: ProviderType, Parent: n.root(),
		Inputs: settings, Outputs: settings})
	if i := slices.IndexFunc(s.Entries, func(e Entry) bool { return e.URN == n.root() }); i >= 0 {
		root = s.Entries[i]
	}

	others, used := relayedIn(s), map[string]bool{provider.URN: true}
	delete(others, provider.URN)
	out := *s
	out.Entries = []Entry{root, provider}
	for _, e := range s.Entries {
		if others[e.ProviderURN()] {
			used[e.ProviderURN()] = true
		} else {
			e = movedTo(e, provider.URN+"::"+pinnedID)
		}
		if e.URN != root.URN && e.URN != provider.URN {
			out.Entries = append(out.Entries, e)
		}
	}
	return out.Without(func(e Entry) bool { return e.Type == ProviderType && !used[e.URN] })
}

// movedTo returns a Kubernetes resource on a provider, and a component on none.
func movedTo(e Entry, reference string) Entry {
	switch {
	case e.Custom && e.IsKubernetes() && e.Provider != reference:
		return e.edit(func(f fields) { f["provider"] = mustJSON(reference) })
	case !e.Custom && e.Provider != "":
		return e.edit(func(f fields) { delete(f, "provider") })
	default:
		return e
	}
}

func relayedIn(s *State) map[string]bool {
	urns := map[string]bool{}
	for _, e := range s.Entries {
		if e.Relayed {
			urns[e.URN] = true
		}
	}
	return urns
}

// HasPinned reports whether the pinned provider is in the state.
func (s *State) HasPinned(n Name) bool { return relayedIn(s)[n.PinnedURN()] }

// Unpinned returns the Kubernetes resources whose providers are not relayed.
func (s *State) Unpinned() []Entry {
	relayed := relayedIn(s)
	return slices.DeleteFunc(slices.Clone(s.Entries), func(e Entry) bool {
		needsProvider := e.IsKubernetes() && !e.IsRecord()
		return !needsProvider || relayed[e.ProviderURN()]
	})
}

// Unpin returns s so that plain Pulumi moves each resource to the provider that the program names, without replacing it.
// Until then the providers keep a context that leads nowhere, so that no refresh can reach the wrong cluster.
func (s *State) Unpin() *State {
	return s.Map(func(e Entry) Entry {
		if !e.Relayed {
			return e
		}
		return e.edit(func(f fields) {
			for _, part := range []string{"inputs", "outputs"} {
				var settings fields
				_ = json.Unmarshal(f[part], &settings) // It has parsed before.
				delete(settings, "clusterIdentifier")
				f[part] = mustJSON(settings)
			}
		})
	})
}
