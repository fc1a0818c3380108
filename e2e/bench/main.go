// Command bench measures belay beside kubectl, Helm, helmfile and plain Pulumi, on one local API server.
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

	"github.com/belay/belay/e2e/cluster"
	"github.com/belay/belay/e2e/proxy"
)

// bench is one run of the benchmark.
type bench struct {
	// only selects cases by name.
	only           *regexp.Regexp
	rounds         int
	short, verbose bool

	cluster *cluster.Cluster
	// front leads to the cluster.
	front, bucket *proxy.Proxy
	dir, bin      string
	namespaces    int
	results       results
}

func main() {
	b := &bench{}
	only := flag.String("run", "", "run the cases whose names match this regular expression")
	chart := flag.String("chart", "", "write the chart to this SVG file")
	flag.IntVar(&b.rounds, "rounds", 3, "how many samples to take of each operation")
	flag.BoolVar(&b.short, "short", false, "leave out the cases that take minutes")
	flag.BoolVar(&b.verbose, "v", false, "print belay's reports, which have the time of each phase")
	flag.Parse()

	var err error
	if b.only, err = regexp.Compile(*only); err != nil {
		fail(err)
	}
	if b.rounds < 1 {
		fail(fmt.Errorf("%d rounds measure nothing", b.rounds))
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = b.run(ctx)
	stop()

	fmt.Print(b.results.ratios(), "\n", b.results.costs())
	if *chart != "" {
		err = errors.Join(err, os.WriteFile(*chart, []byte(b.results.chart()), 0o644))
	}
	if err != nil {
		fail(err)
	}
}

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
	var stopBucket func()
	if b.bucket, stopBucket, err = startBucket(); err != nil {
		return err
	}
	defer stopBucket()

	// The stock CLI gets the very provider that belay has.
	if err := errors.Join(b.cluster.WriteKubeconfig(filepath.Join(b.dir, "kubeconfig"), b.front.URL, b.cluster.Token),
		os.Symlink(filepath.Join(b.bin, "bench", "belay"), filepath.Join(b.dir, "pulumi-resource-kubernetes"))); err != nil {
		return err
	}

	cases, err := b.cases(ctx)
	if err != nil {
		return err
	}
	for _, c := range cases {
		if b.short && c.long || !b.only.MatchString(c.name) {
			continue
		}
		if err := b.runCase(ctx, c); err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
	}
	return nil
}

// runCase lets the tools take turns, so that what else the machine does falls on them alike.
func (b *bench) runCase(ctx context.Context, c benchCase) error {
	b.front.Inject(nil)
	if c.latency > 0 {
		b.front.Inject(proxy.Delay(c.latency))
	}

	for range b.rounds {
		for _, tool := range c.contenders {
			if err := b.round(ctx, c, tool); err != nil {
				return fmt.Errorf("%s: %w", tool.name, err)
			}
		}
	}
	return nil
}

// round takes one sample of each operation, on a new stack.
func (b *bench) round(ctx context.Context, c benchCase, tool contender) error {
	site, err := b.newSite(ctx, c.stack)
	if err != nil {
		return err
	}

	for _, operation := range operations() {
		if tool.commands[operation] == nil {
			continue
		}
		if operation == changed || operation == allChanged {
			if err := site.write(c.stack); err != nil {
				return err
			}
		}

		s, err := b.measure(ctx, site, tool.commands[operation])
		if err != nil {
			return err
		}
		b.record(c, tool.name, operation, s)

		if operation == first && c.dimension != nil && c.dimension.name == revisions {
			if err := b.age(ctx, site, c.stack, tool.commands[first]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *bench) record(c benchCase, tool, operation string, s sample) {
	b.results.add(c, tool, operation, s)
	fmt.Fprintf(os.Stderr, "%s: %s: %s: %.2f s, %.2f s of CPU\n", c.name, tool, operation, s.wall.Seconds(), s.cpu.Seconds())
	if b.verbose && tool == "belay" {
		fmt.Fprint(os.Stderr, s.phases)
	}
}
