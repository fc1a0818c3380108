package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/belay/belay/config"
	"github.com/belay/belay/orchestrator"
)

func addMaxShrink(command *cobra.Command, budget *config.Budget) {
	command.Flags().StringVar((*string)(budget), "max-shrink", "", "let the state lose up to `N` objects, or a share such as 50%")
}

func addAllowDelete(command *cobra.Command, names *[]string) {
	command.Flags().StringSliceVar(names, "allow-delete", nil,
		"let this `Kind/[namespace/]name` go although it holds data or is protected; takes globs; repeatable")
}

func addKeepVolumes(command *cobra.Command, keep *bool) {
	command.Flags().BoolVar(keep, "keep-volumes", false, "retain the volume of each claim that goes, so that undo can bind it again")
}

func addAllow(command *cobra.Command, allow *orchestrator.Allow) {
	addMaxShrink(command, &allow.MaxShrink)
	addAllowDelete(command, &allow.Delete)
	command.Flags().StringVar((*string)(&allow.MaxDeletes), "max-deletes", "",
		"delete or replace up to `N` objects, or a share such as 50%")
	command.Flags().BoolVar(&allow.Adopt, "adopt", false, "take over objects and releases that exist already")
	command.Flags().BoolVar(&allow.ForceConflicts, "force-conflicts", false, "take fields from other field managers")
}

func addOnly(a *app, command *cobra.Command, workloads *[]string) {
	command.Flags().StringSliceVar(workloads, "only", nil, "act on this `WORKLOAD`, and leave the others as they are; repeatable")
	complete(a, command, "only", func(cfg *config.Config, stack string) []string {
		declared, _ := cfg.Stack(stack) // One that is unknown has none.
		return slices.Sorted(maps.Keys(declared.Workloads))
	})
}

// complete offers for a flag what the config has for the stack on the command line.
func complete(a *app, command *cobra.Command, flag string, offers func(cfg *config.Config, stack string) []string) {
	cobra.CheckErr(command.RegisterFlagCompletionFunc(flag,
		func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			cfg, err := config.Load(a.file)
			if err != nil || len(args) == 0 {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			offered := offers(cfg, args[0])
			if len(offered) > 0 && strings.HasSuffix(offered[0], "=") {
				return offered, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
			}
			return offered, cobra.ShellCompDirectiveNoFileComp
		}))
}

func addRegenerate(command *cobra.Command, names *[]string) {
	command.Flags().StringArrayVar(names, "regenerate", nil,
		"have a chart draw the generated values of this `Kind/[namespace/]name` anew (repeatable)")
}

func addScope(command *cobra.Command, scope *orchestrator.Scope) {
	flags := command.Flags()
	flags.StringArrayVar(&scope.Targets, "target", nil,
		"change only this `RESOURCE` of a program: its name, Kind/[namespace/]name or URN; repeatable")
	flags.BoolVar(&scope.TargetDependents, "target-dependents", false, "with --target, also change what depends on that")
	flags.StringArrayVar(&scope.Excludes, "exclude", nil, "leave this `RESOURCE` of a program as it is; repeatable")
	flags.StringArrayVar(&scope.Replace, "replace", nil, "make this `RESOURCE` of a program again; repeatable")
}

func addReset(command *cobra.Command, reset *bool) {
	command.Flags().BoolVar(reset, "reset", false, "drop what --image and --var have set in earlier deploys")
}

func addSkipClouds(command *cobra.Command, skip *bool) {
	command.Flags().BoolVar(skip, "skip-clouds", false, "do not read the resources of other providers than Kubernetes")
}

func addRerunFailed(command *cobra.Command, rerun *bool) {
	command.Flags().BoolVar(rerun, "rerun-failed", false, "make again each Job that has failed")
}

func addOnFailure(command *cobra.Command, failFast, undo *bool) {
	command.Flags().BoolVar(failFast, "fail-fast", false,
		"stop once a pod has been stuck for 20 seconds on a cause that seldom mends itself")
	command.Flags().BoolVar(undo, "undo-on-failure", false, "if it fails, go back to the last good revision at once")
}

func addVars(a *app, command *cobra.Command, vars *map[string]string) {
	command.Flags().Var(assignments{vars}, "var", "give one of the config's variables a value, as `NAME=VALUE`; repeatable")
	complete(a, command, "var", func(cfg *config.Config, stack string) []string { return toAssign(cfg.VarsOf(stack)) })
}

func addImages(a *app, command *cobra.Command, images *map[string]string) {
	command.Flags().Var(assignments{images}, "image", "use REF for the images called NAME, as `NAME=REF`; repeatable")
	complete(a, command, "image", func(cfg *config.Config, stack string) []string { return toAssign(cfg.Stacks[stack].Images) })
}

func addImagesFrom(a *app, command *cobra.Command, stack *string) {
	command.Flags().StringVar(stack, "images-from", "", "use the images of this `STACK`'s last good revision")
	complete(a, command, "images-from", func(cfg *config.Config, _ string) []string { return slices.Sorted(maps.Keys(cfg.Stacks)) })
}

func addRedeploy(command *cobra.Command, redeploy *bool) {
	command.Flags().BoolVar(redeploy, "redeploy", false, "allow what a person has undone, or a commit older than the one deployed")
}

func toAssign[V any](known map[string]V) []string {
	names := slices.Sorted(maps.Keys(known))
	for i := range names {
		names[i] += "="
	}
	return names
}

// assignments is the value of a repeatable flag that takes NAME=VALUE. Unlike pflag's own, it leaves commas and quotes alone.
type assignments struct{ values *map[string]string }

var errNoAssignment = errors.New("it takes a name, an equals sign and a value")

func (a assignments) Set(argument string) error {
	name, value, found := strings.Cut(argument, "=")
	if !found || name == "" {
		return errNoAssignment
	}
	if *a.values == nil {
		*a.values = map[string]string{}
	}
	if earlier, isGiven := (*a.values)[name]; isGiven && earlier != value {
		return fmt.Errorf("%s has been given another value already", name)
	}
	(*a.values)[name] = value
	return nil
}

func (assignments) String() string { return "" }

func (assignments) Type() string { return "stringArray" }

// revision is a flag's value that counts from 1. To the library 0 means the default, which nobody asks for by number.
type revision struct{ id *int }

func (r revision) Set(value string) (err error) {
	if *r.id, err = strconv.Atoi(value); err != nil || *r.id < 1 {
		return errors.New("a revision is a number from 1 on")
	}
	return nil
}

func (revision) String() string { return "" }

func (revision) Type() string { return "int" }

// once is the value of a flag that takes only one. pflag would keep the last, and drop the others without a word.
type once struct {
	pflag.Value
	given *string
}

func (o *once) Set(value string) error {
	if o.given != nil && *o.given != value {
		return fmt.Errorf("it takes one value, and has been given %q already", *o.given)
	}
	o.given = &value
	return o.Value.Set(value)
}

// refuseRepeats makes each flag of a command and those below it take one value, unless it is repeatable.
func refuseRepeats(command *cobra.Command) {
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if slices.Contains([]string{"string", "int", "duration"}, flag.Value.Type()) {
			flag.Value = &once{Value: flag.Value}
		}
		if flag.DefValue == "0s" {
			flag.DefValue = "0" // pflag's help would name it as the default, for a type that is not its own.
		}
	})
	for _, below := range command.Commands() {
		refuseRepeats(below)
	}
}
