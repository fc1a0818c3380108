package plan

import (
	"maps"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/state"
)

// Key names a resource as a transform sees it.
type Key struct{ Type, Name string }

// Pinning is what it takes to run someone's own program on the stack's provider.
type Pinning struct {
	Mark object.Mark
	// Unmarked holds the resources that were applied before a mark had the backend's ID. Giving them one would change
	// objects that the program does not change.
	Unmarked map[Key]bool
	Hints    Hints
	// Check judges the settings of each provider that the program makes itself.
	Check func(name string, settings map[string]string) error
	// Moved is told the URN of the provider that a resource had named.
	Moved func(resource Key, provider string)
}

// MarkOf returns the mark for one resource.
func (p Pinning) MarkOf(resource Key) object.Mark {
	if alias, renamed := p.Hints.Aliases[resource]; renamed {
		resource.Name = state.NameOf(alias)
	}
	if p.Unmarked[resource] {
		return object.Mark{Manager: p.Mark.Manager}
	}
	return p.Mark
}

// Hints is what a preview has shown that the program should be run with.
type Hints struct {
	// Aliases gives the old URN of a resource that was renamed or has a new parent.
	Aliases map[Key]string
	// Ignore lists the fields that others are left to set.
	Ignore map[Key][]string
	// Stale holds the state.Entry keys of entries that must leave the state without the engine deleting their objects.
	Stale map[string]bool
}

// NewHints returns hints that are ready to be added to.
func NewHints() Hints {
	return Hints{Aliases: map[Key]string{}, Ignore: map[Key][]string{}, Stale: map[string]bool{}}
}

// Add takes in more hints, and reports whether any was new.
func (h Hints) Add(more Hints) bool {
	before := len(h.Aliases) + len(h.Ignore) + len(h.Stale)
	maps.Copy(h.Aliases, more.Aliases)
	maps.Copy(h.Stale, more.Stale)
	for key, paths := range more.Ignore {
		if h.Ignore[key] == nil {
			h.Ignore[key] = paths
		}
	}
	return len(h.Aliases)+len(h.Ignore)+len(h.Stale) > before
}
