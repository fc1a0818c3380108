package checkpoint

import "slices"

// Hosts returns the other clouds' resources that the state shows to be the cluster of some objects: those that their providers'
// settings come from, and the clusters that the objects depend on.
func Hosts(s *State, objects []Entry) []Entry {
	var providers, dependencies []string
	for _, e := range objects {
		providers = append(providers, e.ProviderURN())
		dependencies = append(dependencies, e.Dependencies...)
	}

	behindProviders := closureIn(s, providers)
	behindObjects := closureIn(s, dependencies)
	return slices.DeleteFunc(slices.Clone(s.Entries), func(e Entry) bool {
		if behindProviders[e.URN] {
			return !e.Ref.IsCloud() || !e.IsResource()
		}
		return !behindObjects[e.URN] || !e.Ref.IsCluster()
	})
}

// closureIn returns some URNs with all that they depend on. To depend on a component is to depend on what is in it.
func closureIn(s *State, urns []string) map[string]bool {
	needs := map[string][]string{}
	for _, e := range s.Entries {
		needs[e.URN] = append(needs[e.URN], e.Dependencies...)
		needs[e.Parent] = append(needs[e.Parent], e.URN)
	}

	reached := map[string]bool{"": true}
	for queue := slices.Clone(urns); len(queue) > 0; queue = queue[1:] {
		if urn := queue[0]; !reached[urn] {
			reached[urn] = true
			queue = append(queue, needs[urn]...)
		}
	}
	return reached
}
