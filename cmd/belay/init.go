package main

import (
	"bufio"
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

Beside a Pulumi.yaml, it takes that project with its backend and its stacks, or only STACK. A stack gets the
kubeconfig's only context if it is new, or if its default provider's objects are there. At the root of a monorepo it
takes every project below, and calls each stack PROJECT-STACK.
Elsewhere it looks for manifests, kustomizations and charts below the config's folder, and the stack is called dev unless
STACK is given. Contexts come from the kubeconfig. A file that exists is never overwritten.

With --from-cluster, it writes a workload for each Helm release in some namespaces, with its version and values. Those
that look like secrets go in files that git ignores. It asks for the repositories that it cannot find out. If the file
exists, it adds them to STACK there, or adds that stack, and leaves the rest as it is.`,
		Example: "  belay init\n  belay init prod --context prod-eu\n" +
			"  belay init prod --from-cluster --context prod-eu --namespace shop\n  belay init prod --from-cluster --all-namespaces",
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			options.File = a.file
			options.Stack = append(args, "")[0]
			if isTerminal(a.stdin) && isTerminal(a.stderr) {
				answers := bufio.NewReader(a.stdin)
				options.Ask = func(question string) string {
					_, _ = a.stderr.WriteString(report.Plain(question))
					return readLine(command.Context(), answers)
				}
			}

			notes, err := scaffold.Write(command.Context(), options)
			for _, note := range notes {
				a.document.Summary += report.Plain(note) + "\n"
			}
			a.document.Summary = a.document.Summary[:max(len(a.document.Summary)-1, 0)]
			a.reports = true
			return report.ErrorOf(err)
		},
	}
	command.Flags().StringVar(&options.Context, "context", "",
		"the kubeconfig `context` (default: the only one, if there is only one)")
	command.Flags().StringVar(&options.Project, "project", "", "the project's `name` (default: the folder's)")
	command.Flags().BoolVar(&options.FromCluster, "from-cluster", false, "take the workloads from the cluster's Helm releases")
	command.Flags().StringSliceVarP(&options.Namespaces, "namespace", "n", nil,
		"with --from-cluster, a `namespace`; repeatable (default: the stack's, or the context's)")
	command.Flags().BoolVarP(&options.AllNamespaces, "all-namespaces", "A", false, "with --from-cluster, every namespace")
	command.Flags().Var(assignments{&options.Repos}, "repo",
		"with --from-cluster, where a chart is from, as `CHART=URL`; repeatable")
	command.Flags().BoolP("yes", "y", false, "")
	cobra.CheckErr(command.Flags().MarkHidden("yes"))
	return command
}
