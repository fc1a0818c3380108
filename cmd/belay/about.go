package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/base/version"
	"github.com/belay/belay/internal/scaffold/schema"
)

func newVersionCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Show the versions of belay, and of the engine and provider in it",
		Example: "  belay version", Args: cobra.NoArgs,
		Run: func(*cobra.Command, []string) {
			a.reports = true
			a.document.Summary = fmt.Sprintf("belay %s\nPulumi engine %s\nKubernetes provider %s",
				version.Belay(), version.Engine, version.Provider)
		},
	}
}

func newSchemaCommand() *cobra.Command {
	return &cobra.Command{
		Use: "schema", Short: "Print the JSON Schema of belay.yaml, for editors",
		Example: "  belay schema > belay.schema.json", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			_, err := fmt.Fprint(command.OutOrStdout(), schema.JSON)
			return err
		},
	}
}
