package config

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/orchestrator/result"
)

var (
	// reference is a use of a variable, or with one more dollar sign, the very text of one.
	reference      = regexp.MustCompile(`\$?\$\{var\.([^}]*)\}`)
	varNamePattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]*$`)

	// takesNone has the settings that are read before any variable has a value, and those that are code.
	takesNone = regexp.MustCompile(`^project$|^stacks\..*\.(extends|after\.\d+|readyWhen\.\d+\.(ready|failed))$`)
	// takesSecrets has those that reach neither a report nor the backend in clear.
	takesSecrets = regexp.MustCompile(`^(backend|records)$|\.workloads\..*\.(helm\.repo|helm\.values\..*|patches\.\d+\.patch)$`)
)

// Resolved is a config for one run on one stack, with its variables filled in.
type Resolved struct {
	// Config has no other stack.
	Config *Config
	// Values holds that of each variable that has one.
	Values map[string]Value
	// Uses lists where variables are used.
	Uses []Use
}

// Value is what a variable stands for in one run.
type Value struct {
	Text   string
	Secret bool
	// Default is set if neither the run nor the environment has given it.
	Default bool
}

// Use is a setting, such as stacks.prod.namespace, that has a variable in it.
type Use struct{ Setting, Var string }

// Resolve fills in the variables for one stack, with the given values before any other. A variable that has no value is no
// error yet, since many runs need only a part of the config: see Resolved.Require. Orchestrators call it themselves.
func (c *Config) Resolve(stack string, given map[string]string, getenv func(string) string) (Resolved, error) {
	declared := c.VarsOf(stack)
	for _, name := range keys(given) {
		if _, known := declared[name]; !known {
			return Resolved{}, result.Errorf(result.ReasonInput, "%s: there is no variable %q%s", c.Where("vars"), name,
				text.DidYouMean(name, keys(declared))).WithHint("Declare it under vars, or correct its name.")
		}
	}
	if !c.hasVars() {
		return Resolved{Config: c}, nil
	}

	resolved := Resolved{Values: map[string]Value{}}
	for name, v := range declared {
		value, isGiven := given[name]
		switch {
		case isGiven:
			resolved.Values[name] = Value{Text: value, Secret: v.Secret}
		case v.Env != "" && getenv(v.Env) != "":
			resolved.Values[name] = Value{Text: getenv(v.Env), Secret: v.Secret}
		case v.Default != nil:
			resolved.Values[name] = Value{Text: *v.Default, Secret: v.Secret, Default: true}
		}
	}

	e := expander{values: resolved.Values}
	resolved.Config = e.config(c, stack)
	resolved.Uses = e.uses
	for _, use := range e.uses {
		if _, set := resolved.Values[use.Var]; !set {
			resolved.Config.unset[use.Setting] = true
		}
	}
	return resolved, resolved.Config.Validate()
}

// Require returns an error if a variable has no value that any of the needed settings uses.
func (r Resolved) Require(needed func(setting string) bool) error {
	var missing faults
	for _, use := range r.Uses {
		if _, set := r.Values[use.Var]; set || !needed(use.Setting) {
			continue
		}

		how := "give it with --var " + use.Var + "=VALUE"
		if env := r.Config.VarsOf(keys(r.Config.Stacks)[0])[use.Var].Env; env != "" {
			how = "set " + env + ", or " + how
		}
		missing.add(r.Config.Where(use.Setting), "the variable %s has no value; %s", use.Var, how)
	}
	return missing.err()
}

// VarsOf returns the variables that a stack has. Where it declares one of the top's again, what it leaves out stays.
func (c *Config) VarsOf(stack string) map[string]Var {
	vars := map[string]Var{}
	maps.Copy(vars, c.Vars)
	for name, own := range c.Stacks[stack].Vars {
		top := vars[name]
		vars[name] = Var{Default: cmp.Or(own.Default, top.Default), Env: cmp.Or(own.Env, top.Env), Secret: own.Secret || top.Secret}
	}
	return vars
}

func (c *Config) hasVars() bool {
	declares := func(s Stack) bool { return s.Vars != nil }
	return c.Vars != nil || slices.ContainsFunc(slices.Collect(maps.Values(c.Stacks)), declares) ||
		slices.ContainsFunc(slices.Collect(maps.Values(c.Templates)), declares)
}

// checkVars checks the variables and their uses, and returns the settings that use any.
func (c *Config) checkVars(found *faults) map[string]bool {
	if !c.hasVars() {
		return nil
	}

	open := map[string]bool{}
	c.checkDeclared("vars", c.Vars, found)
	for _, stack := range keys(c.Stacks) {
		c.checkDeclared("stacks."+stack+".vars", c.Stacks[stack].Vars, found)

		e := expander{}
		e.config(c, stack)
		for _, fault := range e.faults {
			found.add(c.Where(fault.setting), "%s", fault.message)
		}
		for _, use := range e.uses {
			open[use.Setting] = true
			if why := misuse(use, stack, c.VarsOf(stack)); why != "" {
				found.add(c.Where(use.Setting), "%s", why)
			}
		}
	}
	return open
}

func (c *Config) checkDeclared(setting string, vars map[string]Var, found *faults) {
	for _, name := range keys(vars) {
		switch v, at := vars[name], c.Where(setting+"."+name); {
		case !varNamePattern.MatchString(name):
			found.add(at, "%q is not a variable's name: use letters, digits, hyphens and underscores", name)
		case v.Env != "" && !variablePattern.MatchString(v.Env):
			found.add(at, "env must be the name of an environment variable, not its value")
		case v.Default != nil && strings.Contains(*v.Default, "${var."):
			found.add(at, "a variable's value is text, and cannot use another variable")
		}
	}
}

// misuse says what is wrong with a use, or returns "".
func misuse(use Use, stack string, declared map[string]Var) string {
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
