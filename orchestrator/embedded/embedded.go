// Package embedded links the Pulumi engine and the Kubernetes provider into a program, so that it needs no pulumi
// on PATH and downloads no plugin for Kubernetes.
//
// The program starts its own executable again under those two roles. Importing this package makes it take a role
// before main runs. The import adds some 200 MB to the executable, and a long first build.
package embedded

import (
	"os"
	"path/filepath"

	"github.com/pulumi/pulumi-kubernetes/provider/v4/pkg/provider"
	"github.com/pulumi/pulumi/pkg/v3/cmd/pulumi/cmd"
	"github.com/pulumi/pulumi/pkg/v3/cmd/pulumi/operations"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/cmdutil"
	pulumiversion "github.com/pulumi/pulumi/sdk/v3/go/common/version"
	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/noquery"
	"github.com/belay/belay/internal/version"
	"github.com/belay/belay/orchestrator"
)

// Engine returns the linked-in engine, for orchestrator.Options.
func Engine() orchestrator.Engine {
	return func() (engine.Binary, error) {
		path, err := os.Executable()
		return engine.Binary{Path: path, Embedded: true}, err
	}
}

func init() {
	noquery.Restore()
	switch filepath.Base(os.Args[0]) {
	case engine.EngineRole:
		engine.ExitWithParent()
		os.Exit(runEngine())
	case engine.ProviderRole:
		engine.ExitWithParent()
		// The schemas are for code generators and for `pulumi import`.
		provider.Serve("kubernetes", version.Provider, []byte("{}"), []byte("{}"))
		os.Exit(0)
	}
}

func runEngine() int {
	pulumiversion.Version = version.Engine
	root := &cobra.Command{Use: "pulumi", SilenceErrors: true, SilenceUsage: true,
		PersistentPreRunE: func(*cobra.Command, []string) error { return cmdutil.SetGlobalColorization("never") }}
	root.PersistentFlags().BoolVar(&cmdutil.DisableInteractive, "non-interactive", false, "")
	root.AddCommand(operations.NewUpCmd(), operations.NewPreviewCmd(), operations.NewRefreshCmd(), operations.NewDestroyCmd())
	if err := root.Execute(); err != nil {
		cmd.DisplayErrorMessage(root.Context(), err, os.Stderr)
		return 1
	}
	return 0
}
