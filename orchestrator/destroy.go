package orchestrator

import (
	"context"
	"maps"
	"slices"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/base/fault"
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
}

// Destroy deletes the stack's objects. A nil error means that belay has seen them gone. The stack's snapshots stay,
// and it is free to go to another cluster.
func (o *Orchestrator) Destroy(ctx context.Context, options DestroyOptions) (*result.Report, error) {
	asked := request{allow: Allow{Delete: options.AllowDelete}, only: options.Only, keepVolumes: options.KeepVolumes}
	return o.do(ctx, asked.typed("destroy"), func(ctx context.Context, s *session) error { return destroy(ctx, s, asked) })
}

func destroy(ctx context.Context, s *session, asked request) error {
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
	return r.Destroy(ctx, run.Teardown{
		Workloads: r.workloads(rest),
		Program:   &byEngine,
		WithHooks: func() (run.Source, error) { return withDeleteHooks(ctx, r) },
		Declared:  func() []object.Ref { return declaredIfKnown(ctx, s) },
	}, prepared)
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
	workloads, err := s.render(ctx, nil)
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
	return s.render(ctx, func(whole *config.Config) *config.Config {
		rest := whole.Stacks[s.name.Stack]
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
		narrowed.Stacks = map[string]config.Stack{s.name.Stack: rest}
		return &narrowed
	})
}
