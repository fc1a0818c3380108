package plan

import (
	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/redact"
)

// Outcome is how a plan's operations went. The judgement believes none of it without a look.
type Outcome struct {
	Err error
	// Parts has one for each of the plan's, and for each cluster that only the run came to know.
	Parts []*PartOutcome
	// Slice holds the engine's entries for what it has applied, from an EngineRun that was not killed.
	Slice *checkpoint.State
	// Program is nil unless a ProgramRun has begun.
	Program *ProgramOutcome
	// Waited is set if anything was not ready at the first look.
	Waited bool
}

// PartOutcome is how the operations went on one cluster.
type PartOutcome struct {
	*Part
	// Made holds the changes as they turned out: the plan's own, or corrected copies, and those that no plan foresaw.
	Made []*Change
	// Unforeseen holds the deletes among them that the gate has passed only during the run.
	Unforeseen []*Change
	// Done and Failed hold what was seen to succeed and to fail. An object that was applied and is not ready is in both.
	Done, Failed map[object.Ref]bool
	// Unawaited holds the objects whose wait has failed, was stopped or never began.
	Unawaited map[object.Ref]bool
	// Retained holds the objects that were to be deleted, and rightly stay.
	Retained map[object.Ref]bool
	// Succeeded says of each Job that deletes itself, and was seen at all, whether it was seen to succeed.
	Succeeded map[object.Ref]bool
}

// ProgramOutcome is what the engine has told of a ProgramRun, whether or not that failed.
type ProgramOutcome struct {
	// State is the stack's own as the engine has left it, or nil if that cannot be read. Key opens it.
	State *checkpoint.State
	Key   *seal.Key
	// Lost holds the creates that have failed for the engine, and may have taken effect.
	Lost []checkpoint.Operation
	// Parts goes by the key of the cluster.
	Parts map[string]ProgramPart
	// Emptied holds the keys of the clusters that have no entry left, and that the run has deleted.
	Emptied []string
	// Waits is for all that the program has, whose names only the run could tell.
	Waits Graph
}

// ProgramPart is what the engine has done on one cluster.
type ProgramPart struct {
	// Made holds the plan's changes, corrected by the steps that the engine really took.
	Made                   []*Change
	Done, Failed, Retained map[object.Ref]bool
	// Held holds the fields of the releases' objects that have a secret in them, or anything that a chart has made of one.
	Held map[object.Ref]redact.Places
	// ChartFiles identifies the files of each release's chart.
	ChartFiles map[object.Ref]string
}

// Dropped returns the entries that the changes let go of.
func (o *PartOutcome) Dropped() map[object.Ref]bool {
	dropped := map[object.Ref]bool{}
	for _, c := range o.Made {
		if c.Action == Drop && !c.Deferred {
			dropped[c.Ref] = true
		}
	}
	return dropped
}
