package checkpoint

import (
	"encoding/json"
	"slices"

	"github.com/belay/belay/internal/model/object"
)

// edit returns e with its top-level fields changed.
func (e Entry) edit(change func(fields)) Entry {
	var f fields
	_ = json.Unmarshal(e.raw, &f) // It has parsed before.
	change(f)
	return entryOf(f)
}

func entryOf(v any) Entry {
	var e Entry
	if err := e.UnmarshalJSON(mustJSON(v)); err != nil {
		panic(err) // Only this package builds entries.
	}
	return e
}

// set changes a nested field, if what holds it is there and in clear.
func set(f fields, value any, path ...string) {
	if len(path) == 1 {
		f[path[0]] = mustJSON(value)
		return
	}
	var inner fields
	isMap := json.Unmarshal(f[path[0]], &inner) == nil && inner != nil
	if isMap && inner[signatureKey] == nil {
		set(inner, value, path[1:]...)
		f[path[0]] = mustJSON(inner)
	}
}

// WithVersion returns e so that the provider reads and deletes its object under another API version.
func (e Entry) WithVersion(version string) Entry {
	apiVersion := e.Ref.GroupKind().WithVersion(version).GroupVersion().String()
	return e.edit(func(f fields) {
		set(f, apiVersion, "inputs", "apiVersion")
		set(f, apiVersion, "outputs", "apiVersion")
		set(f, apiVersion, "outputs", "__inputs", "apiVersion")
	})
}

// WithInputs returns e with more fields among its inputs, so that the provider looks at those of the object too. It adds none
// inside a secret.
func (e Entry) WithInputs(more []object.Field) Entry {
	if len(more) == 0 {
		return e
	}
	return e.edit(func(f fields) {
		for _, field := range more {
			applied := slices.Concat(object.Path{{Field: "__inputs"}}, field.Path)
			f["inputs"] = inserted(f["inputs"], field.Path, field.Value)
			f["outputs"] = inserted(f["outputs"], applied, field.Value)
		}
	})
}

// inserted returns some JSON with a value at a path that leads through maps only. It makes those that are missing.
func inserted(in json.RawMessage, path object.Path, value any) json.RawMessage {
	if len(path) == 0 {
		return mustJSON(value)
	}

	inner := fields{}
	if in != nil && json.Unmarshal(in, &inner) != nil {
		return in
	}
	if inner == nil || inner[signatureKey] != nil {
		return in
	}
	inner[path[0].Field] = inserted(inner[path[0].Field], path[1:], value)
	return mustJSON(inner)
}

// WithManager returns e as if the provider had applied it under the given field manager.
func (e Entry) WithManager(manager string) Entry {
	return e.edit(func(f fields) { set(f, manager, "outputs", "__fieldManager") })
}

// WithManagersOf returns s with the field managers that a later state has on record for the same objects. Under an
// earlier one, the provider could change no field that has been applied since.
func (s *State) WithManagersOf(later *State) *State {
	if later == nil {
		return s
	}

	twins, current := twinsIn(s, later), map[thing]Entry{}
	for _, e := range later.Entries {
		if e.Claims() && !e.Delete {
			current[twins.thing(e)] = e
		}
	}

	return s.Map(func(e Entry) Entry {
		now := current[twins.thing(e)]
		bothKnown := e.Manager != "" && now.Manager != ""
		hasChanged := bothKnown && now.Manager != e.Manager
		if e.Claims() && hasChanged {
			return e.WithManager(now.Manager)
		}
		return e
	})
}

// Outdated returns e so that the engine applies its resource, even with the same inputs.
func (e Entry) Outdated() Entry {
	if !e.Ref.IsRelease() {
		return e.edit(func(f fields) { f["initErrors"] = mustJSON([]string{"it is to be applied again"}) })
	}
	// A refresh keeps the chart on record, and would take Pulumi's own mark of a failure away.
	return e.edit(func(f fields) { set(f, "(to be upgraded)", "outputs", "chart") })
}

