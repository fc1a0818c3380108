package main

import (
	"github.com/spf13/cobra"

	"github.com/belay/belay/orchestrator"
)

func newValidateCommand(a *app) *cobra.Command {
	return stackCommand{
		use: "validate [STACK]", short: "Check the config and render its workloads", long: "Needs no cluster and no backend.",
		example: "  belay validate\n  belay -f deploy/belay.yaml validate prod",
		run:     (*orchestrator.Orchestrator).Validate, order: orchestrator.Offline, allByDefault: true,
	}.build(a)
}

func newRenderCommand(a *app) *cobra.Command {
	var options orchestrator.RenderOptions
	command := stackCommand{
		use: "render STACK", short: "Print the stack's objects as YAML",
		long: "Needs no cluster and no backend, so charts are rendered as for a first install, and their lookups find nothing.\n" +
			"Hooks and crds folders are included, and secrets masked.",
		example: "  belay render prod --only web\n  belay render prod --kube-version 1.31 --show-secrets | kubeconform",
		run:     with((*orchestrator.Orchestrator).Render, &options), order: orchestrator.Offline,
	}.build(a)
	addOnly(a, command, &options.Only)
	addImages(a, command, &options.Images)
	command.Flags().BoolVar(&options.ShowSecrets, "show-secrets", false, "print secrets in clear")
	command.Flags().StringVar(&options.KubeVersion, "kube-version", "",
		"tell charts that the cluster has this `version`, such as 1.31")
	return command
}

func newLockCommand(a *app) *cobra.Command {
	var options orchestrator.LockOptions
	command := stackCommand{
		use: "lock [STACK]", short: "Write the version and digest of each remote chart to belay.lock",
		long: "Where that file exists, only those very charts are deployed, and one that has been fetched before needs no\n" +
			"repository. Needs no cluster and no backend.",
		example: "  belay lock\n  belay lock staging --update",
		run:     with((*orchestrator.Orchestrator).Lock, &options), order: orchestrator.Offline, allByDefault: true,
	}.build(a)
	command.Flags().BoolVar(&options.Update, "update", false, "take the newest versions that the config allows")
	return command
}

func newPreflightCommand(a *app) *cobra.Command {
	return stackCommand{
		use: "preflight STACK", short: "Check that the cluster answers, is the right one, and allows a deploy",
		example: "  belay preflight prod --preflight-timeout 5m",
		run:     (*orchestrator.Orchestrator).Preflight, order: orchestrator.Independently,
	}.build(a)
}

func newDriftCommand(a *app) *cobra.Command {
	var options orchestrator.DriftOptions

	command := stackCommand{
		use: "drift STACK", short: "Compare the cluster with what was last deployed",
		long: "Needs only read access, takes no lease and writes nothing. Exits 2 if there is drift, and 6 if a deploy\n" +
			"overlapped the scan and might explain it.",
		example: "  belay drift prod\n  belay drift --all --shard 0/4 --metrics-file belay.prom",
		run:     with((*orchestrator.Orchestrator).DriftWith, &options), order: orchestrator.Independently, shards: true,
	}.build(a)
	command.Flags().BoolVar(&options.Health, "health", false, "exit 2 also if an object is not ready")
	addSkipClouds(command, &options.SkipClouds)
	return command
}

func newStatusCommand(a *app) *cobra.Command {
	return stackCommand{
		use: "status [STACK]", short: "Show what a stack runs, its last runs, its lease and any freeze",
		long:    "Needs no cluster. With several stacks, it sets their images and charts side by side.",
		example: "  belay status\n  belay status prod --output json",
		run:     (*orchestrator.Orchestrator).Status, order: orchestrator.Independently, allByDefault: true,
	}.build(a)
}

func newOutputsCommand(a *app) *cobra.Command {
	var options orchestrator.OutputsOptions
	command := stackCommand{
		use: "outputs STACK", short: "Print the outputs of a program's stack", long: "Needs no cluster.",
		example: "  belay outputs prod\n  belay outputs prod --show-secrets --output json",
		run:     with((*orchestrator.Orchestrator).Outputs, &options), order: orchestrator.Independently,
	}.build(a)
	command.Flags().BoolVar(&options.ShowSecrets, "show-secrets", false, "print secret outputs in clear")
	return command
}

func newSnapshotsCommand(a *app) *cobra.Command {
	return stackCommand{
		use: "snapshots STACK", short: "List the snapshots of the state",
		long:    "For an external stack, lists the engine's backups too. Needs no cluster.",
		example: "  belay snapshots prod",
		run:     (*orchestrator.Orchestrator).Snapshots, order: orchestrator.Independently,
	}.build(a)
}

func newExportCommand(a *app) *cobra.Command {
	var options orchestrator.ExportOptions
	command := stackCommand{
		use: "export STACK", short: "Print the state as `pulumi stack export` does", long: "Secrets stay encrypted. Needs no cluster.",
		example: "  belay export prod > state.json\n  belay export prod --snapshot 12 > state.json",
		run:     with((*orchestrator.Orchestrator).Export, &options), order: orchestrator.Independently, oneStack: []string{"snapshot"},
	}.build(a)
	command.Flags().StringVar(&options.Snapshot, "snapshot", "", "print the snapshot with this `ID` in place of the state")
	return command
}
