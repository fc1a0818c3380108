package orchestrator

import (
	"cmp"
	"math"

	"k8s.io/utils/ptr"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/setting"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/policy"
	"github.com/belay/belay/internal/model/stored"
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
	typed := commandLine{}.withFlag("--max-shrink", string(a.MaxShrink)).withFlag("--max-deletes", string(a.MaxDeletes))
	for _, name := range a.Delete {
		typed = typed.with("--allow-delete", name)
	}
	return typed.with(policy.Allow{Adopt: a.Adopt, ForceConflicts: a.ForceConflicts}.Flags()...).args
}

// limits is an Allow that has been checked, with the stack's own budgets where it has none.
type limits struct {
	shrink, deletes config.Budget
	explicitShrink  bool
	// unbudgeted is for a destroy, which is meant to delete everything.
	unbudgeted bool
	// heading goes before the question that is asked. unasked is for an undo that was agreed to with the deploy.
	heading string
	unasked bool
	allow   policy.Allow
}

func (o *Orchestrator) limits(allow Allow) (limits, error) {
	if _, err := setting.Budget(allow.MaxShrink, 0); err != nil {
		return limits{}, fault.New(fault.Input, "--max-shrink: %w", err)
	}
	if _, err := setting.Budget(allow.MaxDeletes, 0); err != nil {
		return limits{}, fault.New(fault.Input, "--max-deletes: %w", err)
	}
	named, err := parseRefs(allow.Delete)

	return limits{
		shrink: cmp.Or(allow.MaxShrink, o.stack.Guards.MaxShrink), explicitShrink: allow.MaxShrink != "",
		deletes: cmp.Or(allow.MaxDeletes, o.stack.Guards.MaxDeletes),
		allow: policy.Allow{Delete: named, Adopt: allow.Adopt, ForceConflicts: allow.ForceConflicts,
			Namespaces: o.namespaces()},
	}, err
}

// namespaces returns nil if the stack may write to all.
func (o *Orchestrator) namespaces() []string {
	if o.stack.Guards.Namespaces == nil {
		return nil
	}
	return append([]string{}, *o.stack.Guards.Namespaces...)
}

func (o *Orchestrator) protections() []inventory.Protection {
	var protections []inventory.Protection
	for _, rule := range ptr.Deref(o.stack.Guards.Protect, nil) {
		protections = append(protections, inventory.Protection(rule))
	}
	return protections
}

func (l limits) forRefresh(records stored.Stack) run.Shrink {
	budget, _ := setting.Budget(l.shrink, records.State.Units()) // It has been checked.
	return run.Shrink{Max: budget, Explicit: l.explicitShrink}
}

func (l limits) forGate(set plan.Set) policy.Allow {
	allow := l.allow
	allow.MaxDeletes, _ = setting.Budget(l.deletes, set.Size) // It has been checked.
	if l.unbudgeted {
		allow.MaxDeletes = math.MaxInt
	}
	return allow
}

// afterFirstRound returns the limits of later rounds, which remove only what the first has shown and the gate has counted.
func (l limits) afterFirstRound(first plan.Set) limits {
	l.allow.Approved, l.unbudgeted = first.Removals(), true
	return l
}

// asks reports whether the round is one to confirm.
func (l limits) asks() bool { return l.allow.Approved == nil && !l.unasked }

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
