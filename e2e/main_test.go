// Package e2e_test runs the built binary against real API servers. `make e2e` builds what it needs.
package e2e_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/belay/belay/e2e/cluster"
	"github.com/belay/belay/e2e/tools"
)

// world is what the tests share. Each keeps to a namespace and a proxy of its own.
var world struct {
	root, scratch             string
	first, second             *cluster.Cluster
	library, kubernetesPlugin func() (string, error)
}

func TestMain(m *testing.M) {
	switch filepath.Base(os.Args[0]) {
	case "pulumi-resource-gcp":
		serveStandInProvider()
	case oceanPlugin:
		serveOcean()
	case policyPlugin:
		servePolicyPack()
	default:
		if err := runAll(m); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	}
}

func runAll(m *testing.M) (err error) {
	if world.root, err = filepath.Abs(".."); err != nil {
		return err
	}
	for _, program := range []string{"belay", "pulumi"} {
		if _, err := os.Stat(built(program)); err != nil {
			return fmt.Errorf("run these tests with `make e2e`: %w", err)
		}
	}
	if world.scratch, err = os.MkdirTemp("", "belay-e2e-"); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(world.scratch) }()
	world.library = sync.OnceValues(func() (string, error) { return buildLibraryUser(world.root) })
	world.kubernetesPlugin = sync.OnceValues(func() (string, error) {
		return tools.BuildKubernetesPlugin(context.Background(), world.root, world.scratch)
	})
	authority := cluster.NewAuthority()
	if world.first, err = cluster.Start(context.Background(), authority); err != nil {
		return err
	}
	defer world.first.Stop()
	if world.second, err = cluster.Start(context.Background(), authority); err != nil {
		return err
	}
	defer world.second.Stop()
	if m.Run() != 0 {
		return fmt.Errorf("some tests failed")
	}
	return nil
}

func built(program string) string { return filepath.Join(world.root, "bin", program) }
