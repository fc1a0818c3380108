package orchestrator

import (
	"context"
	"maps"
	"slices"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/internal/source/render"
	"github.com/belay/belay/orchestrator/result"
)

// DestroyOptions tunes Destroy.
type DestroyOptions struct {
	// AllowDelete names the objects that may go although they hold data, each as Kind/[namespace/]name.
	AllowDelete []string
	// Only, if set, names the workloads whose objects go. The others stay.
	Only []string
}

// Destroy deletes the stack's objects. A nil error means that belay has seen them gone. The stack's snapshots stay,
// and it is free to go to another cluster.
func (o *Orchestrator) Destroy(ctx context.Context, options DestroyOptions) (*result.Report, error) {
	asked := request{allow: Allow{Delete: options.AllowDelete}, only: options.Only}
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
	return r.Destroy(ctx, run.Teardown{Workloads: r.workloads(rest), Program: &byEngine}, prepared)
}

// staying returns the workloads that a destroy of some others leaves. What those have deployed may have moved there since.
func staying(ctx context.Context, s *session, going []string) ([]*render.Workload, error) {
	if len(going) == 0 {
		return nil, nil
	}

	goes := func(workload string) bool { return slices.Contains(going, workload) }
	rest := s.stack
	rest.Workloads = map[string]config.Workload{}
	for _, name := range slices.Sorted(maps.Keys(s.stack.Workloads)) {
		if goes(name) {
			continue
		}
		w := s.stack.Workloads[name]
		if slices.ContainsFunc(w.DependsOn, goes) {
			s.Warn("the workload %s stays, and depends on one that goes", name)
			w.DependsOn = slices.DeleteFunc(slices.Clone(w.DependsOn), goes)
		}
		rest.Workloads[name] = w
	}

	cfg := *s.config
	cfg.Stacks = map[string]config.Stack{s.name.Stack: rest}
	return s.render(ctx, &cfg, nil)
}
