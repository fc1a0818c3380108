package run

import (
	"context"
	"errors"

	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/observe"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/store"
)

// hooksLeftBy returns those of the releases that a plan uninstalls on the stack's own cluster. Afterwards no record names them.
func hooksLeftBy(ctx context.Context, r *Run, p *plan.Plan) (left []object.LeftHook, _ error) {
	home := r.Target.Home()
	for _, part := range p.Parts {
		if part.Cluster != home.Key() || home.Client == nil {
			continue
		}
		for _, c := range part.Now() {
			if !c.Ref.IsRelease() || !c.Removes() {
				continue
			}
			hooks, err := r.Helm.Hooks(ctx, home.Client, c.Ref)
			if err != nil {
				return nil, err
			}
			for _, ref := range hooks {
				left = append(left, object.LeftHook{Ref: ref})
			}
		}
	}
	return left, nil
}

// identified returns those of some hooks that exist, with their UIDs. If they cannot be read, their names have to do.
func identified(ctx context.Context, client *cluster.Client, hooks []object.LeftHook) (existing []object.LeftHook) {
	if len(hooks) == 0 {
		return nil
	}
	targets := cluster.Targets{}
	for _, hook := range hooks {
		targets[hook.Ref] = ""
	}
	live, err := client.Scan(ctx, targets)
	if err != nil {
		return hooks
	}

	for _, ref := range object.Sorted(live) {
		existing = append(existing, object.LeftHook{Ref: ref, UID: object.UID(live[ref])})
	}
	return existing
}

// tracesInHistory names all of a stack's hooks only if the history is whole.
func tracesInHistory(ctx context.Context, reader *store.Reader) (traces observe.Traces, _ error) {
	past, err := readChronicle(ctx, reader)
	if err != nil {
		return traces, err
	}

	traces.Hooks.IsAll = len(past.History) == past.Newest().ID
	for _, revision := range past.History {
		entry, err := past.entry(ctx, revision)
		if err != nil && !errors.Is(err, seal.ErrDamaged) {
			return traces, err
		}
		isFromBeforeHistory := revision.ID == 1 && len(entry.Steps) == 0
		if err != nil || isFromBeforeHistory {
			traces.Hooks.IsAll = false
		}

		traces.Uninstalled = append(traces.Uninstalled, entry.LeftHooks...)
		for _, step := range entry.Steps {
			if step.Ref.Namespace != "" {
				traces.Namespaces = append(traces.Namespaces, step.Ref.Namespace)
			}
			if step.IsHook {
				traces.Hooks.Refs = append(traces.Hooks.Refs, step.Ref)
			}
		}
	}
	return traces, nil
}
