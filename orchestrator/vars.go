package orchestrator

import (
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/override"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/source/vars"
)

// variables is the values of a stack's variables, and the settings that use them.
type variables struct {
	vars.Resolved
	stack string
	// planned holds those of a saved plan, and kept those that an earlier run's flags have set.
	planned, kept map[string]string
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

// neededToRender leaves out the other workloads, and each of the stack's images that a flag stands in for.
func neededToRender(workloads []string, images map[string]string, set map[string]override.Image) func(setting string) bool {
	return func(setting string) bool {
		if name, isImage := strings.CutPrefix(setting, ".images."); isImage {
			image, isSet := set[object.ImageName(name)]
			return !isSet || !image.Replaces(images[name])
		}
		return isOfWorkloads(setting, workloads...)
	}
}

func isOfWorkloads(setting string, workloads ...string) bool {
	isOf := func(workload string) bool { return strings.HasPrefix(setting, ".workloads."+workload+".") }
	return slices.ContainsFunc(workloads, isOf) || setting == ".namespace"
}

// isOfChecks reports whether only the checks after a deploy need a setting.
func isOfChecks(setting string) bool { return strings.HasPrefix(setting, ".verify.") }

// isContent reports whether a setting says what is deployed, and not where to, with which backend, or under which guards.
func isContent(setting string) bool {
	isOfProgram := strings.HasPrefix(setting, ".config.") || strings.HasPrefix(setting, ".gke.")
	return isRendered(setting) || isOfProgram || setting == ".namespace"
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
		if value.Secret || new(redact.Redactor).IsSecretVar(name, value.Text) {
			shown[name] = redact.Mask
		}
	}
	return shown
}

// carried returns the values that a saved plan carries. A default that has changed since is to make it stale, and so is what
// another run's flags have set.
func (v variables) carried(flags map[string]string) map[string]string {
	carried := map[string]string{}
	maps.Copy(carried, flags)
	for name, value := range v.Values {
		if _, isKept := v.kept[name]; !value.Default && !isKept {
			carried[name] = value.Text
		}
	}
	return carried
}

// flags returns those that a suggested command needs to mean the same config as some given values, with no secret.
func (v variables) flags(given map[string]string) (flags []string) {
	shown := v.shown()
	for _, name := range slices.Sorted(maps.Keys(given)) {
		flags = append(flags, "--var", name+"="+shown[name])
	}
	return flags
}
