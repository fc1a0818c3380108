// Package embedded links the Pulumi engine and the Kubernetes provider into a program, so that it needs no pulumi
// on PATH and downloads no plugin for Kubernetes.
//
// The program starts its own executable again under those two roles. Importing this package makes it take a role
// before main runs. The import adds some 200 MB to the executable, and a long first build.
package embedded

import (
	"os"
	"path/filepath"
	"runtime"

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
		backend.ShareS3()
		takeRole(runEngine)
	case engine.ProviderRole:
		takeRole(runProvider)
	}
}

// ballastSize is the most that a process gives up for collecting less often while its heap is small.
const ballastSize = 64 << 20

// takeRole does not return. A slice is often a few objects, for which a ballast would only cost memory.
func takeRole(run func() int) {
	engine.ExitWithParent()
	var ballast []byte
	if !engine.IsForSlice() {
		ballast = make([]byte, ballastSize)
	}

	code := run()
	runtime.KeepAlive(ballast)
	os.Exit(code)
}

func runProvider() int {
	// The schemas are for code generators and for `pulumi import`.
	provider.Serve("kubernetes", version.Provider, []byte("{}"), []byte("{}"))
	return 0
}
