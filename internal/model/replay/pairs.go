package replay

import (
	"maps"
	"slices"

	"github.com/belay/belay/internal/model/checkpoint"
)

// Counterparts returns what each resource of p has become in a later state, by its URN in p. One that was renamed is known by
// its ID.
func (p Program) Counterparts(now Program) map[string]Resource {
	unpaired := map[string]Resource{}
	for _, r := range now.Resources {
		unpaired[r.URN] = r
	}
	pairs := map[string]Resource{}
	for _, r := range p.Resources {
		if later, found := unpaired[r.URN]; found {
			pairs[r.URN] = later
			delete(unpaired, r.URN)
		}
	}

	type identity struct{ token, id string }
	byIdentity := map[identity][]Resource{}
	for _, r := range unpaired {
		isWhole := r.Custom && !r.IsPatch()
		isOwn := isWhole && !r.External
		if isOwn && checkpoint.IsID(r.ID) {
			byIdentity[identity{r.Type, r.ID}] = append(byIdentity[identity{r.Type, r.ID}], r)
		}
	}
	for _, r := range p.Resources {
		_, isPaired := pairs[r.URN]
		same := byIdentity[identity{r.Type, r.ID}]
		needsPair := !isPaired && !r.External
		if needsPair && len(same) == 1 {
			pairs[r.URN] = same[0]
			delete(byIdentity, identity{r.Type, r.ID})
		}
	}
	return pairs
}

// Linked returns resources with no reference to what is not among them. renamed gives the URNs that some have there.
func Linked(resources []Resource, renamed map[string]string) []Resource {
	has := map[string]bool{}
	for _, r := range resources {
		has[r.URN] = true
	}
	follow := func(urn string) string {
		if has[urn] {
			return urn
		}
		return renamed[urn]
	}
	followAll := func(urns []string) (followed []string) {
		for _, urn := range urns {
			if follow(urn) != "" {
				followed = append(followed, follow(urn))
			}
		}
		return followed
	}

	linked := slices.Clone(resources)
	for i, r := range linked {
		r.Provider = follow(r.Provider)
		r.DeletedWith = follow(r.DeletedWith)
		r.Dependencies = followAll(r.Dependencies)
		r.ReplaceWith = followAll(r.ReplaceWith)
		r.PropertyDependencies = maps.Clone(r.PropertyDependencies)
		for name, urns := range r.PropertyDependencies {
			r.PropertyDependencies[name] = followAll(urns)
		}
		linked[i] = r
	}
	return linked
}

// Order gives the places of those that each resource must wait for. One that depends on a component waits for all that is in it.
func Order(resources []Resource) [][]int {
	places := map[string]int{}
	children := map[string][]int{}
	order := make([][]int, len(resources))

	var inside func(urn string) []int
	inside = func(urn string) (all []int) {
		for _, child := range children[urn] {
			all = append(append(all, child), inside(resources[child].URN)...)
		}
		return all
	}

	for i, r := range resources {
		urns := r.Needs()
		for _, links := range r.Links {
			for _, link := range links {
				urns = append(urns, link.URN)
			}
		}
		for _, urn := range urns {
			place, isBefore := places[urn]
			if isBefore {
				order[i] = append(order[i], place)
			}
			isEarlierComponent := isBefore && !resources[place].Custom
			if isEarlierComponent && slices.Contains(r.Dependencies, urn) {
				order[i] = append(order[i], inside(urn)...)
			}
		}
		places[r.URN] = i
		children[r.Parent] = append(children[r.Parent], i)
	}
	return order
}
