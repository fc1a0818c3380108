package config

import (
	"reflect"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/text"
)

// suggestKey says what an unknown key may have been meant as: by the word of another tool, by a place nearby, or by a typo.
func suggestKey(key string, in reflect.Type, known []string) string {
	lower := strings.ToLower(key)
	for _, candidate := range known {
		if strings.ToLower(candidate) == lower {
			return text.DidYouMean(key, known)
		}
	}

	if own := ownWord(lower); own != "" {
		return "; belay has " + own
	}
	switch {
	case in == reflect.TypeFor[Workload]() && hasKey[Helm](key):
		return "; it belongs under helm"
	case in == reflect.TypeFor[Helm]() && hasKey[Workload](key):
		return "; it belongs to the workload, beside helm"
	case in != reflect.TypeFor[Stack]() && !slices.Contains([]string{"config", "gke"}, key) && hasKey[Stack](key):
		return "; it belongs to a stack"
	default:
		return text.DidYouMean(key, known)
	}
}

func hasKey[T any](key string) bool {
	for field := range reflect.TypeFor[T]().Fields() {
		if field.Tag.Get("yaml") == key {
			return true
		}
	}
	return false
}

// ownWord translates a key of Helm, helmfile, Flux or kustomize, in lower case.
func ownWord(key string) string {
	switch key {
	case "postrenderer", "postrenderers", "strategicmergepatches", "jsonpatches", "patchesstrategicmerge", "patchesjson6902":
		return `"patches", on the workload`
	case "skipcrds":
		return `"crds: skip", under helm`
	case "needs":
		return `"dependsOn" among workloads, and "after" among stacks`
	case "releases":
		return `"workloads", in a stack`
	case "environments":
		return `"stacks", which share settings through "templates"`
	case "repositories", "repository", "repourl":
		return `"repo", under each workload's helm`
	case "set", "setstring":
		return `"values", under helm, and "vars" for what changes from run to run`
	case "secrets":
		return `"secretValuesFiles", under helm`
	case "releasename":
		return `"release", under helm`
	case "atomic", "rollbackonfailure":
		return `"onFailure: undo", on the stack`
	case "installed", "enabled":
		return `null in a stack, to turn off a workload of its template`
	case "kubecontext":
		return `"context", under the stack's cluster`
	case "createnamespace":
		return "no need of it: it creates the namespaces that the config names"
	default:
		return ""
	}
}
