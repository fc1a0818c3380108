package orchestrator

import (
	"cmp"
	"context"
	"fmt"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/pulumi/engine"
	"github.com/belay/belay/orchestrator/result"
)

func (o *Orchestrator) isProject() bool { return o.stack.Program != "" }

// isShared reports whether plain Pulumi deploys the stack, or may.
func (o *Orchestrator) isShared() bool { return o.stack.External || o.isProject() }

// loadProject returns nil for a stack that is not of one.
func (o *Orchestrator) loadProject() (*engine.Project, error) {
	if !o.isProject() {
		return nil, nil
	}

	project, err := engine.LoadProject(o.dir())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", o.where(".program"), err)
	}
	if project.Name != o.name.Project {
		return nil, fault.New(fault.Input, "%s: project is %s, and %s has the name %s",
			o.config.Where("project"), o.name.Project, project.File, project.Name).
			WithHint("Make them the same. Another project needs a belay.yaml of its own.")
	}
	return project, project.Check()
}

// requireStack leaves it to Pulumi to make a project's stack, since that also chooses its secrets provider. So a backend or
// a name that is misspelt never passes for a new stack.
func (o *Orchestrator) requireStack(records stored.Stack) error {
	if !o.isProject() || records.State != nil {
		return nil
	}
	return fault.New(fault.Input, "the backend has no stack %s in the project %s", o.name.Stack, o.name.Project).
		WithHint("Check backend in the config. For a new stack, run `pulumi stack init %s` in %s.", o.name.Stack, o.dir())
}

// givenKey returns the key that Pulumi would give a state that has none yet, or the zero value if that is belay's to choose.
func (o *Orchestrator) givenKey(ctx context.Context, r *session) (key seal.Provider) {
	if project, _ := o.loadProject(); project != nil { // A verb that needs no program works without one.
		key = project.Key(o.name.Stack)
	}
	if key.Type == "" && o.config.Records != "" {
		stack, _ := r.service(ctx) // The backend has opened.
		key = stack.Provider()
	}
	return key
}

// previewer lets a target ask the project's program where its providers lead.
func previewer(runner engine.Runner) func(context.Context, stored.Stack, engine.Redirect) error {
	return func(ctx context.Context, records stored.Stack, redirect engine.Redirect) error {
		_, err := runner.Preview(ctx, engine.Operation{Key: cmp.Or(records.Key, &seal.Key{}), Redirect: redirect}, false)
		return err
	}
}

// reattach is rebind for a project.
func (s held) reattach(ctx context.Context, records stored.Stack) error {
	next, err := s.steps.Reattached(ctx, records)
	if err != nil {
		return err
	}

	for _, e := range records.State.Lost(next.State) {
		s.run.addEntryChange(result.Drop, e.Ref, "the provider "+checkpoint.NameOf(e.ProviderURN())+" no longer leads to it")
	}

	dropped := text.Count(len(s.run.report.Changes), "entry")
	if err := s.run.confirm(ctx, "accept the clusters that the providers now lead to, and drop %s", dropped); err != nil {
		return err
	}
	if err := s.commitEdit(ctx, next); err != nil {
		return err
	}

	s.run.summarize("accepted the clusters that the providers now lead to, and dropped %s; the next deploy creates what is missing",
		dropped)
	return nil
}
