package object

import (
	"slices"
	"strings"
)

// WithLastVariables returns o with each environment variable of its containers named once: as in a pod, the last
// counts. A list in which a value refers to a repeated name stays as it is, since there the order has a meaning.
func WithLastVariables(o *Object) *Object {
	spec, hasSpec := o.Object["spec"]
	if !hasSpec || RefOf(o).IsCustom() {
		return o
	}

	repeats := false
	eachContainer(spec, func(container map[string]any) { repeats = repeats || lastVariables(container) != nil })
	if !repeats {
		return o
	}

	out := o.DeepCopy()
	eachContainer(out.Object["spec"], func(container map[string]any) {
		if env := lastVariables(container); env != nil {
			container["env"] = env
		}
	})
	return out
}

func eachContainer(v any, visit func(container map[string]any)) {
	fields, _ := v.(map[string]any)
	for _, name := range []string{"containers", "initContainers"} {
		containers, _ := fields[name].([]any)
		for _, element := range containers {
			if container, ok := element.(map[string]any); ok {
				visit(container)
			}
		}
	}
	for _, name := range []string{"jobTemplate", "template", "spec"} {
		if below := fields[name]; below != nil {
			eachContainer(below, visit)
		}
	}
}

// lastVariables returns nil if the container's list is to stay as it is.
func lastVariables(container map[string]any) []any {
	env, _ := container["env"].([]any)
	text := func(variable any, field string) string {
		fields, _ := variable.(map[string]any)
		value, _ := fields[field].(string)
		return value
	}

	var last []any
	for i, variable := range env {
		name := text(variable, "name")
		switch {
		case !slices.ContainsFunc(env[i+1:], func(later any) bool { return text(later, "name") == name }):
			last = append(last, variable)
		case slices.ContainsFunc(env, func(other any) bool { return strings.Contains(text(other, "value"), "$("+name+")") }):
			return nil
		}
	}

	if len(last) == len(env) {
		return nil
	}
	return last
}
