package orchestrator_test

import (
	"context"
	"strconv"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/config"
	"github.com/belay/belay/orchestrator"
	"github.com/belay/belay/orchestrator/result"
)

// typed is a command line. Its stack is dev, unless --stack names another. Tests give verbs in this form, since hints and
// failures are in it too.
type typed struct {
	verb    string
	objects []string
	options orchestrator.Options

	allow                            orchestrator.Allow
	scope                            orchestrator.Scope
	only, regenerate                 []string
	images                           map[string]string
	out, plan, to, snapshot, message string
	stack, reason, imagesFrom        string
	revision                         int

	dryRun, undo, update, health, engine, showSecrets       bool
	reset, rerunFailed, failFast, undoOnFailure, skipClouds bool
	redeploy, remove                                        bool
}

func (p *project) parseCommand(verb string, args []string) typed {
	c := typed{verb: verb, options: p.options}
	flags := pflag.NewFlagSet(verb, pflag.ContinueOnError)
	flags.DurationVar(&c.options.WaitTimeout, "timeout", c.options.WaitTimeout, "")
	flags.DurationVar(&c.options.LockTimeout, "lock-timeout", c.options.LockTimeout, "")
	flags.DurationVar(&c.options.PreflightTimeout, "preflight-timeout", c.options.PreflightTimeout, "")
	flags.StringToStringVar(&c.options.Vars, "var", c.options.Vars, "")
	flags.StringToStringVar(&c.images, "image", nil, "")
	flags.StringVar(&c.stack, "stack", "dev", "")
	flags.IntVar(&c.revision, "revision", 0, "")
	for name, list := range map[string]*[]string{
		"allow-delete": &c.allow.Delete, "only": &c.only, "regenerate": &c.regenerate,
		"target": &c.scope.Targets, "exclude": &c.scope.Excludes, "replace": &c.scope.Replace,
	} {
		flags.StringSliceVar(list, name, nil, "")
	}
	for name, text := range map[string]*string{
		"max-deletes": (*string)(&c.allow.MaxDeletes), "max-shrink": (*string)(&c.allow.MaxShrink),
		"out": &c.out, "plan": &c.plan, "to": &c.to, "snapshot": &c.snapshot, "message": &c.message,
		"reason": &c.reason, "images-from": &c.imagesFrom,
	} {
		flags.StringVar(text, name, "", "")
	}
	for name, on := range map[string]*bool{
		"adopt": &c.allow.Adopt, "force-conflicts": &c.allow.ForceConflicts, "dry-run": &c.dryRun, "undo": &c.undo,
		"health": &c.health, "engine": &c.engine, "show-secrets": &c.showSecrets, "rerun-failed": &c.rerunFailed,
		"fail-fast": &c.failFast, "undo-on-failure": &c.undoOnFailure, "reset": &c.reset, "update": &c.update,
		"skip-clouds": &c.skipClouds, "redeploy": &c.redeploy, "remove": &c.remove, "yes": new(false),
	} {
		flags.BoolVar(on, name, false, "")
	}
	require.NoError(p.t, flags.Parse(args))

	c.objects = flags.Args()
	for _, file := range []*string{&c.out, &c.plan} {
		if *file != "" {
			*file = p.path(*file)
		}
	}
	return c
}

// call loads the config, and runs the verb.
func (c typed) call(ctx context.Context, file string) (*result.Report, error) {
	cfg, err := config.Load(file)
	if err != nil {
		return nil, err
	}
	stack, err := orchestrator.New(cfg, c.stack, c.options)
	if err != nil {
		return nil, err
	}
	return c.callOn(ctx, stack)
}

func (c typed) callOn(ctx context.Context, stack *orchestrator.Orchestrator) (*result.Report, error) {
	switch c.verb {
	case "adopt":
		return stack.Adopt(ctx, orchestrator.AdoptOptions{DryRun: c.dryRun, Undo: c.undo})
	case "deploy":
		return stack.Deploy(ctx, orchestrator.DeployOptions{Allow: c.allow, Plan: c.plan, Scope: c.scope, Only: c.only,
			Images: c.images, Reset: c.reset, RerunFailed: c.rerunFailed, Regenerate: c.regenerate, FailFast: c.failFast,
			UndoOnFailure: c.undoOnFailure, SkipClouds: c.skipClouds, Message: c.message, Redeploy: c.redeploy,
			ImagesFrom: c.imagesFrom})
	case "destroy":
		return stack.Destroy(ctx, orchestrator.DestroyOptions{AllowDelete: c.allow.Delete, Only: c.only, Remove: c.remove})
	case "drift":
		return stack.DriftWith(ctx, orchestrator.DriftOptions{Health: c.health, SkipClouds: c.skipClouds})
	case "export":
		return stack.Export(ctx, orchestrator.ExportOptions{Snapshot: c.snapshot})
	case "forget":
		return stack.Forget(ctx, orchestrator.ForgetOptions{Objects: c.objects, Only: c.only})
	case "freeze":
		return stack.Freeze(ctx, orchestrator.FreezeOptions{Reason: c.reason})
	case "history":
		return stack.History(ctx, orchestrator.HistoryOptions{Revision: c.revision})
	case "lock":
		return stack.Lock(ctx, orchestrator.LockOptions{Update: c.update})
	case "outputs":
		return stack.Outputs(ctx, orchestrator.OutputsOptions{ShowSecrets: c.showSecrets})
	case "plan":
		return stack.Plan(ctx, orchestrator.PlanOptions{Allow: c.allow, Out: c.out, Scope: c.scope, Only: c.only,
			Images: c.images, Reset: c.reset, RerunFailed: c.rerunFailed, Regenerate: c.regenerate, Redeploy: c.redeploy,
			ImagesFrom: c.imagesFrom})
	case "preflight":
		return stack.Preflight(ctx)
	case "rebind":
		return stack.Rebind(ctx)
	case "refresh":
		return stack.Refresh(ctx, orchestrator.RefreshOptions{MaxShrink: c.allow.MaxShrink})
	case "render":
		return stack.Render(ctx, orchestrator.RenderOptions{ShowSecrets: c.showSecrets, Only: c.only, Images: c.images})
	case "rollback":
		return stack.Rollback(ctx, orchestrator.RollbackOptions{To: c.to, MaxShrink: c.allow.MaxShrink})
	case "snapshot":
		return stack.Snapshot(ctx)
	case "snapshots":
		return stack.Snapshots(ctx)
	case "status":
		return stack.Status(ctx)
	case "undo":
		to, _ := strconv.Atoi(c.to) // Without the flag it is 0.
		return stack.Undo(ctx, orchestrator.UndoOptions{To: to, DryRun: c.dryRun, Out: c.out, Plan: c.plan, Allow: c.allow,
			Only: c.only, RerunFailed: c.rerunFailed, FailFast: c.failFast, UndoOnFailure: c.undoOnFailure})
	case "unfreeze":
		return stack.Unfreeze(ctx)
	case "unlock":
		return stack.Unlock(ctx, orchestrator.UnlockOptions{Engine: c.engine})
	case "validate":
		return stack.Validate(ctx)
	default:
		panic("the fixture has no verb " + c.verb)
	}
}
