// Command demo deploys examples/project and examples/shop to a local cluster, and breaks things. With -keep it only starts
// the cluster, and leaves it running until it is interrupted.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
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

	s := stage{dir: dir, front: front}
	err = errors.Join(
		s.install(ctx, belay),
		os.CopyFS(dir, os.DirFS("examples")),
		os.Mkdir(filepath.Join(dir, "state"), 0o700),
		c.WriteKubeconfig(filepath.Join(dir, "kubeconfig"), front.URL, c.Token))
	if err != nil {
		return err
	}

	if err := s.play(ctx, "project", s.pulumiEnv(), projectScenes()); err != nil {
		return err
	}
	// No PATH: for these belay needs no other program.
	if err := s.play(ctx, "shop", nil, shopScenes()); err != nil {
		return err
	}
	fmt.Println("\n# Stopping the cluster, and removing its files.")
	return nil
}
