package embedded

import (
	"context"
	"errors"
	"fmt"

	"github.com/pulumi/esc"
	"github.com/pulumi/pulumi/pkg/v3/backend"
	"github.com/pulumi/pulumi/pkg/v3/backend/display"
	"github.com/pulumi/pulumi/pkg/v3/backend/httpstate"
	"github.com/pulumi/pulumi/pkg/v3/cmd/pulumi/autonaming"
	cmdbackend "github.com/pulumi/pulumi/pkg/v3/cmd/pulumi/backend"
	"github.com/pulumi/pulumi/pkg/v3/cmd/pulumi/metadata"
	"github.com/pulumi/pulumi/pkg/v3/cmd/pulumi/plan"
	cmdstack "github.com/pulumi/pulumi/pkg/v3/cmd/pulumi/stack"
	"github.com/pulumi/pulumi/pkg/v3/engine"
	"github.com/pulumi/pulumi/pkg/v3/resource/deploy"
	pkgworkspace "github.com/pulumi/pulumi/pkg/v3/workspace"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag/colors"
	"github.com/pulumi/pulumi/sdk/v3/go/common/env"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/cmdutil"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/belay/belay/internal/pulumi/shim"
)

func (c command) run(ctx context.Context) error {
	// belay reads the events and not the output, so the cheapest display will do.
	shown := display.Options{Color: colors.Never, EventLogPath: c.eventLog, SummaryJSON: true, SuppressPermalink: true}
	stack, err := cmdstack.RequireStack(ctx, cmdutil.Diag(), pkgworkspace.Instance, cmdbackend.DefaultLoginManager,
		c.stack, cmdstack.LoadOnly, shown, "")
	if err != nil {
		return err
	}

	if err := shim.Restore(); err != nil { // It has logged in, and its plugins are not to know of that.
		return err
	}
	op, err := c.operation(ctx, stack)
	if err != nil {
		return err
	}
	op.Opts = backend.UpdateOptions{Display: shown, AutoApprove: true, SkipPreview: true, PreviewOnly: c.previewOnly}
	if op.Opts.Engine, err = c.options(stack, op); err != nil {
		return err
	}

	switch c.verb {
	case "preview":
		return c.preview(ctx, stack, op)
	case "up":
		_, err = backend.UpdateStack(ctx, stack, op, nil)
	case "refresh":
		_, err = backend.RefreshStack(ctx, stack, op)
	case "destroy":
		_, err = backend.DestroyStack(ctx, stack, op)
	default:
		err = fmt.Errorf("the embedded engine has no command %q", c.verb)
	}
	return err
}

func (c command) preview(ctx context.Context, stack backend.Stack, op backend.UpdateOperation) error {
	planned, _, err := backend.PreviewStack(ctx, stack, op, nil)
	if err != nil || c.savePlan == "" {
		return err
	}
	return plan.Write(c.savePlan, planned, op.SecretsManager.Encrypter(), false)
}

// operation reads the project and the stack's settings, which belay has written into the work folder.
func (c command) operation(ctx context.Context, stack backend.Stack) (op backend.UpdateOperation, err error) {
	op.Scopes = backend.CancellationScopes
	if op.Proj, op.Root, err = pkgworkspace.Instance.ReadProject(); err != nil {
		return op, err
	}
	if c.client != "" {
		op.Proj.Runtime = workspace.NewProjectRuntimeInfo("client", map[string]any{"address": c.client})
	}

	settings, err := cmdstack.LoadProjectStack(ctx, cmdutil.Diag(), op.Proj, stack, "")
	if err != nil {
		return op, err
	}
	if op.SecretsManager, op.SecretsProvider, err = secretsOf(ctx, stack, settings); err != nil {
		return op, err
	}

	op.StackConfiguration = backend.StackConfiguration{Config: settings.Config, Decrypter: op.SecretsManager.Decrypter()}
	err = workspace.ValidateStackConfigAndApplyProjectConfig(ctx, stack.Ref().Name().String(), op.Proj, esc.Value{},
		settings.Config, op.SecretsManager.Encrypter(), op.SecretsManager.Decrypter())
	if err != nil {
		return op, err
	}

	op.M, err = metadata.GetUpdateMetadata(c.message, op.Root, c.execKind, c.execAgent, false, op.StackConfiguration, c.flags)
	return op, err
}

// options takes the same settings from the environment as Pulumi's commands do, since engine.env may pass them on.
func (c command) options(stack backend.Stack, op backend.UpdateOperation) (options engine.UpdateOptions, err error) {
	if len(c.policyPackFiles) > 0 && len(c.policyPackFiles) != len(c.policyPacks) {
		return options, errors.New("if any policy pack has a config, each needs one")
	}
	options = engine.UpdateOptions{
		Parallel: c.parallel, Refresh: c.refresh, ExecKind: c.execKind,
		DestroyProgram: c.runProgram && c.verb == "destroy", RefreshProgram: c.runProgram && c.verb != "destroy",
		Targets: deploy.NewUrnTargets(c.targets), TargetDependents: c.targetDependents,
		Excludes: deploy.NewUrnTargets(c.excludes), ReplaceTargets: deploy.NewUrnTargets(c.replace),
		LocalPolicyPacks: engine.MakeLocalPolicyPacks(c.policyPacks, c.policyPackFiles),
		GeneratePlan:     c.savePlan != "",

		Experimental:              env.Experimental.Value(),
		ParallelDiff:              env.ParallelDiff.Value(),
		UseLegacyDiff:             env.EnableLegacyDiff.Value(),
		UseLegacyRefreshDiff:      env.EnableLegacyRefreshDiff.Value(),
		DisableProviderPreview:    env.DisableProviderPreview.Value(),
		DisableResourceReferences: env.DisableResourceReferences.Value(),
		DisableOutputValues:       env.DisableOutputValues.Value(),
	}

	names := autonaming.StackContext{Organization: "organization", Project: op.Proj.Name.String(),
		Stack: stack.Ref().Name().String()}
	if hosted, isHosted := stack.(httpstate.Stack); isHosted {
		names.Organization = hosted.OrgName()
	}
	decrypter := op.SecretsManager.Decrypter()
	options.Autonamer, err = autonaming.ParseAutonamingConfig(names, op.StackConfiguration.Config, decrypter)
	return options, err
}