// WithFailuresOf returns s with Pulumi's mark back on each Release that had failed before a refresh. The provider
// reads such a one as sound.
func (s *State) WithFailuresOf(before *State) *State {
	earlier := before.Resources()
	return s.Map(func(e Entry) Entry {
		if failures := earlier[e.Ref].InitErrors; e.Type == ReleaseType && len(failures) > 0 {
			return e.edit(func(f fields) { f["initErrors"] = mustJSON(failures) })
		}
		return e
	})
}

// WithUID returns e with another UID on record.
func (e Entry) WithUID(uid string) Entry {
	return e.edit(func(f fields) { set(f, uid, "outputs", "metadata", "uid") })
}

// Rebound returns e for an object that has been applied since, which may have made it anew or given it secrets.
func (e Entry) Rebound(uid string, hidden []string) Entry {
	if uid != "" && uid != e.UID {
		e = e.WithUID(uid)
	}
	if len(hidden) > 0 {
		e = e.Hiding(hidden)
	}
	return e
}

// Inheriting returns e with the protection that an earlier entry of its object had.
func (e Entry) Inheriting(earlier Entry) Entry {
	if !earlier.Protect && !earlier.RetainOnDelete {
		return e
	}
	return e.edit(func(f fields) {
		f["protect"] = mustJSON(earlier.Protect)
		f["retainOnDelete"] = mustJSON(earlier.RetainOnDelete)
	})
}

// Reinstating returns s with an entry back in it that the engine has dropped. What the entry referred to may be
// gone too, so it comes back directly under the stack, on the pinned provider.
func (s *State) Reinstating(n Name, e Entry) *State {
	alone := detachedIn(s, e).edit(func(f fields) { f["parent"] = mustJSON(n.root()) })
	return s.With(alone).Pin(n)
}

// Readmitting is Reinstating for a project, which has no pinned provider. The entry comes back on the one that it had
// before, and that with it if need be.
func (s *State) Readmitting(e Entry, before *State) *State {
	provides := func(provider Entry) bool { return provider.URN+"::"+provider.ID == e.Provider }
	if i := slices.IndexFunc(before.Entries, provides); i >= 0 && !slices.ContainsFunc(s.Entries, provides) {
		s = s.With(detachedIn(s, before.Entries[i]))
	}
	return s.With(detachedIn(s, e))
}

// detachedIn returns an entry that refers to nothing in s but its provider, and a parent that is still there.
func detachedIn(s *State, e Entry) Entry {
	has := func(urn string) bool {
		return slices.ContainsFunc(s.Entries, func(other Entry) bool { return other.URN == urn && !other.Delete })
	}
	return e.Portable().edit(func(f fields) {
		f["delete"] = mustJSON(has(e.URN))
		delete(f, "deletedWith")
		delete(f, "replaceWith")
		if !has(e.Parent) {
			delete(f, "parent")
		}
	})
}

// Map returns s with each entry replaced.
func (s *State) Map(replace func(Entry) Entry) *State {
	out := *s
	out.Entries = make([]Entry, len(s.Entries))
	for i, e := range s.Entries {
		out.Entries[i] = replace(e)
	}
	return &out
}

// Only returns a view of s with some of its entries. It is to be read, and does not hold together.
func (s *State) Only(keep func(Entry) bool) *State {
	if s == nil {
		return nil
	}

	out := *s
	out.Entries = slices.DeleteFunc(slices.Clone(s.Entries), func(e Entry) bool { return !keep(e) })
	return &out
}

// With returns s with entries added at the end.
func (s *State) With(entries ...Entry) *State {
	out := *s
	out.Entries = slices.Concat(s.Entries, entries)
	return &out
}

// WithPending returns s with other pending operations.
func (s *State) WithPending(pending []Operation) *State {
	out := *s
	out.Pending = pending
	return &out
}

