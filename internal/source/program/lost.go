package program

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/pulumi/engine"
)

// lostCreates returns the creates that the engine takes for failed, although the server may have made their objects. The
// engine keeps no trace of those, so they are treated as the pending operations of a run that has died.
func (u *update) lostCreates(
	ctx context.Context, told engine.Outcome, left *checkpoint.State, key *seal.Key,
) ([]checkpoint.Operation, error) {
	var lost []checkpoint.Operation
	for _, step := range told.Steps {
		made := u.sideOf(step.New)
		if !isCreate(step) || !made.ref.IsObject() {
			continue
		}
		if isTracked(left, step.URN, made.ref) || !u.mayHaveWritten(made) {
			continue
		}

		// With less than all its inputs, the provider would take the object for one that has to be replaced.
		inClear := asSent(u.program.declared[step.URN].revealed(made), made.ref, made.version)
		inputs, err := encrypted(ctx, key, inClear.Object, made.shown.Object)
		if err != nil {
			return lost, fmt.Errorf("cannot record that %s may have been created: %w", made.ref, err)
		}
		lost = append(lost, checkpoint.Creating{
			URN: step.URN, Type: step.Type, Parent: step.New.Parent, Provider: step.New.Provider,
			Inputs: inputs, Protect: step.New.Protect, RetainOnDelete: step.New.RetainOnDelete,
		}.Pending())
	}
	return lost, nil
}

func (u *update) mayHaveWritten(made *side) bool {
	on := u.Target.OfProvider(made.provider)
	if on.Client == nil {
		return false
	}
	gateway, err := u.execution.On(on)
	return err == nil && gateway.Client().Traffic.MayHaveWritten(made.ref) // A cluster with no gateway has had no write.
}

func isCreate(step apitype.StepEventMetadata) bool {
	creates := step.Op == apitype.OpCreate || step.Op == apitype.OpCreateReplacement
	isResource := step.New != nil && step.New.Custom
	isOfWholeObject := isResource && !isPatch(step)
	return creates && isOfWholeObject
}

// isTracked reports whether a state has an entry or a pending operation for a resource's object.
func isTracked(s *checkpoint.State, urn string, ref object.Ref) bool {
	isPending := slices.ContainsFunc(s.Pending, func(op checkpoint.Operation) bool { return op.Resource.URN == urn })
	hasEntry := slices.ContainsFunc(s.Entries, func(e checkpoint.Entry) bool {
		isItsEntry := e.URN == urn && e.Ref == ref
		return isItsEntry && !e.PendingReplacement
	})
	return isPending || hasEntry
}

// encrypted returns inputs for the state. Each field that the engine's events have masked, or anything in a list of it, is
// secret.
func encrypted(ctx context.Context, key *seal.Key, inClear, shown map[string]any) (map[string]any, error) {
	inputs := map[string]any{}
	for name, value := range inClear {
		fields, isMap := value.(map[string]any)
		shownFields, isShownAsMap := shown[name].(map[string]any)

		var err error
		switch {
		case isMap && isShownAsMap:
			inputs[name], err = encrypted(ctx, key, fields, shownFields)
		case strings.Contains(fmt.Sprint(shown[name]), redact.Mask):
			inputs[name], err = checkpoint.Encrypt(ctx, key, value)
		default:
			inputs[name] = value
		}
		if err != nil {
			return nil, err
		}
	}
	return inputs, nil
}
