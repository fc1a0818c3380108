// Command library is someone's own program, built in a module of its own. It takes the command line of a belay verb,
// and SCENARIO selects the Pulumi program. The verb plain-up deploys that with the Automation API alone.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/auto"

	"github.com/belay/belay/config"
	"github.com/belay/belay/orchestrator"
	"github.com/belay/belay/orchestrator/embedded"
	"github.com/belay/belay/orchestrator/result"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	cfg, verb := must(config.Load("belay.yaml")), os.Args[1]
	if verb == "plain-up" {
		stack := must(auto.UpsertStackInlineSource(ctx, "dev", cfg.Project, program(os.Getenv("SCENARIO"))))
		must(stack.Up(ctx))
		return
	}
	stacks := strings.Split(os.Args[2], ",")
	reports, code := make([]*result.Report, len(stacks)), 0
	var all sync.WaitGroup
	for i, stack := range stacks {
		options := orchestrator.Options{Program: program(os.Getenv("SCENARIO")), Progress: func(e result.Event) { fmt.Fprintln(os.Stderr, e) }}
		if os.Getenv("STOCK") == "" {
			options.Engine = embedded.Engine()
		}
		if len(stacks) > 1 {
			options.Env = []string{"KUBECONFIG=" + stack + ".kubeconfig", "PULUMI_CONFIG_PASSPHRASE=" + stack, "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION=true"}
		}
		all.Go(func() {
			var err error
			reports[i], err = run(ctx, must(orchestrator.New(cfg, stack, options)), verb)
			if err != nil {
				code = 1
			} else if reports[i].Outcome != result.OK {
				code = 2
			}
			for class, n := range map[error]int{result.ErrPreflight: 3, result.ErrRefused: 4, result.ErrRolledBack: 5, result.ErrInterrupted: 130} {
				if errors.Is(err, class) {
					code = n
				}
			}
		})
	}
	all.Wait()
	_ = json.NewEncoder(os.Stdout).Encode(map[string]any{"schemaVersion": 1, "exitCode": code, "stacks": reports})
	os.Exit(code)
}

func run(ctx context.Context, o *orchestrator.Orchestrator, verb string) (*result.Report, error) {
	flag := func(name string) string {
		if i := slices.Index(os.Args, name); i > 0 {
			return os.Args[i+1]
		}
		return ""
	}
	allow := orchestrator.Allow{MaxDeletes: config.Budget(flag("--max-deletes")), Delete: strings.Fields(flag("--allow-delete")), Adopt: slices.Contains(os.Args, "--adopt")}
	switch verb {
	case "plan":
		return o.Plan(ctx, orchestrator.PlanOptions{Allow: allow, Out: flag("--out")})
	case "deploy":
		return o.Deploy(ctx, orchestrator.DeployOptions{Allow: allow, Plan: flag("--plan")})
	case "refresh":
		return o.Refresh(ctx, orchestrator.RefreshOptions{})
	case "drift":
		return o.Drift(ctx)
	default:
		return o.Destroy(ctx, orchestrator.DestroyOptions{AllowDelete: allow.Delete})
	}
}
