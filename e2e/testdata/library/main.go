// Command library is someone's own program, built in a module of its own. It takes the command line of a belay verb,
// and SCENARIO selects the Pulumi program. The verbs plain-up and plain-destroy use the Automation API alone.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/auto"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optdestroy"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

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
	if strings.HasPrefix(verb, "plain-") {
		runPlain(ctx, cfg.Project, verb)
		return
	}
	stacks := strings.Split(os.Args[2], ",")
	reports, codes := make([]*result.Report, len(stacks)), make([]int, len(stacks))
	var all sync.WaitGroup
	for i, stack := range stacks {
		all.Go(func() {
			var err error
			reports[i], err = run(ctx, must(orchestrator.New(cfg, stack, options(stack, len(stacks) > 1))), verb)
			codes[i] = exitCode(reports[i], err)
		})
	}
	all.Wait()

	code := slices.Max(codes)
	_ = json.NewEncoder(os.Stdout).Encode(map[string]any{"schemaVersion": 1, "exitCode": code, "stacks": reports})
	os.Exit(code)
}

// runPlain prints the outputs as a report has them.
func runPlain(ctx context.Context, project, verb string) {
	stack := must(auto.UpsertStackInlineSource(ctx, cmp.Or(os.Getenv("STACK"), "dev"), project, program(os.Getenv("SCENARIO")),
		auto.WorkDir(must(os.Getwd()))))
	if verb == "plain-destroy" {
		must(stack.Destroy(ctx, optdestroy.RunProgram(strings.Contains(os.Getenv("SCENARIO"), "hooks"))))
		return
	}

	report := result.Report{Outputs: map[string]json.RawMessage{}}
	for name, output := range must(stack.Up(ctx)).Outputs {
		if output.Secret {
			output.Value = "[secret]"
		}
		report.Outputs[name] = must(json.Marshal(output.Value))
	}
	_ = json.NewEncoder(os.Stdout).Encode(map[string]any{"stacks": []result.Report{report}})
}

func options(stack string, oneOfMany bool) orchestrator.Options {
	o := orchestrator.Options{
		Program:  program(os.Getenv("SCENARIO")),
		Progress: func(e result.Event) { fmt.Fprintln(os.Stderr, e) },

		Dir:         flag("--dir"),
		PolicyPacks: strings.Fields(flag("--policy-pack")),
	}
	if path := flag("--pulumi"); path != "" {
		o.Engine = func() (orchestrator.Binary, error) { return orchestrator.Binary{Path: path}, nil }
	} else if os.Getenv("STOCK") == "" {
		o.Engine = embedded.Engine()
	}
	if password := flag("--password"); password != "" {
		o.SecretConfig = map[string]string{"password": password}
	}
	if slices.Contains(os.Args, "--events") {
		o.EngineEvents = func(e apitype.EngineEvent) { _ = json.NewEncoder(os.Stderr).Encode(e) }
	}
	if timeout := flag("--timeout"); timeout != "" {
		o.WaitTimeout = must(time.ParseDuration(timeout))
	}
	if oneOfMany {
		o.Env = []string{
			"KUBECONFIG=" + stack + ".kubeconfig", "PULUMI_CONFIG_PASSPHRASE=" + stack,
			"PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION=true",
		}
	}
	return o
}

func exitCode(report *result.Report, err error) int {
	switch {
	case errors.Is(err, result.ErrPreflight):
		return 3
	case errors.Is(err, result.ErrRefused):
		return 4
	case errors.Is(err, result.ErrRolledBack):
		return 5
	case errors.Is(err, result.ErrInterrupted):
		return 130
	case err != nil:
		return 1
	case report.Outcome != result.OK:
		return 2
	default:
		return 0
	}
}

// flag returns the value of a flag, or "".
func flag(name string) string {
	if i := slices.Index(os.Args, name); i > 0 {
		return os.Args[i+1]
	}
	return ""
}

func run(ctx context.Context, o *orchestrator.Orchestrator, verb string) (*result.Report, error) {
	allow := orchestrator.Allow{
		MaxDeletes: config.Budget(flag("--max-deletes")),
		Delete:     strings.Fields(flag("--allow-delete")),
		Adopt:      slices.Contains(os.Args, "--adopt"),

		ForceConflicts: slices.Contains(os.Args, "--force-conflicts"),
	}
	scope := orchestrator.Scope{Targets: strings.Fields(flag("--target")), Replace: strings.Fields(flag("--replace"))}
	switch verb {
	case "plan":
		return o.Plan(ctx, orchestrator.PlanOptions{Allow: allow, Out: flag("--out"), Scope: scope})
	case "deploy":
		return o.Deploy(ctx, orchestrator.DeployOptions{Allow: allow, Plan: flag("--plan"), Scope: scope,
			KeepVolumes: slices.Contains(os.Args, "--keep-volumes")})
	case "undo":
		to, _ := strconv.Atoi(flag("--to")) // Without the flag it is 0.
		return o.Undo(ctx, orchestrator.UndoOptions{Allow: allow, To: to})
	case "status":
		return o.Status(ctx)
	case "refresh":
		return o.Refresh(ctx, orchestrator.RefreshOptions{})
	case "drift":
		return o.Drift(ctx)
	case "destroy":
		return o.Destroy(ctx, orchestrator.DestroyOptions{AllowDelete: allow.Delete})
	default:
		panic("the program has no verb " + verb)
	}
}
