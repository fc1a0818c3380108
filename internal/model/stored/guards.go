package stored

import (
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
)

// Guards is what the config says of a stack's objects, beyond declaring them.
type Guards struct {
	// Workloads holds the names of those in the config.
	Workloads   []string
	Protections []inventory.Protection
	Ignore      []diff.Ignore
	// RevertsHandEdits is set if what people have added by hand is drift.
	RevertsHandEdits bool
}

// Mark returns the one that the stack puts on its objects.
func (s Stack) Mark() object.Mark {
	return object.Mark{Manager: object.Manager(s.Name.Project, s.Name.Stack), Backend: s.Identity.Backend}
}

// Inventory returns that of the stack, with nothing looked at yet.
func (s Stack) Inventory(guards Guards) inventory.Inventory {
	return inventory.Inventory{
		Mark:        s.Mark(),
		Entries:     s.State.Resources(),
		Baseline:    s.Baseline,
		Protections: inventory.WithRenames(guards.Protections, guards.Workloads, s.Baseline.Workloads()),
	}
}

// Rules returns what says which declared fields are left to others: the config, and a program's ignoreChanges and patches.
func (s Stack) Rules(guards Guards) diff.Rules {
	rules := diff.Rules{
		Manager:       s.Mark().Manager,
		Ignore:        guards.Ignore,
		IgnoreChanges: map[object.Ref][]object.Pattern{},
		Patchers:      checkpoint.Patchers(s.State),
		Revert:        guards.RevertsHandEdits,
	}
	for ref, entry := range s.State.Resources() {
		rules.IgnoreChanges[ref] = Patterns(entry.IgnoreChanges)
	}
	return rules
}

// Patterns reads a resource's ignoreChanges. The engine has a few forms more, and fields that are named in those are simply not
// exempt.
func Patterns(ignoreChanges []string) (patterns []object.Pattern) {
	for _, path := range ignoreChanges {
		if pattern, err := object.ParsePattern(path); err == nil {
			patterns = append(patterns, pattern)
		}
	}
	return patterns
}
