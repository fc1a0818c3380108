// Package named uses the verbs and options of the last release, and what its docs name outside their snippets.
package named

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/belay/belay/config"
	o "github.com/belay/belay/orchestrator"
	"github.com/belay/belay/orchestrator/result"
	"github.com/belay/belay/programs"
)

func _(ctx context.Context, stack *o.Orchestrator, engine o.Engine) {
	names, pairs := []string{}, map[string]string{}
	allow := o.Allow{MaxShrink: "1", MaxDeletes: config.Budget("50%"), Delete: names, Adopt: true, ForceConflicts: true}
	scope := o.Scope{Targets: names, TargetDependents: true, Replace: names}

	_ = o.Options{
		Engine: engine, Env: names, Vars: pairs, PreflightTimeout: time.Second, LockTimeout: time.Second, WaitTimeout: time.Second,
		Confirm: func(*result.Report) bool { return true }, Logger: slog.Default(), Dir: ".", Config: pairs, SecretConfig: pairs,
		PolicyPacks: names, PolicyPackConfigs: names, EngineEvents: func(apitype.EngineEvent) {},
	}
	_ = o.Engine(func() (o.Binary, error) { return o.Binary{Path: "pulumi"}, nil })
	_ = o.Fleet{Parallel: 1, Shard: 0, Shards: 1}
	_ = programs.GKE

	use(stack.Validate(ctx))
	use(stack.Render(ctx, o.RenderOptions{ShowSecrets: true, KubeVersion: "1.31", Only: names, Images: pairs}))
	use(stack.Lock(ctx, o.LockOptions{Update: true}))
	use(stack.Preflight(ctx))
	use(stack.Plan(ctx, o.PlanOptions{Allow: allow, Out: "plan", Scope: scope, Images: pairs, Only: names, RerunFailed: true}))
	use(stack.Deploy(ctx, o.DeployOptions{Allow: allow, Plan: "plan", Scope: scope, Only: names, Images: pairs,
		RerunFailed: true, FailFast: true, UndoOnFailure: true}))
	use(stack.Drift(ctx))
	use(stack.Health(ctx))
	use(stack.Refresh(ctx, o.RefreshOptions{MaxShrink: "1"}))
	use(stack.Destroy(ctx, o.DestroyOptions{AllowDelete: names, Only: names}))
	use(stack.Status(ctx))
	use(stack.Outputs(ctx, o.OutputsOptions{ShowSecrets: true}))
	use(stack.History(ctx, o.HistoryOptions{Revision: 1}))
	use(stack.Undo(ctx, o.UndoOptions{To: 1, DryRun: true, Out: "plan", Plan: "plan", Allow: allow, Only: names,
		RerunFailed: true, FailFast: true, UndoOnFailure: true}))
	use(stack.Snapshot(ctx))
	use(stack.Snapshots(ctx))
	use(stack.Rollback(ctx, o.RollbackOptions{To: "1", MaxShrink: "1"}))
	use(stack.Export(ctx, o.ExportOptions{Snapshot: "1"}))
	use(stack.Unlock(ctx, o.UnlockOptions{Engine: true}))
	use(stack.Adopt(ctx, o.AdoptOptions{DryRun: true, Undo: true}))
	use(stack.Rebind(ctx))
	use(stack.Forget(ctx, o.ForgetOptions{Objects: names, Only: names}))
}

func use(report *result.Report, err error) {
	for _, class := range []error{
		result.ErrPreflight, result.ErrRefused, result.ErrRolledBack, result.ErrLocked, result.ErrInvalid, result.ErrInterrupted,
	} {
		_ = errors.Is(err, class) && report.Error.Outcome() == report.Outcome
	}
}
