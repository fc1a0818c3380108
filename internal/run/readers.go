package run

import (
	"context"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/policy"
	"github.com/belay/belay/internal/model/stored"
)

// Reader is another stack of the config that has a StackReference to this one.
type Reader struct {
	Stack string
	// Outputs names those that it may read, among the ones in question.
	Outputs []string
}

func (r Reader) String() string { return r.Stack + " reads " + strings.Join(r.Outputs, ", ") }

// outputRef is how --allow-delete names an output.
func outputRef(name string) object.Ref { return object.Ref{Kind: "Output", Name: name} }

// checkReaders says which stacks read the outputs that a plan changes, and refuses one that removes any of those.
func checkReaders(ctx context.Context, r *Run, q Request, p *plan.Plan) error {
	var changed, removed []string
	for _, d := range p.Outputs {
		name := d.Path[0].Field
		if d.Live == nil {
			continue // It is new.
		}
		changed = append(changed, name)
		hasLeftSource := d.Want == plan.MaybeRemoved && !r.Neighbours.StillExports(name)
		if d.Want == nil || hasLeftSource {
			removed = append(removed, name)
		}
	}
	if len(changed) == 0 {
		return nil
	}

	removed = q.unnamed(removed)
	readers, err := r.Neighbours.Readers(ctx, changed)
	if err != nil && len(removed) > 0 {
		return unknownReaders(err, allowing(removed))
	}
	if err != nil {
		r.User.Warn("cannot tell which stacks read the outputs that change: %v", err)
	}

	r.Result.Readers = readersOf(readers, changed)
	if blocking := readersOf(readers, removed); len(blocking) > 0 {
		return fault.New(fault.OutputInUse, "the plan removes outputs that other stacks read:%s", text.Bullets(blocking)).
			WithHint("Deploy those first, without that use. If they have none, run %s.", allowing(outputsOf(blocking)))
	}
	return nil
}

// checkReadersOfAll is for a whole destroy. Any reference counts, since it fails once the stack is removed.
func checkReadersOfAll(ctx context.Context, r *Run, q Request, stack stored.Stack) error {
	hasOutputs := len(stack.State.Outputs()) > 0
	isMeant := outputRef("*").Matches(q.Limits.Allow.Delete...)
	affectsReaders := hasOutputs || q.Removal != nil
	if isMeant || !affectsReaders {
		return nil
	}

	anyway := allowing([]string{"*"})
	readers, err := r.Neighbours.Readers(ctx, nil)
	if err != nil {
		return unknownReaders(err, anyway)
	}
	var names []string
	for _, reader := range readers {
		names = append(names, reader.Stack)
	}
	if len(names) == 0 {
		return nil
	}
	return fault.New(fault.OutputInUse, "other stacks have a StackReference to this one:%s", text.Bullets(names)).
		WithHint("Destroy those first, or deploy them without it. To destroy this one all the same, run %s.", anyway)
}

// checkOutputsStay is for an output that the preview could not tell from one whose value was not known yet.
func checkOutputsStay(r *Run, q Request) error {
	var gone []string
	for _, name := range outputsOf(r.Result.Readers) {
		if _, stays := r.Result.Outputs[name]; !stays {
			gone = append(gone, name)
		}
	}
	if blocking := readersOf(r.Result.Readers, q.unnamed(gone)); len(blocking) > 0 {
		return fault.New(fault.NotAsDeclared, "the deploy has removed outputs that other stacks read:%s", text.Bullets(blocking)).
			WithHint("Export them again before those are deployed, or take that use out of them.")
	}
	return nil
}

// unnamed returns the outputs that the user has not allowed to go. The undo of a failure restores what readers had before.
func (q Request) unnamed(outputs []string) []string {
	if q.undo != nil && q.undo.Automatic {
		return nil
	}
	isNamed := func(name string) bool { return outputRef(name).Matches(q.Limits.Allow.Delete...) }
	return slices.DeleteFunc(slices.Clone(outputs), isNamed)
}

func readersOf(readers []Reader, outputs []string) (found []Reader) {
	isOther := func(name string) bool { return !slices.Contains(outputs, name) }
	for _, reader := range readers {
		reader.Outputs = slices.DeleteFunc(slices.Clone(reader.Outputs), isOther)
		if len(reader.Outputs) > 0 {
			found = append(found, reader)
		}
	}
	return found
}

func outputsOf(readers []Reader) (names []string) {
	for _, reader := range readers {
		names = append(names, reader.Outputs...)
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func allowing(outputs []string) fault.Command {
	var allow policy.Allow
	for _, name := range outputs {
		allow.Delete = append(allow.Delete, outputRef(name))
	}
	return fault.Retry(allow.Flags()...)
}

func unknownReaders(err error, anyway fault.Command) error {
	return fault.New(fault.Failed, "cannot tell whether another stack reads the outputs that would go: %w", err).
		WithHint("Deal with the cause, then run %s. If none does, run %s.", fault.Retry(), anyway)
}
