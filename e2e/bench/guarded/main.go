// Command guarded deploys the benchmark's program with belay's library.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/belay/belay/config"
	"github.com/belay/belay/e2e/bench/program"
	"github.com/belay/belay/orchestrator"
	"github.com/belay/belay/orchestrator/embedded"
)

func main() {
	if err := deploy(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func deploy() error {
	cfg, err := config.Load("belay.yaml")
	if err != nil {
		return err
	}
	stack, err := orchestrator.New(cfg, "dev", orchestrator.Options{Program: program.Run, Engine: embedded.Engine()})
	if err != nil {
		return err
	}

	report, err := stack.Deploy(context.Background(), orchestrator.DeployOptions{})
	fmt.Println(report.Summary, report.Phases)
	return err
}
