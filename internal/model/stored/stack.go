// Package stored has a stack as the backend holds it, whatever the format. It does no I/O.
package stored

import (
	"slices"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
)

// Stack is a stack as it is stored, or as it is to be. Steps take one, and return the next.
type Stack struct {
	Name checkpoint.Name
	// State and Key are nil for a stack that has none yet.
	State    *checkpoint.State
	Key      *seal.Key
	Baseline inventory.Baseline
	Identity Identity
	// Journal is nil unless a run is under way, or has died.
	Journal *Journal
	// Freeze is nil unless the stack was frozen when it was loaded.
	Freeze *Freeze

	// Stored is the digest of the state that is in the backend, if that is the one to go by.
	Stored string
	// BaselineLost is set if the baseline is damaged. Baseline then says only that nothing is sure.
	BaselineLost bool
}

// RequireState is for the verbs that mean nothing before the first deploy.
func (s Stack) RequireState() error {
	if s.State != nil {
		return nil
	}
	return fault.New(fault.Input, "the backend has no stack %s in the project %s", s.Name.Stack, s.Name.Project).
		WithHint("Check project and backend in the config. A new stack starts with %s.", fault.Run("deploy"))
}

// Without returns the stack with no trace of some objects, releases or cloud resources. Its baseline is a clone.
func (s Stack) Without(refs map[object.Ref]bool) Stack {
	s.State = s.State.Without(func(e checkpoint.Entry) bool {
		isNamed := refs[e.Ref] || refs[e.Release]
		return e.IsResource() && isNamed
	})
	s.Baseline = s.Baseline.Clone()
	s.Baseline.Remove(refs)

	if s.Journal != nil {
		journal := *s.Journal
		left := func(p plan.Pending) bool { return refs[p.Ref] || refs[p.Release] }
		journal.Pending = slices.DeleteFunc(slices.Clone(journal.Pending), left)
		s.Journal = &journal
	}
	return s
}

// HasWorkloads reports whether workloads have deployed any of what the stack has, whatever its config says now.
func (s Stack) HasWorkloads() bool {
	for _, item := range s.Baseline.Items {
		if item.Workload != "" || item.Wave > 0 {
			return true
		}
	}
	return s.State.HasRecords()
}
