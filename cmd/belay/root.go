package main

import (
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/report"
)

// app is one invocation: its global flags, and the document that its command fills in.
type app struct {
	stdin, stdout, stderr *os.File

	file, output, metricsFile     string
	debug, full, verbose, comment bool
	// shown is what a question has put on the terminal that the report goes to.
	shown report.Shown

	document report.Document
	// reports is set by a command whose output is the document.
	reports bool
}

func newRootCommand(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:   "belay",
		Short: "Deploy to Kubernetes through Pulumi, and catch the fall",
		Long: `belay deploys Pulumi projects, manifests, kustomizations and Helm charts to Kubernetes. It proves the cluster before
each run, snapshots the state before each change, and refuses what it cannot show to be safe.

Exit codes: 0 done, 1 failed, 2 changes or drift, 3 preflight failed, 4 a guard refused, 5 state rolled back,
6 locked, 7 bad config, input or usage, 130 interrupted.`,
		Example:       "  belay init\n  belay plan dev\n  belay deploy dev",
		SilenceErrors: true, SilenceUsage: true, DisableSuggestions: true,
		PersistentPreRunE: func(*cobra.Command, []string) error {
			if !slices.Contains(formats(), a.output) {
				return fmt.Errorf("--output takes text, json, markdown or html, not %q", a.output)
			}
			return nil
		},
	}
	flags := root.PersistentFlags()
	flags.StringVarP(&a.file, "file", "f", "belay.yaml", "the config `file`")
	flags.StringVarP(&a.output, "output", "o", "text", "the report's `format`: text, json, markdown or html")
	flags.StringVar(&a.metricsFile, "metrics-file", "", "write Prometheus metrics to this `file`")
	flags.BoolVar(&a.full, "full", false, "fold and cut nothing in the report")
	flags.BoolVar(&a.verbose, "verbose", false, "add the time of each phase to the report")
	flags.BoolVar(&a.comment, "comment", false, "on GitHub Actions, keep one comment for each stack on the pull request")
	flags.BoolVar(&a.debug, "debug", false, "log each step and request to stderr, with no secret")
	cobra.CheckErr(root.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(formats(), cobra.ShellCompDirectiveNoFileComp)))

	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Set up", []*cobra.Command{newInitCommand(a), newValidateCommand(a), newRenderCommand(a), newLockCommand(a),
			newPreflightCommand(a)}},
		{"Deploy and watch", []*cobra.Command{newPlanCommand(a), newDeployCommand(a), newDriftCommand(a),
			newRefreshCommand(a), newDestroyCommand(a), newStatusCommand(a), newOutputsCommand(a),
			newFreezeCommand(a), newUnfreezeCommand(a)}},
		{"Recover", []*cobra.Command{newHistoryCommand(a), newUndoCommand(a), newSnapshotCommand(a), newSnapshotsCommand(a),
			newRollbackCommand(a), newExportCommand(a), newUnlockCommand(a), newAdoptCommand(a), newRebindCommand(a),
			newForgetCommand(a)}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title + ":"})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	root.AddCommand(newVersionCommand(a), newSchemaCommand(), newReferenceCommand())
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.Example = "  source <(belay completion bash)"
	}
	return root
}

func formats() []string { return []string{"text", "json", "markdown", "html"} }
