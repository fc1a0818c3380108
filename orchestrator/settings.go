package orchestrator

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/base/environ"
	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/override"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/pulumi/engine"
	"github.com/belay/belay/internal/report"
	"github.com/belay/belay/internal/source/git"
	"github.com/belay/belay/internal/source/vars"
)

const defaultTimeout = 5 * time.Minute

// settings is what the config and the options say of one stack.
type settings struct {
	// file is the config as it was given, and written has the stack under its own name. config and stack have their variables
	// filled in, as vars tells.
	file, written, config *config.Config
	stack                 config.Stack
	vars                  variables
	naming
	options Options
	// fleet is set on one of a Fleet's.
	fleet *fleetShare
	// hasRecordedProgram is set for the undo of an inline program that is not at hand, as at the command line.
	hasRecordedProgram bool
}

// resolved returns settings whose config has its variables filled in. This run's flags go first, then what earlier ones have set,
// then the values of a saved plan, and then the environment's.
func (s settings) resolved(planned map[string]string, set override.Set) (_ *settings, err error) {
	s.vars.planned = planned
	s.vars.kept = map[string]string{}
	given := map[string]string{}
	for name := range s.written.VarsOf(s.key) {
		if value, isPlanned := planned[name]; isPlanned {
			given[name] = value
		}
		if v, isSet := set.Vars[name]; isSet {
			given[name] = v.Value
			s.vars.kept[name] = v.Value
		}
	}
	maps.Copy(given, s.options.Vars)

	s.vars.stack = s.key
	if s.vars.Resolved, err = vars.Resolve(s.written, s.key, given, s.getenv); err != nil {
		worded := invalid("%s", err)
		worded.Hint = fault.Of(err).Hint(report.Command{}.Word)
		return nil, worded
	}
	s.config = s.vars.Config
	s.stack = s.config.Stacks[s.key]
	return &s, nil
}

func (s *settings) lookupEnv(name string) (string, bool) { return environ.Lookup(s.options.Env, name) }

func (s *settings) getenv(name string) string { return environ.Get(s.options.Env, name) }

func (s *settings) hasWorkloads() bool { return len(s.stack.Workloads) > 0 }

func (s *settings) hasProgram() bool { return s.options.Program != nil || s.isProject() }

// where returns the place of one of the stack's settings in the config.
func (s *settings) where(setting string) string {
	return s.config.Where("stacks." + s.key + setting)
}

func (s *settings) isProject() bool { return s.stack.Program != "" }

// traits is where the config decides how a stack is deployed.
func (s *settings) traits() plan.Traits {
	return plan.Traits{
		Rendered:    s.hasWorkloads(),
		Previewed:   s.hasProgram() || s.stack.GKE != nil || s.hasRecordedProgram,
		SharesState: s.stack.External || s.isProject(),
		External:    s.stack.External,
	}
}

func (s *settings) guards() stored.Guards {
	guards := stored.Guards{Workloads: slices.Sorted(maps.Keys(s.stack.Workloads)), RevertsHandEdits: s.stack.HandEdits == "revert"}
	for _, rule := range ptr.Deref(s.stack.Guards.Protect, nil) {
		guards.Protections = append(guards.Protections, inventory.Protection(rule))
	}
	for _, rule := range s.stack.Ignore {
		ignore := diff.Ignore{Kind: rule.Kind, Namespace: rule.Namespace, Name: rule.Name}
		for _, field := range rule.Fields {
			pattern, _ := object.ParsePattern(field) // The config has been validated.
			ignore.Fields = append(ignore.Fields, pattern)
		}
		guards.Ignore = append(guards.Ignore, ignore)
	}
	return guards
}

// deleteTimeout is the longest of the workloads' timeouts: what is deleted no longer has a workload of its own.
func (s *settings) deleteTimeout() time.Duration {
	var longest time.Duration
	for _, w := range s.stack.Workloads {
		longest = max(longest, cmp.Or(w.Timeout, defaultTimeout))
	}
	return cmp.Or(s.options.WaitTimeout, longest, defaultTimeout)
}

// dir is where a program's relative paths start. It is absolute, since the engine works elsewhere.
func (s *settings) dir() string {
	dir := cmp.Or(s.options.Dir, s.config.Path(cmp.Or(s.stack.Program, ".")))
	if absolute, err := filepath.Abs(dir); err == nil {
		return absolute
	}
	return dir
}

func (s *settings) inDir(paths []string) []string {
	var resolved []string
	for _, path := range paths {
		if path != "" && !filepath.IsAbs(path) {
			path = filepath.Join(s.dir(), path)
		}
		resolved = append(resolved, path)
	}
	return resolved
}

// loadProject returns nil for a stack that is not of one.
func (s *settings) loadProject() (*engine.Project, error) {
	if !s.isProject() {
		return nil, nil
	}

	project, err := engine.LoadProject(s.dir())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.where(".program"), err)
	}
	return project, project.Check()
}

func (s *settings) requireOwn() error {
	if !s.stack.External {
		return nil
	}
	return fault.New(fault.Input, "%s: the stack is external, so belay only guards it", s.where(".external")).
		WithHint("Use its owner's pulumi. To hand it over to belay, run %s, then remove external from the config.", fault.Run("adopt"))
}

func (s *settings) who() string {
	name := cmp.Or(s.getenv("GITHUB_ACTOR"), s.getenv("GITLAB_USER_LOGIN"), s.getenv("USER"))
	if current, err := user.Current(); name == "" && err == nil {
		name = current.Username
	}
	hostname, _ := os.Hostname() // It is only for people to read.
	return cmp.Or(name, "unknown") + "@" + hostname
}

func (s *settings) checkout() git.Checkout {
	return git.Checkout{Dir: s.config.Path("."), Getenv: s.getenv}
}

// share returns a new one for a stack that runs alone.
func (s *settings) share() *fleetShare { return cmp.Or(s.fleet, &fleetShare{}) }
