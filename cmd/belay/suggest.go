package main

import (
	"regexp"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/base/text"
)

// cobra has no types for these errors.
var (
	unknownCommand = regexp.MustCompile(`^unknown command "(.*)" for "belay"$`)
	unknownFlag    = regexp.MustCompile(`^unknown flag: --(.*)$`)
	badValue       = regexp.MustCompile(`(?s)^invalid argument .* for ("--[a-z]+" flag: it takes a name.*)$`)
)

// usageError words a mistake on the command line, with what may have been meant.
func usageError(command *cobra.Command, err error) string {
	message := err.Error()
	if match := badValue.FindStringSubmatch(message); match != nil {
		return "invalid argument for " + match[1] // It may be a secret that has lost its name.
	}
	if match := unknownFlag.FindStringSubmatch(message); match != nil && ownFlag(match[1]) != "" {
		return message + "; belay has " + ownFlag(match[1])
	}

	match := unknownCommand.FindStringSubmatch(message)
	if match == nil {
		return message
	}
	if own := ownCommand(match[1]); own != "" {
		return message + "; belay has `belay " + own + "`"
	}

	var names []string
	for _, other := range command.Commands() {
		if other.IsAvailableCommand() {
			names = append(names, other.Name())
		}
	}
	return message + text.DidYouMean(match[1], names)
}

// ownCommand translates one of Helm, helmfile, kubectl or Pulumi.
func ownCommand(word string) string {
	return map[string]string{
		"diff": "plan", "preview": "plan", "apply": "deploy", "install": "deploy", "upgrade": "deploy",
		"sync": "deploy", "up": "deploy",
		"template": "render", "build": "render", "uninstall": "destroy", "delete": "destroy", "down": "destroy", "lint": "validate",
		"list": "status", "ls": "status", "deps": "lock", "dependency": "lock", "rollout": "undo", "revert": "undo",
		"import": "init --from-cluster",
	}[word]
}

func ownFlag(name string) string {
	return map[string]string{
		"atomic": "--undo-on-failure", "rollback-on-failure": "--undo-on-failure", "set": "--var, for the variables in belay.yaml",
		"values": "helm.valuesFiles in belay.yaml", "selector": "--only", "dry-run": "`belay plan`", "take-ownership": "--adopt",
		"skip-crds": "`crds: skip` in belay.yaml", "post-renderer": "patches in belay.yaml", "environment": "a stack for each",
		"kube-context": "cluster.context in belay.yaml", "wait": "no need of it: it waits unless a workload has `wait: false`",
	}[name]
}
