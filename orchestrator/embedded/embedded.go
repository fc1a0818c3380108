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

	"github.com/belay/belay/internal/base/version"
	"github.com/belay/belay/internal/pulumi/engine"
	"github.com/belay/belay/internal/pulumi/initgc"
	"github.com/belay/belay/internal/pulumi/noquery"
	"github.com/belay/belay/internal/store/backend"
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
	initgc.Restore()
	switch filepath.Base(os.Args[0]) {
	case engine.EngineRole:
		engine.ExitWithParent()
		backend.ShareS3()
		os.Exit(runEngine())
	case engine.ProviderRole:
		engine.ExitWithParent()
		// The schemas are for code generators and for `pulumi import`.
		provider.Serve("kubernetes", version.Provider, []byte("{}"), []byte("{}"))
		os.Exit(0)
	}
}
