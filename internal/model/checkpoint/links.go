package checkpoint

import (
	"encoding/json"
	"slices"
	"strings"
)

// followAliases gives each resource that was found by an alias its new URN, in all that refers to it. A state keeps no aliases.
func followAliases(s *State) {
	renamed := map[string]string{}
	for _, e := range s.Entries {
		for _, alias := range e.Aliases {
			renamed[alias] = e.URN
		}
		if parent := renamed[e.Parent]; parent != "" && qualifiedType(parent) != stackType {
			renamed[e.URN] = underParent(e.URN, parent)
		}
	}
	if len(renamed) == 0 {
		return
	}

	follow := func(urn string) string {
		if to := renamed[urn]; to != "" {
			return to
		}
		return urn
	}
	for i, e := range s.Entries {
		s.Entries[i] = e.edit(func(f fields) {
			delete(f, "aliases")
			f["urn"] = mustJSON(follow(e.URN))
			if e.Provider != "" {
				f["provider"] = mustJSON(follow(e.ProviderURN()) + strings.TrimPrefix(e.Provider, e.ProviderURN()))
			}
			relink(f, follow, "parent", "deletedWith", "viewOf")
		})
	}

	var snippets []fields
	if json.Unmarshal(s.latest["snippets"], &snippets) == nil {
		for _, snippet := range snippets {
			relinkReferences(snippet, follow)
		}
		s.latest["snippets"] = mustJSON(snippets)
	}
}

func relinkReferences(snippet fields, follow func(string) string) {
	var references map[string]string
	if json.Unmarshal(snippet["references"], &references) != nil {
		return
	}
	for name, urn := range references {
		references[name] = follow(urn)
	}
	snippet["references"] = mustJSON(references)
}

// underParent returns a URN with the type of another parent in it.
func underParent(urn, parent string) string {
	parts := strings.SplitN(urn, "::", 4)
	if len(parts) < 4 {
		return urn
	}
	ownType := parts[2][strings.LastIndex(parts[2], "$")+1:]
	parts[2] = qualifiedType(parent) + "$" + ownType
	return strings.Join(parts, "::")
}

// withoutDanglingLinks takes out the references to what a refresh has dropped.
func withoutDanglingLinks(entries []Entry) []Entry {
	seen := map[string]bool{"": true}
	follow := func(urn string) string {
		if seen[urn] {
			return urn
		}
		return ""
	}

	for i, e := range entries {
		links := slices.Concat(e.Dependencies, e.ReplaceWith, []string{e.Parent, e.DeletedWith})
		if slices.ContainsFunc(links, func(urn string) bool { return !seen[urn] }) {
			entries[i] = e.edit(func(f fields) { relink(f, follow, "parent", "deletedWith") })
		}
		seen[e.URN] = true
	}
	return entries
}

// relink edits an entry's lists of URNs, and the given fields that hold one. A URN that follow gives "" for is taken out.
func relink(f fields, follow func(string) string, single ...string) {
	for _, name := range single {
		var urn string
		if json.Unmarshal(f[name], &urn) != nil {
			continue
		}
		if f[name] = mustJSON(follow(urn)); follow(urn) == "" {
			delete(f, name)
		}
	}
	for _, name := range []string{"dependencies", "replaceWith"} {
		var urns []string
		if json.Unmarshal(f[name], &urns) != nil {
			continue
		}
		if f[name] = mustJSON(followAll(urns, follow)); len(followAll(urns, follow)) == 0 {
			delete(f, name)
		}
	}

	var byProperty map[string][]string
	if json.Unmarshal(f["propertyDependencies"], &byProperty) == nil {
		for property, urns := range byProperty {
			if len(urns) > 0 {
				byProperty[property] = followAll(urns, follow)
			}
		}
		f["propertyDependencies"] = mustJSON(byProperty)
	}
}

func followAll(urns []string, follow func(string) string) []string {
	followed := []string{}
	for _, urn := range urns {
		if to := follow(urn); to != "" {
			followed = append(followed, to)
		}
	}
	return followed
}
