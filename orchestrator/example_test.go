package orchestrator_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/belay/belay/config"
	"github.com/belay/belay/orchestrator"
	"github.com/belay/belay/orchestrator/result"
)

func ExampleOrchestrator_Validate() {
	cfg, err := config.Load("../examples/shop/belay.yaml")
	if err != nil {
		log.Fatal(err)
	}
	stack, err := orchestrator.New(cfg, "demo", orchestrator.Options{})
	if err != nil {
		log.Fatal(err)
	}
	report, err := stack.Validate(context.Background())
	fmt.Println(report.Summary, err)
	// Output: valid: 8 objects in 3 workloads <nil>
}

// A program of your own gets every guard. Here the cluster is down, so the program never runs.
func ExampleOrchestrator_Plan() {
	cfg := &config.Config{Project: "shop", Stacks: map[string]config.Stack{
		"prod": {Cluster: config.Cluster{Kubeconfig: "testdata/unreachable.kubeconfig", Context: "prod"}},
	}}
	stack, err := orchestrator.New(cfg, "prod", orchestrator.Options{
		Program:          func(*pulumi.Context) error { return nil },
		PreflightTimeout: time.Millisecond,
	})
	if err != nil {
		log.Fatal(err)
	}
	report, err := stack.Plan(context.Background(), orchestrator.PlanOptions{})
	fmt.Println(errors.Is(err, result.ErrPreflight), report.Error.Reason)
	// Output: true connection
}

func ExampleFleet_Run() {
	cfg, err := config.Load("../examples/fleet/belay.yaml")
	if err != nil {
		log.Fatal(err)
	}

	fleet := orchestrator.Fleet{Parallel: 4}
	reports, err := fleet.Run(context.Background(), cfg, orchestrator.Options{}, (*orchestrator.Orchestrator).Validate)
	if err != nil {
		log.Fatal(err)
	}
	for _, report := range reports {
		fmt.Println(report.Name, report.Outcome)
	}
	// Output:
	// canary ok
	// america ok
	// europe ok
}
