// Command demo deploys examples/shop to a local cluster, then shows a bad image undone, an outage refused and a bad refresh
// rolled back. With -keep it only starts the cluster, and leaves it running until it is interrupted.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/belay/belay/e2e/cluster"
	"github.com/belay/belay/e2e/proxy"
)

func main() {
	keep := flag.Bool("keep", false, "only start the cluster, and print the path of its kubeconfig")
	belay := flag.String("belay", "bin/belay", "the binary to run")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *belay, *keep)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, belay string, keep bool) error {
	fmt.Println("# Starting a Kubernetes control plane on loopback.")
	c, err := cluster.Start(ctx, cluster.NewAuthority())
	if err != nil {
		return err
	}
	defer c.Stop()
	if keep {
		fmt.Printf("export KUBECONFIG=%s   # context: %s\n", c.Kubeconfig, cluster.Context)
		<-ctx.Done()
		return nil
	}
	front := proxy.Start(c.URL, c.TLS())
	defer front.Close()
	dir, err := os.MkdirTemp("", "belay-demo-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	belay, err = filepath.Abs(belay)
	err = errors.Join(err,
		os.CopyFS(dir, os.DirFS("examples/shop")),
		c.WriteKubeconfig(filepath.Join(dir, "kubeconfig"), front.URL, c.Token))
	if err != nil {
		return err
	}
	for _, scene := range []struct {
		caption string
		fault   proxy.Fault
		command string
		exit    int
	}{
		{"Deploy manifests, a Helm chart and a kustomization.", nil, "deploy demo --yes", 0},
		{"A bad image. belay says why the pod does not start, and takes the deploy back.", nil,
			"deploy demo --image nginx=nginx:never-pulled --fail-fast --undo-on-failure --yes", 1},
		{"Both are in the history.", nil, "history demo", 0},
		{"An outage: the load balancer answers 503. belay does not start the refresh.",
			proxy.Page(503), "refresh demo --preflight-timeout 2s --yes", 3},
		{"A worse one: the cluster looks healthy, but the provider's reads of ConfigMaps get a 404 page.\n" +
			"# Pulumi drops them from the state, and reports success.",
			proxy.ToProvider("/configmaps/", proxy.Page(404)), "refresh demo --yes", 5},
		{"Both states are on the shelf.", nil, "snapshots demo", 0},
		{"The fault is gone, and nothing was lost.", nil, "plan demo", 0},
	} {
		fmt.Printf("\n# %s\n$ belay %s\n", scene.caption, scene.command)
		front.Inject(scene.fault)
		command := exec.CommandContext(ctx, belay, strings.Fields(scene.command)...)
		// No PATH: belay needs no other program. No HOME: the demo reads nothing of the user's.
		command.Env = []string{
			"KUBECONFIG=kubeconfig", "TMPDIR=" + dir, "TERM=" + os.Getenv("TERM"), "NO_COLOR=" + os.Getenv("NO_COLOR"),
		}
		command.Dir, command.Stdout, command.Stderr = dir, os.Stdout, os.Stderr
		if err := command.Run(); command.ProcessState.ExitCode() != scene.exit {
			return errors.Join(fmt.Errorf("the demo expected exit code %d", scene.exit), err)
		}
		fmt.Printf("[exit %d]\n", scene.exit)
	}
	fmt.Println("\n# Stopping the cluster, and removing its files.")
	return nil
}
