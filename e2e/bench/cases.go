package main

import (
	"context"
	"errors"
	"time"

	"github.com/belay/belay/e2e/tools"
)

// The operations, in the order in which a round takes them.
const (
	first      = "first deploy"
	unchanged  = "no change"
	changed    = "one change"
	allChanged = "all changed"
	drift      = "drift"
)

func operations() []string { return []string{first, unchanged, changed, allChanged, drift} }

// contender is one tool, with its command for each operation that it is measured on. $NS stands for the namespace.
type contender struct {
	name     string
	commands map[string][]string
}

// benchCase is one stack, and the tools that deploy it. The first of them is belay.
type benchCase struct {
	name string
	stack
	contenders []contender
	// latency is added to each request.
	latency time.Duration
	// long is set if the short form leaves it out.
	long bool
}

func (b *bench) cases(ctx context.Context) ([]benchCase, error) {
	// Not the ones on PATH: kubectl 1.32 takes many times as long over an apply as 1.34 does.
	kubectlPath, kubectlErr := tools.Install(ctx, "kubectl")
	helmPath, helmErr := tools.Install(ctx, "helm@4")
	helmfilePath, helmfileErr := tools.Install(ctx, "helmfile")
	if err := errors.Join(kubectlErr, helmErr, helmfileErr); err != nil {
		return nil, err
	}

	deploy, plain := []string{b.bin + "/bench/belay", "deploy", "dev", "--yes", "--verbose"}, b.bin+"/bench/plain"
	server := func(verb string) []string {
		return []string{kubectlPath, verb, "--server-side", "-n", "$NS", "-f", "objects.yaml"}
	}

	belay := deploying("belay", deploy, first, unchanged, changed).with(drift, deploy[0], "drift", "dev", "--verbose")
	kubectl := deploying("kubectl", server("apply"), first, unchanged, changed).with(drift, server("diff")...)
	pulumi := deploying("Pulumi", []string{plain, "up-refresh"}, unchanged, changed).
		with(first, plain, "up").with(drift, plain, "drift")
	charts := deploying("belay", deploy, first, changed)
	helm := deploying("Helm", []string{helmPath, "upgrade", "--install", "r0", "chart", "-n", "$NS", "-f", "r0.yaml"},
		first, changed)
	helmfile := deploying("helmfile", []string{helmfilePath, "sync", "--helm-binary", helmPath}, first, changed)

	project := func(operations ...string) []contender {
		return []contender{deploying("belay", deploy, operations...),
			deploying("Pulumi", []string{b.bin + "/pulumi", "up", "--yes", "--stack", "dev"}, operations...)}
	}
	program := func(operations ...string) []contender {
		return []contender{deploying("belay", []string{b.bin + "/bench/guarded"}, operations...),
			deploying("Pulumi", []string{plain, "preview-up"}, operations...)}
	}

	return append([]benchCase{
		{name: "100 ConfigMaps", stack: stack{objects: 100}, contenders: []contender{belay, kubectl}},
		{name: "1,000 ConfigMaps", stack: stack{objects: 1000}, contenders: []contender{belay, kubectl}},
		{name: "A chart of 30 objects", stack: stack{objects: 30, releases: 1}, contenders: []contender{charts, helm}},
		{name: "20 releases of 10 objects", stack: stack{objects: 10, releases: 20}, contenders: []contender{charts, helmfile}},
		{name: "A project of 300", stack: stack{objects: 300, project: true}, contenders: project(first, unchanged, changed)},
		{name: "A project of 100, a bucket", stack: stack{objects: 100, project: true, inBucket: true},
			contenders: project(first, unchanged, changed)},
		{name: "A program of 300", stack: stack{objects: 300, program: true}, contenders: program(first, unchanged)},
		{name: "A program of 100, a bucket", stack: stack{objects: 100, program: true, inBucket: true},
			contenders: program(first, unchanged, changed)},

		{name: "A program of 1,000", stack: stack{objects: 1000, program: true}, contenders: program(first), long: true},
		{name: "A program of 3,000", stack: stack{objects: 3000, program: true}, contenders: program(first)[:1], long: true},
		{name: "A project of 1,000", stack: stack{objects: 1000, project: true}, contenders: project(first), long: true},
		{name: "A project of 3,000", stack: stack{objects: 3000, project: true}, contenders: project(first)[:1], long: true},
		{name: "100 ConfigMaps, 30 ms away", stack: stack{objects: 100}, contenders: []contender{belay, kubectl},
			latency: farAway, long: true},
		{name: "300 ConfigMaps", stack: stack{objects: 300}, contenders: []contender{belay, pulumi}, long: true},
		{name: "10,000 ConfigMaps", stack: stack{objects: 10000}, contenders: []contender{belay}, long: true},
	}, growthCases(deploy[0])...), nil
}

func deploying(name string, command []string, operations ...string) contender {
	c := contender{name: name, commands: map[string][]string{}}
	for _, operation := range operations {
		c.commands[operation] = command
	}
	return c
}

func (c contender) with(operation string, command ...string) contender {
	c.commands[operation] = command
	return c
}
