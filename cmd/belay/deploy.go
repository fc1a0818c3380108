package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/belay/belay/orchestrator"
	"github.com/belay/belay/orchestrator/result"
)

// with binds a verb to options that flags will fill in later.
func with[T any](method func(*orchestrator.Orchestrator, context.Context, T) (*result.Report, error), options *T) verb {
	return func(o *orchestrator.Orchestrator, ctx context.Context) (*result.Report, error) {
		return method(o, ctx, *options)
	}
}

func newPlanCommand(a *app) *cobra.Command {
	var options orchestrator.PlanOptions
	command := stackCommand{
		use: "plan STACK", short: "Show what deploy would do",
		long:    "Writes no state. Exits 2 if there are changes, and 4 where a guard would stop the deploy.",
		example: "  belay plan prod\n  belay plan prod --out prod.plan --output markdown",
		run:     with((*orchestrator.Orchestrator).Plan, &options), order: orchestrator.Independently,
		oneStack: []string{"out", "target", "exclude", "replace", "images-from"}, policies: true,
	}.build(a)
	addAllow(command, &options.Allow)
	addKeepVolumes(command, &options.KeepVolumes)
	addOnly(a, command, &options.Only)
	addImages(a, command, &options.Images)
	addImagesFrom(a, command, &options.ImagesFrom)
	addRedeploy(command, &options.Redeploy)
	addReset(command, &options.Reset)
	addScope(command, &options.Scope)
	addRerunFailed(command, &options.RerunFailed)
	addRegenerate(command, &options.Regenerate)
	command.Flags().StringVar(&options.Out, "out", "", "save the plan in this `file`, for deploy --plan")
	return command
}

func newDeployCommand(a *app) *cobra.Command {
	var options orchestrator.DeployOptions
	command := stackCommand{
		use: "deploy STACK", short: "Make the cluster match the stack",
		long: "Exit 0 means that belay has looked at the cluster afterwards: each declared value is live, " +
			"each deleted object is gone,\n" +
			"and each object is ready unless its workload has wait: false. The checks in verify have passed.\n" +
			"What a failed deploy has applied stays: the next deploy carries on, and undo goes back.",
		example: "  belay deploy prod\n  belay deploy prod --plan prod.plan --yes\n  belay deploy --all --parallel 4 --yes",
		run:     with((*orchestrator.Orchestrator).Deploy, &options), changes: always, waits: true,
		oneStack: []string{"plan", "target", "exclude", "replace", "images-from"}, policies: true,
	}.build(a)
	addAllow(command, &options.Allow)
	addKeepVolumes(command, &options.KeepVolumes)
	addOnly(a, command, &options.Only)
	addImages(a, command, &options.Images)
	addImagesFrom(a, command, &options.ImagesFrom)
	addRedeploy(command, &options.Redeploy)
	addReset(command, &options.Reset)
	addScope(command, &options.Scope)
	addRerunFailed(command, &options.RerunFailed)
	addRegenerate(command, &options.Regenerate)
	addOnFailure(command, &options.FailFast, &options.UndoOnFailure)
	addSkipClouds(command, &options.SkipClouds)
	command.Flags().StringVarP(&options.Message, "message", "m", "",
		"put this `text` in the history (default: the subject of the commit)")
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
		example: "  belay destroy dev\n  belay destroy dev --allow-delete Namespace/shop --yes\n  belay destroy pr-7 --remove",
		run:     with((*orchestrator.Orchestrator).Destroy, &options), changes: always, order: orchestrator.InReverse,
		waits: true,
	}.build(a)
	addAllowDelete(command, &options.AllowDelete)
	addKeepVolumes(command, &options.KeepVolumes)
	addOnly(a, command, &options.Only)
	command.Flags().BoolVar(&options.Remove, "remove", false,
		"also remove the stack and its records from the backend, and the hooks and empty namespaces that it would leave")
	return command
}

func newFreezeCommand(a *app) *cobra.Command {
	var options orchestrator.FreezeOptions
	command := stackCommand{
		use: "freeze STACK --reason TEXT", short: "Have deploy and destroy refuse until the stack is unfrozen",
		long:    "undo, drift and refresh still work. Needs no cluster.",
		example: "  belay freeze prod --reason 'sale until Monday'",
		run:     with((*orchestrator.Orchestrator).Freeze, &options), order: orchestrator.Independently,
	}.build(a)
	command.Flags().StringVar(&options.Reason, "reason", "", "show this `text` to whoever is refused")
	return command
}

func newUnfreezeCommand(a *app) *cobra.Command {
	return stackCommand{
		use: "unfreeze STACK", short: "End a freeze", long: "Needs no cluster.", example: "  belay unfreeze prod",
		run: (*orchestrator.Orchestrator).Unfreeze, order: orchestrator.Independently,
	}.build(a)
}