// WithoutResources returns s without the entries of the given resources.
func (s *State) WithoutResources(refs map[object.Ref]bool) *State {
	return s.Without(func(e Entry) bool { return e.IsResource() && refs[e.Ref] })
}

// Without returns s without some entries, and without the references to them.
func (s *State) Without(drop func(Entry) bool) *State {
	out := *s
	out.Entries = make([]Entry, 0, len(s.Entries))
	parentOf := map[string]string{} // Of the dropped entries.
	dropped := func(urn string) bool { _, ok := parentOf[urn]; return ok }
	kept := map[string]bool{}
	for _, e := range s.Entries {
		parent := e.Parent
		if dropped(parent) {
			parent = parentOf[parent]
		}
		// An entry that waits to be deleted shares its URN with the current one, which may come before or after it.
		if drop(e) {
			if !kept[e.URN] {
				parentOf[e.URN] = parent
			}
			continue
		}
		mayLinkToDropped := len(parentOf) > 0 && mentionsOthers(e)
		if parent != e.Parent || mayLinkToDropped {
			e = e.edit(func(f fields) { unlink(f, parent, dropped) })
		}
		delete(parentOf, e.URN)
		kept[e.URN] = true
		out.Entries = append(out.Entries, e)
	}
	return &out
}

func mentionsOthers(e Entry) bool {
	if len(e.Dependencies) > 0 {
		return true
	}
	var links struct{ DeletedWith, ReplaceWith json.RawMessage }
	if json.Unmarshal(e.raw, &links) != nil {
		return false
	}
	return links.DeletedWith != nil || links.ReplaceWith != nil
}

func unlink(f fields, parent string, dropped func(string) bool) {
	delete(f, "parent")
	if parent != "" {
		f["parent"] = mustJSON(parent)
	}
	for _, name := range []string{"dependencies", "replaceWith"} {
		if urns := []string(nil); json.Unmarshal(f[name], &urns) == nil {
			f[name] = mustJSON(slices.DeleteFunc(urns, dropped))
		}
	}
	if byProperty := map[string][]string(nil); json.Unmarshal(f["propertyDependencies"], &byProperty) == nil {
		for property, urns := range byProperty {
			byProperty[property] = slices.DeleteFunc(urns, dropped)
		}
		f["propertyDependencies"] = mustJSON(byProperty)
	}
	if urn := ""; json.Unmarshal(f["deletedWith"], &urn) == nil && dropped(urn) {
		delete(f, "deletedWith")
	}
}

// Superseded returns s ready to take an entry that replaces the one of the same URN. That one is marked to be
// deleted, or if both stand for the same object, taken out. So is one that has waited for this replacement under an earlier URN.
func (s *State) Superseded(by Entry) *State {
	isPredecessor := func(e Entry) bool {
		awaitsIt := e.PendingReplacement && e.Ref == by.Ref
		isInItsPlace := e.URN == by.URN || awaitsIt
		return isInItsPlace && e.ID == by.ID
	}
	return s.Without(isPredecessor).Map(func(e Entry) Entry {
		if e.URN != by.URN {
			return e
		}
		return e.edit(func(f fields) { f["delete"] = mustJSON(true) })
	})
}

// Select returns the entries of a state, which may be nil, that pass a test.
func Select(s *State, test func(Entry) bool) []Entry {
	if s == nil {
		return nil
	}
	return s.Only(test).Entries
}

// WithChanges returns s with what a run has made, changed and deleted between two other states. The order of entries is lost.
func WithChanges(s, before, after *State) *State {
	earlier, later := modifiedTimes(before), modifiedTimes(after)
	isChanged := func(e Entry) bool {
		old, wasThere := earlier[e.URN]
		next, isThere := later[e.URN]
		return wasThere != isThere || old != next
	}
	return s.Only(func(e Entry) bool { return !isChanged(e) }).With(after.Only(isChanged).Entries...)
}

func modifiedTimes(s *State) map[string]string {
	times := map[string]string{}
	for _, e := range s.Entries {
		times[e.URN] = e.Modified
	}
	return times
}
