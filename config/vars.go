package config

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/setting"
	"github.com/belay/belay/internal/base/text"
)

var (
	varNamePattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]*$`)

	// takesNone has the settings that are read before any variable has a value, and those that are code.
	takesNone = regexp.MustCompile(`^project$|^stacks\..*\.(extends|stack|after\.\d+|readyWhen\.\d+\.(ready|failed))$`)
	// takesSecrets has those that reach neither a report nor the backend in clear.
	takesSecrets = regexp.MustCompile(`^(backend|records)$|\.workloads\..*\.(helm\.repo|helm\.values\..*|patches\.\d+\.patch)$`)
)

// VarsOf returns the variables that a stack has. Where it declares one of the top's again, what it leaves out stays.
func (c *Config) VarsOf(stack string) map[string]Var {
	vars := map[string]Var{}
	maps.Copy(vars, c.Vars)
	declared, _ := c.Stack(stack) // One that is unknown has none of its own.
	for name, own := range declared.Vars {
		top := vars[name]
		if own.Default == nil {
			own.Default = top.Default
			own.Type = cmp.Or(own.Type, top.Type)
		}
		own.Env = cmp.Or(own.Env, top.Env)
		own.Secret = own.Secret || top.Secret
		vars[name] = own
	}
	return vars
}

func (c *Config) hasVars() bool {
	declares := func(s Stack) bool { return s.Vars != nil }
	stacks := slices.AppendSeq(slices.Collect(maps.Values(c.Stacks)), maps.Values(c.Templates))
	return c.Vars != nil || slices.ContainsFunc(stacks, declares)
}

// vars checks the variables and their uses, and returns the settings that use any.
func (v *validator) vars() map[string]bool {
	c := v.config
	if !c.hasVars() {
		return nil
	}

	open := map[string]bool{}
	v.declared("vars", c.Vars)
	for _, stack := range keys(c.Stacks) {
		v.declared("stacks."+stack+".vars", c.Stacks[stack].Vars)

		narrowed := *c
		narrowed.Templates = nil
		narrowed.Stacks = map[string]Stack{stack: c.Stacks[stack]}
		_, uses, faults := setting.Expand(narrowed, nil)
		for _, fault := range faults {
			v.fault(fault.Setting, "%s", fault.Message)
		}
		for _, use := range uses {
			open[use.Setting] = true
			if why := misuse(use, stack, c.VarsOf(stack)); why != "" {
				v.fault(use.Setting, "%s", why)
			}
		}
	}
	return open
}

func (v *validator) declared(under string, vars map[string]Var) {
	for _, name := range keys(vars) {
		at := under + "." + name
		switch declared := vars[name]; {
		case !varNamePattern.MatchString(name):
			v.fault(at, "%q is not a variable's name: use letters, digits, hyphens and underscores", name)
		case declared.Env != "" && !variablePattern.MatchString(declared.Env):
			v.fault(at, "env must be the name of an environment variable, not its value")
		case declared.Default != nil && strings.Contains(*declared.Default, "${var."):
			v.fault(at, "a variable's value is text, and cannot use another variable")
		}
	}
}

// misuse says what is wrong with a use, or returns "".
func misuse(use setting.Use, stack string, declared map[string]Var) string {
	switch v, known := declared[use.Var]; {
	case !known:
		return fmt.Sprintf("the stack %s has no variable %q%s", stack, use.Var, text.DidYouMean(use.Var, keys(declared)))
	case takesNone.MatchString(use.Setting) && !strings.Contains(use.Setting, ".helm.values."):
		return "this setting takes no variable"
	case v.Secret && !takesSecrets.MatchString(use.Setting):
		return fmt.Sprintf("the variable %s is secret, and so is only for helm.values, helm.repo, patch, backend and records", use.Var)
	default:
		return ""
	}
}
