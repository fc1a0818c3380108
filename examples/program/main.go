// Command program deploys a small Pulumi program with belay's guards. In this folder:
//
//	go run . plan dev
//	go run . deploy dev
//
// The belay command does the rest, such as drift, outputs and destroy.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"

	"github.com/belay/belay/config"
	"github.com/belay/belay/orchestrator"
	"github.com/belay/belay/orchestrator/embedded"
	"github.com/belay/belay/orchestrator/result"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: program plan|deploy STACK")
	}

	report, err := run(os.Args[1], os.Args[2])
	if failure, ok := errors.AsType[*result.Error](err); ok {
		log.Fatalf("%s\n%s", failure.Message, failure.Hint)
	}
	if err != nil {
		log.Fatal(err)
	}

	for _, c := range report.Changes {
		fmt.Println(c.Op, c.Kind, c.Name)
	}
	for _, warning := range report.Warnings {
		fmt.Println("warning:", warning)
	}
	fmt.Println(report.Summary)
}

func run(verb, name string) (*result.Report, error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	cfg, err := config.Load("belay.yaml")
	if err != nil {
		return nil, err
	}
	stack, err := orchestrator.New(cfg, name, orchestrator.Options{
		Program:  site,
		Engine:   embedded.Engine(),
		Progress: func(e result.Event) { log.Println(e.Phase, e.Message) },
	})
	if err != nil {
		return nil, err
	}

	switch verb {
	case "plan":
		return stack.Plan(ctx, orchestrator.PlanOptions{})
	case "deploy":
		return stack.Deploy(ctx, orchestrator.DeployOptions{})
	default:
		return nil, fmt.Errorf("there is no verb %q", verb)
	}
}
