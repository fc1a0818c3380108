package main

import (
	"github.com/spf13/cobra"

	"github.com/belay/belay/orchestrator"
)

func newHistoryCommand(a *app) *cobra.Command {
	var options orchestrator.HistoryOptions
	command := stackCommand{
		use: "history STACK", short: "List the deploys that have changed something", long: "Needs no cluster.",
		example: "  belay history prod\n  belay history prod --revision 12",
		run:     with((*orchestrator.Orchestrator).History, &options), order: orchestrator.Independently,
		oneStack: []string{"revision"},
	}.build(a)
	command.Flags().Var(revision{&options.Revision}, "revision", "show the changes of revision `N`")
	return command
}

func newUndoCommand(a *app) *cobra.Command {
	var options orchestrator.UndoOptions
	command := stackCommand{
		use: "undo STACK", short: "Deploy an earlier revision",
		long: "It passes every guard of deploy, and needs no source of that revision, a program's neither. It does not run Jobs\n" +
			"again, take a CustomResourceDefinition back, or bring back data that --keep-volumes has not kept.\n" +
			"With --all, it takes back what the last run with --all changed, in the reverse order.",
		example: "  belay undo prod\n  belay undo prod --to 12 --dry-run",
		run:     with((*orchestrator.Orchestrator).Undo, &options), changes: func() bool { return !options.DryRun },
		order: orchestrator.InReverse, oneStack: []string{"to", "out", "plan"}, waits: true,
	}.build(a)
	addAllow(command, &options.Allow)
	addKeepVolumes(command, &options.KeepVolumes)
	addSkipClouds(command, &options.SkipClouds)
	addOnly(a, command, &options.Only)
	addRerunFailed(command, &options.RerunFailed)
	addOnFailure(command, &options.FailFast, &options.UndoOnFailure)
	command.Flags().Var(revision{&options.To}, "to", "deploy revision `N` (default: the last good one that differs)")
	command.Flags().BoolVar(&options.DryRun, "dry-run", false, "show the changes as plan does, and make none")
	command.Flags().StringVar(&options.Out, "out", "", "with --dry-run, save the plan in this `file`")
	command.Flags().StringVar(&options.Plan, "plan", "", "do what --dry-run --out saved in this `file`, or refuse")
	return command
}

func newSnapshotCommand(a *app) *cobra.Command {
	return stackCommand{
		use: "snapshot STACK", short: "Save a snapshot of the state now",
		long:    "It counts towards snapshots.keep like any other. Needs no cluster.",
		example: "  belay snapshot prod",
		run:     (*orchestrator.Orchestrator).Snapshot, order: orchestrator.Independently,
	}.build(a)
}

func newRollbackCommand(a *app) *cobra.Command {
	var options orchestrator.RollbackOptions
	command := stackCommand{
		use: "rollback STACK", short: "Restore the state from a snapshot",
		long: "This restores state, never workloads: to take a deploy back, use undo. It refuses to lose track of objects unless\n" +
			"--max-shrink covers them. Needs no cluster.",
		example: "  belay rollback prod\n  belay rollback prod --to 12",
		run:     with((*orchestrator.Orchestrator).Rollback, &options),
		changes: always, order: orchestrator.Independently, oneStack: []string{"to"},
	}.build(a)
	addMaxShrink(command, &options.MaxShrink)
	command.Flags().StringVar(&options.To, "to", "",
		"the `ID` of a snapshot or backup, or backup for the engine's latest (default: the last snapshot that differs from the state)")
	return command
}

func newUnlockCommand(a *app) *cobra.Command {
	var options orchestrator.UnlockOptions
	command := stackCommand{
		use: "unlock STACK", short: "Break the stack's lease",
		long: "A holder that is still alive stops within seconds. A dead one's lease expires by itself within a minute.\n" +
			"Needs no cluster.",
		example: "  belay unlock prod\n  belay unlock prod --engine",
		run:     with((*orchestrator.Orchestrator).Unlock, &options), changes: always, order: orchestrator.Independently,
	}.build(a)
	command.Flags().BoolVar(&options.Engine, "engine", false,
		"also remove the lock of a plain pulumi run; make sure that it is dead")
	return command
}

func newAdoptCommand(a *app) *cobra.Command {
	var options orchestrator.AdoptOptions
	command := stackCommand{
		use: "adopt STACK", short: "Move a stack that plain Pulumi made onto belay's provider",
		long: "Proves that the stack's objects are on the configured cluster, takes a snapshot, and edits only the state.\n" +
			"To take over objects that are in no stack, use deploy --adopt.",
		example: "  belay adopt prod --dry-run\n  belay adopt prod\n  belay adopt prod --undo",
		run:     with((*orchestrator.Orchestrator).Adopt, &options),
		changes: func() bool { return !options.DryRun }, order: orchestrator.Independently,
	}.build(a)
	command.Flags().BoolVar(&options.DryRun, "dry-run", false, "show what would move, and change nothing")
	command.Flags().BoolVar(&options.Undo, "undo", false, "hand the stack back to plain Pulumi")
	return command
}

func newRebindCommand(a *app) *cobra.Command {
	return stackCommand{
		use: "rebind STACK", short: "Accept a rebuilt cluster as the stack's own",
		long:    "Takes a snapshot, and drops the entries of objects that the new cluster lacks. The next deploy creates them.",
		example: "  belay rebind prod",
		run:     (*orchestrator.Orchestrator).Rebind, changes: always, order: orchestrator.Independently,
	}.build(a)
}

func newForgetCommand(a *app) *cobra.Command {
	var options orchestrator.ForgetOptions
	command := stackCommand{
		use: "forget STACK [Kind/[namespace/]name ...]", short: "Drop entries from the state, and leave their objects",
		long:    "With no names, drops every entry. Takes a snapshot first. Needs no cluster, so it works on a dead one.",
		example: "  belay forget prod ConfigMap/shop/legacy Release/shop/cache\n  belay forget old-cluster",
		run:     with((*orchestrator.Orchestrator).Forget, &options),
		changes: always, order: orchestrator.Independently, rest: &options.Objects,
	}.build(a)
	addOnly(a, command, &options.Only)
	return command
}
