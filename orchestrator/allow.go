package orchestrator

import (
	"cmp"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/setting"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/policy"
	"github.com/belay/belay/internal/report"
	"github.com/belay/belay/internal/run"
)

// Allow widens the guards for one run. The zero value allows only what the config does.
type Allow struct {
	// MaxShrink and MaxDeletes, if set, take the place of the stack's budgets.
	MaxShrink  config.Budget `json:"maxShrink,omitempty"`
	MaxDeletes config.Budget `json:"maxDeletes,omitempty"`
	// Delete names the objects that may go although they hold data or are protected, each as Kind/[namespace/]name, with
	// globs if need be.
	Delete []string `json:"delete,omitempty"`
	// Adopt takes over objects and releases that exist already.
	Adopt bool `json:"adopt,omitempty"`
	// ForceConflicts takes fields from other managers.
	ForceConflicts bool `json:"forceConflicts,omitempty"`
}

func (a Allow) flags() []string {
	typed := report.Command{}.WithFlag("--max-shrink", string(a.MaxShrink)).WithFlag("--max-deletes", string(a.MaxDeletes))
	return typed.WithEach("--allow-delete", a.Delete).
		WithSwitch("--adopt", a.Adopt).
		WithSwitch("--force-conflicts", a.ForceConflicts).Args
}

// limits checks an Allow, and takes the stack's own budgets where it has none.
func (s *settings) limits(allow Allow) (run.Limits, error) {
	if _, err := setting.Budget(allow.MaxShrink, 0); err != nil {
		return run.Limits{}, fault.New(fault.Input, "--max-shrink: %w", err)
	}
	if _, err := setting.Budget(allow.MaxDeletes, 0); err != nil {
		return run.Limits{}, fault.New(fault.Input, "--max-deletes: %w", err)
	}
	named, err := parseRefs(allow.Delete)

	limits := run.Limits{
		Allow:          policy.Allow{Delete: named, Adopt: allow.Adopt, ForceConflicts: allow.ForceConflicts},
		Shrink:         run.Budget(cmp.Or(allow.MaxShrink, s.stack.Guards.MaxShrink)),
		Deletes:        run.Budget(cmp.Or(allow.MaxDeletes, s.stack.Guards.MaxDeletes)),
		ExplicitShrink: allow.MaxShrink != "",
	}
	if namespaces := s.stack.Guards.Namespaces; namespaces != nil {
		limits.Allow.Namespaces = append([]string{}, *namespaces...) // Only nil allows all.
	}
	return limits, err
}

func parseRefs(names []string) ([]object.Ref, error) {
	refs := make([]object.Ref, len(names))
	for i, name := range names {
		var err error
		if refs[i], err = object.ParseRef(name); err != nil {
			return nil, fault.New(fault.Input, "%w", err)
		}
	}
	return refs, nil
}

// Scope says which of a program's resources a plan or deploy acts on. Each is given by its name in the program, as
// Kind/[namespace/]name or by its URN. The zero value is all of them, each as its diff calls for.
type Scope struct {
	// Targets, if set, are the only ones to change, with TargetDependents also what depends on them.
	Targets          []string
	TargetDependents bool
	// Excludes stay as they are. A Scope has either these or Targets.
	Excludes []string
	// Replace forces replacements, which pass the gate like any other.
	Replace []string
}

func (s Scope) isZero() bool {
	return len(s.Targets)+len(s.Excludes)+len(s.Replace) == 0 && !s.TargetDependents
}
