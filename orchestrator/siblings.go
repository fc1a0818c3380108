package orchestrator

import (
	"context"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/setting"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/report"
	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/internal/source/program"
	"github.com/belay/belay/internal/store"
)

// sibling returns an orchestrator for another stack of the config, which is only to be read.
func (s *settings) sibling(stack string) (*Orchestrator, error) {
	options := Options{Env: s.options.Env, Vars: s.options.Vars, Logger: s.options.Logger, fakes: s.options.fakes}
	other, err := New(s.file, stack, optionsOf(stack, s.file, options))
	if err == nil {
		other.settings.fleet = s.fleet
	}
	return other, err
}

// peek reads a stack on behalf of a run on another, with no report of its own.
func peek[T any](ctx context.Context, stack *settings, read func(*session) (T, error)) (T, error) {
	s := newSession(stack, report.NewBuilder(report.Command{ReadOnly: true}, stack.options.Logger, nil))
	s.vars.teach(s.Redactor)
	defer s.close(ctx)

	value, err := read(s)
	if err != nil {
		// Its hint would be worded for the wrong stack, and only this session knows the secrets of its backend.
		return value, fault.Because(err, fault.Of(err).Reason, "the stack %s: %s", stack.label(), s.Redact(err.Error())).WithHint("")
	}
	return value, nil
}

// stacksOf returns those that a pattern has in the backend.
func stacksOf(ctx context.Context, pattern *settings) ([]string, error) {
	names, err := peek(ctx, pattern, func(s *session) ([]string, error) {
		if s.unknown != nil {
			return nil, s.unknown
		}
		opened, err := s.backend.connect(ctx, false)
		if err != nil {
			return nil, err
		}
		return store.Stacks(ctx, opened, s.name.Project, setting.Prefix(s.declaredAs))
	})

	return slices.DeleteFunc(names, func(name string) bool {
		key, _ := pattern.file.KeyOf(name) // One that no key has is not the pattern's either.
		return key != pattern.declaredAs || hasOwnKey(pattern, name)
	}), err
}

// requireUsedBackend is for a pattern that has no stacks, which is also what a misspelt backend would say.
func requireUsedBackend(ctx context.Context, pattern *settings) error {
	isUnused, err := peek(ctx, pattern, func(s *session) (bool, error) {
		opened, err := s.backend.connect(ctx, false)
		if err != nil {
			return false, err
		}
		return store.IsUnused(ctx, opened)
	})
	if !isUnused {
		return err
	}
	return fault.New(fault.Input, "nothing has ever been deployed with this backend, so it has no stack of %s", pattern.declaredAs).
		WithHint("Check backend in the config. If it is right, deploy a stack by its name first.")
}

// hasOwnKey reports whether the config has one of Pulumi's stacks in a pattern's project under another name.
func hasOwnKey(pattern *settings, name string) bool {
	program := pattern.file.Stacks[pattern.declaredAs].Program
	return slices.ContainsFunc(slices.Collect(maps.Values(pattern.file.Stacks)), func(other config.Stack) bool {
		return other.Stack == name && other.Program == program
	})
}

// mayHaveReferences is false for the stacks whose programs are belay's own.
func mayHaveReferences(stack config.Stack) bool { return len(stack.Workloads) == 0 && stack.GKE == nil }

// referencesOf returns the StackReferences in a stack's state. It needs no key.
func referencesOf(ctx context.Context, stack *settings) ([]checkpoint.Reference, error) {
	return peek(ctx, stack, func(s *session) ([]checkpoint.Reference, error) {
		reader, err := s.backend.Open(ctx)
		if err != nil {
			return nil, err
		}
		state, err := reader.State(ctx)
		return checkpoint.References(state, s.name.Project), err
	})
}

// neighbours is the other stacks of a session's config. It is the run.Neighbours.
type neighbours struct{ *session }

func (n neighbours) Readers(ctx context.Context, outputs []string) ([]run.Reader, error) {
	others, err := n.withPrograms(ctx)
	if err != nil {
		return nil, err
	}

	found := make([]*run.Reader, len(others))
	var reads errgroup.Group
	reads.SetLimit(parallelPeeks)
	for i, other := range others {
		reads.Go(func() error {
			references, err := referencesOf(ctx, other)
			references = slices.DeleteFunc(references, func(r checkpoint.Reference) bool { return r.To != n.name })
			if len(references) > 0 {
				found[i] = &run.Reader{Stack: other.key, Outputs: readBy(other, references[0], outputs)}
			}
			return err
		})
	}
	err = reads.Wait()

	var readers []run.Reader
	for _, reader := range found {
		if reader != nil {
			readers = append(readers, *reader)
		}
	}
	return readers, err
}

// parallelPeeks bounds the states that are read at once.
const parallelPeeks = 4

// withPrograms returns the other stacks that may have references.
func (n neighbours) withPrograms(ctx context.Context) (others []*settings, _ error) {
	keys := slices.Sorted(maps.Keys(n.file.Stacks))
	for i := 0; i < len(keys); i++ {
		if stack, _ := n.file.Stack(keys[i]); keys[i] == n.key || !mayHaveReferences(stack) {
			continue
		}
		other, err := n.sibling(keys[i])
		if err != nil {
			return nil, err
		}
		if !other.settings.isPattern {
			others = append(others, other.settings)
			continue
		}

		existing, err := stacksOf(ctx, other.settings)
		if err != nil {
			return nil, err
		}
		keys = append(keys, existing...)
	}
	return others, nil
}

func readBy(reader *settings, reference checkpoint.Reference, outputs []string) []string {
	var mentioned []string
	if reader.isProject() && len(outputs) > 0 {
		if found, err := program.Mentions(reader.dir(), reference.Outputs); err == nil { // Without its source, it may read any.
			mentioned = found
		}
	}
	return slices.DeleteFunc(slices.Clone(outputs), func(name string) bool { return !reference.Reads(name, mentioned) })
}

func (n neighbours) StillExports(output string) bool {
	mentioned, _ := program.Mentions(n.dir(), []string{output}) // In doubt it counts as removed.
	return len(mentioned) > 0
}
