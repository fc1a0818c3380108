package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/setting"
	"github.com/belay/belay/internal/base/text"
)

// Stack returns the named stack, which may be one of a pattern. The error for an unknown one names the nearest.
func (c *Config) Stack(name string) (Stack, error) {
	key, err := c.KeyOf(name)
	if err != nil {
		return Stack{}, err
	}
	return c.named(key, name), nil
}

// KeyOf returns the key in Stacks that declares a stack: its name, or else the longest pattern that matches.
func (c *Config) KeyOf(name string) (string, error) {
	if _, isKey := c.Stacks[name]; isKey {
		return name, nil
	}

	matching := slices.DeleteFunc(keys(c.Stacks), func(key string) bool { return !setting.Matches(key, name) })
	slices.SortStableFunc(matching, func(a, b string) int { return len(b) - len(a) })
	switch names := keys(c.Stacks); {
	case len(matching) == 0:
		message := fmt.Sprintf("%s: there is no stack %q%s", c.Where("stacks"), name,
			text.DidYouMean(name, slices.DeleteFunc(keys(c.Stacks), setting.IsPattern)))
		return "", invalid(message, "The stacks are: "+strings.Join(names, ", ")+".")
	case !namePattern.MatchString(name):
		return "", invalid(fmt.Sprintf(notAName, name), "Give the stack another.")
	case len(matching) > 1 && len(matching[0]) == len(matching[1]):
		message := fmt.Sprintf("%s: both %s and %s match the stack %s", c.Where("stacks"), matching[0], matching[1], name)
		return "", invalid(message, "Make one of the patterns longer: the longest counts.")
	default:
		return matching[0], nil
	}
}

// For returns a config that has a stack under its own name, with that filled in for ${stack}. A pattern gets a sample.
func (c *Config) For(name string) (*Config, error) {
	key, err := c.KeyOf(name)
	if err != nil || !c.hasPatterns() {
		return c, err
	}

	name = setting.Sample(name)
	own := *c
	own.Stacks = maps.Clone(c.Stacks)
	own.Stacks[name] = c.named(key, name)
	own.positions = maps.Clone(c.positions)
	for at, position := range c.positions {
		if below, isOfStack := strings.CutPrefix(at+".", "stacks."+key+"."); isOfStack {
			own.positions[strings.TrimSuffix("stacks."+name+"."+below, ".")] = position
		}
	}
	return &own, own.Validate()
}

func (c *Config) hasPatterns() bool { return slices.ContainsFunc(keys(c.Stacks), setting.IsPattern) }

// named leaves a config that has no pattern as it is: there, ${stack} may be a script's own variable.
func (c *Config) named(key, name string) Stack {
	if !c.hasPatterns() {
		return c.Stacks[key]
	}
	return setting.Named(c.Stacks[key], setting.Sample(name))
}

// sampled returns the config with a name filled into each stack, so that its settings can be checked.
func (c *Config) sampled() *Config {
	if !c.hasPatterns() {
		return c
	}
	sampled := *c
	sampled.Stacks = map[string]Stack{}
	for key := range c.Stacks {
		sampled.Stacks[key] = c.named(key, key)
	}
	return &sampled
}

// key checks that of a stack.
func (v *validator) key(at, key string, s Stack) {
	switch {
	case !setting.IsPattern(key):
		v.name(at, key)
	case key == "*", !namePattern.MatchString(setting.Sample(key)):
		v.fault(at, "%q is not a pattern: use a name with one star in it, such as pr-*", key)
	case s.Stack != "":
		v.fault(at+".stack", "the stacks of a pattern have their own names in Pulumi too")
	}
}
