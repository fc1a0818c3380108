package stored

import "github.com/belay/belay/internal/model/plan"

// Journal is what a run writes before the engine starts, and clears once the result has been
// judged. It holds names only.
type Journal struct {
	Run string
	// Snapshot holds the state from before.
	Snapshot string
	// Engine is the process whose lock is this run's.
	Engine Process
	// Refresh is set for a refresh, and Pending for an apply.
	Refresh *Refresh
	Pending []plan.Pending

	// Damaged is set if the stored journal does not read. Pending then has all that the stack has.
	Damaged bool
}

// IsRefresh reports whether there is a refresh that has not been judged.
func (j *Journal) IsRefresh() bool { return j != nil && j.Refresh != nil }

// IsApply reports whether there is an apply that has not been judged.
func (j *Journal) IsApply() bool { return j != nil && j.Refresh == nil }

// IsDamaged reports whether the journal could not be read. It may have been a refresh's or an apply's.
func (j *Journal) IsDamaged() bool { return j != nil && j.Damaged }

// Refresh is what a later run needs to judge a refresh as this one would have.
type Refresh struct {
	MaxShrink int  `json:"maxShrink"`
	Explicit  bool `json:"explicit,omitempty"`
	// Updates lists the engine's history records from before, and After is the digest of the state that the
	// engine left. They show whether someone else has written since.
	Updates []string `json:"updates,omitempty"`
	After   string   `json:"after,omitempty"`
}

// Process names a process on some host, as the engine's locks do.
type Process struct {
	PID      int    `json:"pid"`
	Hostname string `json:"hostname"`
}
