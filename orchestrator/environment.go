package orchestrator

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/base/environ"
	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/pulumi/service"
)

// environment is belay's variables, and those of the ESC environments that a project's stack imports. The engine opens those
// for its plugins, but it is belay that talks to the clusters.
type environment struct {
	session *session
	isOpen  bool
	added   []string
}

func (e *environment) getenv(name string) string {
	return environ.Get(slices.Concat(e.session.options.Env, e.added), name)
}

// open asks the service once. Only a verb that needs a cluster comes here, since that may issue credentials.
func (e *environment) open(ctx context.Context) ([]string, error) {
	if e.isOpen {
		return e.added, nil
	}

	s := e.session
	project, err := s.loadProject()
	if err != nil {
		return nil, err
	}
	definition := project.Environment(s.name.Stack)
	isOnPulumiCloud := s.config.Records != ""
	if len(definition) > 0 && isOnPulumiCloud {
		e.added, err = e.variablesOf(ctx, definition)
	}
	e.isOpen = err == nil
	return e.added, err
}

func (e *environment) variablesOf(ctx context.Context, definition []byte) ([]string, error) {
	stack, err := e.session.backend.service(ctx)
	if err != nil {
		return nil, err
	}
	opened, err := stack.OpenEnvironment(ctx, definition)
	if err != nil {
		return nil, err
	}
	e.session.Redactor.Add(opened.Secrets...)

	paths, err := e.writeFiles(opened)
	if err != nil {
		return nil, fault.New(fault.Input, "cannot write the files of the stack's ESC environment: %w", err)
	}
	return append(opened.Variables, paths...), nil
}

// writeFiles returns a variable with the path of each. They go when the verb ends.
func (e *environment) writeFiles(opened service.Environment) (variables []string, _ error) {
	if len(opened.Files) == 0 {
		return nil, nil
	}
	dir, err := os.MkdirTemp(e.session.getenv("TMPDIR"), "belay-esc-")
	if err != nil {
		return nil, err
	}
	e.session.atEnd(func(context.Context) {
		if err := os.RemoveAll(dir); err != nil {
			e.session.Warn("could not remove the files of the stack's ESC environment: %v", err)
		}
	})

	for name, content := range opened.Files {
		file := filepath.Join(dir, fmt.Sprint(len(variables)))
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			return nil, err
		}
		variables = append(variables, name+"="+file)
	}
	return variables, nil
}
