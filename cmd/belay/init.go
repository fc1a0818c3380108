package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/report"
	"github.com/belay/belay/internal/scaffold"
)

func newInitCommand(a *app) *cobra.Command {
	options := scaffold.Options{Getenv: os.Getenv, Environ: os.Environ()}
	command := &cobra.Command{
		Use: "init [STACK]", Short: "Write a starting belay.yaml from the files at hand",
		Long: `Write a starting belay.yaml from the files at hand.

Beside a Pulumi.yaml, it takes that project with its backend and its stacks, or only STACK.
Elsewhere it looks for manifests, kustomizations and charts below the config's folder, and the stack is called dev unless
STACK is given. Contexts come from the kubeconfig. A file that exists is never overwritten.`,
		Example: "  belay init\n  belay init prod --context prod-eu",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			options.File, options.Stack = a.file, append(args, "")[0]
			notes, err := scaffold.Write(command.Context(), options)
			for _, note := range notes {
				a.document.Summary += report.Plain(note) + "\n"
			}
			a.document.Summary, a.reports = a.document.Summary[:max(len(a.document.Summary)-1, 0)], true
			return err
		},
	}
	command.Flags().StringVar(&options.Context, "context", "",
		"the kubeconfig `context` (default: the only one, if there is only one)")
	command.Flags().StringVar(&options.Project, "project", "", "the project's `name` (default: the folder's)")
	command.Flags().BoolP("yes", "y", false, "")
	cobra.CheckErr(command.Flags().MarkHidden("yes"))
	return command
}
