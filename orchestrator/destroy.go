package orchestrator

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/internal/source/render"
	"github.com/belay/belay/internal/source/workload"
	"github.com/belay/belay/orchestrator/result"
)

// DestroyOptions tunes Destroy.
type DestroyOptions struct {
	// AllowDelete names the objects that may go although they hold data, each as Kind/[namespace/]name.
	AllowDelete []string
	// Only, if set, names the workloads whose objects go. The others stay.
	Only []string
	// KeepVolumes is as in DeployOptions.
	KeepVolumes bool
	// Remove also removes the stack and its records from the backend, and the hooks and empty namespaces that it would leave.
	Remove bool
}

// Destroy deletes the stack's objects. A nil error means that belay has seen them gone. Unless it is removed, its
// snapshots stay, and it is free to go to another cluster.
func (o *Orchestrator) Destroy(ctx context.Context, options DestroyOptions) (*result.Report, error) {
	asked := request{allow: Allow{Delete: options.AllowDelete}, only: options.Only, keepVolumes: options.KeepVolumes,
		remove: options.Remove}
	return o.do(ctx, asked.typed("destroy"), func(ctx context.Context, s *session) error { return destroy(ctx, s, asked) })
}

func destroy(ctx context.Context, s *session, asked request) error {
	if asked.remove && len(asked.only) > 0 {
		return fault.New(fault.Input, "--remove is for a whole stack, so it does not go with --only")
	}
	prepared, err := s.forRun(ctx, asked)
	if err != nil {
		return err
	}
	if err := s.requireOwn(); err != nil {
		return err
	}
	if err := s.checkWorkloadsOnly(asked); err != nil {
		return err
	}
	if s.isProject() && isUnknownToBackend(ctx, s) {
		return noStackToDestroy(s.name)
	}
	rest, err := staying(ctx, s, asked.only)
	if err != nil {
		return err
	}
	r, err := s.sourcesOf(asked)
	if err != nil {
		return err
	}

	byEngine := r.bareProgram()
	byEngine.Destroy = true
	teardown := run.Teardown{
		Workloads: r.workloads(rest),
		Program:   &byEngine,
		WithHooks: func() (run.Source, error) { return withDeleteHooks(ctx, r) },
		Declared:  func() []object.Ref { return declaredIfKnown(ctx, s) },
	}
	prepared.Namespaces = namespacesOf(s.stack)
	if !asked.remove {
		return r.Destroy(ctx, teardown, prepared)
	}

	// This comes after the lease is released, which has files of its own there.
	isRemoved := false
	s.atEnd(func(context.Context) {
		if isRemoved {
			removeFiles(s)
		}
	})
	prepared.Removal = &run.Removal{MayShare: s.isOfPattern()}
	err = r.Destroy(ctx, teardown, prepared)
	isRemoved = err == nil
	return err
}

// isUnknownToBackend looks before the lease is taken, which would leave files. The load meets any error again.
func isUnknownToBackend(ctx context.Context, s *session) bool {
	reader, err := s.backend.Open(ctx)
	if err != nil {
		return false
	}
	state, err := reader.State(ctx)
	return err == nil && state == nil
}

// noStackToDestroy is for a project, whose objects have no mark to find them by. A wrong backend must not pass for a destroy.
func noStackToDestroy(name checkpoint.Name) error {
	return fault.New(fault.Input, "the backend has no stack %s in the project %s", name.Stack, name.Project).
		WithHint("Check backend in the config. If the stack has been removed or was never deployed, there is nothing to do.")
}

func namespacesOf(stack config.Stack) []string {
	names := []string{cmp.Or(stack.Namespace, "default")}
	for _, w := range stack.Workloads {
		names = append(names, cmp.Or(w.Namespace, names[0]))
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func withDeleteHooks(ctx context.Context, of sources) (run.Source, error) {
	if !of.hasProgram() {
		return nil, fault.New(fault.Input, "the stack's resources have delete hooks, and only their program can run those").
			WithHint("Destroy it with that program, or deploy it once without the hooks.")
	}
	source, err := of.program(ctx, nil)
	if err != nil {
		return nil, err
	}
	source.Destroy = true
	return source, nil
}

// declaredIfKnown returns nothing if the files cannot be read, since a destroy needs none.
func declaredIfKnown(ctx context.Context, s *session) []object.Ref {
	workloads, err := s.render(ctx, nil, nil)
	if err != nil {
		return nil
	}
	return workload.Declares(workloads)
}

// staying returns the workloads that a destroy of some others leaves. What those have deployed may have moved there since.
func staying(ctx context.Context, s *session, going []string) ([]*render.Workload, error) {
	if len(going) == 0 {
		return nil, nil
	}
	if _, err := s.recall(ctx, request{}); err != nil {
		return nil, err
	}

	goes := func(workload string) bool { return slices.Contains(going, workload) }
	return s.render(ctx, going, func(whole *config.Config) *config.Config {
		rest := whole.Stacks[s.key]
		rest.Workloads = maps.Clone(rest.Workloads)
		maps.DeleteFunc(rest.Workloads, func(name string, _ config.Workload) bool { return goes(name) })
		for _, name := range slices.Sorted(maps.Keys(rest.Workloads)) {
			if w := rest.Workloads[name]; slices.ContainsFunc(w.DependsOn, goes) {
				s.Warn("the workload %s stays, and depends on one that goes", name)
				w.DependsOn = slices.DeleteFunc(slices.Clone(w.DependsOn), goes)
				rest.Workloads[name] = w
			}
		}

		narrowed := *whole
		narrowed.Stacks = map[string]config.Stack{s.key: rest}
		return &narrowed
	})
}
