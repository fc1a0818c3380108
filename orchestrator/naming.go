package orchestrator

import (
	"cmp"
	"fmt"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/setting"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/pulumi/engine"
)

// naming is what a stack is called.
type naming struct {
	// key is its name on the command line, and declaredAs its key in the config: the same, or a pattern.
	key, declaredAs string
	// isPattern is set if a verb was given the pattern itself. key is then a sample, which only a verb with no backend can use.
	isPattern bool
	// name is Pulumi's, and unknown says why its project may be another.
	name    checkpoint.Name
	unknown error
}

func namingOf(cfg *config.Config, stack string) (n naming, err error) {
	if n.declaredAs, err = cfg.KeyOf(stack); err != nil {
		return n, err
	}
	n.key = setting.Sample(stack)
	n.isPattern = setting.IsPattern(stack)

	spec, err := cfg.Stack(stack)
	n.name = checkpoint.Name{Project: cfg.Project, Stack: cmp.Or(spec.Stack, n.key)}
	return n, err
}

// withProject takes the name of a stack's project from its Pulumi.yaml. A verb that needs no program works without that file, as
// long as the config has only one project, which then has the config's name.
func (s *settings) withProject() *settings {
	if !s.isProject() {
		return s
	}

	project, err := engine.LoadProject(s.dir())
	if err == nil {
		s.name.Project = project.Name
		return s
	}
	for _, other := range s.file.Stacks {
		if other.Program != "" && other.Program != s.file.Stacks[s.declaredAs].Program {
			s.unknown = fmt.Errorf("%s: %w", s.where(".program"), err)
		}
	}
	return s
}

func (n naming) label() string {
	if n.isPattern {
		return n.declaredAs
	}
	return n.key
}

// isOfPattern reports whether the stack is one of those that come and go.
func (n naming) isOfPattern() bool { return setting.IsPattern(n.declaredAs) }

// requireStack is for whatever reads or writes a stack in the backend.
func (n naming) requireStack() error {
	if n.isPattern {
		return fault.New(fault.Input, "%s is a pattern, and not a stack", n.declaredAs).
			WithHint("Name one of its stacks, such as %s. --all has all that exist.", n.key)
	}
	return n.unknown
}
