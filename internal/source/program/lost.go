package program

import (
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/pulumi/engine"
)

// lostCreates returns the creates that the engine takes for failed, although the server may have made their objects. The
// engine keeps no trace of those, so they are treated as the pending operations of a run that has died.
func (u *update) lostCreates(told engine.Outcome, left *checkpoint.State) []checkpoint.Operation {
	var lost []checkpoint.Operation
	for _, step := range told.Steps {
		if !createsObject(step) {
			continue
		}
		made := sideOf(step.New)
		op := u.pendingCreate(step, made)
		on := u.Target.ClusterOf(op.Resource)
		if on == nil || isTracked(left, step.URN, made.ref) {
			continue
		}

		// A cluster that has no gateway has had no write.
		if gateway, err := u.execution.On(on); err == nil && gateway.Client().Traffic.MayHaveWritten(made.ref) {
			lost = append(lost, op)
		}
	}
	return lost
}

func createsObject(step apitype.StepEventMetadata) bool {
	creates := step.Op == apitype.OpCreate || step.Op == apitype.OpCreateReplacement
	if !creates || step.New == nil || checkpoint.IsPatch(step.Type) {
		return false
	}
	return step.New.Custom && sideOf(step.New).ref.IsObject()
}

// isTracked reports whether a state has an entry or a pending operation for a resource's object.
func isTracked(s *checkpoint.State, urn string, ref object.Ref) bool {
	isPending := slices.ContainsFunc(s.Pending, func(op checkpoint.Operation) bool { return op.Resource.URN == urn })
	hasEntry := slices.ContainsFunc(s.Entries, func(e checkpoint.Entry) bool { return e.URN == urn && e.Ref == ref })
	return isPending || hasEntry
}

func (u *update) pendingCreate(step apitype.StepEventMetadata, made *side) checkpoint.Operation {
	named := object.Stub(made.ref, made.version)
	if made.autoNamed() {
		object.Annotate(named, map[string]string{object.AnnotationAutoNamed: "true"})
	}

	var hidden []string
	for field, value := range u.program.declared[step.URN].inputs {
		if value.ContainsSecrets() {
			hidden = append(hidden, string(field))
		}
	}
	slices.Sort(hidden)
	return checkpoint.Creating(step.URN, step.Type, step.New.Parent, step.New.Provider, named, hidden)
}
