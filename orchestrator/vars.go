package orchestrator

import (
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/source/vars"
)

// resolved returns an orchestrator whose config has its variables filled in. Those of a saved plan go before the environment's.
func (o Orchestrator) resolved(planned map[string]string) (_ *Orchestrator, err error) {
	given := map[string]string{}
	for name := range o.written.VarsOf(o.name.Stack) {
		if value, isPlanned := planned[name]; isPlanned {
			given[name] = value
		}
	}
	maps.Copy(given, o.options.Vars)

	if o.vars, err = vars.Resolve(o.written, o.name.Stack, given, o.getenv); err != nil {
		return nil, err
	}
	o.config, o.stack = o.vars.Config, o.vars.Config.Stacks[o.name.Stack]
	return &o, nil
}

// isRendered reports whether only rendering needs a setting. The verbs that do without need no value for it either.
func (o *Orchestrator) isRendered(setting string) bool {
	below := strings.TrimPrefix(setting, "stacks."+o.name.Stack)
	return strings.HasPrefix(below, ".workloads.") || strings.HasPrefix(below, ".images.")
}

// requireVars returns an error if a variable has no value that one of the settings uses.
func (o *Orchestrator) requireVars(needed func(setting string) bool) error {
	if err := o.vars.Require(needed); err != nil {
		return fault.New(fault.Input, "%w", err)
	}
	return nil
}

func (o *Orchestrator) learnSecretVars(redactor *redact.Redactor) {
	for _, value := range o.vars.Values {
		if value.Secret {
			redactor.Add(redact.Printed([]string{value.Text})...)
		}
	}
}

// secretsBySetting returns the values of the secret variables in each setting that has any.
func (o *Orchestrator) secretsBySetting() map[string][]string {
	secrets := map[string][]string{}
	for _, use := range o.vars.Uses {
		if value := o.vars.Values[use.Var]; value.Secret {
			secrets[use.Setting] = append(secrets[use.Setting], value.Text)
		}
	}
	return secrets
}

// shownVars returns the values as a revision has them.
func (o *Orchestrator) shownVars() map[string]string {
	shown := map[string]string{}
	for name, value := range o.vars.Values {
		shown[name] = value.Text
		if value.Secret {
			shown[name] = redact.Mask
		}
	}
	return shown
}

// plannedVars returns the values that a saved plan carries. A default that has changed since is to make it stale.
func (o *Orchestrator) plannedVars() map[string]string {
	planned := map[string]string{}
	for name, value := range o.vars.Values {
		if !value.Default {
			planned[name] = value.Text
		}
	}
	return planned
}

// varFlags returns the flags that a suggested command needs to mean the same config, with no secret.
func (o *Orchestrator) varFlags() (flags []string) {
	shown := o.shownVars()
	for _, name := range slices.Sorted(maps.Keys(o.options.Vars)) {
		flags = append(flags, "--var", name+"="+shown[name])
	}
	return flags
}

// neededToRender leaves out an image that the run is given in another way.
func (o *Orchestrator) neededToRender(asked request) func(setting string) bool {
	return func(setting string) bool {
		below := strings.TrimPrefix(setting, "stacks."+o.name.Stack)
		if name, isImage := strings.CutPrefix(below, ".images."); isImage {
			return asked.images[name] == ""
		}
		return o.isRendered(setting) || below == ".namespace"
	}
}
