package orchestrator

import (
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/source/vars"
)

// variables is the values of a stack's variables, and the settings that use them.
type variables struct {
	vars.Resolved
	stack string
}

// require returns an error if a variable has no value that one of the settings uses. needed gets a setting of the stack without
// the stack's own path, and any other in full.
func (v variables) require(needed func(setting string) bool) error {
	return v.Require(func(setting string) bool { return needed(strings.TrimPrefix(setting, "stacks."+v.stack)) })
}

// isRendered reports whether only rendering needs a setting. The verbs that do without need no value for it either.
func isRendered(setting string) bool {
	return strings.HasPrefix(setting, ".workloads.") || strings.HasPrefix(setting, ".images.")
}

// neededToRender leaves out an image that the run is given in another way.
func neededToRender(images map[string]string) func(setting string) bool {
	return func(setting string) bool {
		if name, isImage := strings.CutPrefix(setting, ".images."); isImage {
			return images[name] == ""
		}
		return isRendered(setting) || setting == ".namespace"
	}
}

// teach tells a redactor of the secret ones.
func (v variables) teach(redactor *redact.Redactor) {
	for _, value := range v.Values {
		if value.Secret {
			redactor.Add(redact.Printed([]string{value.Text})...)
		}
	}
}

// secretsBySetting returns the values of the secret variables in each setting that has any.
func (v variables) secretsBySetting() map[string][]string {
	secrets := map[string][]string{}
	for _, use := range v.Uses {
		if value := v.Values[use.Var]; value.Secret {
			secrets[use.Setting] = append(secrets[use.Setting], value.Text)
		}
	}
	return secrets
}

// shown returns the values as a revision has them.
func (v variables) shown() map[string]string {
	shown := map[string]string{}
	for name, value := range v.Values {
		shown[name] = value.Text
		if value.Secret {
			shown[name] = redact.Mask
		}
	}
	return shown
}

// planned returns the values that a saved plan carries. A default that has changed since is to make it stale.
func (v variables) planned() map[string]string {
	planned := map[string]string{}
	for name, value := range v.Values {
		if !value.Default {
			planned[name] = value.Text
		}
	}
	return planned
}

// flags returns those that a suggested command needs to mean the same config as some given values, with no secret.
func (v variables) flags(given map[string]string) (flags []string) {
	shown := v.shown()
	for _, name := range slices.Sorted(maps.Keys(given)) {
		flags = append(flags, "--var", name+"="+shown[name])
	}
	return flags
}
