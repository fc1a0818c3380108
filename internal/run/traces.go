package run

import (
	"context"
	"errors"

	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/cluster/observe"
	"github.com/belay/belay/internal/store"
)

// tracesInHistory names all of a stack's hooks only if the history is whole.
func tracesInHistory(ctx context.Context, reader *store.Reader) (traces observe.Traces, _ error) {
	history, err := reader.Revisions.History(ctx)
	if err != nil {
		return traces, err
	}

	traces.Hooks.IsAll = len(history) == history.Newest().ID
	for _, revision := range history {
		entry, err := reader.Revisions.Entry(ctx, revision)
		if err != nil && !errors.Is(err, seal.ErrDamaged) {
			return traces, err
		}
		isFromBeforeHistory := revision.ID == 1 && len(entry.Steps) == 0
		if err != nil || isFromBeforeHistory {
			traces.Hooks.IsAll = false
		}

		for _, step := range entry.Steps {
			addTrace(&traces, step, entry.Program)
		}
	}
	return traces, nil
}

func addTrace(traces *observe.Traces, step store.Step, isOfProgram bool) {
	if step.Ref.Namespace != "" {
		traces.Namespaces = append(traces.Namespaces, step.Ref.Namespace)
	}
	if step.Ref.IsRelease() {
		traces.Releases = append(traces.Releases, step.Ref)
	}
	// Helm makes those of a program, and sets no mark.
	if step.IsHook && !isOfProgram {
		traces.Hooks.Refs = append(traces.Hooks.Refs, step.Ref)
	}
}
