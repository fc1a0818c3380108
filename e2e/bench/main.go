// Command bench measures belay beside the stock Pulumi CLI, kubectl and helm, on one local API server.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"syscall"
	"time"

	"github.com/belay/belay/e2e/cluster"
	"github.com/belay/belay/e2e/proxy"
)

// bench is one run of the benchmark.
type bench struct {
	cluster      *cluster.Cluster
	front        *proxy.Proxy
	dir, bin     string
	limit, spend time.Duration
	skip         *regexp.Regexp
	rows         []*row
	namespaces   int
}

func main() {
	if len(os.Args) > 1 && os.Args[1] == peerCommand {
		if err := runPeer(os.Args[2]); err != nil {
			fail(err)
		}
		return
	}
	skip := flag.String("skip", "^$", `leave out each "case: tool" that matches this regular expression`)
	spend := flag.Duration("spend", 15*time.Second, "stop repeating an operation once it has taken this long in all")
	limit := flag.Duration("limit", 10*time.Minute, "leave out a peer's run that would take longer")
	chart := flag.String("chart", "", "write the chart to this SVG file")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	b := &bench{limit: *limit, spend: *spend, skip: regexp.MustCompile(*skip)}
	err := b.run(ctx)
	stop()
	fmt.Print(b.tables())
	if *chart != "" {
		err = errors.Join(err, os.WriteFile(*chart, []byte(b.chart()), 0o644))
	}
	if err != nil {
		fail(err)
	}
}

// fail does without the log package, whose output Pulumi's SDK redirects.
func fail(err error) {
	fmt.Fprintln(os.Stderr, err)
	os.Exit(1)
}

func (b *bench) run(ctx context.Context) (err error) {
	if b.bin, err = filepath.Abs("bin"); err != nil {
		return err
	}
	if b.dir, err = os.MkdirTemp("", "belay-bench-"); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(b.dir) }()
	if b.cluster, err = cluster.Start(ctx, cluster.NewAuthority()); err != nil {
		return err
	}
	defer b.cluster.Stop()
	b.front = proxy.Start(b.cluster.URL, b.cluster.TLS())
	defer b.front.Close()
	// The stock CLI gets the very provider that belay has.
	if err := errors.Join(b.cluster.WriteKubeconfig(filepath.Join(b.dir, "kubeconfig"), b.front.URL, b.cluster.Token),
		os.Symlink(filepath.Join(b.bin, "belay"), filepath.Join(b.dir, "pulumi-resource-kubernetes"))); err != nil {
		return err
	}
	for _, w := range workloads() {
		if b.front.Inject(nil); w.latency > 0 {
			b.front.Inject(proxy.Delay(w.latency))
		}
		contenders, err := b.contenders(ctx, w)
		if err != nil {
			return err
		}
		for _, c := range contenders {
			if err := b.measureAll(ctx, w, c); err != nil {
				return fmt.Errorf("%s, %s: %w", w.name, c.name, err)
			}
		}
	}
	return nil
}

// The operations, in the order in which they are run.
const (
	first     = "first deploy"
	unchanged = "no change"
	changed   = "one change"
	drift     = "drift"
)

// measureAll takes up to five samples of each operation, and fewer of a slow one.
func (b *bench) measureAll(ctx context.Context, w workload, c contender) error {
	var site *site
	for _, operation := range []string{first, unchanged, changed, drift} {
		if c.commands[operation] == nil {
			continue
		}
		r := &row{workload: w, tool: c.name, operation: operation}
		b.rows = append(b.rows, r)
		if b.leavesOut(r, site != nil) {
			continue
		}

		var err error
		site, err = b.sampleRow(ctx, r, c, site)
		if err != nil {
			return err
		}
		fmt.Fprintf(os.Stderr, "%s: %s: %s: %.2fs\n", w.name, c.name, operation, r.median().Seconds())
	}
	return nil
}

// leavesOut reports whether a row was skipped by flag, or is a peer's that would take too long or has no stack to run on.
func (b *bench) leavesOut(r *row, deployed bool) bool {
	if b.skip.MatchString(r.workload.name + ": " + r.tool) {
		return true
	}
	if r.tool == "belay" {
		return false
	}
	if !deployed && r.operation != first {
		return true
	}

	// Scaling the smaller case's time linearly is generous to a peer.
	smaller := b.find(r.workload.smaller, r.tool, r.operation)
	return smaller != nil && (len(smaller.samples) == 0 || 10*smaller.median() > b.limit)
}

// sampleRow fills in a row's samples. It returns the site for the next operation, since each first deploy makes a new one.
func (b *bench) sampleRow(ctx context.Context, r *row, c contender, site *site) (*site, error) {
	for spent := time.Duration(0); len(r.samples) < 5 && spent < b.spend; {
		var err error
		switch r.operation {
		case first:
			site, err = b.newSite(ctx, r.workload)
		case changed:
			err = site.write(r.workload)
		}
		if err != nil {
			return nil, err
		}

		s, err := b.measure(ctx, site, c, r.operation)
		if err != nil {
			return nil, err
		}
		r.samples = append(r.samples, s)
		spent += s.wall
	}
	return site, nil
}
