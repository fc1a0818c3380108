// Package vars fills a config's variables in, for one run on one stack.
package vars

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/setting"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/source/helm"
)

// Resolved is a config with its variables filled in.
type Resolved struct {
	// Config has no other stack, if it has any variables.
	Config *config.Config
	// Values holds that of each variable that has one.
	Values map[string]Value
	// Uses lists where variables are used.
	Uses []setting.Use

	declared map[string]config.Var
}

// Value is what a variable stands for in one run.
type Value struct {
	Text   string
	Secret bool
	// Default is set if neither the run nor the environment has given it.
	Default bool
}

// Resolve fills in the variables of a valid config for one stack, with the given values before any other. A variable that has
// no value is no error yet, since many runs need only a part of the config: see Resolved.Require.
func Resolve(c *config.Config, stack string, given map[string]string, getenv func(string) string) (Resolved, error) {
	declared := c.VarsOf(stack)
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if _, known := declared[name]; !known {
			meant := text.DidYouMean(name, slices.Sorted(maps.Keys(declared)))
			return Resolved{}, fault.New(fault.Input, "%s: there is no variable %q%s", c.Where("vars"), name, meant).
				WithHint("Declare it under vars, or correct its name.")
		}
	}
	if !declaresAny(c) {
		return Resolved{Config: c}, nil
	}

	resolved := Resolved{Values: valuesOf(declared, given, getenv), declared: declared}
	values := map[string]setting.Value{}
	for name, value := range resolved.Values {
		values[name] = typed(declared[name], value.Text)
	}

	expanded, uses, faults := setting.Expand(narrow(c, stack), values)
	for i := range faults {
		faults[i].Where = c.Where(faults[i].Setting)
	}
	if len(faults) > 0 {
		return Resolved{}, errorOf(faults)
	}
	resolved.Config = &expanded
	resolved.Uses = uses
	return resolved, resolved.validate()
}

// typed leaves a secret as text, which is what the masks go by.
func typed(v config.Var, text string) setting.Value {
	value := setting.Value{Text: text}
	number, isNumber := setting.Number(text)
	whole, isWhole := number.(int64)
	isBoolean := strings.EqualFold(text, "true") || strings.EqualFold(text, "false")

	switch {
	case v.Type == "", v.Secret:
	case v.Type == config.Boolean && isBoolean:
		value.Typed = strings.EqualFold(text, "true")
	case v.Type == config.Number && isNumber && isWhole:
		value.Typed = helm.Int64(whole) // As a float, a million would print as 1e+06.
	case v.Type == config.Number && isNumber:
		value.Typed = number
	}
	return value
}

// whyMisfit returns "" unless a variable stands where it keeps its type, and its value has another. It quotes no value, which may
// be a password.
func (r Resolved) whyMisfit(use setting.Use) string {
	v := r.declared[use.Var]
	isText := v.Type == "" || v.Secret
	if isText || !use.Whole {
		return ""
	}
	if typed(v, r.Values[use.Var].Text).Typed != nil {
		return ""
	}

	takes := "a number that prints as it is written"
	if v.Type == config.Boolean {
		takes = "true or false"
	}
	return fmt.Sprintf("the variable %s takes %s, as its default does. To make it text, put the default in quotes", use.Var, takes)
}

// declaresAny is false of a file in which ${var.x} is only text.
func declaresAny(c *config.Config) bool {
	declares := func(s config.Stack) bool { return s.Vars != nil }
	stacks := slices.AppendSeq(slices.Collect(maps.Values(c.Stacks)), maps.Values(c.Templates))
	return c.Vars != nil || slices.ContainsFunc(stacks, declares)
}

func valuesOf(declared map[string]config.Var, given map[string]string, getenv func(string) string) map[string]Value {
	values := map[string]Value{}
	for name, v := range declared {
		value, isGiven := given[name]
		switch {
		case isGiven:
			values[name] = Value{Text: value, Secret: v.Secret}
		case v.Env != "" && getenv(v.Env) != "":
			values[name] = Value{Text: getenv(v.Env), Secret: v.Secret}
		case v.Default != nil:
			values[name] = Value{Text: *v.Default, Secret: v.Secret, Default: true}
		}
	}
	return values
}

// narrow returns a copy with one stack. It declares no variables, so that a value which looks like one stays text.
func narrow(c *config.Config, name string) config.Config {
	stack := c.Stacks[name]
	stack.Vars = nil
	stack.After = nil // It names stacks that the copy lacks.

	narrowed := *c
	narrowed.Vars = nil
	narrowed.Templates = nil
	narrowed.Stacks = map[string]config.Stack{name: stack}
	return narrowed
}

// validate checks the settings again now that they have their values, but for those that still lack one.
func (r Resolved) validate() error {
	err := r.Config.Validate()
	faults, listed := errors.AsType[setting.Faults](err)
	if !listed {
		return err
	}

	open := map[string]bool{}
	for _, use := range r.unset() {
		open[use.Setting] = true
	}
	return errorOf(slices.DeleteFunc(faults, func(f setting.Fault) bool { return open[f.Setting] }))
}

// unset returns the uses of variables that have no value.
func (r Resolved) unset() []setting.Use {
	return slices.DeleteFunc(slices.Clone(r.Uses), func(use setting.Use) bool {
		_, set := r.Values[use.Var]
		return set
	})
}

// Require returns an error if a variable has no value that any of the needed settings uses, or one of the wrong type.
func (r Resolved) Require(needed func(setting string) bool) error {
	var faults setting.Faults
	for _, use := range r.Uses {
		why := cmp.Or(r.whyUnset(use.Var), r.whyMisfit(use))
		if why != "" && needed(use.Setting) {
			faults = append(faults, setting.Fault{Setting: use.Setting, Where: r.Config.Where(use.Setting), Message: why})
		}
	}
	return errorOf(slices.Compact(faults))
}

func (r Resolved) whyUnset(name string) string {
	if _, isSet := r.Values[name]; isSet {
		return ""
	}
	how := "give it with --var " + name + "=VALUE"
	if env := r.declared[name].Env; env != "" {
		how = "set " + env + ", or " + how
	}
	return fmt.Sprintf("the variable %s has no value; %s", name, how)
}

func errorOf(faults setting.Faults) error {
	if len(faults) == 0 {
		return nil
	}
	return fault.New(fault.Input, "%w", faults)
}
