package program

import (
	"maps"
	"slices"

	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
)

// hints is what a preview has shown that the program should be run with.
type hints struct {
	// aliases gives the old URN of a resource that was renamed or has a new parent, by its new one.
	aliases map[string]string
	// ignore lists the fields that others are left to set, by URN.
	ignore map[string][]string
	// live gives the values of such fields in a Secret, by URN. The engine cannot ignore a key that has two spellings.
	live map[string][]object.Field
	// deleteFirst holds the URNs of the objects whose replacements have the same name. Made first, the new object would
	// be the old one, and would go with it.
	deleteFirst map[string]bool

	// stale holds the keys of the entries that must leave the state without the engine deleting their objects, and
	// outdated those to apply again.
	stale, outdated map[string]bool
	// adopted holds the releases that exist, and need an entry so that Helm upgrades them.
	adopted map[object.Ref]bool
	// superseded holds the adoptions that the server refuses as updates, by URN. Each needs an entry for the engine to replace.
	superseded map[string]*plan.Change
	// needless holds the replacements that are to be updates, by URN.
	needless map[string]needless
	// needed holds the URNs of the updates that are to be replacements.
	needed map[string]bool
}

func newHints() hints {
	return hints{
		aliases:     map[string]string{},
		ignore:      map[string][]string{},
		live:        map[string][]object.Field{},
		deleteFirst: map[string]bool{},
		stale:       map[string]bool{},
		outdated:    map[string]bool{},
		adopted:     map[object.Ref]bool{},
		superseded:  map[string]*plan.Change{},
		needless:    map[string]needless{},
		needed:      map[string]bool{},
	}
}

func (h hints) count() int {
	ofResources := len(h.aliases) + len(h.ignore) + len(h.live) + len(h.deleteFirst) + len(h.needed)
	ofEntries := len(h.stale) + len(h.outdated) + len(h.adopted) + len(h.superseded) + len(h.needless)
	return ofResources + ofEntries
}

// add takes in more hints, and reports whether any was new.
func (h hints) add(more hints) bool {
	before := h.count()
	maps.Copy(h.aliases, more.aliases)
	maps.Copy(h.deleteFirst, more.deleteFirst)
	maps.Copy(h.live, more.live)
	maps.Copy(h.stale, more.stale)
	maps.Copy(h.outdated, more.outdated)
	maps.Copy(h.adopted, more.adopted)
	maps.Copy(h.superseded, more.superseded)
	maps.Copy(h.needless, more.needless)
	maps.Copy(h.needed, more.needed)
	for urn, paths := range more.ignore {
		if h.ignore[urn] == nil {
			h.ignore[urn] = paths
		}
	}
	return h.count() > before
}

// replaces reports whether belay has the engine replace a resource, whatever its provider says.
func (h hints) replaces(urn string) bool { return h.needed[urn] || h.superseded[urn] != nil }

// replacements returns the URNs of those.
func (h hints) replacements() []string {
	return slices.Concat(slices.Sorted(maps.Keys(h.needed)), slices.Sorted(maps.Keys(h.superseded)))
}

// dropDone takes out what must not happen twice, once an attempt has done it.
func (h hints) dropDone(done map[string]bool) {
	maps.DeleteFunc(h.needed, func(urn string, _ bool) bool { return done[urn] })
	maps.DeleteFunc(h.superseded, func(urn string, _ *plan.Change) bool { return done[urn] })
	maps.DeleteFunc(h.outdated, func(key string, _ bool) bool { return done[checkpoint.URNOf(key)] })
}

// forget takes the fields that only belay had the engine ignore out of the state, where they would pass for the
// program's own ignoreChanges, and hide drift after their reason has gone.
func (h hints) forget(s *checkpoint.State) *checkpoint.State {
	return s.Map(func(e checkpoint.Entry) checkpoint.Entry { return e.Heeding(h.ignore[e.URN]) })
}
