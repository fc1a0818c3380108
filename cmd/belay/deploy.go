package main

import (
	"context"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/belay/belay/config"
	"github.com/belay/belay/orchestrator"
	"github.com/belay/belay/orchestrator/result"
)

// with binds a verb to options that flags will fill in later.
func with[T any](method func(*orchestrator.Orchestrator, context.Context, T) (*result.Report, error), options *T) verb {
	return func(o *orchestrator.Orchestrator, ctx context.Context) (*result.Report, error) {
		return method(o, ctx, *options)
	}
}

func addMaxShrink(command *cobra.Command, budget *config.Budget) {
	command.Flags().StringVar((*string)(budget), "max-shrink", "", "let the state lose up to `N` objects, or a share such as 50%")
}

func addAllowDelete(command *cobra.Command, names *[]string) {
	command.Flags().StringSliceVar(names, "allow-delete", nil,
		"let this `Kind/[namespace/]name` go although it holds data; repeatable")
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
	complete(a, command, "only", func(_ *config.Config, stack config.Stack) []string {
		return slices.Sorted(maps.Keys(stack.Workloads))
	})
}

// complete offers for a flag what the config has for the stack on the command line.
func complete(a *app, command *cobra.Command, flag string, offers func(*config.Config, config.Stack) []string) {
	cobra.CheckErr(command.RegisterFlagCompletionFunc(flag,
		func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			if cfg, err := config.Load(a.file); err == nil && len(args) > 0 {
				return offers(cfg, cfg.Stacks[args[0]]), cobra.ShellCompDirectiveNoFileComp
			}
			return nil, cobra.ShellCompDirectiveNoFileComp
		}))
}

func addRerunFailed(command *cobra.Command, rerun *bool) {
	command.Flags().BoolVar(rerun, "rerun-failed", false, "make again each Job that has failed")
}

func addOnFailure(command *cobra.Command, failFast, undo *bool) {
	command.Flags().BoolVar(failFast, "fail-fast", false,
		"stop once a pod has been stuck for 20 seconds on a cause that seldom mends itself")
	command.Flags().BoolVar(undo, "undo-on-failure", false, "if it fails, go back to the last good revision at once")
}

func newPlanCommand(a *app) *cobra.Command {
	var options orchestrator.PlanOptions
	command := stackCommand{
		use: "plan STACK", short: "Show what deploy would do",
		long:    "Writes no state. Exits 2 if there are changes, and 4 where a guard would stop the deploy.",
		example: "  belay plan prod\n  belay plan prod --out prod.plan --output markdown",
		run:     with((*orchestrator.Orchestrator).Plan, &options), order: orchestrator.Independently, oneStack: []string{"out"},
	}.build(a)
	addAllow(command, &options.Allow)
	addOnly(a, command, &options.Only)
	addRerunFailed(command, &options.RerunFailed)
	command.Flags().StringVar(&options.Out, "out", "", "save the plan in this `file`, for deploy --plan")
	return command
}

func newDeployCommand(a *app) *cobra.Command {
	var options orchestrator.DeployOptions
	command := stackCommand{
		use: "deploy STACK", short: "Make the cluster match the stack",
		long: "Exit 0 means that belay has looked at the cluster afterwards: each declared value is live, " +
			"each deleted object is gone,\n" +
			"and each object is ready unless its workload has wait: false.\n" +
			"What a failed deploy has applied stays: the next deploy carries on, and undo goes back.",
		example: "  belay deploy prod\n  belay deploy prod --plan prod.plan --yes\n  belay deploy --all --parallel 4 --yes",
		run:     with((*orchestrator.Orchestrator).Deploy, &options), changes: always, oneStack: []string{"plan"}, waits: true,
	}.build(a)
	addAllow(command, &options.Allow)
	addOnly(a, command, &options.Only)
	addRerunFailed(command, &options.RerunFailed)
	addOnFailure(command, &options.FailFast, &options.UndoOnFailure)
	command.Flags().StringVar(&options.Plan, "plan", "", "do what plan --out saved in this `file`, or refuse")
	return command
}

func newRefreshCommand(a *app) *cobra.Command {
	var options orchestrator.RefreshOptions
	command := stackCommand{
		use: "refresh STACK", short: "Bring the state up to date with the cluster",
		long: "An entry leaves the state only if belay confirms that its object is gone, and only within maxShrink.\n" +
			"Otherwise the state is rolled back, and the exit code is 5.",
		example: "  belay refresh prod\n  belay refresh prod --max-shrink 15 --yes",
		run:     with((*orchestrator.Orchestrator).Refresh, &options), changes: always, order: orchestrator.Independently, shards: true,
	}.build(a)
	addMaxShrink(command, &options.MaxShrink)
	return command
}

func newDestroyCommand(a *app) *cobra.Command {
	var options orchestrator.DestroyOptions
	command := stackCommand{
		use: "destroy STACK", short: "Delete the stack's objects",
		long:    "Kinds that hold data still need --allow-delete. With --all, the order is the reverse of deploy's.",
		example: "  belay destroy dev\n  belay destroy dev --allow-delete Namespace/shop --yes",
		run:     with((*orchestrator.Orchestrator).Destroy, &options), changes: always, order: orchestrator.InReverse,
		waits: true,
	}.build(a)
	addAllowDelete(command, &options.AllowDelete)
	addOnly(a, command, &options.Only)
	return command
}
